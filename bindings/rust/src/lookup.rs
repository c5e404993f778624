//! Finds a symbol that may not exist, which stable Rust has no declaration for.

use core::ffi::{CStr, c_char, c_int};
use core::ptr;

/// The address of a symbol, or null. It may lock and allocate.
///
/// A weak reference finds a runtime that is linked in but not exported. The loader finds a
/// preloaded one even where the linker settled the reference as null, as lld and mold may.
macro_rules! address {
    ($symbol:expr) => {{
        let weak: *const ();
        // SAFETY: only reads the symbol's entry in the global offset table.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            core::arch::asm!(
                concat!(".weak ", $symbol),
                concat!("mov {0}, qword ptr [rip + ", $symbol, "@GOTPCREL]"),
                out(reg) weak,
                options(readonly, nostack, preserves_flags),
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::asm!(
                concat!(".weak ", $symbol),
                concat!("adrp {0}, :got:", $symbol),
                concat!("ldr {0}, [{0}, :got_lo12:", $symbol, "]"),
                out(reg) weak,
                options(readonly, nostack, preserves_flags),
            );
        }
        if weak.is_null() { $crate::lookup::ask_loader(concat!($symbol, "\0")) } else { weak }
    }};
}
pub(crate) use address;

#[link(name = "dl")]
unsafe extern "C" {
    fn dlsym(library: *mut (), symbol: *const c_char) -> *const ();
    safe fn dlerror() -> *const c_char;
    safe fn __errno_location() -> *mut c_int;
}

/// Leaves no trace in `errno` or `dlerror`.
pub fn ask_loader(symbol: &str) -> *const () {
    const RTLD_DEFAULT: *mut () = ptr::null_mut();
    let Ok(symbol) = CStr::from_bytes_with_nul(symbol.as_bytes()) else { return ptr::null() };
    // SAFETY: `errno` is this thread's, and the name ends in a null byte.
    unsafe {
        let errno = *__errno_location();
        let address = dlsym(RTLD_DEFAULT, symbol.as_ptr());
        // The first call takes our error; the second frees it.
        while !dlerror().is_null() {}
        *__errno_location() = errno;
        address
    }
}
