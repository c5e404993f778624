//! Has the kernel trap a thread's system calls, unless something stands in the way.

use std::sync::OnceLock;

use super::actions;
use super::handlers::Handler;
use crate::sys::Private;

pub const PR_SET_SYSCALL_USER_DISPATCH: libc::c_int = 59;

static HANDLER: OnceLock<Handler> = OnceLock::new();

/// Called at start-up with the function that judges a trapped call.
pub fn set_handler(handler: Handler) {
    let _ = HANDLER.set(handler);
}

pub(super) fn take_over_signals(private: &Private) {
    if let Some(&handler) = HANDLER.get() {
        actions::take_over(private, handler);
    }
}

pub(super) fn switch_off(_: &Private) {
    // SAFETY: the call takes no pointer.
    let _ = unsafe {
        syscalls::syscall!(syscalls::Sysno::prctl, PR_SET_SYSCALL_USER_DISPATCH, 0, 0, 0, 0)
    };
}

/// An error says why not.
#[cfg(target_arch = "x86_64")]
pub(super) fn switch_on(private: &Private) -> Result<(), &'static str> {
    use syscalls::{Errno, Sysno, syscall};

    use crate::sys::{arch, local, sandbox};

    if sandbox::is_on() {
        return Err("a thread cannot be armed after the program's seccomp filter");
    }
    super::other_tools::obstacle(private).map_or(Ok(()), Err)?;
    let (exempt, selector) = (arch::trap::exempt_code(), local().trapping.as_ptr());
    // SAFETY: the selector lives as long as the thread, and is clear now.
    let result = unsafe {
        syscall!(
            Sysno::prctl,
            PR_SET_SYSCALL_USER_DISPATCH,
            1,
            exempt.start,
            exempt.len(),
            selector
        )
    };
    result.map(drop).map_err(|error| match error {
        Errno::EINVAL => "the kernel lacks Syscall User Dispatch",
        _ => "the kernel refused Syscall User Dispatch",
    })
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn switch_on(_: &Private) -> Result<(), &'static str> {
    Err("it needs x86-64")
}
