//! The registers of a trapped system call, and the only code from which one is never trapped.

use std::arch::{asm, global_asm};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use libc::{
    REG_R8, REG_R9, REG_R10, REG_RAX, REG_RBP, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP,
};

use crate::sys::{Frame, Start};

const INSTRUCTION_BYTES: usize = 2;
const DETOURS: usize = 1024;
const DETOUR_BYTES: usize = 8;

/// Where each detour goes on after its system call.
static RESUME: [AtomicUsize; DETOURS] = [const { AtomicUsize::new(0) }; DETOURS];

// A trapped call is carried out by resuming the thread at a detour: a copy of the instruction and
// a jump back. It thus runs with the program's own registers, stack and signal mask, which makes
// even `clone`, `vfork` and `rt_sigreturn` right.
global_asm!(
    ".hidden {resume}",
    ".pushsection .text.rtsan_detours, \"ax\", @progbits",
    ".globl __rtsan_detours, __rtsan_signal_return, __rtsan_detours_end",
    ".hidden __rtsan_detours, __rtsan_signal_return, __rtsan_detours_end",
    ".balign {detour_bytes}",
    ".cfi_startproc",
    ".cfi_signal_frame",
    ".cfi_def_cfa_offset 0",
    // The return address is where this detour's jump reads: (rip & -8) + 8 + its displacement.
    // It is spelled in the few operations that Valgrind knows, which warns of others.
    ".cfi_escape 0x10, 16, 17, 0x80, 0, 0x09, 0xf8, 0x1a, 0x06, 0x09, 32, 0x25",
    ".cfi_escape 0x80, 0, 0x09, 0xf8, 0x1a, 0x22, 0x23, 8",
    "__rtsan_detours:",
    ".set .Lrtsan_detour, 0",
    ".rept {detours}",
    "syscall",
    "jmp [rip + {resume} + 8 * .Lrtsan_detour]",
    ".set .Lrtsan_detour, .Lrtsan_detour + 1",
    ".endr",
    ".cfi_endproc",
    // Unwinders know a signal's return by these very bytes, where no unwind data covers them.
    "nop",
    "__rtsan_signal_return:",
    ".byte 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05",
    "ud2",
    "__rtsan_detours_end:",
    ".globl __rtsan_trapped_signal_return",
    ".hidden __rtsan_trapped_signal_return",
    "nop",
    "__rtsan_trapped_signal_return:",
    ".byte 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05",
    "ud2",
    ".popsection",
    resume = sym RESUME,
    detours = const DETOURS,
    detour_bytes = const DETOUR_BYTES,
);

unsafe extern "C" {
    safe static __rtsan_detours: u8;
    safe static __rtsan_signal_return: u8;
    safe static __rtsan_detours_end: u8;
    safe static __rtsan_trapped_signal_return: u8;
}

/// The code whose system calls the kernel lets through.
pub fn exempt_code() -> Range<usize> {
    (&raw const __rtsan_detours).addr()..(&raw const __rtsan_detours_end).addr()
}

/// Where our own handler returns, which must not be trapped.
pub fn signal_return() -> usize {
    (&raw const __rtsan_signal_return).addr()
}

/// The instruction that `address` stands for, if it is in a detour.
pub fn original_address(address: usize) -> usize {
    let detour = address.wrapping_sub(exempt_code().start) / DETOUR_BYTES;
    RESUME.get(detour).map_or(address, |resume| resume.load(Relaxed) - INSTRUCTION_BYTES)
}

