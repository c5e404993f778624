//! Which system calls are violations.

use rtsan_core::kind::Kind;
use syscalls::Sysno;

use crate::stderr::descriptor;

/// None for a call that returns at once and takes no lock worth the name.
pub fn kind(call: Option<Sysno>, arguments: [usize; 6]) -> Option<Kind> {
    let Some(call) = call else { return Some(Kind::Syscall) };
    match call {
        Sysno::clock_gettime
        | Sysno::clock_getres
        | Sysno::gettimeofday
        | Sysno::times
        | Sysno::getrusage => None,
        Sysno::getpid
        | Sysno::getppid
        | Sysno::gettid
        | Sysno::getpgid
        | Sysno::getsid
        | Sysno::getcpu => None,
        Sysno::getuid
        | Sysno::geteuid
        | Sysno::getgid
        | Sysno::getegid
        | Sysno::getresuid
        | Sysno::getresgid => None,
        Sysno::sched_get_priority_max | Sysno::sched_get_priority_min => None,
        Sysno::rt_sigreturn | Sysno::rt_sigprocmask | Sysno::rt_sigpending | Sysno::sigaltstack => {
            None
        }
        // Whatever led here was judged by itself, or was the end of the thread anyway.
        Sysno::exit | Sysno::exit_group | Sysno::restart_syscall => None,
        // These two exist only on some processors.
        _ if ["time", "getpgrp"].contains(&call.name()) => None,
        Sysno::futex if only_wakes(arguments[1] as libc::c_int) => Some(Kind::Wake),
        Sysno::write if writes_to_eventfd(arguments) => Some(Kind::Wake),
        _ => Some(Kind::Syscall),
    }
}

fn only_wakes(operation: libc::c_int) -> bool {
    use libc::{
        FUTEX_CMP_REQUEUE, FUTEX_REQUEUE, FUTEX_UNLOCK_PI, FUTEX_WAKE, FUTEX_WAKE_BITSET,
        FUTEX_WAKE_OP,
    };
    [
        FUTEX_WAKE,
        FUTEX_WAKE_BITSET,
        FUTEX_WAKE_OP,
        FUTEX_REQUEUE,
        FUTEX_CMP_REQUEUE,
        FUTEX_UNLOCK_PI,
    ]
    .contains(&(operation & libc::FUTEX_CMD_MASK))
}

/// Of the files that have no inode of their own, only an eventfd takes a write of eight bytes.
pub fn writes_to_eventfd([file, _, bytes, ..]: [usize; 6]) -> bool {
    const ANONYMOUS_INODES: rustix::fs::FsWord = 0x0904_1934;
    let file = file as libc::c_int;
    bytes == size_of::<u64>()
        && file >= 0
        && rustix::fs::fstatfs(descriptor(file))
            .is_ok_and(|system| system.f_type == ANONYMOUS_INODES)
}
