//! x86-64.

pub mod float;
pub mod patch;
mod registers;
pub mod trap;

use std::arch::asm;

pub use registers::{AT_RISK, Registers, WideRegisters};

use crate::sys::{Frame, Start};

pub const STACK_POINTER: gimli::Register = gimli::X86_64::RSP;
pub const FRAME_POINTER: gimli::Register = gimli::X86_64::RBP;
pub const RETURN_ADDRESS: gimli::Register = gimli::X86_64::RA;
pub const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::Default;
/// How far the frame's base is above the stack pointer at a function's first instruction.
pub const ENTRY_FRAME_BYTES: i32 = 8;
/// Whether the saved frame pointer and return address are always at the top of their frame.
pub const FRAME_RECORD_IS_ON_TOP: bool = true;
/// The relocations that store a symbol's address: `64`, `GLOB_DAT` and `JUMP_SLOT`.
pub const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];
pub const COPY_RELOCATION: u32 = 5;
/// `AUDIT_ARCH_X86_64`
pub const AUDIT_ABI: u32 = 0xc000_003e;
/// How many words of a `jmp_buf` hold registers, and where two of those are.
pub const JUMP_BUFFER_WORDS: usize = 8;
pub const JUMP_BUFFER_SP: usize = 6;
pub const JUMP_BUFFER_PC: usize = 7;
/// A symbol that only the vDSO defines.
pub const VDSO_SYMBOL: &str = "__vdso_clock_gettime";
/// The code that a signal handler returns to: `mov rax, 15; syscall`.
pub const SIGNAL_RETURN: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];

/// Aligns what holds it to the largest page that the kernel may use.
#[repr(align(4096))]
pub struct PageAligned;

/// The address of this thread's copy of a thread-local symbol. It needs an `unsafe` block.
macro_rules! thread_address {
    ($symbol:literal) => {{
        let address: usize;
        std::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            concat!("add {0}, qword ptr [rip + ", $symbol, "@GOTTPOFF]"),
            out(reg) address,
            options(pure, readonly, nostack),
        );
        address
    }};
}
pub(crate) use thread_address;

/// `local().thread`, in one load less.
#[inline(always)]
pub fn thread_state() -> *const () {
    let address;
    // SAFETY: it reads that field of this thread's variable.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + __rtsan_local@GOTTPOFF]",
            "mov {0}, qword ptr fs:[{0} + {offset}]",
            out(reg) address,
            offset = const std::mem::offset_of!(crate::sys::local::Local, thread),
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    address
}

pub const THUNK_BYTES: usize = 16;

/// Code that pushes the word `distance` bytes after its start and jumps to the word after that.
pub fn thunk_code(distance: usize) -> [u8; THUNK_BYTES] {
    let [a, b, c, d] = (distance as u32 - 6).to_le_bytes();
    let [e, f, g, h] = (distance as u32 + 8 - 12).to_le_bytes();
    [0xff, 0x35, a, b, c, d, 0xff, 0x25, e, f, g, h, 0xcc, 0xcc, 0xcc, 0xcc]
}

/// The frame of the function that this is inlined into.
#[inline(always)]
pub fn current_frame() -> Frame {
    let (pc, sp, fp);
    // SAFETY: only copies registers. The outputs are named so that none of them is `rbp`.
    unsafe {
        asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") pc, out("rcx") sp, out("rdx") fp, options(nomem));
    }
    Frame { pc, sp, fp }
}

/// The body of a [`with_caller`](super::with_caller) function.
macro_rules! pass_caller {
    () => {
        "mov rsi, [rsp]; lea rdx, [rsp + 8]; mov rcx, rbp; jmp {body}"
    };
}
pub(crate) use pass_caller;

/// How many registers [`with_registers`](super::with_registers) saves.
pub const SAVED_REGISTERS: usize = 9;

/// Where the code that a signal interrupted was, given the stack pointer with which its handler
/// returns and a way to read the stack.
pub fn interrupted(sp: usize, read: impl Fn(usize) -> Option<usize>) -> Option<Start> {
    let registers = sp + std::mem::offset_of!(libc::ucontext_t, uc_mcontext);
    let register = |index: libc::c_int| read(registers + index as usize * size_of::<usize>());
    let pc = trap::original_address(register(libc::REG_RIP)?);
    Some(Start::interrupted(
        Frame { pc, sp: register(libc::REG_RSP)?, fp: register(libc::REG_RBP)? },
        0,
    ))
}

/// A return address as the stack holds it, less any signature.
#[inline(always)]
pub fn strip_return_address(address: usize) -> usize {
    address
}

/// Calls `function(argument)`, and gives the return address and stack pointer that it returned with.
///
/// # Safety
/// `function` takes one such argument.
pub unsafe fn call_from_here(function: usize, argument: usize) -> (usize, usize) {
    let (pc, sp);
    // SAFETY: the caller vouches for the call.
    unsafe {
        asm!("call {}", "2: lea rax, [rip + 2b]", "mov rdx, rsp", in(reg) function, in("rdi") argument, lateout("rax") pc, lateout("rdx") sp, clobber_abi("C"));
    }
    (pc, sp)
}

/// Makes code that was just written visible to the processor, which x86-64 does by itself.
pub fn flush_code(_code: std::ops::Range<usize>) {}
