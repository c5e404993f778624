//! Measures the calls of contexts, for `--timing`, `--deadline`, and `--deny` of `page-fault`
//! or `denormal`.
//!
//! With one of those, each context opens the slow way, and its scope holds a stopwatch, so it ends
//! the slow way. All our slow ways [`pause`] the thread's [`Meter`], which is why our work is not
//! charged to the program. Calls that ended meanwhile are judged when they [`resume`] it.

mod flames;
mod forks;
mod lateness;
pub mod locks;
mod meter;
mod overhead;
mod profile;
mod progress;
mod records;
mod sampler;
mod verdict;

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::kind::Kind;
use rtsan_core::options::Options;

pub use self::lateness::expect_wake;
use self::meter::{Meter, Usage};
use self::profile::Profile;
pub use self::profile::may_wait;
pub use self::sampler::{enters_kernel, interrupted, stop_events, yield_to_program};
use super::denormals::{self, Watch, search};
use super::hangs::{self, Shown};
use crate::state::runtime::Runtime;
use crate::state::scope::{End, Role, Scope};
use crate::state::thread::{self, Thread};
use crate::sys::arch::float;
use crate::sys::local::{Owned, Zeroed, per_thread};
use crate::sys::{Private, Start, Untrapped, arch, clock, local, process};

static ON: AtomicBool = AtomicBool::new(false);

per_thread!(fn own() -> PerThread = "__rtsan_timing");

struct PerThread {
    /// Our own code runs.
    is_paused: Cell<bool>,
    /// When the wait that the thread is in should end, or zero.
    wake_due_ns: Cell<u64>,
    state: Owned<State>,
}

// SAFETY: so are its fields.
unsafe impl Zeroed for PerThread {}

/// `own_memory` is what our code may touch before it pauses the meter.
pub fn configure(
    private: &Private,
    runtime: &Runtime,
    own_memory: impl FnOnce() -> Vec<Range<usize>>,
) {
    let options = &runtime.options;
    let denies_faults = options.policy.fails(Kind::PageFault, true);
    if options.keeps_figures() || denies_faults || search::are_denied() {
        ON.store(true, Relaxed);
        locks::configure(runtime);
        let samples_time = flames::are_wanted(runtime) || limit_ns(options, Some(1)).is_some();
        sampler::configure(denies_faults, samples_time);
        if denies_faults {
            forks::watch(private);
        }
        overhead::configure(private, own_memory());
    }
}

#[inline(always)]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

/// How much audio one call of a callback makes, which is how long it may take.
#[derive(Clone, Copy)]
pub struct AudioBlock {
    pub(super) frames: u32,
    pub(super) sample_rate: f64,
}

impl AudioBlock {
    pub const UNKNOWN: Self = Self::new(0, 0.0);

    pub const fn new(frames: u32, sample_rate: f64) -> Self {
        Self { frames, sample_rate }
    }

    fn budget_ns(self) -> Option<u64> {
        float::keeping_flags(self, |Self { frames, sample_rate }| {
            (frames > 0 && sample_rate > 0.0)
                .then(|| (f64::from(frames) * 1e9 / sample_rate) as u64)
        })
    }
}

/// How long a call with this budget may take, if there is a limit.
fn limit_ns(options: &Options, budget_ns: Option<u64>) -> Option<u64> {
    float::keeping_flags(budget_ns, |budget_ns| options.limit_ns(budget_ns))
}

/// One call of a context, while it lasts.
#[derive(Clone, Copy)]
struct Stopwatch {
    scope: Scope,
    start: Usage,
    budget_ns: Option<u64>,
    /// What [`State::unlocated_faults`] was for the context round this one.
    outer_faults: u64,
    shown: Shown,
    denormals: Watch,
    lateness_ns: Option<u64>,
}

#[derive(Default)]
struct State {
    /// A bit for each stopwatch that a scope holds.
    running: Cell<u32>,
    /// The process generation in which the thread was made ready.
    generation: Cell<u32>,
    /// When that was.
    first_call_ns: Cell<u64>,
    meter: Meter,
    /// What the meter reads now will be refunded.
    is_unmeasured: Cell<bool>,
    /// The innermost context's page faults that no signal told us of.
    unlocated_faults: Cell<u64>,
    sampler: sampler::Sampler,
    profile: Profile,
    stopwatches: [Cell<Option<Stopwatch>>; u32::BITS as usize],
}

