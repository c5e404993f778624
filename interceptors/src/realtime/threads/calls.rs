//! Carries out the calls that mean something to a whole thread, made through libc or not.

use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::kind::Kind;
use rtsan_core::record::Event;
use syscalls::{Errno, Sysno};

use super::meaning::{Meaning, Period};
use super::{
    CHANGES, ENDED, INDEX, UNSEEN, begin_cycle, between_callbacks, end_cycle, life, look_at_self,
};
use crate::call::{Call, Class};
use crate::context::unchecked;
use crate::hooks::signals::as_libc_returns;
use crate::thread::{Thread, untrapped};
use crate::timing::{self, End};
use crate::trap::system_calls;
use crate::unwind::Start;
use crate::violation::{self, Cause};
use crate::{arch, runtime};

/// Brings the thread's scope up to date, before the row's hook and the judge rely on it.
#[inline(never)]
pub fn before_hook(call: &mut Call<'_>) -> Option<Meaning> {
    untrapped(|| {
        let local = arch::local();
        let (looked_at, caller) = (local.whole.looked_at.get(), call.registers.caller());
        call.thread.inspect(|thread| timing::arrived(thread, caller.sp, false));
        let meaning = Meaning::of_call(call);
        // Nothing tells us of a change from outside the process, so look whenever the thread waits.
        let may_wait = !matches!(meaning, None | Some(Meaning::Change { .. } | Meaning::Device));
        let is_stale = ![UNSEEN, ENDED, CHANGES.load(Relaxed)].contains(&looked_at);
        if is_stale || may_wait {
            look_at_self(caller.pc - 1);
            call.thread = local.thread.get();
        }
        meaning
    })
}

/// Must run untrapped.
#[inline(never)]
pub fn after_hook(call: &mut Call<'_>, meaning: Option<Meaning>) {
    let start = Start::caller(call.registers.caller());
    let first = call.arguments()[0];
    match call.site.name {
        "pthread_create" => life::wrap_routine(call, 2),
        "thrd_create" => life::wrap_routine(call, 1),
        // C++'s threads free the state that they were started with, after the user's function.
        "free" | "operator delete"
            if first == arch::local().whole.argument.get()
                && between_callbacks(start).is_some() =>
        {
            arch::local().whole.argument.set(0);
            call.site.class = Class::Harmless;
        }
        _ => {}
    }
    let thread = between_callbacks(start);
    let Some(meaning) = meaning else { return };
    call.replacement = match (meaning, thread.and_then(|thread| prepare(thread, meaning, start))) {
        (Meaning::Change { .. }, _) => Some(change_by_call),
        (_, Some(Then::Nothing)) => None,
        (_, Some(Then::NextCycle)) => Some(|call| Then::NextCycle.after(|| forward(call))),
        (_, Some(Then::SameCycle)) => Some(|call| Then::SameCycle.after(|| forward(call))),
        (Meaning::Transfer(_) | Meaning::Poll(_), None) if call.site.class == Class::Watched => {
            return call.site.class = Class::Unsafe(Kind::Io);
        }
        (_, None) => return,
    };
    if thread.is_some() {
        call.site.class = Class::Harmless;
    }
}

/// A trapped system call that we make ourselves, so as to see it return.
pub struct Allowed {
    call: Sysno,
    arguments: [usize; 6],
    start: Start,
    meaning: Meaning,
    then: Then,
}

/// Must run untrapped.
pub fn trapped(call: Sysno, arguments: [usize; 6], start: Start) -> Option<Allowed> {
    let meaning = Meaning::of_system_call(call, arguments)?;
    between_callbacks(start)?;
    let mut then = Then::Nothing;
    if !matches!(meaning, Meaning::Change { .. }) {
        look_at_self(start.frame.pc);
        then = prepare(between_callbacks(start)?, meaning, start)?;
    }
    Some(Allowed { call, arguments, start, meaning, then })
}

impl Allowed {
    /// Returns what the kernel did.
    pub fn carry_out(self) -> usize {
        let run = || self.then.after(|| system_calls::make(self.call, self.arguments));
        let Meaning::Change { is_own } = self.meaning else { return unchecked(run) };
        let (event, function) = (Event::SystemCall, self.call.name().as_bytes());
        let cause =
            Cause { event, kind: Kind::Syscall, function, system_call: "", interceptor: None };
        unchecked(|| change(is_own, self.start, Some(&cause), run))
    }
}

