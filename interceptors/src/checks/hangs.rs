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

pub type Counters = [AtomicU64; Progress::COUNTERS];

static ARE_WATCHED: AtomicBool = AtomicBool::new(false);

per_thread!(fn own() -> PerThread = "__rtsan_hangs");

struct PerThread {
    counters: Cell<Option<&'static Counters>>,
    /// The process generation that has them. A forked child must not write in its parent's.
    generation: Cell<u32>,
}

// SAFETY: it holds only an optional reference and a number.
unsafe impl Zeroed for PerThread {}

pub fn configure(runtime: &Runtime) {
    let is_left =
        runtime.options.deadline.is_some() || runtime.options.policy.allows(Kind::Deadline);
    ARE_WATCHED.store(runtime.had_reader() && !is_left, Relaxed);
}

#[inline(always)]
pub fn are_watched() -> bool {
    ARE_WATCHED.load(Relaxed)
}

/// The counters of the [`Progress`] record that has `key`, which is written if it is new.
pub fn record(untrapped: &Untrapped, key: u64) -> Option<&'static Counters> {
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

#[inline(always)]
fn counters() -> Option<&'static Counters> {
    own().counters.get().filter(|_| own().generation.get() == process::generation())
}

#[cold]
#[inline(never)]
fn prepare(thread: &Thread) {
    own().counters.set(in_runtime(|untrapped| record(untrapped, thread.key())));
    own().generation.set(process::generation());
    if let Some(counters) = counters() {
        counters[Progress::THREAD].store(thread.id().into(), Relaxed);
    }
}

/// Shows the callback whose scope has just opened, unless it is inside another.
#[inline(always)]
pub fn enter(thread: &Thread, frames: u32, sample_rate: f64) {
    if own().generation.get() != process::generation() {
        prepare(thread);
    }
    let Scope { context, call, .. } = thread.scopes.innermost();
    if let Some(counters) = own().counters.get().filter(|it| it[Progress::CALL].load(Relaxed) == 0)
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
    if let Some(counters) = counters()
        && let Some(context) = scope.context.and_then(|context| context.id)
        && counters[Progress::CONTEXT].load(Relaxed) == u64::from(context.0.get())
    {
        counters[Progress::CALL].store(0, Release);
    }
}

/// Called when the thread may be leaving its callback in another way.
pub fn withdraw(untrapped: &Untrapped) {
    if let Some(counters) = counters().filter(|it| it[Progress::CALL].load(Relaxed) != 0)
        && !process::in_vfork_child(untrapped)
    {
        counters[Progress::CALL].store(0, Release);
    }
}

/// The thread's state, and with it the record, will go to another thread.
pub fn detach(untrapped: &Untrapped) {
    withdraw(untrapped);
    own().generation.set(0);
}