/// This thread's state, while it measures a call.
#[inline]
fn running() -> Option<&'static State> {
    own().state.get().filter(|state| state.running.get() != 0)
}

impl State {
    /// The one that a scope names by this number, from 1.
    fn stopwatch(&self, number: u8) -> Option<&Cell<Option<Stopwatch>>> {
        self.stopwatches.get(usize::from(number).checked_sub(1)?)
    }

    fn refund(&self, ours: Usage) {
        let charged = self.meter.latest().faults;
        self.meter.refund(ours);
        let refunded = charged - self.meter.latest().faults;
        self.unlocated_faults.update(|faults| faults.saturating_sub(refunded));
    }
}

/// Returns false if the meter was paused already.
#[cold]
pub(super) fn pause(untrapped: &Untrapped) -> bool {
    let was_paused = own().is_paused.replace(true);
    if let Some(state) = running().filter(|_| !was_paused) {
        state.meter.pause(untrapped);
        progress::update(state, false);
        state.profile.note_pause(state.meter.latest());
        if state.sampler.may_have_missed() {
            state.unlocated_faults.update(|faults| faults + state.meter.latest().faults);
        }
    }
    !was_paused
}

#[cold]
pub(super) fn resume(untrapped: &Untrapped) {
    if let Some(thread) = thread::get() {
        stop_ended(untrapped, thread);
    }
    if let Some(state) = running() {
        state.meter.resume(untrapped);
        progress::update(state, true);
    }
    forget_pause();
}

pub(super) fn forget_pause() {
    own().is_paused.set(false);
}

/// Refunds what it took to get from the program's code at `sp` to the pause that this must follow.
/// The way was `by_signal`, or a call.
#[inline]
pub fn arrived(_: &Untrapped, sp: usize, by_signal: bool) {
    if let Some(state) = is_on().then(running).flatten() {
        overhead::refund_arrival(state, sp, by_signal);
    }
}

/// Takes no more signals of ours until the thread's next outermost context, and gives it the signal
/// mask that the program believes it has.
pub fn stop_sampling(untrapped: &Untrapped) {
    stop_events(untrapped);
    search::stop(untrapped);
}

/// Called before and after a call of the program's that counts for nothing.
pub fn set_unmeasured(_: &Untrapped, begins: bool) {
    if let Some(state) = running() {
        state.refund(if begins { Usage::default() } else { state.meter.latest() });
        state.is_unmeasured.set(begins);
    }
}

/// Starts to measure the scope at `index`, which has just opened.
pub fn start(
    untrapped: &Untrapped,
    thread: &Thread,
    index: usize,
    block: impl FnOnce() -> AudioBlock,
) {
    let (scopes, scope) = (&thread.scopes, thread.scopes.get(index));
    let is_disabled = scopes.iter().any(|(at, outer)| at < index && outer.role == Role::Disabled);
    if !is_on() || scope.context.is_none() || is_disabled || local().private.get() {
        return;
    }
    let lateness_ns = if scope.role == Role::Thread { lateness::take() } else { None };
    stop_ended(untrapped, thread);
    let make = |private: &Private| own().state.get_or_insert(private, State::default);
    let state = own().state.get().unwrap_or_else(|| untrapped.privately(make));
    // Contexts that are nested deeper than there are stopwatches count as part of the outer ones.
    let free = state.running.get().trailing_ones();
    let Some(stopwatch) = state.stopwatches.get(free as usize) else { return };
    if state.generation.replace(process::generation()) != process::generation() {
        state.sampler.forget();
        state.first_call_ns.set(clock::now());
        untrapped.privately(|private| overhead::prefault(private, thread, state));
    }
    let outer_budget = || scopes.iter().find_map(|(_, it)| state.stopwatch(it.stopwatch)?.get());
    let budget_ns = ask(thread, block).budget_ns().or_else(|| outer_budget()?.budget_ns);
    let is_outermost = state.running.replace(state.running.get() | 1 << free) == 0;
    let outer_faults = state.unlocated_faults.get();
    if is_outermost {
        overhead::measure_trap(untrapped, state);
        state.profile.clear();
        sampler::start(untrapped, state);
        search::start(untrapped);
    }
    search::look_again();
    state.unlocated_faults.set(0);
    state.is_unmeasured.set(false);
    let shown = progress::open(untrapped, thread, free, &scope).unwrap_or_default();
    stopwatch.set(Some(Stopwatch {
        scope,
        start: state.meter.used(),
        budget_ns,
        outer_faults,
        shown,
        denormals: Watch::begin(),
        lateness_ns,
    }));
    scopes.replace(index, scope.with_stopwatch(free as u8 + 1));
}

