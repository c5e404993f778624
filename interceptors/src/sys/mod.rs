//! Nothing here knows of contexts or violations.

pub mod arch;
pub mod arena;
pub mod clock;
pub mod environment;
pub mod exit_key;
mod frame;
mod gears;
#[cfg(not(test))]
mod heap;
pub mod index;
pub mod list;
pub mod local;
pub mod mask;
pub mod pool;
pub mod probe;
pub mod process;
pub mod sandbox;
pub mod stderr;
pub mod strings;
pub mod sync;
pub mod thunk;

pub use self::frame::{Frame, Start};
pub use self::gears::{Private, Untrapped, keeping_registers, on_stack, untrapped};
pub use self::local::local;

/// A C string's bytes, or none for null.
///
/// # Safety
/// `string` is null or terminated, and outlives the result.
pub unsafe fn text<'a>(string: *const std::ffi::c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if string.is_null() { b"" } else { unsafe { std::ffi::CStr::from_ptr(string) }.to_bytes() }
}

pub fn as_path(bytes: &[u8]) -> &std::path::Path {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).as_ref()
}
