//! What the registers hold at some point of a function, whatever its arguments are. This finds the
//! targets of jump tables and of calls through the GOT, and the numbers of system calls.

use crate::decode::Convention;
use crate::ir::{
    Comparison, Condition, FIRST_LANE, Op, Operand, Operator, Register, STACK_POINTER, TEMPORARY,
    Test, Width,
};
use crate::judge::Hook;

/// No table is read further.
const MOST_ENTRIES: u16 = 4096;
const MOST_SLOTS: usize = 16;

/// What never changes in a program's memory.
pub trait Constants {
    fn load(&self, address: u64, width: Width) -> Value;
    fn is_constant(&self, address: u64) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Unknown,
    Known(u64),
    Either([u64; 2]),
    /// What the loader puts in the pointer at this address.
    Import(u64),
    /// The address of a hook, which is not null, since the runtime is there.
    Hook(Hook),
    /// This far from the stack pointer at the function's entry.
    Stack(u64),
    Indexed(Indexed),
    Entry(Table),
}

/// `base + (index << shift)`, for some index up to `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexed {
    pub base: u64,
    shift: u8,
    pub last: Option<u16>,
    /// A branch has checked the index. If `last` is only a mask, the table may be shorter.
    pub is_checked: bool,
}

/// `origin + (entry << shift)`, for some entry of a constant table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table {
    pub index: Indexed,
    width: Width,
    shift: u8,
    origin: u64,
}

impl Table {
    pub fn address_of(self, index: usize) -> u64 {
        self.index.base.wrapping_add((index as u64) << self.index.shift)
    }

    /// Runs past the end of a table whose last index is not known.
    pub fn entries(self, constants: &impl Constants) -> impl Iterator<Item = Value> {
        (0..=self.index.last.unwrap_or(MOST_ENTRIES)).map(move |index| {
            match constants.load(self.address_of(index.into()), self.width) {
                Value::Known(entry) => Value::Known(self.origin.wrapping_add(entry << self.shift)),
                other if self.origin == 0 => other,
                _ => Value::Unknown,
            }
        })
    }
}

