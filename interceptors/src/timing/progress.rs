//! Shows `rtsan-run` when each open call is due, since a call that never ends is never judged.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rtsan_core::hash::mix;
use rtsan_core::record::{Progress, Record};

use super::Stopwatch;
use crate::index::Index;
use crate::private::privately;
use crate::scope::Scope;
use crate::thread::Thread;
use crate::{process, runtime};

/// The counters of a [`Progress`] record. All zeros is none.
#[derive(Clone, Copy, Default)]
pub struct Shown {
    counters: Option<&'static [AtomicU64; Progress::COUNTERS]>,
    /// A forked child must not write in its parent's.
    generation: u32,
}

impl Shown {
    /// Shows the call that `scope` is. Each `stopwatch` of a thread's block has one record.
    pub fn open(thread: &Thread, stopwatch: u32, scope: &Scope) -> Option<Self> {
        static RECORDS: Index<[AtomicU64; Progress::COUNTERS]> = Index::new();
        let runtime = runtime::get().filter(|runtime| runtime.options.deadline.is_some())?;
        let (channel, context, generation) =
            (runtime.reader()?, scope.context?.id?, process::generation());
        let key = mix(mix(thread.private_stack() as u64, generation.into()), stopwatch.into());
        let append = || {
            let progress = Progress { process: runtime.process_entry()?, pid: process::id() };
            let zeros = [0; Progress::COUNTERS].into_iter();
            let entry = runtime.append(&Record::Progress(progress), zeros)?;
            channel.ring();
            Some(RECORDS.insert(key, entry.counters.first_chunk()?))
        };
        let counters = RECORDS.get(key).or_else(|| privately(append))?;
        counters[Progress::THREAD].store(thread.id.get().into(), Relaxed);
        counters[Progress::CONTEXT].store(context.0.get().into(), Relaxed);
        counters[Progress::CALL].store(scope.call, Release);
        Some(Self { counters: Some(counters), generation })
    }

    pub fn close(self) {
        self.set(Progress::DUE_NS, 0);
        self.set(Progress::CALL, 0);
    }

    fn set(self, counter: usize, value: u64) {
        if let Some(counters) = self.counters.filter(|_| self.generation == process::generation()) {
            counters[counter].store(value, Release);
        }
    }
}

/// Stops showing the thread's open calls.
pub fn withdraw(thread: &Thread) {
    for stopwatch in &thread.timing.stopwatches {
        stopwatch.get().shown.close();
        stopwatch.update(|old| Stopwatch { shown: Shown::default(), ..old });
    }
}

/// Brings the due times up to date with the meter, which has just been paused unless it `runs`.
#[inline]
pub fn update(thread: &Thread, runs: bool) {
    let Some(runtime) = runtime::get().filter(|runtime| runtime.options.deadline.is_some()) else {
        return;
    };
    let state = &thread.timing;
    for (_, scope) in thread.scopes.iter() {
        let Some(stopwatch) = state.stopwatch(&scope) else { continue };
        let Stopwatch { start, budget_ns, shown, .. } = stopwatch.get();
        let limit_ns = runtime.options.limit_ns(Some(budget_ns).filter(|&budget| budget > 0));
        let used_ns = state.meter.used().since(start).ns;
        // An exception or a jump may have left a scope that is watched.
        let due_ns = limit_ns
            .filter(|_| !scope.is_watched() && !state.is_unmeasured.get())
            .filter(|&limit_ns| runs || used_ns > limit_ns)
            .map(|limit_ns| {
                state.meter.marked_ns().saturating_add(limit_ns).saturating_sub(used_ns)
            });
        shown.set(Progress::DUE_NS, due_ns.unwrap_or(0));
    }
}
