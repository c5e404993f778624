//! `FPCR`, which holds the floating-point mode. The processor flags a subnormal operand only when
//! it flushes that to zero, so there is no flag of arithmetic on one, and no trap.

use std::arch::asm;

use libc::ucontext_t;

pub const DENORMAL_SEEN: u32 = 0;
pub const DENORMAL_MASKED: u32 = 0;
pub const MODE: u32 = u32::MAX;

#[inline(always)]
pub fn read() -> u32 {
    let word: u64;
    // SAFETY: only copies a register.
    unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
    word as u32
}

/// There is no flag or mask to change.
#[inline(always)]
pub fn write(_word: u32) {}

/// Does arithmetic of ours on `input`, and leaves the program's flags as they were.
pub fn keeping_flags<T, R>(input: T, work: impl FnOnce(T) -> R) -> R {
    let before: u64;
    // SAFETY: the flags are put back as they were read.
    unsafe {
        asm!("mrs {}, fpsr", out(reg) before, options(nostack));
        let result = std::hint::black_box(work(std::hint::black_box(input)));
        asm!("msr fpsr, {}", in(reg) before, options(nostack));
        result
    }
}

pub fn of_context(_: &mut ucontext_t) -> Option<&mut u32> {
    None
}

pub fn is_denormal_trap(_: &mut ucontext_t) -> bool {
    false
}
