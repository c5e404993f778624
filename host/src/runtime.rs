//! Tells the runtime which of the host's own functions a plugin may call in real time.
//!
//! How this host implements such a function says nothing about the user's DAW. So the format's rule
//! decides, and the implementation runs unchecked. Without the runtime, these only run it.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use libloading::os::unix::Library;

struct Hooks {
    blocking_call: unsafe extern "C" fn(*const c_char),
    disable: extern "C" fn(),
    enable: extern "C" fn(),
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// Looks for the runtime. Call this before a plugin is loaded.
pub fn connect() {
    let process = Library::this();
    // SAFETY: `rtsan.h` declares these with these types, and a preloaded library stays loaded.
    let find = || unsafe {
        Some(Hooks {
            blocking_call: *process.get(c"__rtsan_notify_blocking_call").ok()?,
            disable: *process.get(c"__rtsan_disable").ok()?,
            enable: *process.get(c"__rtsan_enable").ok()?,
        })
    };
    if let Some(hooks) = find() {
        HOOKS.get_or_init(|| hooks);
    }
}

/// Runs a host function that the format allows on the audio thread.
pub fn allowed<R>(work: impl FnOnce() -> R) -> R {
    let Some(hooks) = HOOKS.get() else { return work() };
    (hooks.disable)();
    let result = work();
    (hooks.enable)();
    result
}

/// Runs a host function that the format lets block, which is a violation in real time.
pub fn blocking<R>(name: &'static CStr, work: impl FnOnce() -> R) -> R {
    if let Some(hooks) = HOOKS.get() {
        // SAFETY: the name is a C string.
        unsafe { (hooks.blocking_call)(name.as_ptr()) };
    }
    allowed(work)
}
