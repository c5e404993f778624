//! Which system calls are violations, and which need care.

use rtsan_core::kind::Kind;
use syscalls::{Sysno, raw_syscall};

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
        Sysno::sched_get_priority_max
        | Sysno::sched_get_priority_min
        | Sysno::sched_getscheduler
        | Sysno::sched_getparam
        | Sysno::sched_getattr
        | Sysno::sched_rr_get_interval
        | Sysno::getpriority => None,
        Sysno::prlimit64 if arguments[2] == 0 => None,
        Sysno::rt_sigreturn | Sysno::rt_sigprocmask | Sysno::rt_sigpending | Sysno::sigaltstack => {
            None
        }
        // Whatever led here was judged by itself, or was the end of the thread anyway.
        Sysno::exit | Sysno::exit_group | Sysno::restart_syscall => None,
        // These exist only on some processors.
        _ if ["time", "getpgrp", "getrlimit"].contains(&call.name()) => None,
        Sysno::futex if only_wakes(arguments[1] as libc::c_int) => Some(Kind::Wake),
        Sysno::futex_wake
        | Sysno::futex_requeue
        | Sysno::tgkill
        | Sysno::tkill
        | Sysno::rt_tgsigqueueinfo => Some(Kind::Wake),
        Sysno::write if writes_to_eventfd(arguments) => Some(Kind::Wake),
        _ => Some(Kind::Syscall),
    }
}

/// Whether glibc makes the call of its own accord, which the program cannot help. It wakes in case
/// somebody waits, as after `pthread_once`, and has all threads follow one that changes its user.
pub fn is_libcs_chore(call: Sysno, kind: Kind) -> bool {
    use Sysno::{setgid, setgroups, setregid, setresgid, setresuid, setreuid, setuid};
    (call, kind) == (Sysno::futex, Kind::Wake)
        || [setuid, setreuid, setresuid, setgid, setregid, setresgid, setgroups].contains(&call)
}

fn only_wakes(operation: libc::c_int) -> bool {
    use libc::{
        FUTEX_CMP_REQUEUE, FUTEX_CMP_REQUEUE_PI, FUTEX_REQUEUE, FUTEX_UNLOCK_PI, FUTEX_WAKE,
        FUTEX_WAKE_BITSET, FUTEX_WAKE_OP,
    };
    [
        FUTEX_WAKE,
        FUTEX_WAKE_BITSET,
        FUTEX_WAKE_OP,
        FUTEX_REQUEUE,
        FUTEX_CMP_REQUEUE,
        FUTEX_CMP_REQUEUE_PI,
        FUTEX_UNLOCK_PI,
    ]
    .contains(&(operation & libc::FUTEX_CMD_MASK))
}

/// Whether the call may wait with a signal mask of its own, which a handler then inherits.
pub fn brings_a_mask(call: Sysno, arguments: [usize; 6]) -> bool {
    let index = match call {
        Sysno::rt_sigsuspend => 0,
        Sysno::ppoll => 3,
        Sysno::epoll_pwait | Sysno::epoll_pwait2 | Sysno::io_uring_enter => 4,
        Sysno::pselect6 | Sysno::io_pgetevents => 5,
        _ => return false,
    };
    arguments[index] != 0
}

/// Makes the program's call in its place. The call must not return twice, or on another stack.
pub fn make(call: Sysno, [a, b, c, d, e, f]: [usize; 6]) -> usize {
    // SAFETY: this is the program's own call, with its own arguments.
    unsafe { raw_syscall!(call, a, b, c, d, e, f) }
}

/// Of the files that have no inode of their own, only an eventfd takes a write of eight bytes.
pub fn writes_to_eventfd([file, _, bytes, ..]: [usize; 6]) -> bool {
    const ANONYMOUS_INODES: rustix::fs::FsWord = 0x0904_1934;
    let file = file as libc::c_int;
    !crate::sandbox::forbids_files()
        && bytes == size_of::<u64>()
        && file >= 0
        && rustix::fs::fstatfs(descriptor(file))
            .is_ok_and(|system| system.f_type == ANONYMOUS_INODES)
}
