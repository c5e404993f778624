//! aarch64, on `yaxpeax-arm`: what each instruction does.

mod operands;

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode as O, Operand as Raw};

use self::operands::destination;
use super::Convention;
use crate::ir::Operand::{Constant, Register as In, Unknown};
use crate::ir::{
    ADDRESS, Condition, Flow, Op, Operand, Operator, Ops, Register, TEMPORARY, THREAD_POINTER,
    Test, Width, lane,
};

const LINK: Register = 30;
/// `mrs x0, tpidr_el0`.
const READ_THREAD_POINTER: u32 = 0xd53b_d040;

pub const CONVENTION: Convention = Convention {
    arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
    preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
    link: Some(LINK),
    stub_scratch: &[16, 17],
    system_call_number: 8,
    system_call_arguments: [0, 1, 2, 3, 4, 5],
    system_call_clobbers: &[0],
};

pub fn decode(code: &[u8], address: u64, ops: &mut Ops) -> Option<Flow> {
    let bytes = code.first_chunk::<4>().filter(|_| address.is_multiple_of(4))?;
    let word = u32::from_le_bytes(*bytes);
    let first_register = (word & 31) as Register;
    if word & !31 == READ_THREAD_POINTER && first_register != 31 {
        ops.copy(first_register, In(THREAD_POINTER));
        return Some(Flow::Next);
    }
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(bytes)) else {
        // The decoder lacks SVE and SME. Neither has a branch, and their result is in this field.
        let is_scalable = word >> 25 & 15 == 2 || word & 0x9e00_0000 == 0x8000_0000;
        ops.forget(lane(first_register), 2);
        // Their loads, stores and floating-point instructions leave the general registers alone.
        if !matches!(word >> 25, 0x32 | 0x42 | 0x52 | 0x62 | 0x72) {
            ops.forget(first_register, 1);
        }
        ops.push(Op::ForgetComparison);
        return is_scalable.then_some(Flow::Next);
    };
    let mut lifter = Lifter { instruction, address, ops };
    let flow = lifter.flow();
    if flow == Flow::Next && lifter.transfer().or_else(|| lifter.integer()).is_none() {
        lifter.forget_results();
    }
    Some(flow)
}

struct Lifter<'a> {
    instruction: Instruction,
    address: u64,
    ops: &'a mut Ops,
}

fn condition(code: u8) -> Condition {
    use Condition::*;
    let known = [
        Equal,
        NotEqual,
        AboveOrEqual,
        Below,
        Negative,
        NotNegative,
        Other,
        Other,
        Above,
        BelowOrEqual,
        GreaterOrEqual,
        Less,
        Greater,
        LessOrEqual,
    ];
    known.get(usize::from(code)).copied().unwrap_or(Other)
}

