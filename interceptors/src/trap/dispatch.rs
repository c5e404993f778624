//! Has the kernel trap a thread's system calls, unless something stands in the way.

mod handler;

use syscalls::{Errno, Sysno, syscall};

use super::{Arming, PR_SET_SYSCALL_USER_DISPATCH, actions, say_off};
use crate::sync::Once;
use crate::{arch, sandbox};

pub(super) fn arm() -> Arming {
    static OBSTACLE: Once<Option<&str>> = Once::new();
    if sandbox::is_on() {
        return say_off("a thread cannot be armed after the program's seccomp filter");
    }
    if let Some(obstacle) = OBSTACLE.get_or_init(super::rivals::obstacle) {
        return say_off(obstacle);
    }
    let (exempt, selector) = (arch::trap::exempt_code(), arch::local().gates.as_ptr().addr() + 1);
    // SAFETY: the selector is the `TRAPPING` byte, which lives as long as the thread and is zero now.
    match unsafe {
        syscall!(
            Sysno::prctl,
            PR_SET_SYSCALL_USER_DISPATCH,
            1,
            exempt.start,
            exempt.len(),
            selector
        )
    } {
        Ok(_) => {
            actions::take_over(handler::on_signal);
            Arming::Armed
        }
        Err(Errno::EINVAL) => say_off("the kernel lacks Syscall User Dispatch"),
        Err(_) => say_off("the kernel refused Syscall User Dispatch"),
    }
}

pub(super) fn disarm() {
    // SAFETY: the call takes no pointer.
    let _ = unsafe { syscall!(Sysno::prctl, PR_SET_SYSCALL_USER_DISPATCH, 0, 0, 0, 0) };
}

/// Where our signal handlers return, untrapped.
pub(super) fn restorer() -> Option<usize> {
    Some(arch::trap::signal_return())
}
