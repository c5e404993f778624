//! x86-64, on `iced-x86`.

mod vector;

use iced_x86::{
    ConditionCode, FlowControl, Instruction, InstructionInfoFactory, Mnemonic as M, OpAccess,
    OpKind, Register as Named,
};

use super::Convention;
use crate::ir::Operand::{Constant, Register as In, Unknown};
use crate::ir::{
    ADDRESS, Condition, Flow, Op, Operand, Operator, Ops, Register, STACK_POINTER, TEMPORARY,
    THREAD_POINTER, Test, Width, lane,
};

const RAX: Register = 0;
const RCX: Register = 1;
const RDX: Register = 2;
const RBX: Register = 3;
const RBP: Register = 5;
const RSI: Register = 6;
const RDI: Register = 7;
const TOP_OF_STACK: (Operand, i32) = (In(STACK_POINTER), 0);

pub const CONVENTION: Convention = Convention {
    arguments: &[RDI, RSI, RDX, RCX, 8, 9],
    preserved: &[RBX, RBP, 12, 13, 14, 15],
    link: None,
    stub_scratch: &[11],
    system_call_number: RAX,
    system_call_arguments: [RDI, RSI, RDX, 10, 8, 9],
    system_call_clobbers: &[RAX, RCX, 11],
};

pub struct Decoder(InstructionInfoFactory);

impl Decoder {
    pub fn new() -> Self {
        Self(InstructionInfoFactory::new())
    }

    pub fn decode(&mut self, code: &[u8], address: u64, ops: &mut Ops) -> Option<(Flow, u64)> {
        let instruction = iced_x86::Decoder::try_with_ip(64, code, address, 0).ok()?.decode();
        if instruction.is_invalid() {
            return None;
        }
        let mut lifter = Lifter { instruction: &instruction, ops };
        let flow = lifter.flow();
        if flow == Flow::Next && lifter.integer().or_else(|| lifter.vector()).is_none() {
            lifter.forget_results(&mut self.0);
        }
        Some((flow, instruction.len() as u64))
    }
}

struct Lifter<'a> {
    instruction: &'a Instruction,
    ops: &'a mut Ops,
}

fn general(register: Named) -> Option<Register> {
    match register.full_register() {
        Named::RSP => Some(STACK_POINTER),
        full => full.is_gpr64().then(|| full.number() as Register),
    }
}

fn is_high_byte(register: Named) -> bool {
    matches!(register, Named::AH | Named::BH | Named::CH | Named::DH)
}

