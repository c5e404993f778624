//! Walks the stack without a lock, an allocation or a chance of a crash.
//!
//! The first time that an address is seen, its unwind data is boiled down to a [`Rule`] and cached.
//! From then on a frame costs a few loads. Every read of the stack is checked, since unwind data
//! can be wrong. Generated code is followed by its frame pointer, and the walk ends if it has none.

mod cache;
mod moved;
mod readable;
mod rule;
#[cfg(test)]
mod tests;
mod trail;

use std::ops::ControlFlow::{self, Break, Continue};

use self::cache::Hints;
pub use self::moved::{note_move, unmoved};
use self::readable::ReadablePages;
pub use self::rule::Function;
use self::rule::{Base, Rule};
use self::trail::Trails;
use crate::loader;
use crate::sys::{Frame, Private, Start, Untrapped, arch};

/// Ends a walk that goes round in circles through signal frames.
const MAX_STEPS: usize = 1 << 20;
/// How far above the stack pointer we trust a frame pointer that no unwind data vouches for.
const MAX_GUESSED_FRAME_BYTES: usize = 1 << 20;

/// What one thread remembers of its earlier walks. All zeros is its first state.
pub struct Memory {
    readable: ReadablePages,
    hints: Hints,
    trails: Trails,
}

/// Knows the callers of the functions that a stub has called in their place.
pub trait Callers {
    /// The caller whose stack pointer is `sp`.
    fn caller_at(&self, sp: usize) -> Option<Frame>;
}

/// Walks one thread's stack.
#[derive(Clone, Copy)]
pub struct Unwinder<'a> {
    pub untrapped: &'a Untrapped,
    pub memory: &'a Memory,
    pub callers: &'a dyn Callers,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub frame: Frame,
    /// An address inside the instruction that the frame is at.
    pub address: usize,
    pub function: Function,
    /// A signal handler returns to it.
    pub is_signal: bool,
}

impl Step {
    /// Whether it is the stub that called a function in its caller's place.
    pub fn is_stub(&self) -> bool {
        self.frame.pc == (&raw const arch::__rtsan_returned).addr()
    }
}