/// What is left to do round a call that is allowed.
#[derive(Clone, Copy)]
enum Then {
    Nothing,
    NextCycle,
    SameCycle,
}

impl Then {
    fn after(self, call: impl FnOnce() -> usize) -> usize {
        match (self, arch::thread()) {
            (Self::NextCycle, Some(thread)) => {
                let result = call();
                untrapped(|| begin_cycle(thread));
                result
            }
            (Self::SameCycle, Some(thread)) => timing::unmeasured(thread, call),
            _ => call(),
        }
    }
}

/// Ends the cycle if the call is its wait. Returns none if the call is not allowed.
fn prepare(thread: &Thread, meaning: Meaning, start: Start) -> Option<Then> {
    let state = &thread.whole;
    let learn = |period: Period| {
        let known = timing::is_on().then(|| period.nanoseconds(&state.wake_ns)).flatten();
        known.inspect(|&period| state.period_ns.set(period));
    };
    let place = (start.frame.pc, start.frame.sp);
    let period = match meaning {
        // A loop that is late may have no time left for its usual wait.
        Meaning::Peek if state.polled_at.get() == place => Period::Unknown,
        Meaning::Sleep | Meaning::Peek | Meaning::Change { .. } => return None,
        Meaning::Device => return Some(Then::Nothing),
        // The poll was the wait, and this is what it waited for.
        Meaning::Transfer(period) if state.has_polled.take() => {
            learn(period);
            return Some(Then::SameCycle);
        }
        Meaning::Wait(period) | Meaning::Poll(period) | Meaning::Transfer(period) => period,
    };
    state.has_polled.set(matches!(meaning, Meaning::Poll(_) | Meaning::Peek));
    if state.has_polled.get() {
        state.polled_at.set(place);
    }
    state.held.excuse();
    let in_step = state.waits.replace(state.waits.get() + 1) > 0;
    if in_step {
        learn(period);
        end_cycle(thread, End::Waits(start));
    } else {
        end_cycle(thread, End::OutOfStep);
        learn(period);
    }
    Some(Then::NextCycle)
}

fn change_by_call(call: &mut Call<'_>) -> usize {
    let is_own = matches!(Meaning::of_call(call), Some(Meaning::Change { is_own: true }));
    let (function, interceptor) = (call.site.name.as_bytes(), Some(call.site.address));
    let kind = if call.site.name == "syscall" { Kind::Syscall } else { Kind::Process };
    let cause = Cause { event: Event::LibraryCall, kind, function, system_call: "", interceptor };
    let is_unjudged = call.site.class == Class::Harmless;
    let start = Start::caller(call.registers.caller());
    change(is_own, start, is_unjudged.then_some(&cause), || forward(call))
}

/// Runs a call that names or schedules a thread. A real-time thread may do that while it sets
/// itself up, and to stop being one. Otherwise it is the violation `cause`.
fn change(
    is_own: bool,
    start: Start,
    cause: Option<&Cause<'_>>,
    call: impl FnOnce() -> usize,
) -> usize {
    let is_running = || {
        let thread = arch::thread()?;
        (thread.whole.context.get().is_some() && thread.whole.waits.get() > 0).then_some(thread)
    };
    let was_running = is_running().is_some();
    let result = call();
    untrapped(|| {
        if !is_own {
            CHANGES.fetch_add(2, Relaxed);
        }
        if is_own || arch::local().whole.looked_at.get() != UNSEEN {
            look_at_self(start.frame.pc - 1);
        }
    });
    untrapped(|| {
        if let (Some(cause), Some(thread), Some(runtime)) = (cause, is_running(), runtime::get()) {
            let scope = thread.scopes.get(INDEX);
            let is_checked = scope.context.is_some() && !thread.scopes.any(super::Role::Disabled);
            if was_running && is_checked && runtime.options.policy.fails(cause.kind, false) {
                violation::record(thread, cause, start, Some(scope));
            }
        }
    });
    result
}

/// `syscall` has one argument more than [`Call::forward`] passes.
fn forward(call: &mut Call<'_>) -> usize {
    match (call.site.name == "syscall").then(|| super::meaning::system_call_of(call)).flatten() {
        Some((number, arguments)) => {
            as_libc_returns(Errno::from_ret(system_calls::make(number, arguments)))
        }
        None => call.forward(),
    }
}
