//! Puts the stubs together from the shared code, a processor's own and the table.

use std::mem::offset_of;

use super::{api, intercept};
use crate::detect::table;
use crate::sys::local::Local;
use crate::sys::{arch, strings};

/// `$own` defines the entries, and the macros that `common.s` asks for.
macro_rules! assemble {
    ($own:literal, $($operands:tt)*) => {
        std::arch::global_asm!(
            ".macro rtsan_label name",
            ".globl \\name",
            ".hidden \\name",
            "\\name:",
            ".endm",
            ".pushsection .text.rtsan_stubs, \"ax\", @progbits",
            include_str!($own),
            include_str!("common.s"),
            include_str!(concat!(env!("OUT_DIR"), "/stubs.s")),
            ".cfi_endproc",
            ".popsection",
            checking = const offset_of!(Local, checking),
            known = const offset_of!(Local, known),
            stub_bytes = const arch::STUB_BYTES,
            wide_at_risk = sym arch::AT_RISK,
            slots = sym table::SLOTS,
            intercepted = sym intercept::intercepted,
            returned = sym intercept::returned,
            library_loaded = sym api::library_loaded,
            print_summary = sym api::print_summary,
            no_handlers = sym no_handlers,
            copy = sym strings::copy,
            fill = sym strings::fill,
            compare = sym strings::compare,
            length = sym strings::length,
            $($operands)*
        );
    };
}

#[cfg(target_arch = "x86_64")]
assemble!("x86_64.s", trapping = const offset_of!(Local, trapping), direct_call = sym direct_call);
#[cfg(target_arch = "aarch64")]
assemble!("aarch64.s",);

extern "C" fn no_handlers() -> usize {
    0
}

/// Runs a direct function between two contexts of an armed thread, which thus stays armed.
#[cfg(target_arch = "x86_64")]
extern "C-unwind" fn direct_call(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    real: crate::sys::thunk::Word,
) -> usize {
    use crate::checks::trap::{self, Toll};
    type Real = extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
    // SAFETY: the stub passes the function that the program called, which takes only such arguments.
    let real = unsafe { std::mem::transmute::<usize, Real>(real.get()) };
    crate::sys::untrapped(|untrapped| {
        if !trap::is_worth_staying(Toll::DirectCall) {
            trap::step_aside(untrapped);
        }
        real(a, b, c, d, e, f)
    })
}
