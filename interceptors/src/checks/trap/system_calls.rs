//! What a system call means to us, and which ones need care.

use rtsan_core::calls::system;
use rtsan_core::kind::Kind;
use syscalls::{Sysno, raw_syscall};

use crate::sys::stderr::descriptor;
use crate::sys::{Untrapped, sandbox};

/// None for a call that returns at once and takes no lock worth the name.
pub fn kind(untrapped: &Untrapped, call: Option<Sysno>, arguments: [usize; 6]) -> Option<Kind> {
    match call {
        Some(Sysno::write) if writes_to_eventfd(untrapped, arguments) => Some(Kind::Wake),
        _ => system::kind(call.map_or("", |it| it.name()), |index| Some(arguments[index] as u64)),
    }
}

/// Whether glibc makes the call of its own accord, which the program cannot help. It wakes in case
/// somebody waits, as after `pthread_once`, and has all threads follow one that changes its user.
/// The functions that are meant to wake, such as `raise`, are judged as themselves.
pub fn is_libcs_own_doing(call: Sysno, kind: Kind) -> bool {
    use Sysno::{setgid, setgroups, setregid, setresgid, setresuid, setreuid, setuid};
    kind == Kind::Wake
        || [setuid, setreuid, setresuid, setgid, setregid, setresgid, setgroups].contains(&call)
}

/// Whether the call returns once, to the same thread, with the trap as safe as it was.
pub fn is_direct(call: Sysno) -> bool {
    use Sysno::{
        execve, execveat, prctl, rt_sigaction, rt_sigprocmask, rt_sigreturn, seccomp, sigaltstack,
    };
    ![rt_sigaction, rt_sigprocmask, rt_sigreturn, sigaltstack, execve, execveat, prctl, seccomp]
        .contains(&call)
        && !starts_a_child(call)
}

pub fn starts_a_child(call: Sysno) -> bool {
    matches!(call.name(), "clone" | "clone3" | "fork" | "vfork")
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

/// Makes the program's call in its place. It must be [direct](is_direct).
pub fn make(_: &Untrapped, call: Sysno, [a, b, c, d, e, f]: [usize; 6]) -> usize {
    // SAFETY: this is the program's own call, with its own arguments.
    unsafe { raw_syscall!(call, a, b, c, d, e, f) }
}

/// Of the files that have no inode of their own, only an eventfd takes a write of eight bytes.
pub fn writes_to_eventfd(untrapped: &Untrapped, [file, _, bytes, ..]: [usize; 6]) -> bool {
    bytes == size_of::<u64>() && is_anonymous(untrapped, file as libc::c_int)
}

pub fn is_anonymous(_: &Untrapped, file: libc::c_int) -> bool {
    const ANONYMOUS_INODES: rustix::fs::FsWord = 0x0904_1934;
    !sandbox::forbids_files()
        && file >= 0
        && rustix::fs::fstatfs(descriptor(file))
            .is_ok_and(|system| system.f_type == ANONYMOUS_INODES)
}
