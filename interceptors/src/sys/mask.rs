//! The thread's signal mask, as the kernel has it.

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, c_int};
use syscalls::{Sysno, raw_syscall};

use super::{Untrapped, sandbox};

pub const SIGSYS: u64 = bit(libc::SIGSYS);
pub const BYTES: usize = size_of::<u64>();

pub const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// The mask that the return of a signal handler restores.
pub fn of_context(context: &mut libc::ucontext_t) -> &mut u64 {
    // SAFETY: the kernel's mask is the first word of libc's.
    unsafe { &mut *(&raw mut context.uc_sigmask).cast() }
}

/// Returns the old mask.
#[inline]
fn change(_: &Untrapped, how: c_int, signals: u64) -> u64 {
    let mut old = 0_u64;
    if sandbox::forbids_checking() {
        return old;
    }
    // SAFETY: both pointers are to masks of the size given.
    unsafe { raw_syscall!(Sysno::rt_sigprocmask, how, &raw const signals, &raw mut old, BYTES) };
    old
}

/// Returns the old mask.
#[inline]
pub fn replace(untrapped: &Untrapped, signals: u64) -> u64 {
    change(untrapped, SIG_SETMASK, signals)
}

/// Returns the old mask.
pub fn block(untrapped: &Untrapped, signals: u64) -> u64 {
    change(untrapped, SIG_BLOCK, signals)
}

/// Returns whether it was blocked.
pub fn unblock(untrapped: &Untrapped, signal: c_int) -> bool {
    change(untrapped, SIG_UNBLOCK, bit(signal)) & bit(signal) != 0
}

/// Drops a blocked signal that we caused ourselves.
pub fn discard_pending(_: &Untrapped, signal: c_int) {
    let (signals, at_once) = (bit(signal), [0_u64; 2]);
    // SAFETY: the pointers are to a mask and a `timespec`.
    unsafe {
        raw_syscall!(Sysno::rt_sigtimedwait, &raw const signals, 0, &raw const at_once, BYTES)
    };
}
