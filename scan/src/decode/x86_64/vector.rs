//! Pointers in vector registers.

use iced_x86::{Mnemonic as M, Register as Named};

use super::Lifter;
use crate::ir::Operand::{Constant, Register as In};
use crate::ir::{Operand, Register, lane};

impl Lifter<'_> {
    fn lane(&self, operand: u32) -> Option<Register> {
        self.register(operand).filter(|it| it.is_xmm()).map(|it| lane(it.number() as u8))
    }

    /// The low eight bytes of any operand.
    fn low(&mut self, operand: u32) -> Operand {
        self.lane(operand).map_or_else(|| self.read(operand), In)
    }

    /// The instructions with which compilers copy pointers, and pack two of them.
    pub fn vector(&mut self) -> Option<()> {
        if self.instruction.op_mask() != Named::None {
            return None;
        }
        let last = self.instruction.op_count().checked_sub(1)?;
        let (low, high) = match self.instruction.mnemonic() {
            M::Movups
            | M::Movaps
            | M::Movdqu
            | M::Movdqa
            | M::Vmovups
            | M::Vmovaps
            | M::Vmovdqu
            | M::Vmovdqa => return self.move_vector(),
            M::Movq | M::Vmovq if self.lane(0).is_none() => {
                let from = In(self.lane(1)?);
                self.write(from);
                return Some(());
            }
            M::Movq | M::Vmovq => (self.low(1), Constant(0)),
            M::Punpcklqdq | M::Vpunpcklqdq | M::Movlhps | M::Vmovlhps | M::Movhps | M::Vmovhps => {
                (In(self.lane(last - 1)?), self.low(last))
            }
            M::Pinsrq | M::Vpinsrq if self.instruction.immediate8() == 1 => {
                (In(self.lane(last - 2)?), self.low(last - 1))
            }
            M::Pxor | M::Xorps | M::Vpxor | M::Vxorps
                if self.register(last) == self.register(last - 1) =>
            {
                (Constant(0), Constant(0))
            }
            _ => return None,
        };
        let to = self.lane(0)?;
        self.ops.copy(to + 1, high);
        self.ops.copy(to, low);
        Some(())
    }

    fn move_vector(&mut self) -> Option<()> {
        match (self.lane(0), self.lane(1)) {
            (Some(to), Some(from)) => {
                (0..2).for_each(|half| self.ops.copy(to + half, In(from + half)))
            }
            (Some(to), None) => {
                let address = self.address();
                self.ops.load_vector(to, address);
            }
            (None, from) => {
                let (from, address) = (from?, self.address());
                self.ops.store_vector(from, address);
            }
        }
        Some(())
    }
}
