//! From bytes to [operations](crate::ir), and the calling conventions. One file for each processor.

mod aarch64;
mod x86_64;

use crate::ir::{Flow, Ops, Register};

/// No instruction is longer.
pub const MOST_BYTES: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    X86_64,
    Aarch64,
}

pub struct Convention {
    pub arguments: &'static [Register],
    /// The registers that a call leaves as they were, besides the stack pointer.
    pub preserved: &'static [Register],
    /// Where a call puts the return address, if not on the stack.
    pub link: Option<Register>,
    /// All that a stub of the PLT may change.
    pub stub_scratch: &'static [Register],
    pub system_call_number: Register,
    pub system_call_arguments: [Register; 6],
    pub system_call_clobbers: &'static [Register],
}

impl Processor {
    pub const NATIVE: Self =
        if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    pub(crate) fn convention(self) -> &'static Convention {
        match self {
            Self::X86_64 => &x86_64::CONVENTION,
            Self::Aarch64 => &aarch64::CONVENTION,
        }
    }

    pub(crate) fn system_call_name(self, number: u64) -> Option<&'static str> {
        let number = usize::try_from(number).ok()?;
        match self {
            Self::X86_64 => syscalls::x86_64::Sysno::new(number).map(|call| call.name()),
            Self::Aarch64 => syscalls::aarch64::Sysno::new(number).map(|call| call.name()),
        }
    }
}

pub struct Decoder {
    processor: Processor,
    x86_64: x86_64::Decoder,
}

impl Decoder {
    pub fn new(processor: Processor) -> Self {
        Self { processor, x86_64: x86_64::Decoder::new() }
    }

    /// Adds the operations of the instruction at the start of `code` to `ops`. Returns its flow and
    /// the address of the next one, or nothing if it is not an instruction.
    pub fn decode(&mut self, code: &[u8], address: u64, ops: &mut Ops) -> Option<(Flow, u64)> {
        let (flow, length) = match self.processor {
            Processor::X86_64 => self.x86_64.decode(code, address, ops)?,
            Processor::Aarch64 => (aarch64::decode(code, address, ops)?, 4),
        };
        Some((flow, address.checked_add(length)?))
    }
}
