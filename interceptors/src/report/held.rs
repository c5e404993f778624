//! The violations of a whole thread, which are held until its next wait shows that they lay in a
//! cycle, and not in its set-up or its clean-up.
//!
//! The thread may be killed at any time. So each stack's count in the channel is always what should
//! stand if it never ran again, and what is not yet sure can be taken back.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::record::{Record, Verdict, Violation};

use super::ending;
use super::stacks::{self, Cause, Recipient, RecordedStack};
use crate::state::context::Context;
use crate::state::runtime::{self, Runtime};
use crate::state::thread::Thread;
use crate::sys::local::{Owned, per_thread};
use crate::sys::{Private, Untrapped, process};

/// A longer log keeps one entry for each stack, which bounds it on a thread that has stopped waiting.
const EXACT_ENTRIES: usize = 1024;

per_thread!(fn state() -> Owned<RefCell<Held>> = "__rtsan_held");

struct Held {
    /// Unlike the thread's id, it is never used again, in this process or in a forked child.
    number: u64,
    /// A forked child shares its parent's counters, and must leave them alone.
    generation: u32,
    /// How many waits the thread has made, its own or not.
    stretch: u64,
    /// The thread has no cycles, so what it repeats without a wait in between stands.
    repeats_stand: bool,
    log: Vec<Entry>,
    /// The stacks that have a count but are still held.
    unsure: Vec<&'static RecordedStack>,
}

struct Entry {
    stack: &'static RecordedStack,
    stretch: u64,
    times: u64,
    lock: [usize; 2],
}

/// One cycle that has just ended.
pub struct Cycle {
    /// Its first stretch. What was held before that is dropped.
    pub since: u64,
    /// Its number among the calls of its context.
    pub call: u64,
    /// Whether nothing that the thread may yet do can make it part of the set-up.
    pub is_sure: bool,
    /// The mutex of the condition that the thread waits on.
    pub own_lock: Option<usize>,
}

/// It does nothing in a signal handler that has interrupted another such call.
fn with(untrapped: &Untrapped, work: impl FnOnce(&mut Held)) {
    static NUMBERS: AtomicU64 = AtomicU64::new(0);
    let generation = process::generation();
    let new = |stretch| Held {
        number: u64::from(generation) << 40 | NUMBERS.fetch_add(1, Relaxed),
        generation,
        stretch,
        repeats_stand: false,
        log: Vec::new(),
        unsure: Vec::new(),
    };
    let make = |private: &Private| state().get_or_insert(private, || new(0).into());
    if let Ok(mut held) =
        state().get().unwrap_or_else(|| untrapped.privately(make)).try_borrow_mut()
    {
        if held.generation != generation {
            *held = new(held.stretch);
        }
        work(&mut held);
    }
}

pub(super) fn hold(
    untrapped: &Untrapped,
    thread: &Thread,
    cause: &Cause<'_>,
    context: Option<&Context>,
) {
    with(untrapped, |held| {
        let holder = Recipient::Holder(held.number);
        let Some(stack) = stacks::find(untrapped, thread, cause, context, holder) else {
            if let Some(runtime) = runtime::get() {
                ending::drop_violation(untrapped, runtime, false);
            }
            return;
        };
        held.make_room(untrapped);
        let times = held.add(stack, cause.lock);
        // A worker that never got a job has waited once, and then frees all that it had.
        let may_be_clean_up = held.stretch > 0 && releases_memory(cause.function);
        if held.repeats_stand && times > 1 && !may_be_clean_up {
            held.count(stack, 1, if times == 2 { 2 } else { 1 });
        }
    });
}

fn releases_memory(function: &[u8]) -> bool {
    function.ends_with(b"free") || function == b"munmap" || function.starts_with(b"operator delete")
}

impl Held {
    /// Growing allocates, which is not for the light path.
    fn make_room(&mut self, untrapped: &Untrapped) {
        let unsure = self.unsure.len() + self.log.len() + 1;
        if self.log.len() == self.log.capacity() || self.unsure.capacity() < unsure {
            untrapped
                .privately(|_| (self.log.reserve(1), self.unsure.reserve(self.log.capacity())));
        }
    }

