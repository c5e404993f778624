//! Puts the stubs together from the shared code, a processor's own and the table.

/// `$own` defines the entries, and the macros that `stubs.s` asks for.
macro_rules! assemble {
    ($own:expr, $($operands:tt)*) => {
        std::arch::global_asm!(
            ".macro rtsan_label name",
            ".globl \\name",
            ".hidden \\name",
            "\\name:",
            ".endm",
            ".pushsection .text.rtsan_stubs, \"ax\", @progbits",
            $own,
            include_str!("../stubs.s"),
            include_str!(concat!(env!("OUT_DIR"), "/stubs.s")),
            ".cfi_endproc",
            ".popsection",
            local_bytes = const size_of::<$crate::thread::Local>(),
            checking = const std::mem::offset_of!($crate::thread::Local, gates),
            known = const std::mem::offset_of!($crate::thread::Local, known),
            calls_before_rest = const std::mem::offset_of!($crate::thread::Local, calls_before_rest),
            thunk_data = const std::mem::offset_of!($crate::thread::Local, thunk_data),
            stub_bytes = const $crate::arch::STUB_BYTES,
            slots = sym $crate::table::SLOTS,
            intercepted = sym $crate::call::intercepted,
            returned = sym $crate::call::returned,
            library_loaded = sym $crate::api::library_loaded,
            print_summary = sym $crate::api::print_summary,
            $($operands)*
        );
    };
}
pub(super) use assemble;
