//! Evaluates operations on the values that a thread really has. What they store stays here.

use rustc_hash::FxHashMap;

use crate::decode::Convention;
use crate::ir::{
    Comparison, Op, Operand, REGISTERS, Register, STACK_POINTER, THREAD_POINTER, Test, Width,
};
use crate::memory::Snapshot;

/// What lies this far below the stack pointer is left over from earlier calls.
const UNUSED_STACK_BYTES: u64 = 64 << 10;

/// The registers of a thread that is about to return from a call.
#[derive(Clone, Debug)]
pub struct Thread {
    pub return_address: u64,
    /// As it is after the return.
    pub stack_pointer: u64,
    pub thread_pointer: u64,
    /// Those that a call preserves, in the order of their numbers.
    pub preserved: Vec<u64>,
}

#[derive(Clone)]
pub struct Registers {
    /// On the heap, since each nested call that is evaluated holds several copies.
    values: Box<[u64; REGISTERS]>,
    /// A bit for each register.
    known: u128,
    flags: Option<(u64, u64, Comparison)>,
}

impl Registers {
    pub fn unknown() -> Self {
        Self { values: Box::new([0; _]), known: 0, flags: None }
    }

    pub fn of(thread: &Thread, convention: &Convention) -> Self {
        let mut registers = Self::unknown();
        let preserved = convention.preserved.iter().copied().zip(thread.preserved.iter().copied());
        let pointers =
            [(STACK_POINTER, thread.stack_pointer), (THREAD_POINTER, thread.thread_pointer)];
        preserved
            .chain(pointers)
            .for_each(|(register, value)| registers.set(register, Some(value)));
        registers
    }

    pub fn get(&self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Register(register) => {
                (self.known >> register & 1 == 1).then(|| self.values[usize::from(register)])
            }
            Operand::Constant(value) => Some(value),
            Operand::Unknown => None,
        }
    }

    pub fn set(&mut self, register: Register, value: Option<u64>) {
        self.values[usize::from(register)] = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u128::from(value.is_some()) << register;
    }

    pub fn decide(&self, test: Test) -> Option<bool> {
        match test {
            Test::Flags(condition) => {
                self.flags.and_then(|(left, right, how)| condition.holds(left, right, how))
            }
            Test::Zero(register) => Some(self.get(Operand::Register(register))? == 0),
            Test::NotZero(register) => Some(self.get(Operand::Register(register))? != 0),
        }
    }

    /// Takes the registers that a call preserves from how they were `before` it.
    pub fn restore(&mut self, before: &Self, convention: &Convention) {
        for &register in convention.preserved.iter().chain(&[STACK_POINTER, THREAD_POINTER]) {
            self.set(register, before.get(Operand::Register(register)));
        }
    }

    /// As after a call of which nothing is known.
    pub fn clobber(&mut self, convention: &Convention) {
        let before = std::mem::replace(self, Self::unknown());
        self.restore(&before, convention);
    }
}

/// Eight aligned bytes.
#[derive(Clone, Copy, Default)]
pub struct Word {
    value: u64,
    /// The bits of `value` that are known.
    known: u64,
}

pub struct Machine<'a> {
    memory: &'a Snapshot<'a>,
    first_stack_pointer: u64,
    written: FxHashMap<u64, Word>,
    /// What each store replaced, so that another path can start from an earlier point.
    journal: Vec<(u64, Word)>,
}

impl<'a> Machine<'a> {
    pub fn new(memory: &'a Snapshot<'a>, first_stack_pointer: u64) -> Self {
        Self { memory, first_stack_pointer, written: FxHashMap::default(), journal: Vec::new() }
    }

    pub fn mark(&self) -> usize {
        self.journal.len()
    }

    /// Undoes the stores since `mark`.
    pub fn rewind(&mut self, mark: usize) {
        self.written.extend(self.journal.drain(mark..).rev());
    }

    /// The words that were written since `mark`.
    pub fn changes(&self, mark: usize) -> Vec<(u64, Word)> {
        let changed =
            self.journal[mark..].iter().map(|&(address, _)| (address, self.word(address)));
        Vec::from_iter(FxHashMap::from_iter(changed))
    }

    pub fn replay(&mut self, changes: Vec<(u64, Word)>) {
        changes.into_iter().for_each(|(address, word)| self.put(address, word));
    }

    fn word(&self, address: u64) -> Word {
        self.written.get(&address).copied().unwrap_or_else(|| {
            let is_unused = self.first_stack_pointer.wrapping_sub(address + 1) < UNUSED_STACK_BYTES;
            let value = if is_unused { None } else { self.memory.word(address) };
            value.map_or(Word::default(), |value| Word { value, known: u64::MAX })
        })
    }

    fn put(&mut self, address: u64, word: Word) {
        self.journal.push((address, self.word(address)));
        self.written.insert(address, word);
    }