    /// Returns how often the stack has occurred in this stretch.
    fn add(&mut self, stack: &'static RecordedStack, lock: [usize; 2]) -> u64 {
        let (stretch, is_long) = (self.stretch, self.log.len() >= EXACT_ENTRIES);
        let is_same = |entry: &&mut Entry| {
            std::ptr::eq(entry.stack, stack)
                && (is_long || (entry.stretch, entry.lock) == (stretch, lock))
        };
        if let Some(entry) = self.log.get_mut(stack.place_in_log.load(Relaxed)).filter(is_same) {
            (entry.stretch, entry.times) = (stretch, entry.times + 1);
            return entry.times;
        }
        stack.place_in_log.store(self.log.len(), Relaxed);
        self.log.push(Entry { stack, stretch, times: 1, lock });
        1
    }

    fn count(&mut self, stack: &'static RecordedStack, call: u64, times: u64) {
        if stack.count_held(call, times) {
            self.unsure.push(stack);
        }
    }

    fn release(&mut self, untrapped: &Untrapped) {
        if let Some(runtime) = runtime::get().filter(|_| !self.unsure.is_empty()) {
            untrapped.privately(|_| self.unsure.sort_unstable_by_key(|stack| stack.id));
            self.unsure.drain(..).for_each(|stack| release(untrapped, runtime, stack));
        }
    }

    fn take_back(&mut self) {
        self.unsure.drain(..).for_each(RecordedStack::uncount);
    }
}

/// Begins the stretch of this number. Until the next, repeats stand if `has_no_cycles`.
pub fn begin_stretch(untrapped: &Untrapped, stretch: u64, has_no_cycles: bool) {
    with(untrapped, |held| (held.stretch, held.repeats_stand) = (stretch, has_no_cycles));
}

/// What the thread has done so far was set-up after all.
pub fn take_back(untrapped: &Untrapped) {
    with(untrapped, Held::take_back);
}

/// The thread stops being checked. What is unsure stands for good, unless it `was_set_up`.
pub fn forget(untrapped: &Untrapped, was_set_up: bool) {
    with(untrapped, |held| {
        held.log.clear();
        if was_set_up {
            held.take_back();
        }
        held.release(untrapped);
    });
}

/// What is held lies in no cycle that is checked.
pub fn discard(untrapped: &Untrapped) {
    with(untrapped, |held| held.log.clear());
}

pub fn confirm(untrapped: &Untrapped, cycle: &Cycle) {
    let Some(runtime) = runtime::get() else { return };
    with(untrapped, |held| {
        while let Some(Entry { stack, stretch, times, lock }) = held.log.pop() {
            if stretch >= cycle.since && cycle.own_lock.is_none_or(|own| !lock.contains(&own)) {
                held.count(stack, cycle.call, times);
                if stack.verdict() != Verdict::Held {
                    ending::publish(untrapped, runtime, stack, false, runtime.halts);
                }
            }
        }
        if cycle.is_sure {
            held.release(untrapped);
        }
    });
}

fn release(untrapped: &Untrapped, runtime: &Runtime, stack: &RecordedStack) {
    stack.set_verdict(Verdict::Pending);
    untrapped.privately(|private| runtime.append(private, &Record::Confirmed(stack.id), &[]));
    ending::publish(untrapped, runtime, stack, true, runtime.halts);
}

/// Judges what stands when the process exits, if there is no `rtsan-run` to do it.
pub fn release_all(untrapped: &Untrapped, runtime: &Runtime) {
    let is_ours = |private: &Private, stack: &RecordedStack| {
        let (_, body) = runtime.channel()?.get(stack.id).ok()?;
        let Record::Violation(Violation { pid, .. }) = body.record().ok()? else { return None };
        Some(pid == process::id(private))
    };
    let stands = |stack: &&RecordedStack| {
        Verdict::stands(stack.counters)
            && untrapped.privately(|it| is_ours(it, stack)) == Some(true)
    };
    if runtime.reader().is_none() {
        let standing = Vec::from_iter(stacks::all().filter(stands));
        standing.into_iter().rev().for_each(|stack| release(untrapped, runtime, stack));
    }
}

/// # Safety
/// The thread is ending.
pub unsafe fn detach(private: &Private) {
    // SAFETY: the caller's promise.
    unsafe { state().clear(private) };
}
