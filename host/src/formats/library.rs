//! Loads a plugin's code, and reads the strings that it gives.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::Result;
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

/// It is never unloaded, so all that it gives stays valid.
pub struct Library(ManuallyDrop<unix::Library>);

impl Library {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: this process exists to run the plugin's code, and nothing else relies on it.
        unsafe {
            // Every DAW has libm, and many old plugins use it without linking it.
            std::mem::forget(unix::Library::open(Some("libm.so.6"), RTLD_NOW | RTLD_GLOBAL));
            let library = unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL)?;
            Ok(Self(ManuallyDrop::new(library)))
        }
    }

    /// # Safety
    /// `T` is the symbol's type: a function pointer, or a pointer to its data.
    pub unsafe fn symbol<T: Copy>(&self, name: &str) -> Option<T> {
        // SAFETY: the caller's promise.
        unsafe { self.0.get::<T>(name) }.ok().map(|symbol| *symbol)
    }

    /// What `dlopen` returned.
    pub fn into_handle(self) -> *mut std::ffi::c_void {
        ManuallyDrop::into_inner(self.0).into_raw()
    }
}

/// # Safety
/// `pointer` is null or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()
}

/// The text in an array that may lack its terminator.
pub fn text_in(array: &[c_char]) -> String {
    let bytes = array.iter().map(|it| it.to_ne_bytes()[0]).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&Vec::from_iter(bytes)).trim().into()
}