/// Moves a signal's frame, which ends at `end`, to below `top`, and starts `handler` there as the
/// kernel would. Its return is a system call like any other.
///
/// # Safety
/// The pointers are as the kernel gave them, and the memory below `top` is free for a frame.
pub unsafe fn run_in_moved_frame(
    signal: libc::c_int,
    info: *mut libc::siginfo_t,
    context: *mut libc::ucontext_t,
    handler: usize,
    end: usize,
    top: usize,
) -> ! {
    /// The kernel needs the saved vector registers aligned so.
    const ALIGNMENT: usize = 64;
    let (start, distance) =
        (context.addr() - size_of::<usize>(), top.wrapping_sub(end) & !(ALIGNMENT - 1));
    // SAFETY: the frame starts with its return address, and holds no other pointer into itself. A
    // signal that comes during the copy finds our stack in use, and one after it finds it free.
    unsafe {
        let vectors = &raw mut (*context).uc_mcontext.fpregs;
        vectors.write(vectors.read().wrapping_byte_add(distance));
        let return_address = start as *mut usize;
        if return_address.read() == signal_return() {
            return_address.write((&raw const __rtsan_trapped_signal_return).addr());
        }
        asm!(
            "mov r10, rdi",
            "rep movsb",
            "mov rsp, r10",
            "mov edi, eax",
            "mov rsi, r8",
            "xor eax, eax",
            "jmp r11",
            in("rdi") start.wrapping_add(distance),
            in("rsi") start,
            in("rcx") end - start,
            in("eax") signal,
            in("r8") info.wrapping_byte_add(distance),
            in("rdx") context.wrapping_byte_add(distance),
            in("r11") handler,
            options(noreturn),
        )
    }
}

pub struct Trapped<'a>(pub &'a mut libc::ucontext_t);

impl Trapped<'_> {
    /// The registers of the call that ends at `address`.
    ///
    /// # Safety
    /// Both are as the kernel gave them to the running handler.
    pub unsafe fn at(address: usize, context: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        let mut trapped = Self(unsafe { &mut *context.cast() });
        // The kernel delivers an earlier fault's signal first, even a blocked one. Then we have
        // interrupted its handler before the first instruction.
        while trapped.get(REG_RIP) != address {
            // SAFETY: a handler starts with the registers that it interrupted as its third argument.
            trapped = Self(unsafe { &mut *(trapped.get(REG_RDX) as *mut libc::ucontext_t) });
        }
        trapped
    }

    pub fn arguments(&self) -> [usize; 6] {
        [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(|index| self.get(index))
    }

    pub fn start(&self) -> Start {
        let pc = self.get(REG_RIP) - INSTRUCTION_BYTES;
        Start::interrupted(Frame { pc, sp: self.get(REG_RSP), fp: self.get(REG_RBP) }, 0)
    }

    /// What a trapped `rt_sigreturn` is about to restore.
    ///
    /// # Safety
    /// That is the call.
    pub unsafe fn signal_frame(&mut self) -> &mut libc::ucontext_t {
        // SAFETY: the kernel is about to read it there.
        unsafe { &mut *(self.get(REG_RSP) as *mut libc::ucontext_t) }
    }

    /// Has the call seem to return `result`.
    pub fn finish(&mut self, result: usize) {
        self.set(REG_RAX, result);
    }

    /// Has the call run from a detour. Fails if all of them are taken by other places.
    pub fn take_detour(&mut self) -> bool {
        let resume = self.get(REG_RIP);
        let found = (0..DETOURS).map(|probe| (resume + probe) % DETOURS).find(|&detour| {
            RESUME[detour]
                .compare_exchange(0, resume, Relaxed, Relaxed)
                .err()
                .is_none_or(|taken| taken == resume)
        });
        if let Some(detour) = found {
            self.set(REG_RIP, exempt_code().start + detour * DETOUR_BYTES);
        }
        found.is_some()
    }

    /// Has the call run again where it is.
    pub fn repeat(&mut self) {
        self.set(REG_RIP, self.get(REG_RIP) - INSTRUCTION_BYTES);
    }

    fn get(&self, index: libc::c_int) -> usize {
        self.0.uc_mcontext.gregs[index as usize] as usize
    }

    fn set(&mut self, index: libc::c_int, value: usize) {
        self.0.uc_mcontext.gregs[index as usize] = value as i64;
    }
}
