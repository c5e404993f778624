//! Works out whether a seccomp filter would kill the program for what we do.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_IMM, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET,
    BPF_LD, BPF_MEM, BPF_RET, BPF_ST, sock_filter,
};
use syscalls::Sysno;

use crate::sys::arch;

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// What checking takes, with the arguments that filters look at.
const TO_CHECK: [(Sysno, [i32; 4]); 6] = [
    (Sysno::rt_sigprocmask, [libc::SIG_SETMASK, 0, 0, 8]),
    (Sysno::rt_sigreturn, [0; 4]),
    (Sysno::gettid, [0; 4]),
    (Sysno::getpid, [0; 4]),
    (Sysno::mmap, [0, 4096, READ_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS]),
    (Sysno::futex, [0, libc::FUTEX_WAKE, 1, 0]),
];
/// What it takes to start up, to look at a file and to print a report. Not every processor has all.
const FOR_FILES: &str = "openat read write close statx fstat fstatfs faccessat faccessat2 getcwd \
    readlink readlinkat madvise mprotect mremap munlock munmap";

/// Checking does not work if one of its calls merely fails.
pub fn obstacle_to_checking(filter: &[sock_filter]) -> Option<Sysno> {
    let is_refused = |&(call, arguments): &(Sysno, _)| {
        action(filter, call, arguments).is_none_or(|action| action == libc::SECCOMP_RET_ERRNO)
    };
    TO_CHECK.into_iter().find(is_refused).map(|(call, _)| call)
}

pub fn obstacle_to_files(filter: &[sock_filter]) -> Option<Sysno> {
    let mut calls = FOR_FILES.split_ascii_whitespace().filter_map(|name| name.parse().ok());
    calls.find(|&call| action(filter, call, [libc::STDERR_FILENO, 0, 0, 0]).is_none())
}

/// What the filter does about a call, unless the program may not survive that.
fn action(filter: &[sock_filter], call: Sysno, [a, b, c, d]: [i32; 4]) -> Option<u32> {
    const FATAL: [u32; 3] =
        [libc::SECCOMP_RET_KILL_PROCESS, libc::SECCOMP_RET_KILL_THREAD, libc::SECCOMP_RET_TRAP];
    // `struct seccomp_data`, as words.
    let data = [call.id(), arch::AUDIT_ABI.cast_signed(), 0, 0, a, 0, b, 0, c, 0, d, 0, 0, 0, 0, 0];
    let action = verdict(filter, data.map(i32::cast_unsigned))? & libc::SECCOMP_RET_ACTION_FULL;
    (!FATAL.contains(&action)).then_some(action)
}

/// None if the filter has an instruction that filter generators do not use.
fn verdict(filter: &[sock_filter], data: [u32; 16]) -> Option<u32> {
    let (mut next, mut value, mut scratch) = (0, 0, [0; 16]);
    loop {
        let &sock_filter { code, jt, jf, k } = filter.get(next)?;
        let branch = |taken| usize::from(if taken { jt } else { jf });
        next += 1;
        match (u32::from(code) & 0x07, u32::from(code) & !0x07) {
            (BPF_LD, BPF_ABS) => value = *data.get(k as usize / 4)?,
            (BPF_LD, BPF_IMM) => value = k,
            (BPF_LD, BPF_MEM) => value = *scratch.get(k as usize)?,
            (BPF_ST, 0) => *scratch.get_mut(k as usize)? = value,
            (BPF_ALU, BPF_AND) => value &= k,
            (BPF_JMP, BPF_JA) => next += k as usize,
            (BPF_JMP, BPF_JEQ) => next += branch(value == k),
            (BPF_JMP, BPF_JGT) => next += branch(value > k),
            (BPF_JMP, BPF_JGE) => next += branch(value >= k),
            (BPF_JMP, BPF_JSET) => next += branch(value & k != 0),
            (BPF_RET, 0) => return Some(k),
            _ => return None,
        }
    }
}
