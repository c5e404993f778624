//! The thread's signal mask, as the kernel has it.

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, c_int};
use syscalls::{Sysno, raw_syscall};

use super::ThreadState;

pub const TRAP: u64 = bit(libc::SIGSYS);
pub const BYTES: usize = size_of::<u64>();

pub const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// Returns the old mask.
#[inline]
fn change(how: c_int, signals: u64) -> u64 {
    let mut old = 0_u64;
    if crate::sandbox::forbids_checking() {
        return old;
    }
    // SAFETY: both pointers are to masks of the size given.
    unsafe { raw_syscall!(Sysno::rt_sigprocmask, how, &raw const signals, &raw mut old, BYTES) };
    old
}

#[inline]
pub fn replace(signals: u64) -> u64 {
    change(SIG_SETMASK, signals)
}

/// Returns the old mask.
pub fn block(signals: u64) -> u64 {
    change(SIG_BLOCK, signals)
}

/// Returns whether it was blocked.
pub fn block_one(signal: c_int) -> bool {
    block(bit(signal)) & bit(signal) != 0
}

/// Returns whether it was blocked.
pub fn unblock(signal: c_int) -> bool {
    change(SIG_UNBLOCK, bit(signal)) & bit(signal) != 0
}

/// Carries out a trapped `rt_sigprocmask` from our handler, whose return restores `resumed`.
/// The kernel checks the arguments and does the arithmetic, on the mask that the program believes
/// it has.
pub fn emulate(
    state: &ThreadState,
    [how, new, old, size, ..]: [usize; 6],
    resumed: &mut u64,
) -> usize {
    if state.hides_block.get() {
        block(TRAP);
    }
    // SAFETY: this is the program's own call.
    let result = unsafe { raw_syscall!(Sysno::rt_sigprocmask, how, new, old, size) };
    let believed = change(SIG_UNBLOCK, TRAP);
    state.hides_block.set(believed & TRAP != 0);
    *resumed = believed & !TRAP;
    result
}

/// Drops a blocked signal that we caused ourselves.
pub fn discard_pending(signal: c_int) {
    let (signals, at_once) = (bit(signal), [0_u64; 2]);
    // SAFETY: the pointers are to a mask and a `timespec`.
    unsafe {
        raw_syscall!(Sysno::rt_sigtimedwait, &raw const signals, 0, &raw const at_once, BYTES)
    };
}
