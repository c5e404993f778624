//! Follows a whole thread from one of its own waits to the next.

mod after;

use std::cell::{Cell, RefCell};

use rtsan_core::record::Context as Counter;

use super::choice::own;
use super::freewheeling::{self, is_freewheeling};
use super::meaning::{self, Descriptor, Meaning, Source, Waiting};
use super::pacing::{Outcome, Pacing, Rank, Wait};
use super::sleeps::Sleeps;
use super::step::{After, Call, Step};
use super::{candidates, ending};
use crate::checks::denormals;
use crate::checks::timing;
use crate::detect::transport;
use crate::report::{held, policy};
use crate::state::context::Context;
use crate::state::scope::{End, Role, Scope};
use crate::state::thread::{self, Thread};
use crate::sys::{Frame, Start, Untrapped, local, process};

/// The thread's scope is the outermost.
const INDEX: usize = 1;

#[derive(Default)]
pub(super) struct Cycles {
    context: Cell<Option<&'static Context>>,
    /// The thread is counted among those of its context that have yet to end a cycle.
    is_unpaced: Cell<bool>,
    /// The thread has waited for another thread or process, or is in a forked child, so it need
    /// have no cycles.
    is_excused: Cell<bool>,
    generation: Cell<u32>,
    pacing: RefCell<Pacing>,
    count: Cell<u64>,
    /// How many of those cycles may yet turn out to have been set-up.
    unsure: Cell<u64>,
    source: Cell<Source>,
    /// The last wait was for a descriptor to be ready, which the thread may now read.
    has_polled: Cell<bool>,
    own_lock: Cell<Option<usize>>,
    /// The frame that makes the thread's own wait, while that lasts.
    waiting_frame: Cell<Option<Frame>>,
    /// The stack pointer of the last call, if that was a yield.
    last_yield: Cell<Option<usize>>,
    /// The same of the yields with which the own wait spins first, as C++20's semaphores do.
    own_yield: Cell<Option<usize>>,
    /// [`freewheeling::changes`] when the last cycle ended.
    freewheeling_changes: Cell<u32>,
    /// The absolute time that the thread last slept to.
    wake_ns: Cell<u64>,
    period_ns: Cell<Option<u64>>,
    sleeps: Sleeps,
    /// The timerfd that the thread has read since its last wait, which was a poll.
    polled_timer: Cell<Option<usize>>,
}

pub(super) fn context() -> Option<&'static Context> {
    own().cycles.get()?.context.get()
}

pub(super) fn has_cycles() -> bool {
    own().cycles.get().is_some_and(|it| it.pacing.try_borrow().is_ok_and(|pacing| pacing.is_sure()))
}

/// Whether the thread is being checked in a loop that is surely its own.
pub fn is_in_cycle() -> bool {
    local().is_checking() && has_cycles()
}

pub(super) fn set_context(untrapped: &Untrapped, new: Option<&'static Context>) {
    let old = context();
    let is_same = new.map(std::ptr::from_ref) == old.map(std::ptr::from_ref);
    let Some(thread) = (!is_same).then(|| thread::get_or_attach(untrapped)).flatten() else {
        return;
    };
    let cycles =
        untrapped.privately(|private| own().cycles.get_or_insert(private, Cycles::default));
    cycles.set_unpaced(false);
    if old.is_some() {
        thread.scopes.remove(INDEX, End::Abandoned);
        // This gives the thread its denormal flag back.
        denormals::end_cycle();
    }
    if old.is_none() || new.is_none() {
        // Its cycles stand, even if they were too few to be sure of.
        cycles.restart(untrapped, cycles.count.get() == 0 || own().has_annotations.get());
    }
    let is_set = new.is_some_and(|it| thread.scopes.insert_outermost(Scope::of_thread(it, 1)));
    cycles.context.set(new.filter(|_| is_set));
    cycles.set_unpaced(cycles.count.get() == 0);
}

/// The thread, if the code at `start` is in its scope and in no context of its own.
#[inline(always)]
pub(super) fn between_callbacks(
    untrapped: &Untrapped,
    start: impl FnOnce() -> Start,
) -> Option<(&'static Thread, &'static Cycles)> {
    let (cycles, thread) =
        (own().cycles.get().filter(|it| it.context.get().is_some())?, thread::get()?);
    thread.scopes.prune(thread.unwinder(untrapped), start(), false);
    (thread.scopes.position(|scope| scope.role != Role::Disabled) == Some(INDEX))
        .then_some((thread, cycles))
}

impl Cycles {
    fn own_wait(&self) -> Option<Wait> {
        self.pacing.try_borrow().ok()?.own()
    }

    fn set_unpaced(&self, is_unpaced: bool) {
        let is_unpaced = is_unpaced && self.context.get().is_some() && !self.is_excused.get();
        let change = i64::from(is_unpaced) - i64::from(self.is_unpaced.replace(is_unpaced));
        if let Some(context) = self.context.get().filter(|_| change != 0) {
            context.add(Counter::UNPACED_THREADS, change);
        }
    }