/// Finding out the block may take a call into the audio library, which is not the program's doing.
fn ask(thread: &Thread, block: impl FnOnce() -> AudioBlock) -> AudioBlock {
    let index = thread.scopes.depth() + 1;
    thread.scopes.push(Scope::new(Role::Suspended, arch::current_frame()));
    let block = block();
    thread.scopes.truncate(index);
    block
}

/// Gives the call at `index` a budget that its scope could not tell when it opened.
pub fn set_budget(thread: &Thread, index: usize, budget_ns: Option<u64>) {
    let number = thread.scopes.get(index).stopwatch;
    if let Some(stopwatch) = running().and_then(|state| state.stopwatch(number)) {
        stopwatch.update(|old| old.map(|old| Stopwatch { budget_ns, ..old }));
    }
}

/// Stops measuring the scope at `index`, which stays open. If the code at `wait` has ended a cycle,
/// that is judged.
pub fn end_cycle(untrapped: &Untrapped, thread: &Thread, index: usize, wait: Option<Start>) {
    let scope = thread.scopes.get(index);
    if scope.stopwatch != 0 {
        thread.scopes.replace(index, scope.with_stopwatch(0));
        stop(untrapped, thread, scope.stopwatch, |_| wait);
    } else if !is_on() {
        let seen = denormals::end_cycle().in_cycle();
        if let Some(wait) = wait {
            seen.judge(untrapped, thread, scope, wait);
        }
        denormals::begin_cycle();
    }
}

fn stop_ended(untrapped: &Untrapped, thread: &Thread) {
    while let Some((number, end)) = thread.scopes.take_ended() {
        // The whole call is to blame, and its frame may be gone, so the stack is just its function.
        stop(untrapped, thread, number, |scope| match scope.role {
            _ if end == End::Abandoned => None,
            Role::Annotated => Some(Start::only(scope.frame.pc - 1)),
            _ => Some(Start::only(scope.context?.code())),
        });
    }
}

/// The call is judged if `place` gives a stack to report it with.
#[cold]
fn stop(
    untrapped: &Untrapped,
    thread: &Thread,
    number: u8,
    place: impl FnOnce(&Scope) -> Option<Start>,
) {
    let Some(state) = running() else { return };
    let Some(stopwatch) = state.stopwatch(number).and_then(Cell::take) else { return };
    let scope = stopwatch.scope;
    let seen = stopwatch.denormals.end();
    if state.running.get() == 1 << (number - 1) {
        stop_sampling(untrapped);
    }
    search::look_again();
    state.running.update(|running| running & !(1 << (number - 1)));
    let unlocated_faults = state.unlocated_faults.replace(stopwatch.outer_faults);
    if let Some(start) = place(&scope) {
        let seen = if scope.role == Role::Thread { seen.in_cycle() } else { seen };
        seen.judge(untrapped, thread, scope, start);
        let usage = state.meter.used().since(stopwatch.start);
        verdict::Measured { stopwatch: &stopwatch, start, usage, unlocated_faults }
            .judge(untrapped, thread, state);
    }
    progress::close(stopwatch.shown);
}

/// Called before `exec`, which ends the thread's calls but may keep its id.
pub fn before_exec(untrapped: &Untrapped) {
    hangs::withdraw(untrapped);
    if let Some(state) = running().filter(|_| !process::in_vfork_child(untrapped)) {
        progress::withdraw(state);
    }
}

/// # Safety
/// The thread is ending, and is not sampling.
pub unsafe fn detach(private: &Private) {
    let Some(state) = own().state.get() else { return };
    progress::withdraw(state);
    if state.generation.get() == process::generation() {
        state.sampler.close(private);
    }
    // SAFETY: the caller's promise.
    unsafe { own().state.clear(private) };
}
