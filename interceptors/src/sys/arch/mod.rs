//! All that is particular to a processor. Each folder offers the same items, but only x86-64 has
//! `trap`. An entry takes its word on the stack there, and in `x16` on aarch64.

#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod processor;

use std::sync::atomic::AtomicU64;

pub use processor::*;

use super::Frame;

std::arch::global_asm!(
    ".pushsection .text.rtsan_calls, \"ax\", @progbits",
    ".balign 16",
    ".irp name, __rtsan_with_registers, __rtsan_switch_stack",
    ".globl \\name; .hidden \\name; .type \\name, @function",
    ".endr",
    cfg_select! {
        target_arch = "aarch64" => { include_str!("aarch64/calls.s") }
        target_arch = "x86_64" => { include_str!("x86_64/calls.s") }
    },
    ".popsection",
);

unsafe extern "C-unwind" {
    /// Calls `function` with `argument`, and with the registers that the caller will go on with:
    /// the return address, the stack pointer, the thread pointer, and those that a call preserves.
    ///
    /// # Safety
    /// `function` can take `argument`.
    #[link_name = "__rtsan_with_registers"]
    pub fn with_registers(
        argument: *const (),
        function: unsafe extern "C-unwind" fn(*const (), &[AtomicU64; SAVED_REGISTERS]),
    );

    /// Calls `function(argument)` on the stack that ends at `top`. Unwinders can follow it back.
    ///
    /// # Safety
    /// The stack is aligned to 16 bytes, large enough and not in use.
    #[link_name = "__rtsan_switch_stack"]
    pub fn switch_stack(
        argument: *mut (),
        function: unsafe extern "C-unwind" fn(*mut ()),
        top: usize,
    );
}

/// Defines a function of up to one argument, which `$body` gets followed by its caller's frame.
macro_rules! with_caller {
    ($(#[$attribute:meta])* $name:ident => $body:path) => {
        // SAFETY: the stub only fills argument registers and jumps, so `$body` returns for it.
        #[unsafe(naked)]
        $(#[$attribute])*
        extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                ".hidden {body}",
                $crate::sys::arch::pass_caller!(),
                ".cfi_endproc",
                body = sym $body,
            )
        }
    };
}
pub(crate) use with_caller;

impl Registers {
    pub fn caller(&self) -> Frame {
        let sp = std::ptr::from_ref(self).addr() + size_of::<Self>();
        Frame { pc: self.return_address, sp, fp: self.frame_pointer }
    }

    /// An integer or pointer argument.
    ///
    /// # Safety
    /// If it is not in a register, the caller passed it.
    pub unsafe fn argument(&self, index: usize) -> usize {
        match index.checked_sub(self.arguments.len()) {
            None => self.arguments[index],
            // SAFETY: the other arguments are at the caller's stack pointer.
            Some(index) => unsafe { (self.caller().sp as *const usize).add(index).read() },
        }
    }

    /// The first six integer or pointer arguments.
    pub fn arguments(&mut self) -> &mut [usize; 6] {
        self.arguments.first_chunk_mut().expect("every processor has six")
    }
}

/// How to patch one function.
pub struct Plan {
    /// Replaces the function's first bytes.
    pub entry: Vec<u8>,
    /// The trampoline, which goes near the function. Its first word is left for the stub's address.
    pub code: Vec<u8>,
    /// The address in the trampoline that behaves as the function did.
    pub original: usize,
    /// The address of each instruction that was moved there, and the one that it had.
    pub moved: Vec<(usize, usize)>,
}

/// The distance between two stubs of the table.
pub const STUB_BYTES: usize = 64;

// The topmost layer assembles these.
unsafe extern "C" {
    /// The stub of the table's first row.
    pub safe static __rtsan_stub_0: u8;
    /// Takes a site and runs the slow path.
    pub safe static __rtsan_slow_entry: u8;
    /// The same, but only while checking.
    pub safe static __rtsan_gated_entry: u8;
    /// Takes a target and data, and passes the data on as a [`Word`](super::thunk::Word).
    pub safe static __rtsan_closure_entry: u8;
    /// Where a function that the slow path called returns to.
    pub safe static __rtsan_returned: u8;
    /// A lone return instruction.
    pub safe static __rtsan_return: u8;
}
