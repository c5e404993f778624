//! The end of a thread, and of the process.

use std::ffi::{c_int, c_void};

use crate::checks::{hangs, in_runtime, privately, scopes, timing, trap};
use crate::detect::threads;
use crate::report::{capture, ending, held};
use crate::state::{runtime, thread};
use crate::sys::{local, untrapped};

/// Runs as the destructor of our thread key.
pub unsafe extern "C" fn of_thread(_: *mut c_void) {
    untrapped(|untrapped| {
        timing::stop_sampling(untrapped);
        hangs::detach(untrapped);
        trap::detach(untrapped);
        capture::detach();
        untrapped.privately(|private| {
            // SAFETY: the thread is ending, and has stopped sampling.
            unsafe {
                threads::detach(private);
                held::detach(private);
                timing::detach(private);
            }
            thread::detach(private);
        });
    });
}

#[unsafe(link_section = ".fini_array")]
#[used]
static AT_UNLOAD: extern "C" fn() = among_destructors;

extern "C" fn among_destructors() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    let Some(runtime) = runtime::get() else { return };
    in_runtime(|untrapped| {
        // No context is likely to follow, and each of the last system calls would cost a trap.
        if !local().is_checking() {
            trap::step_aside(untrapped);
        }
        held::release_all(untrapped, runtime);
        if ending::before_exit(untrapped, runtime) {
            // SAFETY: the handler stays loaded, and ignores its argument.
            untrapped.privately(|_| unsafe { on_exit(after_destructors, std::ptr::null_mut()) });
        }
    });
}

/// A handler that is registered while destructors run is called after all of them.
extern "C" fn after_destructors(status: c_int, _: *mut c_void) {
    let changed = privately(|private| {
        if let Some(runtime) = runtime::get() {
            ending::print_figures(private, runtime);
        }
        ending::final_status(private, status)
    });
    if changed != status {
        // SAFETY: glibc lets a handler call `exit` again, and then flushes and uses the new status.
        scopes::unchecked(|| unsafe { libc::exit(changed) });
    }
}
