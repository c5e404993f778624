//! Shows `rtsan-run` when each open call is due, since a call that never ends is never judged.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rtsan_core::hash::mix;
use rtsan_core::record::Progress;

use super::{State, Stopwatch};
use crate::checks::hangs::{self, Counters};
use crate::state::runtime;
use crate::state::scope::Scope;
use crate::state::thread::{self, Thread};
use crate::sys::{Untrapped, process};

/// The counters of a [`Progress`] record.
#[derive(Clone, Copy, Default)]
pub struct Shown {
    counters: Option<&'static Counters>,
    /// A forked child must not write in its parent's.
    generation: u32,
}

impl Shown {
    /// Shows the call that `scope` is. Each `stopwatch` of a thread has one record.
    pub fn open(
        untrapped: &Untrapped,
        thread: &Thread,
        stopwatch: u32,
        scope: &Scope,
    ) -> Option<Self> {
        runtime::get()?.options.deadline?;
        let (context, generation) = (scope.context?.id?, process::generation());
        let counters = hangs::record(untrapped, mix(thread.key(), stopwatch.into()))?;
        counters[Progress::THREAD].store(thread.id().into(), Relaxed);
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
pub(super) fn withdraw(state: &State) {
    for slot in &state.stopwatches {
        if let Some(stopwatch) = slot.get() {
            stopwatch.shown.close();
            slot.set(Some(Stopwatch { shown: Shown::default(), ..stopwatch }));
        }
    }
}

/// Brings the due times up to date with the meter, which has just been paused unless it `runs`.
#[inline]
pub(super) fn update(state: &State, runs: bool) {
    let Some(runtime) = runtime::get().filter(|runtime| runtime.options.deadline.is_some()) else {
        return;
    };
    for (_, scope) in thread::get().into_iter().flat_map(|thread| thread.scopes.iter()) {
        let Some(stopwatch) = state.stopwatch(scope.stopwatch).and_then(Cell::get) else {
            continue;
        };
        let Stopwatch { start, budget_ns, shown, .. } = stopwatch;
        let limit_ns = super::limit_ns(&runtime.options, budget_ns);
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
