//! Reads a `jmp_buf`.
//!
//! glibc scrambles the pointers in it with a private guard and a rotation, and both have moved
//! between versions. So we see what it makes of two pointers that we know.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use crate::loader;
use crate::sys::arch::{self, JUMP_BUFFER_PC, JUMP_BUFFER_SP, JUMP_BUFFER_WORDS};

#[repr(C)]
pub struct JumpBuffer {
    registers: [usize; JUMP_BUFFER_WORDS],
    mask_was_saved: c_int,
}

/// The guard and the rotation.
static SCRAMBLING: OnceLock<(usize, u32)> = OnceLock::new();

impl JumpBuffer {
    pub fn restores_mask(&self) -> bool {
        self.mask_was_saved != 0
    }

    pub fn stack_pointer(&self) -> Option<usize> {
        let &(guard, rotation) = SCRAMBLING.get()?;
        Some(self.registers[JUMP_BUFFER_SP].rotate_right(rotation) ^ guard)
    }
}

/// Called at start-up, before libc's symbols may lead to us.
pub fn learn() {
    // Another sanitizer's `_setjmp` would forget the program's buffers.
    let Some(set_jump) = loader::in_libc("_setjmp") else { return };
    let mut buffer = MaybeUninit::<(JumpBuffer, libc::sigset_t)>::uninit();
    let words = buffer.as_mut_ptr().cast::<usize>();
    // SAFETY: the buffer is as large as a `jmp_buf`, the call fills these two words, and nothing
    // ever jumps to it.
    let ((pc, sp), [saved_pc, saved_sp]) = unsafe {
        let known = arch::call_from_here(set_jump, words.expose_provenance());
        (known, [JUMP_BUFFER_PC, JUMP_BUFFER_SP].map(|index| words.add(index).read()))
    };
    let fits = |&by: &u32| (saved_pc ^ saved_sp).rotate_right(by) == pc ^ sp;
    if let Some(rotation) = (0..usize::BITS).find(fits) {
        let _ = SCRAMBLING.set((saved_sp.rotate_right(rotation) ^ sp, rotation));
    }
}
