//! Reads counters, which unlike records have no checksum and which the program can overwrite.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::record::Context;
use rtsan_core::timing::Timing;

use super::clock::Clock;
use crate::run::{Activity, Profile};

pub struct Counters {
    clock: Clock,
    /// Nothing that we count takes less than a nanosecond, so no true count exceeds this.
    limit: Cell<u64>,
    wild: Cell<bool>,
}

impl Counters {
    pub fn new(clock: Clock) -> Self {
        Self { clock, limit: Cell::new(0), wild: Cell::new(false) }
    }

    /// Whether any counter held what cannot be true.
    pub fn were_overwritten(&self) -> bool {
        self.wild.get()
    }

    /// A counter that only grows, and that was `before` when last read.
    pub fn read(&self, counter: &AtomicU64, before: u64) -> u64 {
        self.believe(counter.load(Relaxed), before)
    }

    pub fn believe(&self, value: u64, before: u64) -> u64 {
        if value > self.limit.get() {
            self.limit.set(self.clock.elapsed_ns());
        }
        let possible = (before..=self.limit.get()).contains(&value);
        self.wild.set(self.wild.get() || !possible);
        if possible { value } else { before }
    }

    pub fn calls(&self, context: &[AtomicU64]) -> u64 {
        self.believe(Context::CALLS.get(context), 0)
    }

    pub fn activity(&self, context: &[AtomicU64], figures: Option<&[AtomicU64]>) -> Activity {
        let calls = self.calls(context);
        let timing = figures.and_then(Timing::read).filter(|timing| {
            let Timing { page_faults, voluntary_switches, involuntary_switches, .. } = *timing;
            let (durations, shares) = (timing.duration_ns.count(), timing.share.count());
            let worst = timing.duration_ns.worst;
            [durations, shares, worst, page_faults, voluntary_switches, involuntary_switches]
                .into_iter()
                .all(|value| self.believe(value, 0) == value)
        });
        let wakes = self.read(&context[Context::WAKES], 0);
        let warmup_calls = self.read(&context[Context::WARMUP_CALLS], 0).min(calls);
        Activity {
            calls,
            warmup_calls,
            wakes,
            failed_try_locks: self.read(&context[Context::FAILED_TRY_LOCKS], 0),
            mode_changes: self.read(&context[Context::MODE_CHANGES], 0),
            timing,
            profile: Profile::default(),
            fewest_calls: (calls > 0).then_some(calls),
            scan: None,
        }
    }
}
