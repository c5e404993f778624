//! Measures the calls of contexts, for `--timing`, `--deadline` and `--deny page-fault`.
//!
//! With one of those, each context opens the slow way, and its scope
//! holds a stopwatch, so it ends the slow way. All our slow ways run in [`untrapped`], which pauses
//! the thread's [`Meter`]. That is why our work is not charged to the program.

mod faults;
mod meter;
mod overhead;
mod progress;
mod summary;
mod verdict;

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::kind::Kind;
use rtsan_core::options::Options;

pub use self::faults::{enters_kernel, stop_sampling, yield_to_program};
use self::meter::{Meter, Usage};
pub use self::meter::{nanoseconds, now};
use self::progress::Shown;
pub use self::summary::print_summary;
pub use self::verdict::fail_if_no_budget;
use crate::context::{Block, unchecked};
use crate::scope::{Role, Scope};
use crate::thread::{Thread, untrapped};
use crate::unwind::Start;
use crate::{arch, process};

static ON: AtomicBool = AtomicBool::new(false);

pub fn configure(options: &Options) {
    let denies_faults = options.policy.fails(Kind::PageFault, true);
    ON.store(keeps_histograms(options) || denies_faults, Relaxed);
    faults::configure(denies_faults);
}

#[inline]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

/// Whoever sets a deadline will ask by how much it was missed.
pub fn keeps_histograms(options: &Options) -> bool {
    options.timing || options.deadline.is_some()
}

/// One call of a context, while it lasts.
#[derive(Clone, Copy)]
struct Stopwatch {
    start: Usage,
    /// Zero if it is unknown.
    budget_ns: u64,
    /// What [`ThreadState::unlocated_faults`] was for the context round this one.
    outer_faults: u64,
    shown: Shown,
}

/// All zeros is the state of a new thread.
pub struct ThreadState {
    /// A bit for each stopwatch that a scope holds.
    running: Cell<u32>,
    /// The process generation in which the thread was made ready.
    generation: Cell<u32>,
    meter: Meter,
    /// What the meter reads now will be refunded.
    is_unmeasured: Cell<bool>,
    /// The innermost context's page faults that no signal told us of.
    unlocated_faults: Cell<u64>,
    sampler: faults::Sampler,
    stopwatches: [Cell<Stopwatch>; u32::BITS as usize],
}

impl ThreadState {
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        self.running.get() != 0
    }

    fn stopwatch(&self, scope: &Scope) -> Option<&Cell<Stopwatch>> {
        self.stopwatches.get(usize::from(scope.stopwatch).checked_sub(1)?)
    }

    fn refund(&self, ours: Usage) {
        let charged = self.meter.latest().faults;
        self.meter.refund(ours);
        let refunded = charged - self.meter.latest().faults;
        self.unlocated_faults.update(|faults| faults.saturating_sub(refunded));
    }
}

#[cold]
pub fn pause(thread: &Thread) {
    let state = &thread.timing;
    state.meter.pause(thread);
    progress::update(thread, false);
    if state.sampler.may_have_missed() {
        state.unlocated_faults.update(|faults| faults + state.meter.latest().faults);
    }
}

#[cold]
pub fn resume(thread: &Thread) {
    thread.timing.meter.resume(thread);
    progress::update(thread, true);
}

/// Refunds what it took to get from the program's code at `sp` into [`untrapped`], where this must
/// be called. The way was `by_signal`, or a call.
#[inline]
pub fn arrived(thread: &Thread, sp: usize, by_signal: bool) {
    if thread.timing.is_running() {
        overhead::refund_arrival(&thread.timing, sp, by_signal);
    }
}

/// Runs a call of the program's that counts for nothing.
pub fn unmeasured<R>(thread: &Thread, call: impl FnOnce() -> R) -> R {
    let state = &thread.timing;
    untrapped(|| state.is_unmeasured.set(true));
    let result = call();
    untrapped(|| {
        state.refund(state.meter.latest());
        state.is_unmeasured.set(false);
    });
    result
}

