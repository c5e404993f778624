//! Which system calls are violations.

use libc::{
    FUTEX_CMP_REQUEUE, FUTEX_CMP_REQUEUE_PI, FUTEX_REQUEUE, FUTEX_UNLOCK_PI, FUTEX_WAKE,
    FUTEX_WAKE_BITSET, FUTEX_WAKE_OP,
};

use crate::kind::Kind;

/// None for a call that returns at once and takes no lock worth the name. `argument` gives the
/// value of each, from 0, where it is known.
#[inline]
pub fn kind(name: &str, argument: impl Fn(usize) -> Option<u64>) -> Option<Kind> {
    match name {
        "clock_gettime" | "clock_getres" | "gettimeofday" | "time" | "times" | "getrusage" => None,
        "timer_getoverrun" | "timer_gettime" | "getrlimit" => None,
        "getpid" | "getppid" | "gettid" | "getpgid" | "getpgrp" | "getsid" | "getcpu" => None,
        "getuid" | "geteuid" | "getgid" | "getegid" | "getresuid" | "getresgid" => None,
        "sched_get_priority_max" | "sched_get_priority_min" | "sched_rr_get_interval" => None,
        "sched_getscheduler" | "sched_getparam" | "sched_getattr" | "getpriority" => None,
        "prlimit64" if argument(2) == Some(0) => None,
        "rt_sigreturn" | "rt_sigprocmask" | "rt_sigpending" | "sigaltstack" => None,
        // Whatever led here was judged by itself, or was the end of the thread anyway.
        "exit" | "exit_group" | "restart_syscall" => None,
        "futex" if argument(1).is_some_and(only_wakes) => Some(Kind::Wake),
        "futex" | "futex_wait" | "futex_waitv" => Some(Kind::Lock),
        "futex_wake" | "futex_requeue" | "tgkill" | "tkill" | "rt_tgsigqueueinfo" => {
            Some(Kind::Wake)
        }
        _ => Some(Kind::Syscall),
    }
}

fn only_wakes(operation: u64) -> bool {
    matches!(
        operation as libc::c_int & libc::FUTEX_CMD_MASK,
        FUTEX_WAKE
            | FUTEX_WAKE_BITSET
            | FUTEX_WAKE_OP
            | FUTEX_REQUEUE
            | FUTEX_CMP_REQUEUE
            | FUTEX_CMP_REQUEUE_PI
            | FUTEX_UNLOCK_PI
    )
}
