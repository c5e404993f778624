//! Shows `rtsan-run` when each open call is due, since a call that never ends is never judged.

use std::cell::Cell;

use rtsan_core::hash::mix;
use rtsan_core::record::Progress;

use super::{State, Stopwatch};
use crate::checks::hangs::Shown;
use crate::state::runtime;
use crate::state::scope::Scope;
use crate::state::thread::{self, Thread};
use crate::sys::Untrapped;

/// Shows the call that `scope` is. Each `stopwatch` of a thread has one record.
pub(super) fn open(
    untrapped: &Untrapped,
    thread: &Thread,
    stopwatch: u32,
    scope: &Scope,
) -> Option<Shown> {
    runtime::get()?.options.deadline?;
    let context = scope.context?.id?;
    let shown = Shown::new(untrapped, thread, mix(thread.key(), stopwatch.into()));
    shown.set(Progress::CONTEXT, context.0.get().into());
    shown.set(Progress::CALL, scope.call);
    Some(shown)
}

pub(super) fn close(shown: Shown) {
    shown.set(Progress::DUE_NS, 0);
    shown.set(Progress::CALL, 0);
}

/// Stops showing the thread's open calls.
pub(super) fn withdraw(state: &State) {
    for slot in &state.stopwatches {
        if let Some(stopwatch) = slot.get() {
            close(stopwatch.shown);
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
