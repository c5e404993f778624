//! Finds the calls that do arithmetic on subnormal numbers, by the processor's sticky flag.
//!
//! The flag is cleared for the length of a call, and set again afterwards if it was set before. No
//! standard function reports it. With `--deny denormal`, [`search`] also finds the instruction.

#![cfg_attr(target_arch = "aarch64", expect(clippy::bad_bit_mask, reason = "it has no such flag"))]

pub mod search;

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::circumstance::Circumstance;
use rtsan_core::kind::Kind;
use rtsan_core::options::Options;
use rtsan_core::record::{Context as Counter, Event};

use crate::report::{Cause, capture, policy};
use crate::state::runtime::{self, Runtime};
use crate::state::scope::Scope;
use crate::state::thread::Thread;
use crate::sys::arch::float::{self, DENORMAL_MASKED, DENORMAL_SEEN, MODE};
use crate::sys::local::{Zeroed, per_thread};
use crate::sys::{Private, Start, Untrapped};

static ARE_WATCHED: AtomicBool = AtomicBool::new(false);

per_thread!(fn own() -> PerThread = "__rtsan_denormals");

struct PerThread {
    flag: Cell<Flag>,
    /// The cycle that is open, if the thread has cycles that no stopwatch measures.
    cycle: Cell<Watch>,
}

// SAFETY: zero is `Flag::Telling`, and a `Watch` that is off.
unsafe impl Zeroed for PerThread {}

/// What the processor's flag means for the innermost call.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u8)]
enum Flag {
    /// If it is set, that call has set it.
    #[default]
    Telling = 0,
    /// That call had set it before a call inside it began.
    WasSet,
    /// A call inside has set it, or the instruction has been reported.
    Explained,
}

/// How things stood when a call began.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    is_on: bool,
    outer: Flag,
    before: u32,
}

/// What a call did.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    denormal: bool,
    changed_mode: bool,
}

/// The library alone has no summary in which to show what does not fail.
pub fn configure(private: &Private, runtime: &Runtime) {
    let Options { policy, .. } = runtime.options;
    let are_denied = policy.fails(Kind::Denormal, true);
    ARE_WATCHED
        .store(are_denied || (runtime.had_reader() && !policy.allows(Kind::Denormal)), Relaxed);
    search::configure(private, are_denied);
}

impl Watch {
    #[inline(always)]
    pub fn begin() -> Self {
        if !ARE_WATCHED.load(Relaxed) {
            return Self::default();
        }
        let (before, mut outer) = (float::read(), own().flag.replace(Flag::Telling));
        if before & DENORMAL_SEEN != 0 {
            float::write(before & !DENORMAL_SEEN);
            outer = if outer == Flag::Telling { Flag::WasSet } else { outer };
        }
        Self { is_on: true, outer, before }
    }

    #[inline(always)]
    pub fn end(self) -> Seen {
        if !self.is_on {
            return Seen::default();
        }
        let after = float::read();
        let is_set = after & DENORMAL_SEEN != 0;
        if self.before & !after & DENORMAL_SEEN != 0 {
            float::write(after | DENORMAL_SEEN);
        }
        let explains = is_set && self.outer == Flag::Telling;
        let flag = own().flag.replace(if explains { Flag::Explained } else { self.outer });
        Seen {
            denormal: flag == Flag::WasSet || (flag == Flag::Telling && is_set),
            changed_mode: (self.before ^ after) & MODE & !DENORMAL_MASKED != 0,
        }
    }
}

/// Ends the thread's open cycle, if it has one.
pub fn end_cycle() -> Seen {
    own().cycle.take().end()
}

pub fn begin_cycle() {
    own().cycle.set(Watch::begin());
}

impl Seen {
    #[inline(always)]
    pub fn is_anything(self) -> bool {
        self.denormal || self.changed_mode
    }

    /// A thread's cycle returns to nobody, so its mode is its own business.
    pub fn in_cycle(self) -> Self {
        Self { changed_mode: false, ..self }
    }

    /// Records it for the call that `scope` was, with the stack at `start`.
    pub fn judge(self, untrapped: &Untrapped, thread: &Thread, scope: Scope, start: Start) {
        let Some(context) = scope.context else { return };
        if self.changed_mode {
            context.add(Counter::MODE_CHANGES, 1);
        }
        let is_shown =
            || runtime::get().is_some_and(|it| it.reader().is_some()) && !capture::is_on();
        if self.denormal && (search::are_denied() || is_shown()) {
            search::tell_why_unlocated(untrapped);
            let cause = Cause::of_kind(Event::Denormal, Kind::Denormal, start);
            // A walk from a frame that has no stack would ask the kernel about it each time.
            let saved = if start.frame.sp == 0 { &[start.address][..] } else { &[] };
            let cause = Cause { circumstance: Some(Circumstance::Unlocated), saved, ..cause };
            policy::report(untrapped, thread, &cause, Some(scope));
        }
    }
}
