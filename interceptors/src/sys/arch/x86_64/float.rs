//! `MXCSR`, which holds the mode and the sticky flags of SSE and AVX arithmetic.

use std::arch::asm;
use std::mem::MaybeUninit;

use libc::ucontext_t;

/// The flag that an instruction sets if an operand is subnormal.
pub const DENORMAL_SEEN: u32 = 1 << 1;
/// While this is clear, such an instruction raises `SIGFPE` before it has any effect.
pub const DENORMAL_MASKED: u32 = 1 << 8;
/// Flushing, rounding and the masks of the exceptions.
pub const MODE: u32 = 0xffc0;

#[inline(always)]
pub fn read() -> u32 {
    let mut word = MaybeUninit::uninit();
    // SAFETY: the instruction fills the word.
    unsafe {
        asm!("stmxcsr [{}]", in(reg) word.as_mut_ptr(), options(nostack, preserves_flags));
        word.assume_init()
    }
}

/// `word` is what was just [`read`], with other flags or masks. Our own arithmetic needs neither.
#[inline(always)]
pub fn write(word: u32) {
    let word = word & 0xffff;
    // SAFETY: the word has no reserved bit set.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &word, options(nostack)) };
}

/// Does arithmetic of ours on `input`, and leaves the program's flags as they were.
pub fn keeping_flags<T, R>(input: T, work: impl FnOnce(T) -> R) -> R {
    const FLAGS: u32 = 0x3f;
    let before = read();
    let result = std::hint::black_box(work(std::hint::black_box(input)));
    write(read() & (before | !FLAGS));
    result
}

/// The word that the return of a signal handler restores.
pub fn of_context(context: &mut ucontext_t) -> Option<&mut u32> {
    // SAFETY: the pointer is null, or into the signal's frame.
    unsafe { context.uc_mcontext.fpregs.as_mut() }.map(|registers| &mut registers.mxcsr)
}

/// Whether `SIGFPE` came from SSE or AVX, with the denormal exception raised and unmasked.
pub fn is_denormal_trap(context: &mut ucontext_t) -> bool {
    const SIMD_EXCEPTION: i64 = 19;
    const FLAGS_TO_MASKS: u32 = 7;
    context.uc_mcontext.gregs[libc::REG_TRAPNO as usize] == SIMD_EXCEPTION
        && of_context(context).is_some_and(|it| *it & !(*it >> FLAGS_TO_MASKS) & DENORMAL_SEEN != 0)
}
