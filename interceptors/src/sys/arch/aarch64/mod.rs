//! aarch64. A stub may only change `x16` and `x17`, as a linker's veneer does.

pub mod float;
mod instruction;
pub mod patch;
mod registers;

use std::arch::asm;
use std::mem::offset_of;
use std::ops::Range;

pub use registers::{AT_RISK, Registers, WideRegisters};

use crate::sys::{Frame, Start};

pub const STACK_POINTER: gimli::Register = gimli::AArch64::SP;
pub const FRAME_POINTER: gimli::Register = gimli::AArch64::X29;
pub const RETURN_ADDRESS: gimli::Register = gimli::AArch64::X30;
pub const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
/// How far the frame's base is above the stack pointer at a function's first instruction.
pub const ENTRY_FRAME_BYTES: i32 = 0;
/// Whether the saved frame pointer and return address are always at the top of their frame.
pub const FRAME_RECORD_IS_ON_TOP: bool = false;
/// The relocations that store a symbol's address: `ABS64`, `GLOB_DAT` and `JUMP_SLOT`.
pub const ADDRESS_RELOCATIONS: [u32; 3] = [257, 1025, 1026];
pub const COPY_RELOCATION: u32 = 1024;
/// `AUDIT_ARCH_AARCH64`
pub const AUDIT_ABI: u32 = 0xc000_00b7;
/// How many words of a `jmp_buf` hold registers, and where two of those are.
pub const JUMP_BUFFER_WORDS: usize = 22;
pub const JUMP_BUFFER_SP: usize = 13;
pub const JUMP_BUFFER_PC: usize = 11;
/// A symbol that only the vDSO defines.
pub const VDSO_SYMBOL: &str = "__kernel_clock_gettime";
/// The code that a signal handler returns to: `mov x8, 139; svc 0`.
pub const SIGNAL_RETURN: &[u8] = &[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4];

/// Aligns what holds it to the largest page that the kernel may use.
#[repr(align(65536))]
pub struct PageAligned;

/// The address of this thread's copy of a thread-local symbol. It needs an `unsafe` block.
macro_rules! thread_address {
    ($symbol:literal) => {{
        let address: usize;
        std::arch::asm!(
            "mrs {0}, tpidr_el0",
            concat!("adrp {1}, :gottprel:", $symbol),
            concat!("ldr {1}, [{1}, :gottprel_lo12:", $symbol, "]"),
            "add {0}, {0}, {1}",
            out(reg) address,
            out(reg) _,
            options(pure, readonly, nostack, preserves_flags),
        );
        address
    }};
}
pub(crate) use thread_address;

#[inline(always)]
pub fn thread_state() -> *const () {
    crate::sys::local().thread.get()
}

pub const THUNK_BYTES: usize = 16;

/// Code that loads the word `distance` bytes after its start and jumps to the word after that.
pub fn thunk_code(distance: usize) -> [u8; THUNK_BYTES] {
    use instruction::{LANDING_PAD, jump_to_register, load_literal};
    let code = [
        LANDING_PAD,
        load_literal(16, distance - 4),
        load_literal(17, distance),
        jump_to_register(17),
    ];
    std::array::from_fn(|index| code[index / 4].to_le_bytes()[index % 4])
}

/// The frame of the function that this is inlined into.
#[inline(always)]
pub fn current_frame() -> Frame {
    let (pc, sp, fp);
    // SAFETY: only copies registers.
    unsafe {
        asm!("adr {}, . + 4", "mov {}, sp", "mov {}, x29", out(reg) pc, out(reg) sp, out(reg) fp, options(nomem));
    }
    Frame { pc, sp, fp }
}

/// The body of a [`with_caller`](super::with_caller) function.
macro_rules! pass_caller {
    () => {
        "bti c; mov x1, x30; mov x2, sp; mov x3, x29; b {body}"
    };
}
pub(crate) use pass_caller;

/// How many registers [`with_registers`](super::with_registers) saves.
pub const SAVED_REGISTERS: usize = 14;

/// Where the code that a signal interrupted was, given the stack pointer with which its handler
/// returns and a way to read the stack.
pub fn interrupted(sp: usize, read: impl Fn(usize) -> Option<usize>) -> Option<Start> {
    use libc::{mcontext_t, siginfo_t, ucontext_t};
    let context = sp + size_of::<siginfo_t>() + offset_of!(ucontext_t, uc_mcontext);
    let register = |number: usize| read(context + offset_of!(mcontext_t, regs) + number * 8);
    let frame = Frame {
        pc: read(context + offset_of!(mcontext_t, pc))?,
        sp: read(context + offset_of!(mcontext_t, sp))?,
        fp: register(29)?,
    };
    Some(Start::interrupted(frame, register(30)?))
}

/// A return address as the stack holds it, less any signature.
#[inline(always)]
pub fn strip_return_address(mut address: usize) -> usize {
    // SAFETY: only changes its operand. A processor without pointer authentication skips it.
    unsafe {
        asm!("xpaclri", inout("x30") address, options(pure, nomem, nostack, preserves_flags));
    }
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
        asm!("blr {}", "adr x0, .", "mov x1, sp", in(reg) function, inout("x0") argument => pc, lateout("x1") sp, clobber_abi("C"));
    }
    (pc, sp)
}

/// Makes code that was just written visible to the processor.
pub fn flush_code(code: Range<usize>) {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: the compiler's runtime only cleans the cache lines of code that we just wrote.
    unsafe { __clear_cache(code.start, code.end) }
}