/// Starts to measure the scope at `index`, which has just opened. Must run untrapped.
pub fn start(thread: &Thread, index: usize, block: impl FnOnce() -> Block) {
    let (state, scopes) = (&thread.timing, &thread.scopes);
    // Contexts that are nested deeper than there are stopwatches count as part of the outer ones.
    let free = state.running.get().trailing_ones();
    let Some(stopwatch) = state.stopwatches.get(free as usize) else { return };
    let scope = scopes.get(index);
    let is_disabled = scopes.iter().any(|(at, outer)| at < index && outer.role == Role::Disabled);
    if !is_on() || scope.context.is_none() || is_disabled || arch::local().private.get() {
        return;
    }
    if state.generation.replace(process::generation()) != process::generation() {
        state.sampler.forget();
        overhead::prefault(thread);
    }
    let outer_budget = || scopes.iter().find_map(|(_, outer)| state.stopwatch(&outer));
    let budget_ns = (unchecked(block).budget_ns())
        .or_else(|| outer_budget().map(|outer| outer.get().budget_ns))
        .unwrap_or(0);
    let is_outermost = !state.is_running();
    state.running.update(|running| running | 1 << free);
    let outer_faults = state.unlocated_faults.get();
    if is_outermost {
        overhead::measure_trap(thread);
        faults::start_sampling(thread);
    }
    state.unlocated_faults.set(0);
    state.is_unmeasured.set(false);
    let shown = Shown::open(thread, free, &scope).unwrap_or_default();
    stopwatch.set(Stopwatch { start: state.meter.used(), budget_ns, outer_faults, shown });
    scopes.replace(index, scope.with_stopwatch(free as u8 + 1));
}

/// Gives a scope the budget that only its end has told.
pub fn set_budget(thread: &Thread, scope: &Scope, budget_ns: u64) {
    if let Some(stopwatch) = thread.timing.stopwatch(scope) {
        stopwatch.update(|old| Stopwatch { budget_ns, ..old });
    }
}

/// How the call of a context ended.
#[derive(Clone, Copy)]
pub enum End {
    Returned,
    /// A thread's cycle, at the wait that this code makes.
    Waits(Start),
    /// A thread's first or last cycle, which has no period to be held to.
    OutOfStep,
    /// By an exception or a jump, we don't know when.
    Abandoned,
}

/// Judges and records the call that `scope` was, which must hold its stopwatch no longer. Must run
/// untrapped.
#[cold]
pub fn stop(thread: &Thread, scope: Scope, end: End) {
    let state = &thread.timing;
    let Some(stopwatch) = state.stopwatch(&scope).map(Cell::get) else { return };
    state.running.update(|running| running & !(1 << (scope.stopwatch - 1)));
    if !state.is_running() {
        stop_sampling(thread);
    }
    let unlocated_faults = state.unlocated_faults.replace(stopwatch.outer_faults);
    if !matches!(end, End::Abandoned) {
        let usage = state.meter.used().since(stopwatch.start);
        let budget_ns = Some(stopwatch.budget_ns).filter(|&budget| budget > 0);
        verdict::Call { thread, scope, end, usage, budget_ns, unlocated_faults }.judge();
    }
    stopwatch.shown.close();
}

/// Called before `exec`, which ends the thread's calls but may keep its id. Must run untrapped.
pub fn before_exec(thread: &Thread) {
    if thread.timing.is_running() && !thread.is_borrowed() {
        progress::withdraw(thread);
    }
}

/// Called when the thread exits.
pub fn detach(thread: &Thread) {
    untrapped(|| {
        thread.timing.running.set(0);
        progress::withdraw(thread);
        stop_sampling(thread);
        if thread.timing.generation.get() == process::generation() {
            thread.timing.sampler.close();
        }
    });
}