    /// Whether what it repeats is judged as long as it has no cycle. Under `chrt`, every shell and
    /// compiler has real-time priority, and most of them never wait.
    fn repeats_may_stand(&self) -> bool {
        !self.is_excused.get() && !own().only_inherits.get()
    }

    fn restart(&self, untrapped: &Untrapped, was_set_up: bool) {
        held::forget(untrapped, was_set_up);
        held::begin_stretch(untrapped, 0, self.repeats_may_stand());
        self.generation.set(process::generation());
        self.count.set(0);
        self.unsure.set(0);
        self.own_lock.set(None);
        if let Ok(mut pacing) = self.pacing.try_borrow_mut() {
            untrapped.privately(|_| *pacing = Pacing::default());
        }
    }

    /// What the thread has done was no real-time work, unless it has had cycles.
    fn excuse(&self, untrapped: &Untrapped, is_launcher: bool) {
        self.is_excused.set(true);
        self.set_unpaced(false);
        if self.own_wait().is_none() || (is_launcher && !has_cycles()) {
            if let Some(context) = self.context.get() {
                context.add(Counter::CALLS.others, -(self.unsure.take() as i64));
            }
            self.restart(untrapped, true);
        }
    }

    pub(super) fn follow(&self, untrapped: &Untrapped, thread: &Thread, call: &Call<'_>) -> Step {
        if self.generation.get() != process::generation() {
            self.is_excused.set(true);
            self.is_unpaced.set(false);
            self.restart(untrapped, true);
        }
        candidates::in_context(untrapped, thread.scopes.get(INDEX).call, call.name, || {
            call.arguments[0]
        });
        let this_yield = (call.name == "sched_yield").then_some(call.start.frame.sp);
        let last_yield = self.last_yield.replace(this_yield);
        if call.name == "futex" && last_yield.is_some() && self.may_be_own_wait(call) {
            self.own_yield.set(last_yield);
        }
        let file = Descriptor(untrapped, call.arguments[0] as libc::c_int);
        let (judge, allow) = (Step::Judge([0; 2]), Step::Allow(After::Nothing));
        let Some(meaning) = Meaning::of(untrapped, call) else {
            // What a thread without cycles repeats stands, but not once libc is ending it.
            if self.is_unpaced.get()
                && call.cause.is_some()
                && ending::has_begun(untrapped, thread, call.start)
            {
                own().is_left_out.set(true);
                thread.scopes.remove(INDEX, End::Abandoned);
                self.context.set(None);
            }
            return judge;
        };
        let never_waits = || file.never_waits(call.name, call.arguments);
        let waiting = match meaning {
            Meaning::Allowed => return allow,
            Meaning::Wait(_) if this_yield.is_some() && this_yield == self.own_yield.get() => {
                return allow;
            }
            Meaning::Stop => {
                if let Ok(mut pacing) = self.pacing.try_borrow_mut() {
                    pacing.pause();
                }
                return allow;
            }
            Meaning::Reply if self.source.get() == Source::Packet => return allow,
            Meaning::Reply => return judge,
            Meaning::Lock(lock) if self.own_lock.get().is_some_and(|own| lock.contains(&own)) => {
                return allow;
            }
            Meaning::Lock(_) if transport::locks_only_its_stream(call.start.address) => {
                return allow;
            }
            Meaning::Lock(lock) => return Step::Judge(lock),
            Meaning::Join | Meaning::Reap | Meaning::Exec => {
                let is_launcher = matches!(meaning, Meaning::Exec)
                    || (matches!(meaning, Meaning::Reap) && own().only_inherits.get());
                if !process::in_vfork_child(untrapped) {
                    self.excuse(untrapped, is_launcher);
                }
                return judge;
            }
            // A loop that is late may have no time left for its usual wait.
            Meaning::Peek if let Some(waiting) = self.own_poll(call.start) => waiting,
            Meaning::Peek => return judge,
            // The poll was the wait, and this is what it waited for.
            Meaning::Take(taken)
                if self.has_polled.get()
                    && (taken.rank == Rank::Device || never_waits() || file.is_ready()) =>
            {
                if taken.rank == Rank::Clock {
                    self.polled_timer.set(Some(call.arguments[0]));
                }
                return self.take_what_is_ready(untrapped, taken);
            }
            Meaning::Take(it) | Meaning::Wait(it)
                if it.is_commonplace && own().only_inherits.get() =>
            {
                return judge;
            }
            Meaning::Take(taken) if taken.rank == Rank::Event && never_waits() => return judge,
            Meaning::Take(waiting) | Meaning::Wait(waiting) => waiting,
        };
        self.wait(untrapped, thread, call, waiting)
    }

    fn may_be_own_wait(&self, call: &Call<'_>) -> bool {
        meaning::event(call.name, call.arguments).is_some()
            && self
                .own_wait()
                .is_none_or(|it| it.rank == Rank::Sleep || it.sp == call.start.frame.sp)
    }