impl Lifter<'_> {
    fn flow(&mut self) -> Flow {
        let instruction = self.instruction;
        match (instruction.mnemonic(), instruction.flow_control()) {
            (M::Syscall, _) => Flow::SystemCall,
            (M::Int3 | M::Hlt, _) | (_, FlowControl::Exception) => Flow::Trap,
            (M::Call, _) => Flow::Call(self.target()),
            (M::Jmp, _) => Flow::Jump(self.target()),
            (_, FlowControl::Return) => {
                let target = self.ops.load(TEMPORARY, TOP_OF_STACK, Width::FULL);
                self.ops.advance(STACK_POINTER, 8);
                Flow::Return(target)
            }
            (M::Xbegin, _) | (_, FlowControl::ConditionalBranch) => {
                let is_plain = instruction.is_jcc_short_or_near();
                if !is_plain {
                    self.ops.forget(RAX, 2);
                }
                let condition = if is_plain { self.condition() } else { Condition::Other };
                Flow::Branch(Test::Flags(condition), instruction.near_branch_target())
            }
            // `int 0x80` and `sysenter` number their calls in another way.
            (M::Int | M::Sysenter, _) => {
                self.ops.forget(RAX, 1);
                Flow::SystemCall
            }
            _ => Flow::Next,
        }
    }

    fn target(&mut self) -> Operand {
        match self.instruction.op0_kind() {
            OpKind::NearBranch64 => Constant(self.instruction.near_branch_target()),
            _ if self.bytes(0) == 8 => self.read(0),
            _ => Unknown,
        }
    }

    fn condition(&self) -> Condition {
        match self.instruction.condition_code() {
            ConditionCode::e => Condition::Equal,
            ConditionCode::ne => Condition::NotEqual,
            ConditionCode::b => Condition::Below,
            ConditionCode::be => Condition::BelowOrEqual,
            ConditionCode::a => Condition::Above,
            ConditionCode::ae => Condition::AboveOrEqual,
            ConditionCode::l => Condition::Less,
            ConditionCode::le => Condition::LessOrEqual,
            ConditionCode::g => Condition::Greater,
            ConditionCode::ge => Condition::GreaterOrEqual,
            ConditionCode::s => Condition::Negative,
            ConditionCode::ns => Condition::NotNegative,
            _ => Condition::Other,
        }
    }

    fn register(&self, operand: u32) -> Option<Named> {
        let is_register = operand < self.instruction.op_count()
            && self.instruction.op_kind(operand) == OpKind::Register;
        is_register.then(|| self.instruction.op_register(operand))
    }

    fn is_memory(&self, operand: u32) -> bool {
        operand < self.instruction.op_count() && self.instruction.op_kind(operand) == OpKind::Memory
    }

    fn bytes(&self, operand: u32) -> u8 {
        let bytes = self.register(operand).map(Named::size);
        bytes.unwrap_or_else(|| self.instruction.memory_size().size()).min(64) as u8
    }

    /// The base and offset of the memory operand.
    fn address(&mut self) -> (Operand, i32) {
        let instruction = self.instruction;
        let named = |register| general(register).map_or(Unknown, In);
        let (mut base, offset) = match instruction.memory_base() {
            Named::None | Named::RIP => (Constant(instruction.memory_displacement64()), 0),
            base => (named(base), instruction.memory_displacement64() as i32),
        };
        if instruction.memory_index() != Named::None {
            let shift = Constant(instruction.memory_index_scale().trailing_zeros().into());
            let index = named(instruction.memory_index());
            let index = self.ops.compute(ADDRESS, index, Operator::ShiftLeft, shift);
            base = self.ops.compute(ADDRESS, index, Operator::Add, base);
        }
        match instruction.segment_prefix() {
            Named::FS => {
                (self.ops.compute(ADDRESS, base, Operator::Add, In(THREAD_POINTER)), offset)
            }
            Named::GS => (Unknown, 0),
            _ => (base, offset),
        }
    }

    /// The bytes of the result beyond the operand's own may be anything.
    fn read(&mut self, operand: u32) -> Operand {
        if self.is_memory(operand) {
            let (address, bytes) = (self.address(), self.bytes(operand).clamp(1, 8));
            return self.ops.load(TEMPORARY, address, Width::unsigned(bytes));
        }
        match self.register(operand) {
            Some(register) if is_high_byte(register) => Unknown,
            Some(register) => general(register).map_or(Unknown, In),
            None => self.instruction.try_immediate(operand).map_or(Unknown, Constant),
        }
    }

    /// Writes the first operand.
    fn write(&mut self, from: Operand) {
        let bytes = self.bytes(0);
        let Some(register) = self.register(0) else {
            let address = self.address();
            return self.ops.store(from, address, bytes);
        };
        let Some(to) = general(register) else { return };
        self.ops.push(match bytes {
            _ if is_high_byte(register) => Op::Forget { first: to, count: 1 },
            ..4 => Op::Insert { to, from, bytes },
            _ => Op::Move { to, from, width: Width::unsigned(bytes) },
        });
    }

    /// Gives up before it has changed any register but the temporary ones.
    fn integer(&mut self) -> Option<()> {
        let instruction = self.instruction;
        let is_integer = |operand| self.register(operand).is_none_or(Named::is_gpr);
        if !(0..instruction.op_count()).all(is_integer) {
            return None;
        }
        let bytes = self.bytes(0).clamp(1, 8);
        let is_with_itself = self.register(0).is_some() && self.register(0) == self.register(1);
        let result = match instruction.mnemonic() {
            M::Mov => self.read(1),
            mnemonic @ (M::Movzx | M::Movsx | M::Movsxd) => {
                let width = Width { bytes: self.bytes(1), signed: mnemonic != M::Movzx };
                let from = self.read(1);
                self.ops.extend(TEMPORARY, from, width)
            }
            M::Lea => {
                let (base, offset) = self.address();
                self.ops.compute(TEMPORARY, base, Operator::Add, Constant(i64::from(offset) as u64))
            }
            M::Xor | M::Sub if is_with_itself => {
                self.ops.compare(Constant(0), Constant(0), bytes, true);
                Constant(0)
            }
            M::Add | M::Sub | M::And | M::Or | M::Xor | M::Inc | M::Dec => self.arithmetic(bytes),
            M::Shl | M::Sal | M::Shr | M::Sar => self.shift(bytes),
            M::Imul if instruction.op_count() > 1 => {
                let last = instruction.op_count() - 1;
                let (left, right) = (self.read(last - 1), self.read(last));
                self.ops.push(Op::ForgetComparison);
                self.ops.compute(TEMPORARY, left, Operator::Multiply, right)
            }
            // These are `cmov` and `set`.
            _ if instruction.condition_code() != ConditionCode::None => {
                let (then, otherwise) = match instruction.op_count() {
                    1 => (Constant(1), Constant(0)),
                    2 => (self.read(1), self.read(0)),
                    _ => return None,
                };
                let condition = self.condition();
                self.ops.push(Op::Select { to: TEMPORARY, condition, then, otherwise });
                In(TEMPORARY)
            }
            _ => return self.without_result(bytes, is_with_itself),
        };
        self.write(result);
        Some(())
    }

    /// Instructions that do not simply write their first operand.
    fn without_result(&mut self, bytes: u8, is_with_itself: bool) -> Option<()> {
        match self.instruction.mnemonic() {
            M::Nop | M::Endbr64 | M::Vzeroupper => {}
            M::Cmp => {
                let (left, right) = (self.read(0), self.read(1));
                self.ops.compare(left, right, bytes, true);
            }
            M::Test => {
                let (mut left, right) = (self.read(0), self.read(1));
                if !is_with_itself {
                    left = self.ops.compute(TEMPORARY, left, Operator::And, right);
                }
                self.ops.compare(left, Constant(0), bytes, true);
            }
            M::Cdqe => _ = self.ops.extend(RAX, In(RAX), Width::signed(4)),
            M::Push => {
                let from = self.read(0);
                self.ops.store(from, (In(STACK_POINTER), -8), 8);
                self.ops.advance(STACK_POINTER, -8);
            }
            M::Pop => {
                let value = self.ops.load(TEMPORARY, TOP_OF_STACK, Width::FULL);
                self.ops.advance(STACK_POINTER, 8);
                self.write(value);
            }
            M::Leave => {
                self.ops.compute(STACK_POINTER, In(RBP), Operator::Add, Constant(8));
                self.ops.load(RBP, (In(RBP), 0), Width::FULL);
            }
            _ => return None,
        }
        Some(())
    }

    fn arithmetic(&mut self, bytes: u8) -> Operand {
        let (mnemonic, left) = (self.instruction.mnemonic(), self.read(0));
        let (operator, right) = match mnemonic {
            M::Inc => (Operator::Add, Constant(1)),
            M::Dec => (Operator::Subtract, Constant(1)),
            M::Add => (Operator::Add, self.read(1)),
            M::Sub => (Operator::Subtract, self.read(1)),
            M::And => (Operator::And, self.read(1)),
            M::Or => (Operator::Or, self.read(1)),
            _ => (Operator::Xor, self.read(1)),
        };
        if mnemonic == M::Sub {
            self.ops.compare(left, right, bytes, true);
        }
        let result = self.ops.compute(TEMPORARY, left, operator, right);
        if mnemonic != M::Sub {
            self.ops.compare(
                result,
                Constant(0),
                bytes,
                matches!(mnemonic, M::And | M::Or | M::Xor),
            );
        }
        result
    }

    fn shift(&mut self, bytes: u8) -> Operand {
        let operator = match self.instruction.mnemonic() {
            M::Shr => Operator::ShiftRight,
            M::Sar => Operator::ShiftRightSigned,
            _ => Operator::ShiftLeft,
        };
        let (left, count) = (self.read(0), self.read(1));
        let signed = operator == Operator::ShiftRightSigned;
        let left = self.ops.extend(TEMPORARY, left, Width { bytes, signed });
        let most = Constant(if bytes == 8 { 63 } else { 31 });
        let count = self.ops.compute(ADDRESS, count, Operator::And, most);
        self.ops.push(Op::ForgetComparison);
        self.ops.compute(TEMPORARY, left, operator, count)
    }

    fn forget_results(&mut self, factory: &mut InstructionInfoFactory) {
        use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
        let writes = |access| matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite);
        let info = factory.info(self.instruction);
        if (0..2).any(|operand| self.is_memory(operand) && writes(info.op_access(operand))) {
            let (address, bytes) = (self.address(), self.instruction.memory_size().size());
            self.ops.store(Unknown, address, bytes.clamp(1, 64) as u8);
        }
        for used in info.used_registers().iter().filter(|used| writes(used.access())) {
            if let Some(register) = general(used.register()) {
                self.ops.forget(register, 1);
            } else if used.register().is_vector_register() {
                self.ops.forget(lane(used.register().number() as u8), 2);
            }
        }
        if self.instruction.rflags_modified() != 0 {
            self.ops.push(Op::ForgetComparison);
        }
    }
}
