//! Living with the program's seccomp filter, which may kill for any system call of ours.

mod filter;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::private::privately;
use crate::{modules, process, runtime, thread, trap};

static IS_ON: AtomicBool = AtomicBool::new(false);
static FORBIDS_CHECKING: AtomicBool = AtomicBool::new(false);

/// Whether we must do without every call that checking can do without.
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Whether we must make no system call at all.
#[inline(always)]
pub fn forbids_checking() -> bool {
    FORBIDS_CHECKING.load(Relaxed)
}

/// Called before the program installs `filter`. An empty one stands for the strict mode.
pub fn before(filter: &[libc::sock_filter]) {
    // A `vfork` child's filter is not its parent's.
    let Some(runtime) =
        runtime::get().filter(|_| !forbids_checking() && !process::borrows_memory())
    else {
        return;
    };
    trap::arm_while_we_can();
    IS_ON.store(true, Relaxed);
    match filter::fatal_call(filter, runtime.reader().is_none()) {
        // The first context would look at the executable's file.
        None => privately(|| modules::all().take(1).for_each(|program| _ = program.entry())),
        Some(call) => {
            runtime.unchecked(format_args!(
                "process {} is only checked until it installs a seccomp filter that forbids {}",
                process::id(),
                call.name()
            ));
            FORBIDS_CHECKING.store(true, Relaxed);
            thread::forget_block();
        }
    }
}
