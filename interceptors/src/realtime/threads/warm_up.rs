//! `--warmup` for a whole thread, which lasts for its own first cycles.
//!
//! A thread that sleeps in its set-up looks like one whose loop is paced by sleeping, and only the
//! first will go on to a periodic wait. So violations are [held](Verdict::Held) until one comes.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use rtsan_core::hash::mix;
use rtsan_core::record::{Record, Verdict, Violation};

use super::{INDEX, is_not_its_own};
use crate::private::privately;
use crate::runtime::{self, Runtime};
use crate::scope::Role;
use crate::thread::Thread;
use crate::unwind::Start;
use crate::violation::{self, Cause, Known};
use crate::{ending, process, reporter};

/// What one thread has held since its last periodic wait. All zeros is its first state.
pub struct Held {
    /// Zero until it is needed. Unlike the thread's id, it is never used again.
    serial: Cell<u64>,
    /// The process generation that the list is of.
    generation: Cell<u32>,
    newest: AtomicPtr<Known>,
}

impl Held {
    /// The thread has reached a periodic wait, so all that was part of its warm-up.
    pub fn excuse(&self) {
        for known in violation::listed(self.list(), |known| &known.held_before) {
            for counter in [Violation::COUNT, Violation::CALLS] {
                known.counters[counter].store(0, Relaxed);
            }
        }
        self.newest.store(std::ptr::null_mut(), Relaxed);
    }

    /// A forked child shares its parent's counters, and must leave them alone.
    fn list(&self) -> &AtomicPtr<Known> {
        if self.generation.replace(process::generation()) != process::generation() {
            self.newest.store(std::ptr::null_mut(), Relaxed);
        }
        &self.newest
    }

    fn holder(&self) -> u64 {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        if self.serial.get() == 0 {
            self.serial.set(SERIALS.fetch_add(1, Relaxed));
        }
        mix(self.serial.get(), process::generation().into())
    }
}

/// Holds `cause` if only the thread's warm-up keeps it from being a violation. Returns whether the
/// thread is warming up, in which case the waits inside the call must not end a cycle.
#[cold]
pub fn hold(thread: &Thread, cause: &Cause<'_>, start: Start) -> bool {
    let (Some(runtime), Some(context)) = (runtime::get(), thread.whole.context.get()) else {
        return false;
    };
    let mut scope = thread.scopes.get(INDEX);
    if thread.scopes.depth() != INDEX || scope.role != Role::Thread {
        return false;
    }
    scope.context = Some(context);
    let held = &thread.whole.held;
    // All that a launcher such as `chrt` or a script does is set-up for the program that it becomes.
    if cause.function.starts_with(b"exec") || cause.function == b"fexecve" {
        if !process::borrows_memory() {
            held.excuse();
        }
    } else if runtime.options.policy.fails(cause.kind, false)
        && thread.capture.get().is_null()
        && !runtime.channel().time_is_up()
        && !is_not_its_own(thread, &scope, start)
        && let Some((known, true)) =
            violation::count(runtime, thread, cause, start, Some(scope), Some(held.holder()))
    {
        // A signal handler must not find the list half linked.
        privately(|| {
            let before = held.list().swap(std::ptr::from_ref(known).cast_mut(), Relaxed);
            known.held_before.store(before, Relaxed);
        });
    }
    true
}

/// Judges what is still held when the process exits, if there is no `rtsan-run` to do it.
pub fn report_unfinished(runtime: &Runtime) {
    if !super::are_checked() || runtime.reader().is_some() {
        return;
    }
    privately(|| {
        let (mut told, mut held) = (Vec::new(), Vec::from_iter(violation::all()));
        held.retain(|known| known.verdict() == Verdict::Held);
        for known in held.into_iter().rev() {
            let count = known.counters[Violation::COUNT].load(Relaxed);
            let Ok((_, body)) = runtime.channel().get(known.id) else { continue };
            let Ok(Record::Violation(violation)) = body.record() else { continue };
            if count == 0 || violation.pid != process::id() {
                continue;
            }
            if !told.contains(&violation.thread_id) {
                told.push(violation.thread_id);
                runtime.unchecked(violation.unfinished_warm_up());
            }
            if Violation::stands(count, runtime.options.warmup) {
                known.counters[Violation::VERDICT].store(Verdict::Pending as u64, Release);
                if reporter::settle(runtime, known, true, false, true) == Verdict::Reported {
                    ending::after_report(runtime, runtime.halts);
                }
            }
        }
    });
}