    fn own_poll(&self, start: Start) -> Option<Waiting> {
        let own = self.own_wait()?;
        ((own.rank, own.pc, own.sp) == (Rank::Poll, start.frame.pc, start.frame.sp))
            .then(|| Waiting::new(Rank::Poll, own.object))
    }

    fn take_what_is_ready(&self, untrapped: &Untrapped, taken: Waiting) -> Step {
        if taken.source == Source::Packet {
            self.source.set(Source::Packet);
        }
        self.learn_period(untrapped, taken);
        // A second transfer may wait again. Several descriptors may be ready at once.
        self.has_polled.set(taken.rank != Rank::Device);
        timing::set_unmeasured(untrapped, true);
        Step::Allow(After::SameCycle)
    }

    fn learn_period(&self, untrapped: &Untrapped, waiting: Waiting) {
        if timing::is_on() {
            self.period_ns
                .set(waiting.period.nanoseconds(untrapped, &self.wake_ns).or(self.period_ns.get()));
        }
    }

    fn wait(
        &self,
        untrapped: &Untrapped,
        thread: &Thread,
        call: &Call<'_>,
        waiting: Waiting,
    ) -> Step {
        let (Some(context), Ok(mut pacing)) = (self.context.get(), self.pacing.try_borrow_mut())
        else {
            return Step::Judge([0; 2]);
        };
        // A server's driver without a sound card sleeps in the place of one.
        let is_drivers = waiting.rank == Rank::Sleep && transport::is_transport(call.start.address);
        let rank = if is_drivers { Rank::Device } else { waiting.rank };
        let wait =
            Wait { rank, pc: call.start.frame.pc, sp: call.start.frame.sp, object: waiting.object };
        let depth = || thread.unwinder(untrapped).depth(call.start);
        let had_own = pacing.own().is_some();
        let outcome = pacing.step(wait, depth);
        if pacing.has_changed() || !had_own {
            held::take_back(untrapped);
            held::begin_stretch(untrapped, pacing.stretch() - 1, false);
            context.add(Counter::CALLS.others, -(self.unsure.take() as i64));
        }
        let drifts = rank == Rank::Sleep && !self.sleeps.is_until_a_time(untrapped, call);
        if let Some(cause) = call.cause.as_ref().filter(|_| outcome == Outcome::Other || drifts) {
            policy::check(untrapped, thread, cause);
        }
        let is_own = matches!(outcome, Outcome::Begins | Outcome::Ends { .. });
        self.waiting_frame.set(is_own.then_some(call.start.frame));
        if is_own || !had_own {
            let kept = self.own_lock.get().filter(|_| !pacing.has_changed());
            self.own_lock.set(waiting.lock.filter(|_| is_own).or(kept));
            self.learn_period(untrapped, waiting);
            timing::set_budget(thread, INDEX, self.period_ns.get());
            self.end_cycle(untrapped, thread, context, outcome, call.start, pacing.is_sure());
        }
        let repeats_stand = pacing.own().is_none() && self.repeats_may_stand();
        held::begin_stretch(untrapped, pacing.stretch(), repeats_stand);
        self.source.set(waiting.source);
        self.has_polled.set(waiting.source == Source::Ready);
        match (rank, self.polled_timer.take()) {
            _ if had_own && !is_own => {}
            (Rank::Clock, _) => timing::expect_wake(untrapped, call.name, call.arguments),
            (Rank::Poll, Some(timer)) => timing::expect_wake(untrapped, "read", [timer; 6]),
            _ => {}
        }
        Step::Allow(match outcome {
            _ if is_own || !had_own => After::NextCycle,
            Outcome::Passes => {
                timing::set_unmeasured(untrapped, true);
                After::SameCycle
            }
            _ => After::Nothing,
        })
    }

    fn end_cycle(
        &self,
        untrapped: &Untrapped,
        thread: &Thread,
        context: &'static Context,
        outcome: Outcome,
        start: Start,
        is_sure: bool,
    ) {
        // A job that began while the host was freewheeling may end after it.
        let changes = freewheeling::changes();
        let is_offline = self.freewheeling_changes.replace(changes) != changes || is_freewheeling();
        let mut is_checked = false;
        if let (Outcome::Ends { since }, false) = (outcome, is_offline) {
            self.set_unpaced(false);
            let call = self.count.get() + 1;
            self.count.set(call);
            context.add(Counter::CALLS.others, 1);
            // For `--warmup`, the set-up was the thread's first call.
            is_checked = context.is_past_warm_up(call + 1);
            self.unsure.set(if is_sure { 0 } else { self.unsure.get() + u64::from(is_checked) });
            timing::end_cycle(untrapped, thread, INDEX, is_checked.then_some(start));
            if is_checked {
                let own_lock = self.own_lock.get();
                held::confirm(untrapped, &held::Cycle { since, call, is_sure, own_lock });
            }
            thread.scopes.replace(INDEX, Scope::of_thread(context, call + 1));
        } else {
            timing::end_cycle(untrapped, thread, INDEX, None);
        }
        if !is_checked && outcome != Outcome::Other {
            held::discard(untrapped);
        }
    }
}
