//! Tells a stack that a thread has met before, without walking it.
//!
//! A walk is decided by where it starts and by the words that it reads. A trail lists where those
//! words were. If they are all the same again, so is the walk, and they can be read all at once.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use rtsan_core::hash::mix;

use super::rule::Base;
use super::{Unwinder, cache};
use crate::loader;
use crate::sys::Start;

/// A deeper stack is walked each time.
const MOST_WORDS: usize = 120;
/// Words are read this many at a time.
const GROUP: usize = 4;
const WAYS: usize = 8;

/// A digest is the sum of each word times its own odd factor, so no step waits for the one before.
static FACTORS: [u64; MOST_WORDS] = {
    let (mut factors, mut index) = ([0; _], 0);
    while index < MOST_WORDS {
        factors[index] = mix(mix(0, index as u64), 0) | 1;
        index += 1;
    }
    factors
};

/// All zeros is its first state.
pub struct Trails {
    is_busy: Cell<bool>,
    /// Which of the entries near a hash is replaced next.
    turn: Cell<usize>,
    trails: [Trail; 16],
    /// The digest of a trail's words, and the answer for the stack that had those words.
    answers: [Cell<(u64, Option<NonZeroUsize>)>; 512],
}

impl Trails {
    /// Does nothing in a signal handler that has interrupted another such call.
    #[inline(always)]
    fn alone<R>(&self, work: impl FnOnce() -> Option<R>) -> Option<R> {
        if self.is_busy.replace(true) {
            return None;
        }
        compiler_fence(SeqCst);
        let result = work();
        compiler_fence(SeqCst);
        self.is_busy.set(false);
        result
    }

    #[inline(always)]
    fn starting_at(&self, start: &Start) -> Option<&Trail> {
        let key = key(start);
        near(&self.trails, key).find(|trail| trail.key.get() == key)
    }

    #[inline(always)]
    fn answer(&self, digest: u64) -> Option<NonZeroUsize> {
        near(&self.answers, digest).map(Cell::get).find(|it| it.0 == digest)?.1
    }
}

#[inline(always)]
fn key(start: &Start) -> u64 {
    mix(0, loader::address_key(start.address) as u64) ^ mix(!0, start.frame.sp as u64)
}

/// The entries in which what has this `hash` may be.
#[inline(always)]
fn near<T, const N: usize>(entries: &[T; N], hash: u64) -> impl Iterator<Item = &T> {
    (0..WAYS).map(move |way| &entries[(hash as usize).wrapping_add(way) % N])
}

struct Trail {
    /// Stands for the instruction and the stack pointer that it starts from.
    key: Cell<u64>,
    /// Stands for the key and the offsets.
    shape: Cell<u64>,
    /// Zero if the stack is a fiber's, or has frames that only a walk can follow.
    length: Cell<u8>,
    uses_frame_pointer: Cell<bool>,
    /// How far each word is above that stack pointer.
    offsets: [Cell<u32>; MOST_WORDS],
}

impl Trail {
    #[inline(always)]
    fn offsets(&self) -> &[Cell<u32>] {
        &self.offsets[..usize::from(self.length.get()).min(MOST_WORDS)]
    }

    #[inline(always)]
    fn digest(&self, start: &Start, question: u64) -> u64 {
        let fp = if self.uses_frame_pointer.get() { start.frame.fp } else { 0 };
        let (groups, factors) =
            (self.offsets().as_chunks::<GROUP>().0, FACTORS.as_chunks::<GROUP>().0);
        let mut sum = 0;
        for (offsets, factors) in std::iter::zip(groups, factors) {
            for at in 0..GROUP {
                let address = start.frame.sp + offsets[at].get() as usize;
                // SAFETY: a walk has read the word on the thread's own stack, which stays mapped.
                let word = unsafe { (address as *const u64).read_volatile() };
                sum = word.wrapping_mul(factors[at]).wrapping_add(sum);
            }
        }
        mix(mix(self.shape.get(), fp as u64).wrapping_add(question), sum)
    }
}

impl Unwinder<'_> {
    /// The answer that was [remembered](Self::remember) for the stack at `start` and `question`.
    #[inline(always)]
    pub fn recall(self, start: &Start, question: u64) -> Option<NonZeroUsize> {
        let trails = &self.memory.trails;
        trails.alone(
            #[inline(always)]
            || trails.answer(trails.starting_at(start)?.digest(start, question)),
        )
    }

    /// `answer` must depend on nothing but the stack's frames and what the hash `question` stands for.
    #[cold]
    pub fn remember(self, start: &Start, question: u64, answer: NonZeroUsize) {
        let all @ Trails { trails, answers, turn, .. } = &self.memory.trails;
        all.alone(|| {
            let (key, old) = (key(start), all.starting_at(start));
            if old.is_some_and(|trail| trail.length.get() == 0) {
                return None;
            }
            turn.update(|turn| (turn + 1) % WAYS);
            let unused = || near(trails, key).find(|trail| trail.key.get() == 0);
            let trail = old.or_else(unused).or_else(|| near(trails, key).nth(turn.get()))?;
            let length = self.lay(trail, *start);
            trail.key.set(key);
            trail.length.set(length.unwrap_or(0));
            trail.shape.set(trail.offsets().iter().map(|it| it.get().into()).fold(key, mix));
            let digest = length.map(|_| trail.digest(start, question))?;
            let unused = near(answers, digest).find(|slot| slot.get().1.is_none());
            let slot = unused.or_else(|| near(answers, digest).nth(turn.get()))?;
            Some(slot.replace((digest, Some(answer))))
        });
    }

    /// Notes the words that a walk from `start` depends on, and returns how many there are.
    fn lay(self, trail: &Trail, start: Start) -> Option<u8> {
        let (mut at, mut length, mut saved_fp) = (start, 0_u8, None);
        let mut note = |address: usize| {
            let offset = u32::try_from(address.checked_sub(start.frame.sp)?).ok();
            trail.offsets.get(usize::from(length))?.set(offset.filter(|&it| it < 1 << 24)?);
            length += 1;
            Some(())
        };
        trail.uses_frame_pointer.set(false);
        let mut outermost_callee = 0;
        while at.frame.pc != 0 {
            let rule = cache::get(at.address)?;
            // Code without frame pointers saves that register too, whatever it holds.
            match (rule.base, saved_fp) {
                (Base::Outermost, _) => break,
                (Base::StackPointer, _) => {}
                (Base::FramePointer, None) => trail.uses_frame_pointer.set(true),
                (Base::FramePointer, Some(address)) => note(address)?,
                _ => return None,
            }
            outermost_callee = at.address;
            at = self.step(at, rule).filter(|_| rule.return_address != 0)?;
            let saved = |offset: i32| at.frame.sp.wrapping_add_signed(offset as isize);
            note(saved(rule.return_address))?;
            saved_fp = (rule.frame_pointer != 0).then(|| saved(rule.frame_pointer)).or(saved_fp);
        }
        // A thread's own stack begins in glibc. A fiber's may make way for one that ends sooner.
        loader::find(outermost_callee).filter(|module| module.is_glibc())?;
        // The last word is repeated to fill its group.
        let (last, whole) = (
            trail.offsets.get(usize::from(length.checked_sub(1)?))?.get(),
            length.next_multiple_of(GROUP as u8),
        );
        trail.offsets[length.into()..whole.into()].iter().for_each(|offset| offset.set(last));
        Some(whole)
    }
}