impl Value {
    pub fn known(self) -> Option<u64> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }

    fn at_most(last: u64, is_checked: bool) -> Self {
        let last = u16::try_from(last).ok().filter(|&last| last <= MOST_ENTRIES);
        last.map_or(Self::Unknown, |last| {
            Self::Indexed(Indexed { base: 0, shift: 0, last: Some(last), is_checked })
        })
    }

    fn as_index(self) -> Indexed {
        match self {
            Self::Indexed(indexed) => indexed,
            _ => Indexed { base: 0, shift: 0, last: None, is_checked: false },
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Known(one), Self::Known(other)) => {
                Self::Either([one.min(other), one.max(other)])
            }
            (Self::Either(both), Self::Known(one)) | (Self::Known(one), Self::Either(both))
                if both.contains(&one) =>
            {
                Self::Either(both)
            }
            _ => Self::Unknown,
        }
    }

    fn extend(self, width: Width) -> Self {
        match self {
            _ if width.bytes == 8 => self,
            Self::Known(value) => Self::Known(width.extend(value)),
            Self::Either(both) => Self::Either(both.map(|value| width.extend(value))),
            Self::Indexed(Indexed { base: 0, .. }) => self,
            Self::Entry(table @ Table { origin: 0, shift: 0, .. }) => match table.width.bytes {
                bytes if bytes == width.bytes => Self::Entry(Table { width, ..table }),
                bytes if bytes < width.bytes => self,
                _ => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }

    fn compute(self, operator: Operator, other: Self) -> Self {
        use Operator::{Add, And, ShiftLeft, Subtract};
        match (self, operator, other) {
            (Self::Known(left), _, Self::Known(right)) => Self::Known(operator.apply(left, right)),
            (Self::Known(_), Add | And, _) => other.compute(operator, self),
            (Self::Stack(at), Add | Subtract, Self::Known(by)) => {
                Self::Stack(operator.apply(at, by))
            }
            (_, Add | ShiftLeft, Self::Known(0)) => self,
            (
                Self::Entry(table @ Table { origin: 0, shift: 0, .. }),
                ShiftLeft,
                Self::Known(by @ ..8),
            ) => Self::Entry(Table { shift: by as u8, ..table }),
            (Self::Entry(table), Add, Self::Known(by)) => {
                Self::Entry(Table { origin: table.origin.wrapping_add(by), ..table })
            }
            (_, And, Self::Known(mask)) => Self::at_most(mask, false),
            (_, Add, Self::Known(by)) => {
                let index = self.as_index();
                Self::Indexed(Indexed { base: index.base.wrapping_add(by), ..index })
            }
            (_, ShiftLeft, Self::Known(by @ ..8)) => {
                let index = Some(self.as_index()).filter(|it| it.base == 0 && it.shift < 8);
                let index = index.unwrap_or(Self::Unknown.as_index());
                Self::Indexed(Indexed { shift: index.shift + by as u8, ..index })
            }
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Flags {
    left: Value,
    right: Value,
    how: Comparison,
    /// The register that still holds `left`.
    of: Option<Register>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct State {
    registers: [Value; FIRST_LANE as usize],
    flags: Option<Flags>,
    /// Words on the stack, through which unoptimized code passes everything.
    slots: Vec<(u64, Value)>,
}

impl State {
    pub fn at_entry() -> Self {
        let mut state = Self { registers: [Value::Unknown; _], flags: None, slots: Vec::new() };
        state.set(STACK_POINTER, Value::Stack(0));
        state
    }

    pub fn get(&self, operand: Operand) -> Value {
        match operand {
            Operand::Register(it) => {
                self.registers.get(usize::from(it)).copied().unwrap_or(Value::Unknown)
            }
            Operand::Constant(value) => Value::Known(value),
            Operand::Unknown => Value::Unknown,
        }
    }

    pub fn set(&mut self, register: Register, value: Value) {
        if let Some(slot) = self.registers.get_mut(usize::from(register)) {
            *slot = value;
        }
        if let Some(flags) = self.flags.as_mut().filter(|flags| flags.of == Some(register)) {
            flags.of = None;
        }
    }

    fn address(&self, base: Operand, offset: i32) -> Value {
        self.get(base).compute(Operator::Add, Value::Known(i64::from(offset).cast_unsigned()))
    }

    pub fn apply(&mut self, op: &Op, constants: &impl Constants) {
        match *op {
            Op::Move { to, from, width } => self.set(to, self.get(from).extend(width)),
            // Compilers do not use the upper bytes unless they know them.
            Op::Insert { to, from, bytes } => {
                let low = self.get(from).extend(Width::unsigned(bytes));
                let upper = self.get(Operand::Register(to)).known().unwrap_or(0) >> (8 * bytes)
                    << (8 * bytes);
                self.set(to, low.compute(Operator::Add, Value::Known(upper)));
            }
            Op::Compute { to, left, operator, right } => {
                self.set(to, self.get(left).compute(operator, self.get(right)));
            }
            Op::Load { to, base, offset, width } => {
                self.set(to, self.load(self.address(base, offset), width, constants));
            }
            Op::Store { from, base, offset, bytes } => {
                let Value::Stack(at) = self.address(base, offset) else {
                    return self.forget_slots();
                };
                self.slots.retain(|&(slot, _)| {
                    at.wrapping_sub(slot) >= 8 && slot.wrapping_sub(at) >= bytes.into()
                });
                let value = self.get(from);
                if bytes == 8 && value != Value::Unknown {
                    if self.slots.len() == MOST_SLOTS {
                        self.slots.remove(0);
                    }
                    self.slots.push((at, value));
                }
            }
            Op::Compare { left, right, how } => {
                let of =
                    if let Operand::Register(it @ ..TEMPORARY) = left { Some(it) } else { None };
                self.flags = Some(Flags { left: self.get(left), right: self.get(right), how, of });
            }
            Op::Select { to, condition, then, otherwise } => {
                let (then, otherwise) = (self.get(then), self.get(otherwise));
                let chosen = self
                    .decide(Test::Flags(condition))
                    .map(|holds| if holds { then } else { otherwise });
                self.set(to, chosen.unwrap_or_else(|| then.join(otherwise)));
            }
            Op::Forget { first, count } => {
                (first..first + count).for_each(|it| self.set(it, Value::Unknown))
            }
            Op::ForgetComparison => self.flags = None,
        }
    }

    fn load(&self, address: Value, width: Width, constants: &impl Constants) -> Value {
        match address {
            Value::Known(address) => constants.load(address, width),
            Value::Stack(at) => {
                let slot = self.slots.iter().find(|&&(slot, _)| slot == at);
                slot.map_or(Value::Unknown, |&(_, value)| value.extend(width))
            }
            // The entry of one table is the index of another.
            Value::Entry(Table { origin: base, shift, .. }) => self.load(
                Value::Indexed(Indexed { base, shift, ..Value::Unknown.as_index() }),
                width,
                constants,
            ),
            Value::Indexed(index)
                if 1 << index.shift >= u32::from(width.bytes)
                    && constants.is_constant(index.base) =>
            {
                Value::Entry(Table { index, width, shift: 0, origin: 0 })
            }
            _ => Value::Unknown,
        }
    }

    /// Other code may have the address of any local variable, but none changes a copy of a hook.
    pub fn forget_slots(&mut self) {
        self.slots.retain(|(_, value)| matches!(value, Value::Hook(_)));
    }

    pub fn return_from_call(&mut self, convention: &Convention) {
        let clobbered =
            (0..FIRST_LANE).filter(|it| *it != STACK_POINTER && !convention.preserved.contains(it));
        clobbered.for_each(|register| self.set(register, Value::Unknown));
        self.flags = None;
        self.forget_slots();
    }

    /// Whether a branch is taken, if that is always the same.
    pub fn decide(&self, test: Test) -> Option<bool> {
        let is_zero = |value| match value {
            Value::Hook(_) => Some(false),
            _ => Some(value.known()? == 0),
        };
        match test {
            Test::Zero(register) => is_zero(self.get(Operand::Register(register))),
            Test::NotZero(register) => is_zero(self.get(Operand::Register(register))).map(|it| !it),
            Test::Flags(condition) => match self.flags? {
                Flags { left: Value::Hook(_), right: Value::Known(0), how, .. } => {
                    condition.holds(1, 0, how)
                }
                Flags { left, right, how, .. } => {
                    condition.holds(left.known()?, right.known()?, how)
                }
            },
        }
    }

    /// Notes the bound that a branch puts on the index of a table.
    pub fn assume(&mut self, test: Test, taken: bool) {
        let (Test::Flags(condition), Some(flags)) = (test, self.flags) else { return };
        let (Some(register), Value::Known(limit), true) =
            (flags.of, flags.right, flags.how.ordered)
        else {
            return;
        };
        let last = match (condition, taken) {
            (Condition::BelowOrEqual, true) | (Condition::Above, false) => limit,
            (Condition::Below, true) | (Condition::AboveOrEqual, false) => limit.wrapping_sub(1),
            _ => return,
        };
        if flags.left.known().is_none() && Value::at_most(last, true) != Value::Unknown {
            self.set(register, Value::at_most(last, true));
        }
    }

    /// Keeps what also holds in `other`.
    pub fn join(&mut self, other: &Self) {
        for (own, &other) in self.registers.iter_mut().zip(&other.registers) {
            *own = own.join(other);
        }
        self.flags = self.flags.filter(|_| self.flags == other.flags);
        self.slots.retain(|slot| other.slots.contains(slot));
    }
}
