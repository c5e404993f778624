//! What an instruction does, in terms that are the same for every processor.
//!
//! Only integers and pointers are modelled, since nothing else can become the target of a call.
//! Every other instruction just makes its results unknown.

/// The general registers have the processor's own numbers, except for [`STACK_POINTER`].
pub type Register = u8;

pub const STACK_POINTER: Register = 31;
/// These two carry values between the operations of one instruction.
pub const TEMPORARY: Register = 32;
pub const ADDRESS: Register = 33;
pub const THREAD_POINTER: Register = 34;
/// All registers from here on are [lanes](lane).
pub const FIRST_LANE: Register = 35;
pub const REGISTERS: usize = FIRST_LANE as usize + 64;

/// The low half of a 128-bit vector register, which the high half follows. Compilers copy pairs of
/// pointers through these.
pub const fn lane(vector: u8) -> Register {
    FIRST_LANE + vector % 32 * 2
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Constant(u64),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
}

impl Operator {
    pub fn apply(self, left: u64, right: u64) -> u64 {
        match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::ShiftLeft => left << (right % 64),
            Self::ShiftRight => left >> (right % 64),
            Self::ShiftRightSigned => (left.cast_signed() >> (right % 64)).cast_unsigned(),
        }
    }
}

/// The low bytes of a value, and how they are extended to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width {
    /// From 1 to 8.
    pub bytes: u8,
    pub signed: bool,
}

impl Width {
    pub const FULL: Self = Self::unsigned(8);

    pub const fn unsigned(bytes: u8) -> Self {
        Self { bytes, signed: false }
    }

    pub const fn signed(bytes: u8) -> Self {
        Self { bytes, signed: true }
    }

    pub fn extend(self, value: u64) -> u64 {
        let unused = 64 - 8 * u64::from(self.bytes);
        let down = if self.signed { Operator::ShiftRightSigned } else { Operator::ShiftRight };
        down.apply(value << unused, unused)
    }
}

/// How the first value of the last comparison relates to the second. Below and above are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    Below,
    BelowOrEqual,
    Above,
    AboveOrEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Negative,
    NotNegative,
    Other,
}

impl Condition {
    pub fn holds(self, left: u64, right: u64, how: Comparison) -> Option<bool> {
        let (unsigned, signed) = (Width::unsigned(how.bytes), Width::signed(how.bytes));
        let order = unsigned.extend(left).cmp(&unsigned.extend(right));
        let as_signed = |value| signed.extend(value).cast_signed();
        let signed_order = as_signed(left).cmp(&as_signed(right));
        Some(match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Negative => as_signed(left.wrapping_sub(right)) < 0,
            Self::NotNegative => as_signed(left.wrapping_sub(right)) >= 0,
            Self::Other => return None,
            _ if !how.ordered => return None,
            Self::Below => order.is_lt(),
            Self::BelowOrEqual => order.is_le(),
            Self::Above => order.is_gt(),
            Self::AboveOrEqual => order.is_ge(),
            Self::Less => signed_order.is_lt(),
            Self::LessOrEqual => signed_order.is_le(),
            Self::Greater => signed_order.is_gt(),
            Self::GreaterOrEqual => signed_order.is_ge(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub bytes: u8,
    /// False for a sum that is compared with zero, whose carry and overflow are not modelled.
    pub ordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Move {
        to: Register,
        from: Operand,
        width: Width,
    },
    /// Replaces the low bytes of a register and keeps the rest.
    Insert {
        to: Register,
        from: Operand,
        bytes: u8,
    },
    Compute {
        to: Register,
        left: Operand,
        operator: Operator,
        right: Operand,
    },
    Load {
        to: Register,
        base: Operand,
        offset: i32,
        width: Width,
    },
    Store {
        from: Operand,
        base: Operand,
        offset: i32,
        bytes: u8,
    },
    Compare {
        left: Operand,
        right: Operand,
        how: Comparison,
    },
    Select {
        to: Register,
        condition: Condition,
        then: Operand,
        otherwise: Operand,
    },
    Forget {
        first: Register,
        count: u8,
    },
    ForgetComparison,
}

/// What a conditional branch depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Flags(Condition),
    Zero(Register),
    NotZero(Register),
}

/// Where control goes after an instruction's operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump(Operand),
    Branch(Test, u64),
    Call(Operand),
    Return(Operand),
    SystemCall,
    /// The instruction is meant to crash.
    Trap,
}

/// The operations of some instructions, with short ways to add one.
#[derive(Default)]
pub struct Ops(pub Vec<Op>);

impl Ops {
    pub fn push(&mut self, op: Op) {
        self.0.push(op);
    }

    pub fn copy(&mut self, to: Register, from: Operand) {
        self.extend(to, from, Width::FULL);
    }

    pub fn extend(&mut self, to: Register, from: Operand, width: Width) -> Operand {
        self.push(Op::Move { to, from, width });
        Operand::Register(to)
    }

    pub fn compute(
        &mut self,
        to: Register,
        left: Operand,
        operator: Operator,
        right: Operand,
    ) -> Operand {
        self.push(Op::Compute { to, left, operator, right });
        Operand::Register(to)
    }

    pub fn advance(&mut self, register: Register, bytes: i64) {
        let bytes = Operand::Constant(bytes.cast_unsigned());
        self.compute(register, Operand::Register(register), Operator::Add, bytes);
    }

    pub fn load(&mut self, to: Register, (base, offset): (Operand, i32), width: Width) -> Operand {
        self.push(Op::Load { to, base, offset, width });
        Operand::Register(to)
    }

    /// Stores more than eight bytes only as unknown ones.
    pub fn store(&mut self, from: Operand, (base, offset): (Operand, i32), bytes: u8) {
        let from = if bytes > 8 { Operand::Unknown } else { from };
        self.push(Op::Store { from, base, offset, bytes });
    }

    pub fn load_vector(&mut self, to: Register, (base, offset): (Operand, i32)) {
        self.load(to, (base, offset), Width::FULL);
        self.load(to + 1, (base, offset.wrapping_add(8)), Width::FULL);
    }

    pub fn store_vector(&mut self, from: Register, (base, offset): (Operand, i32)) {
        self.store(Operand::Register(from), (base, offset), 8);
        self.store(Operand::Register(from + 1), (base, offset.wrapping_add(8)), 8);
    }

    pub fn compare(&mut self, left: Operand, right: Operand, bytes: u8, ordered: bool) {
        self.push(Op::Compare { left, right, how: Comparison { bytes, ordered } });
    }

    pub fn forget(&mut self, first: Register, count: u8) {
        self.push(Op::Forget { first, count });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comparison_sees_only_its_bytes() {
        let how = Comparison { bytes: 4, ordered: true };
        assert_eq!(Condition::Equal.holds(1 << 32, 0, how), Some(true));
        assert_eq!(Condition::Less.holds(0xffff_ffff, 0, how), Some(true));
        assert_eq!(Condition::Below.holds(0xffff_ffff, 0, how), Some(false));
        assert_eq!(Condition::Below.holds(1, 2, Comparison { ordered: false, ..how }), None);
    }

    #[test]
    fn widths_extend_with_or_without_the_sign() {
        assert_eq!(Width::signed(1).extend(0x1fe), -2_i64 as u64);
        assert_eq!(Width::unsigned(1).extend(0x1fe), 0xfe);
        assert_eq!(Width::FULL.extend(u64::MAX), u64::MAX);
    }
}
