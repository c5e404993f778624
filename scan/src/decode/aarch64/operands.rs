//! The value, register or address that an operand stands for.

use yaxpeax_arm::armv8::a64::{Operand as Raw, SIMDSizeCode, ShiftStyle, SizeCode};

use super::Lifter;
use crate::ir::Operand::{Constant, Register as In, Unknown};
use crate::ir::{ADDRESS, Operand, Operator, Register, STACK_POINTER, TEMPORARY, Width, lane};

/// Number 31 is the zero register wherever it is not the stack pointer.
fn or_zero(number: u16) -> Operand {
    if number >= 31 { Constant(0) } else { In(number as Register) }
}

fn or_stack_pointer(number: u16) -> Register {
    if number >= 31 { STACK_POINTER } else { number as Register }
}

/// A general register that can be written, or a vector's low lane, and the bytes of the operand.
pub fn destination(operand: Raw) -> Option<(Register, u8)> {
    let bytes = |size| if size == SizeCode::X { 8 } else { 4 };
    Some(match operand {
        Raw::Register(size, 31) => (TEMPORARY, bytes(size)),
        Raw::Register(size, number) | Raw::RegisterOrSP(size, number) => {
            (or_stack_pointer(number), bytes(size))
        }
        Raw::SIMDRegister(size, number) => {
            let bytes = match size {
                SIMDSizeCode::B => 1,
                SIMDSizeCode::H => 2,
                SIMDSizeCode::S => 4,
                SIMDSizeCode::D => 8,
                SIMDSizeCode::Q => 16,
            };
            (lane(number as u8), bytes)
        }
        _ => return None,
    })
}

impl Lifter<'_> {
    pub fn relative(&self, offset: i64) -> u64 {
        self.address.wrapping_add_signed(offset)
    }

    /// The bytes of the result beyond the operand's own may be anything.
    pub fn read(&mut self, operand: Raw) -> Operand {
        match operand {
            Raw::Register(_, number) => or_zero(number),
            Raw::RegisterOrSP(_, number) => In(or_stack_pointer(number)),
            Raw::SIMDRegister(_, number) => In(lane(number as u8)),
            Raw::PCOffset(offset) => Constant(self.relative(offset)),
            Raw::Immediate(value) => Constant(value.into()),
            Raw::Imm16(value) => Constant(value.into()),
            Raw::Imm64(value) => Constant(value),
            Raw::ImmShift(value, shift) => Constant(u64::from(value) << (shift % 64)),
            Raw::RegShift(style, amount, size, number) => self.shifted(style, amount, size, number),
            _ => Unknown,
        }
    }

    fn shifted(&mut self, style: ShiftStyle, amount: u8, size: SizeCode, number: u16) -> Operand {
        let bytes = if size == SizeCode::X { 8 } else { 4 };
        let (width, operator) = match style {
            ShiftStyle::LSL if amount == 0 && bytes == 8 => return or_zero(number),
            ShiftStyle::LSL => (Width::unsigned(bytes), Operator::ShiftLeft),
            ShiftStyle::LSR => (Width::unsigned(bytes), Operator::ShiftRight),
            ShiftStyle::ASR => (Width::signed(bytes), Operator::ShiftRightSigned),
            ShiftStyle::ROR => return Unknown,
            ShiftStyle::UXTB => (Width::unsigned(1), Operator::ShiftLeft),
            ShiftStyle::UXTH => (Width::unsigned(2), Operator::ShiftLeft),
            ShiftStyle::UXTW => (Width::unsigned(4), Operator::ShiftLeft),
            ShiftStyle::SXTB => (Width::signed(1), Operator::ShiftLeft),
            ShiftStyle::SXTH => (Width::signed(2), Operator::ShiftLeft),
            ShiftStyle::SXTW => (Width::signed(4), Operator::ShiftLeft),
            ShiftStyle::UXTX | ShiftStyle::SXTX => (Width::FULL, Operator::ShiftLeft),
        };
        let value = self.ops.extend(ADDRESS, or_zero(number), width);
        self.ops.compute(ADDRESS, value, operator, Constant(amount.into()))
    }

    /// The base and offset of a memory operand. Updates the base register, as some of them do.
    pub fn memory(&mut self, operand: Raw) -> Option<(Operand, i32)> {
        let (base, before, after) = match operand {
            Raw::PCOffset(offset) => return Some((Constant(self.relative(offset)), 0)),
            Raw::RegRegOffset(base, index, size, style, amount) => {
                let (base, index) =
                    (or_stack_pointer(base), self.shifted(style, amount, size, index));
                return Some((self.ops.compute(ADDRESS, index, Operator::Add, In(base)), 0));
            }
            Raw::RegPreIndex(base, offset, true) => {
                (base, offset, Constant(i64::from(offset) as u64))
            }
            Raw::RegPreIndex(base, offset, false) => (base, offset, Constant(0)),
            Raw::RegPostIndex(base, offset) => (base, 0, Constant(i64::from(offset) as u64)),
            Raw::RegPostIndexReg(base, step) => (base, 0, In(or_stack_pointer(step))),
            _ => return None,
        };
        let base = or_stack_pointer(base);
        self.ops.copy(ADDRESS, In(base));
        if after != Constant(0) {
            self.ops.compute(base, In(base), Operator::Add, after);
        }
        Some((In(ADDRESS), before))
    }
}