    /// The words that some bytes touch, each with the shift that brings its part of a 128-bit value
    /// down, and with the bits of it that are meant.
    fn span(address: u64, bytes: u8) -> impl Iterator<Item = (u64, u32, u64)> {
        let mask = u128::from(Width::unsigned(bytes).extend(u64::MAX)) << (address % 8 * 8);
        let part = move |shift: u32| {
            ((address & !7).wrapping_add((shift / 8).into()), shift, (mask >> shift) as u64)
        };
        [0, 64].into_iter().map(part).filter(|&(.., mask)| mask != 0)
    }

    pub fn load(&self, address: u64, width: Width) -> Option<u64> {
        let mut both = 0;
        for (at, shift, mask) in Self::span(address, width.bytes) {
            let word = Some(self.word(at)).filter(|word| word.known & mask == mask)?;
            both |= u128::from(word.value) << shift;
        }
        Some(width.extend((both >> (address % 8 * 8)) as u64))
    }

    pub fn store(&mut self, address: u64, bytes: u8, value: Option<u64>) {
        for done in (0..bytes).step_by(8) {
            let address = address.wrapping_add(done.into());
            let both = u128::from(value.unwrap_or(0)) << (address % 8 * 8);
            for (at, shift, mask) in Self::span(address, (bytes - done).min(8)) {
                let old = self.word(at);
                let known = if value.is_some() { old.known | mask } else { old.known & !mask };
                self.put(
                    at,
                    Word { value: old.value & !mask | (both >> shift) as u64 & mask, known },
                );
            }
        }
    }

    /// Puts the return address where a call does.
    pub fn call(
        &mut self,
        registers: &mut Registers,
        convention: &Convention,
        return_address: u64,
    ) {
        if let Some(link) = convention.link {
            return registers.set(link, Some(return_address));
        }
        let top = registers.get(Operand::Register(STACK_POINTER)).map(|top| top.wrapping_sub(8));
        registers.set(STACK_POINTER, top);
        if let Some(top) = top {
            self.store(top, 8, Some(return_address));
        }
    }

    pub fn apply(&mut self, registers: &mut Registers, op: &Op) {
        let get = |operand| registers.get(operand);
        let address = |base, offset: i32| Some(get(base)?.wrapping_add_signed(offset.into()));
        let (to, value) = match *op {
            Op::Move { to, from, width } => (to, get(from).map(|value| width.extend(value))),
            Op::Insert { to, from, bytes } => {
                let upper = get(Operand::Register(to)).unwrap_or(0) >> (8 * bytes) << (8 * bytes);
                (to, get(from).map(|low| upper | Width::unsigned(bytes).extend(low)))
            }
            Op::Compute { to, left, operator, right } => {
                (to, get(left).zip(get(right)).map(|(left, right)| operator.apply(left, right)))
            }
            Op::Load { to, base, offset, width } => {
                (to, address(base, offset).and_then(|at| self.load(at, width)))
            }
            Op::Select { to, condition, then, otherwise } => {
                let chosen = |holds| get(if holds { then } else { otherwise });
                (to, registers.decide(Test::Flags(condition)).and_then(chosen))
            }
            Op::Store { from, base, offset, bytes } => {
                if let Some(address) = address(base, offset) {
                    self.store(address, bytes, get(from));
                }
                return;
            }
            Op::Compare { left, right, how } => {
                registers.flags = get(left).zip(get(right)).map(|(left, right)| (left, right, how));
                return;
            }
            Op::Forget { first, count } => {
                return (first..first + count).for_each(|it| registers.set(it, None));
            }
            Op::ForgetComparison => return registers.flags = None,
        };
        registers.set(to, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Memory;

    /// Each byte holds the low byte of its address.
    struct Counting;

    impl Memory for Counting {
        fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
            buffer.iter_mut().zip(address..).for_each(|(byte, at)| *byte = at as u8);
            true
        }
    }

    #[test]
    fn stores_and_rewinds_agree_with_an_array_of_bytes() {
        const BASE: u64 = 1 << 20;
        let (snapshot, mut random) = (Snapshot::new(&Counting), fastrand::Rng::with_seed(1));
        let mut machine = Machine::new(&snapshot, 0);
        let mut model = Vec::from_iter((0..64).map(Some));
        let mut saved = (machine.mark(), model.clone());
        for _ in 0..5000 {
            let (at, bytes) = (random.usize(..56), random.u8(1..=8));
            match random.u8(..20) {
                0 => saved = (machine.mark(), model.clone()),
                1 => {
                    machine.rewind(saved.0);
                    model = saved.1.clone();
                }
                2..10 => {
                    let value = (random.u8(..8) > 0).then(|| random.u64(..));
                    machine.store(BASE + at as u64, bytes, value);
                    (0..bytes.into())
                        .for_each(|it| model[at + it] = value.map(|all| all.to_le_bytes()[it]));
                }
                _ => {
                    let mut held = model[at..at + usize::from(bytes)].iter().rev();
                    let expected =
                        held.try_fold(0, |value, &byte| Some(value << 8 | u64::from(byte?)));
                    assert_eq!(machine.load(BASE + at as u64, Width::unsigned(bytes)), expected);
                }
            }
        }
    }
}
