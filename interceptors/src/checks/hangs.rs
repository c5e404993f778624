//! Shows `rtsan-run` which callback each thread is in, so that it sees one that never returns.
//!
//! The thread reads no clock: it only stores a few words, and `rtsan-run` does the timing. With a
//! deadline, the stopwatches show their calls instead.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rtsan_core::kind::Kind;
use rtsan_core::record::{Progress, Record};

use super::in_runtime;
use crate::state::runtime::{self, Runtime};
use crate::state::scope::Scope;
use crate::state::thread::Thread;
use crate::sys::index::Index;
use crate::sys::local::{Zeroed, per_thread};
use crate::sys::{Private, Untrapped, process};

static ARE_WATCHED: AtomicBool = AtomicBool::new(false);

per_thread!(fn own() -> Cell<Shown> = "__rtsan_hangs");

/// The counters of a [`Progress`] record.
#[derive(Clone, Copy, Default)]
pub struct Shown {
    counters: Option<&'static Counters>,
    /// The process generation that has them. A forked child must not write in its parent's.
    generation: u32,
}

type Counters = [AtomicU64; Progress::COUNTERS];

// SAFETY: it holds only an optional reference and a number.
unsafe impl Zeroed for Shown {}

pub fn configure(runtime: &Runtime) {
    let is_left =
        runtime.options.deadline.is_some() || runtime.options.policy.allows(Kind::Deadline);
    ARE_WATCHED.store(runtime.had_reader() && !is_left, Relaxed);
}

#[inline(always)]
pub fn are_watched() -> bool {
    ARE_WATCHED.load(Relaxed)
}

impl Shown {
    /// The record of `thread` that has `key`, which is written if it is new.
    pub fn new(untrapped: &Untrapped, thread: &Thread, key: u64) -> Self {
        let this = Self { counters: record(untrapped, key), generation: process::generation() };
        this.set(Progress::THREAD, thread.id().into());
        this
    }

    #[inline(always)]
    fn counters(self) -> Option<&'static Counters> {
        self.counters.filter(|_| self.generation == process::generation())
    }

    pub fn set(self, counter: usize, value: u64) {
        if let Some(counters) = self.counters() {
            counters[counter].store(value, Release);
        }
    }
}

fn record(untrapped: &Untrapped, key: u64) -> Option<&'static Counters> {
    static RECORDS: Index<&Counters> = Index::new();
    let runtime = runtime::get()?;
    let channel = runtime.reader()?;
    let append = |private: &Private| {
        let progress =
            Progress { process: runtime.process_entry(private)?, pid: process::id(private) };
        let entry =
            runtime.append(private, &Record::Progress(progress), &[0; Progress::COUNTERS])?;
        channel.ring();
        entry.counters.first_chunk()
    };
    RECORDS.get_or_insert(untrapped, key, || untrapped.privately(append)).copied()
}

#[cold]
#[inline(never)]
fn prepare(thread: &Thread) {
    own().set(in_runtime(|untrapped| Shown::new(untrapped, thread, thread.key())));
}

/// Shows the callback whose scope has just opened, unless it is inside another.
#[inline(always)]
pub fn enter(thread: &Thread, frames: u32, sample_rate: f64) {
    if own().get().generation != process::generation() {
        prepare(thread);
    }
    let Scope { context, call, .. } = thread.scopes.innermost();
    if let Some(counters) = own().get().counters.filter(|it| it[Progress::CALL].load(Relaxed) == 0)
        && let Some(context) = context.and_then(|context| context.id)
        && !thread.scopes.is_disabled()
    {
        counters[Progress::CONTEXT].store(context.0.get().into(), Relaxed);
        counters[Progress::FRAMES].store(frames.into(), Relaxed);
        counters[Progress::SAMPLE_RATE].store(sample_rate.to_bits(), Relaxed);
        counters[Progress::DUE_NS].store(Progress::BY_BUDGET, Relaxed);
        counters[Progress::CALL].store(call, Release);
    }
}

/// Called when the callback that `scope` was has returned.
#[inline(always)]
pub fn leave(scope: &Scope) {
    if let Some(counters) = own().get().counters()
        && let Some(context) = scope.context.and_then(|context| context.id)
        && counters[Progress::CONTEXT].load(Relaxed) == u64::from(context.0.get())
    {
        counters[Progress::CALL].store(0, Release);
    }
}

/// Called when the thread may be leaving its callback in another way.
pub fn withdraw(untrapped: &Untrapped) {
    if let Some(counters) =
        own().get().counters().filter(|it| it[Progress::CALL].load(Relaxed) != 0)
        && !process::in_vfork_child(untrapped)
    {
        counters[Progress::CALL].store(0, Release);
    }
}

/// The thread's state, and with it the record, will go to another thread.
pub fn detach(untrapped: &Untrapped) {
    withdraw(untrapped);
    own().take();
}