impl Lifter<'_> {
    fn flow(&mut self) -> Flow {
        let Instruction { opcode, operands: [first, second, third, _] } = self.instruction;
        match (opcode, second, third) {
            (O::B | O::BR | O::BRAA | O::BRAAZ | O::BRAB | O::BRABZ, ..) => {
                Flow::Jump(self.read(first))
            }
            (O::BL | O::BLR | O::BLRAA | O::BLRAAZ | O::BLRAB | O::BLRABZ, ..) => {
                Flow::Call(self.read(first))
            }
            (O::RET, ..) => Flow::Return(self.read(first)),
            (O::RETAA | O::RETAB | O::RETAASPPC | O::RETABSPPC, ..) => Flow::Return(In(LINK)),
            (O::SVC, ..) => Flow::SystemCall,
            (O::BRK | O::HLT | O::UDF, ..) => Flow::Trap,
            (O::Bcc(code) | O::BCcc(code), ..) => match first {
                Raw::PCOffset(offset) => {
                    Flow::Branch(Test::Flags(condition(code)), self.relative(offset))
                }
                _ => Flow::Jump(Unknown),
            },
            (O::CBZ | O::CBNZ, Raw::PCOffset(offset), _) => {
                let (value, bytes) = (self.read(first), destination(first).map_or(8, |it| it.1));
                self.ops.extend(TEMPORARY, value, Width::unsigned(bytes));
                self.branch_on_temporary(opcode == O::CBZ, offset)
            }
            (O::TBZ | O::TBNZ, Raw::Imm16(bit), Raw::PCOffset(offset)) => {
                let value = self.read(first);
                self.ops.compute(TEMPORARY, value, Operator::And, Constant(1 << (bit % 64)));
                self.branch_on_temporary(opcode == O::TBZ, offset)
            }
            _ => Flow::Next,
        }
    }

    fn branch_on_temporary(&self, if_zero: bool, offset: i64) -> Flow {
        let test = if if_zero { Test::Zero(TEMPORARY) } else { Test::NotZero(TEMPORARY) };
        Flow::Branch(test, self.relative(offset))
    }

    /// Loads and stores of one or two registers.
    fn transfer(&mut self) -> Option<()> {
        let Instruction { opcode, operands } = self.instruction;
        let (_, own_bytes) = destination(operands[0])?;
        let (loads, bytes, signed, registers) = match opcode {
            O::LDR | O::LDUR | O::LDAR | O::LDAPR | O::LDAPUR | O::LDAXR | O::LDXR => {
                (true, own_bytes, false, 1)
            }
            O::LDRB | O::LDURB | O::LDARB | O::LDAPRB => (true, 1, false, 1),
            O::LDRH | O::LDURH | O::LDARH | O::LDAPRH => (true, 2, false, 1),
            O::LDRSB | O::LDURSB => (true, 1, true, 1),
            O::LDRSH | O::LDURSH => (true, 2, true, 1),
            O::LDRSW | O::LDURSW => (true, 4, true, 1),
            O::LDP | O::LDNP | O::LDXP | O::LDAXP => (true, own_bytes, false, 2),
            O::LDPSW => (true, 4, true, 2),
            O::STR | O::STRW | O::STUR | O::STLR | O::STLUR => (false, own_bytes, false, 1),
            O::STRB | O::STURB | O::STLRB => (false, 1, false, 1),
            O::STRH | O::STURH | O::STLRH => (false, 2, false, 1),
            O::STP | O::STNP => (false, own_bytes, false, 2),
            _ => return None,
        };
        let (base, mut offset) = self.memory(operands[registers])?;
        for &operand in &operands[..registers] {
            let (register, _) = destination(operand)?;
            match (loads, bytes) {
                (true, 16) => self.ops.load_vector(register, (base, offset)),
                (false, 16) => self.ops.store_vector(register, (base, offset)),
                (true, _) => {
                    let value = self.ops.load(register, (base, offset), Width { bytes, signed });
                    if signed {
                        self.ops.extend(register, value, Width::unsigned(own_bytes.min(8)));
                    }
                }
                (false, _) => {
                    let from = self.read(operand);
                    self.ops.store(from, (base, offset), bytes);
                }
            }
            offset += i32::from(bytes);
        }
        Some(())
    }

    fn integer(&mut self) -> Option<()> {
        let Instruction { opcode, operands: [first, second, third, fourth] } = self.instruction;
        let (to, bytes) = destination(first).filter(|&(_, bytes)| bytes <= 8)?;
        let result = match (opcode, second, third, fourth) {
            (O::ADR | O::MOVZ | O::FMOV, ..) => self.read(second),
            (O::ADRP, Raw::PCOffset(offset), ..) => Constant(self.relative(offset) & !0xfff),
            (O::MOVN, Raw::ImmShift(value, shift), ..) => {
                Constant(!(u64::from(value) << (shift % 64)))
            }
            (O::MOVK, Raw::ImmShift(_, shift), ..) => {
                let others = Constant(!(0xffff << (shift % 64)));
                let (kept, new) = (self.compute(In(to), Operator::And, others), self.read(second));
                self.compute(kept, Operator::Or, new)
            }
            // This is how `mov` is encoded.
            (O::ORR, Raw::Register(_, 31), ..) => self.read(third),
            (O::UBFM | O::SBFM, _, Raw::Immediate(rotation), Raw::Immediate(top)) => {
                let (bits, from) = (u64::from(bytes) * 8, self.read(second));
                self.bit_field(from, opcode == O::SBFM, bits, rotation.into(), top.into())
            }
            (O::CSEL | O::CSINC, _, _, Raw::ConditionCode(code)) => {
                let (then, otherwise) = (self.read(second), self.read(third));
                let step = Constant((opcode == O::CSINC).into());
                let (condition, otherwise) =
                    (condition(code), self.compute(otherwise, Operator::Add, step));
                self.ops.push(Op::Select { to: TEMPORARY, condition, then, otherwise });
                In(TEMPORARY)
            }
            (O::MADD | O::UMADDL | O::SMADDL, ..) => {
                let signed = opcode == O::SMADDL;
                let width = Width { bytes: if opcode == O::MADD { 8 } else { 4 }, signed };
                let [left, right, sum] = [second, third, fourth].map(|operand| self.read(operand));
                let left = self.ops.extend(TEMPORARY, left, width);
                let right = self.ops.extend(ADDRESS, right, width);
                let product = self.compute(left, Operator::Multiply, right);
                self.compute(product, Operator::Add, sum)
            }
            _ => self.arithmetic(bytes)?,
        };
        self.ops.extend(to, result, Width::unsigned(bytes));
        Some(())
    }

    fn compute(&mut self, left: Operand, operator: Operator, right: Operand) -> Operand {
        self.ops.compute(TEMPORARY, left, operator, right)
    }

    fn arithmetic(&mut self, bytes: u8) -> Option<Operand> {
        let Instruction { opcode, operands: [_, second, third, _] } = self.instruction;
        let operator = match opcode {
            O::ADD | O::ADDS => Operator::Add,
            O::SUB | O::SUBS => Operator::Subtract,
            O::AND | O::ANDS => Operator::And,
            O::ORR => Operator::Or,
            O::EOR => Operator::Xor,
            _ => return None,
        };
        let (left, right) = (self.read(second), self.read(third));
        if opcode == O::SUBS {
            self.ops.compare(left, right, bytes, true);
        }
        let result = self.compute(left, operator, right);
        if matches!(opcode, O::ADDS | O::ANDS) {
            self.ops.compare(result, Constant(0), bytes, false);
        }
        Some(result)
    }

    /// Shifts and extensions are all encoded as a move of the bits up to `top`.
    fn bit_field(
        &mut self,
        from: Operand,
        signed: bool,
        bits: u64,
        rotation: u64,
        top: u64,
    ) -> Operand {
        let mut field = from;
        if (top + 1).is_multiple_of(8) && top < 64 {
            field = self.ops.extend(TEMPORARY, field, Width { bytes: (top / 8 + 1) as u8, signed });
        } else if rotation != top + 1 {
            let unused = Constant(63 - top % 64);
            let down = if signed { Operator::ShiftRightSigned } else { Operator::ShiftRight };
            field = self.compute(field, Operator::ShiftLeft, unused);
            field = self.compute(field, down, unused);
        }
        match rotation {
            0 => field,
            _ if rotation > top => {
                self.compute(field, Operator::ShiftLeft, Constant(bits.wrapping_sub(rotation)))
            }
            _ if signed => self.compute(field, Operator::ShiftRightSigned, Constant(rotation)),
            _ => self.compute(field, Operator::ShiftRight, Constant(rotation)),
        }
    }

    fn forget_results(&mut self) {
        let Instruction { opcode, operands } = self.instruction;
        let is_load_of_vectors =
            matches!(opcode, O::LD1 | O::LD2 | O::LD3 | O::LD4 | O::LD1R | O::PRFM);
        let memory = operands.iter().find_map(|&operand| self.memory(operand));
        if let Some(address) = memory.filter(|_| !is_load_of_vectors) {
            self.ops.store(Unknown, address, destination(operands[0]).map_or(16, |it| it.1));
        }
        let only_compares =
            matches!(opcode, O::CCMP | O::CCMN | O::FCMP | O::FCMPE | O::FCCMP | O::FCCMPE);
        // An atomic instruction has its result in the second operand.
        let results = if memory.is_some() { 2 } else { usize::from(!only_compares) };
        for &operand in &operands[..results] {
            match operand {
                Raw::RegisterPair(_, number @ ..30) => self.ops.forget(number as Register, 2),
                Raw::SIMDRegister(_, number)
                | Raw::SIMDRegisterElements(_, number, _)
                | Raw::SIMDRegisterElementsLane(_, number, ..)
                | Raw::SIMDRegisterGroup(_, number, ..) => self.ops.forget(lane(number as u8), 2),
                _ if let Some((register, _)) = destination(operand) => self.ops.forget(register, 1),
                _ => {}
            }
        }
        let sets_flags = matches!(
            opcode,
            O::ADCS
                | O::SBCS
                | O::BICS
                | O::SUBPS
                | O::MSR
                | O::RMIF
                | O::SETF8
                | O::SETF16
                | O::FJCVTZS
        );
        if only_compares || sets_flags {
            self.ops.push(Op::ForgetComparison);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_some_scalable_instructions_write_a_general_register() {
        let forgets = |word: u32, first| {
            let mut ops = Ops::default();
            assert_eq!(decode(&word.to_le_bytes(), 0, &mut ops), Some(Flow::Next));
            ops.0.contains(&Op::Forget { first, count: 1 })
        };
        // `ldr z20, [sp]`, and `cntb x20`.
        assert!(!forgets(0x8580_43f4, 20));
        assert!(forgets(0x0420_e3f4, 20));
    }
}