impl Unwinder<'_> {
    /// Gives `visit` each frame, innermost first. It may be asked to start again from `initial`.
    #[inline]
    pub fn fold<S: Copy>(
        self,
        start: Start,
        initial: S,
        visit: impl Fn(&mut S, Step) -> ControlFlow<()>,
    ) -> S {
        let mut state = initial;
        let rule_at = |address, depth| self.memory.hints.get(start.address, depth, address);
        if self.walk(start, rule_at, |step| visit(&mut state, step)).is_none() {
            state = initial;
            let visit = &mut |step| visit(&mut state, step);
            self.untrapped.privately(|private| self.trace(private, start, visit));
        }
        state
    }

    /// Gives `visit` each frame once, and reads unwind data as it goes.
    pub fn trace(
        self,
        private: &Private,
        start: Start,
        visit: &mut dyn FnMut(Step) -> ControlFlow<()>,
    ) {
        self.walk(start, |address, _| Some(rule_at(private, address)), visit);
    }

    /// How many frames there are from `start` on.
    pub fn depth(self, start: Start) -> usize {
        self.fold(start, 0, |depth, _| {
            *depth += 1;
            Continue(())
        })
    }

    /// The function that `frame` is in, and the stack pointer of its caller.
    pub fn describe(self, frame: Frame) -> Option<(Function, usize)> {
        let rule = rule_at(self.untrapped, frame.pc.checked_sub(1)?);
        Some((rule.function, self.base(frame, rule)?))
    }

    /// The frame to which the function of `frame` returns.
    pub fn caller(self, frame: Frame) -> Option<Frame> {
        let start = Start::caller(frame);
        Some(self.step(start, rule_at(self.untrapped, start.address))?.frame)
    }

    /// Returns none if `rule_at` did.
    #[inline(always)]
    fn walk(
        self,
        mut at: Start,
        rule_at: impl Fn(usize, usize) -> Option<Rule>,
        mut visit: impl FnMut(Step) -> ControlFlow<()>,
    ) -> Option<()> {
        for depth in 0..MAX_STEPS {
            let rule = rule_at(at.address, depth)?;
            if !arch::FRAME_RECORD_IS_ON_TOP && at.sp_is_low {
                at.frame.sp = rule.stack_pointer_by_record(at.frame.fp).unwrap_or(at.frame.sp);
            }
            let (function, is_signal) = (rule.function, rule.base == Base::Signal);
            if let Break(()) =
                visit(Step { frame: at.frame, address: at.address, function, is_signal })
            {
                break;
            }
            match self.step(at, rule) {
                Some(next) if next.frame.pc != 0 => at = next,
                _ => break,
            }
        }
        Some(())
    }

    #[inline(always)]
    fn read(self, address: usize) -> Option<usize> {
        self.memory.readable.read(self.untrapped, address)
    }

    #[inline(always)]
    fn step(self, at: Start, rule: Rule) -> Option<Start> {
        let Some(sp) = self.base(at.frame, rule) else {
            // Taken apart and put together again, which keeps the loop's copy in registers.
            let Frame { pc, sp, fp } = at.frame;
            let Start { frame: Frame { pc, sp, fp }, address, link, sp_is_low } =
                self.step_without_data([pc, sp, fp, at.link], rule.base)?;
            return Some(Start { frame: Frame { pc, sp, fp }, address, link, sp_is_low });
        };
        let saved = |offset: i32| self.read(sp.wrapping_add_signed(offset as isize));
        let pc = if rule.return_address == 0 { at.link } else { saved(rule.return_address)? };
        let fp = match rule.base {
            Base::Realigned => self.read(at.frame.fp)?,
            _ if rule.frame_pointer == 0 => at.frame.fp,
            _ => saved(rule.frame_pointer)?,
        };
        Some(Start::caller(Frame { pc: arch::strip_return_address(pc), sp, fp }))
    }

    /// The stack pointer of the frame's caller, where unwind data tells it.
    #[inline(always)]
    fn base(self, frame: Frame, rule: Rule) -> Option<usize> {
        let offset = rule.offset as isize;
        match rule.base {
            Base::StackPointer => Some(frame.sp.wrapping_add_signed(offset)),
            Base::FramePointer => {
                Some(frame.fp.wrapping_add_signed(offset)).filter(|&base| base != frame.sp)
            }
            Base::Realigned => self.read(frame.fp.wrapping_add_signed(offset)),
            _ => None,
        }
    }

    #[cold]
    #[inline(never)]
    fn step_without_data(self, [pc, sp, fp, link]: [usize; 4], base: Base) -> Option<Start> {
        let (frame, link) = (Frame { pc, sp, fp }, arch::strip_return_address(link));
        // Anything else is data, which would make one stack look like many.
        let is_code = |pc| loader::find(pc).is_some_and(|module| module.is_code(pc));
        match base {
            Base::Signal => arch::interrupted(sp, |address| self.read(address)),
            Base::OurCall => self.callers.caller_at(sp).map(Start::caller),
            // A signal stopped a linkage table, or other code that may have made no frame.
            Base::Unknown if link != 0 && is_code(link) => {
                Some(Start::caller(Frame { pc: link, ..frame }))
            }
            Base::Unknown if fp.wrapping_sub(sp) < MAX_GUESSED_FRAME_BYTES => {
                let pc = arch::strip_return_address(self.read(fp + 8)?);
                let caller = Start::caller(Frame { pc, sp: fp + 16, fp: self.read(fp)? });
                is_code(pc).then_some(Start { sp_is_low: true, ..caller })
            }
            _ => None,
        }
    }
}

/// Whether one address is in a function, and the other in a fragment that was split from it.
pub fn are_parts_of_one_function(private: &Private, one: usize, other: usize) -> bool {
    let leads = |from: &[u8], to: &[u8]| {
        arch::patch::jumps_into(from, &(to.as_ptr().addr()..to.as_ptr().addr() + to.len()))
    };
    let are_linked = loader::read(private, one, |loaded| {
        let [one, other] = [one, other].map(|address| rule::code_around(loaded.image, address));
        one.zip(other).is_some_and(|(one, other)| leads(one, other) || leads(other, one))
    });
    are_linked == Some(true)
}

/// The function that holds `address`.
pub fn function_at(untrapped: &Untrapped, address: usize) -> Function {
    rule_at(untrapped, address).function
}

fn rule_at(untrapped: &Untrapped, address: usize) -> Rule {
    cache::get(address).unwrap_or_else(|| {
        let rule = untrapped.privately(|private| Rule::at(private, address));
        cache::insert(address, rule);
        rule
    })
}
