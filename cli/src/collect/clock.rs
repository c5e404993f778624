//! Time since the run began, on the clock that records use.

use rustix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy)]
pub struct Clock {
    start_ns: u64,
}

impl Clock {
    pub fn start() -> Self {
        Self { start_ns: now_ns() }
    }

    pub fn elapsed_ns(self) -> u64 {
        now_ns() - self.start_ns
    }

    pub fn elapsed_ms(self) -> u64 {
        self.elapsed_ns() / 1_000_000
    }

    /// Where a record's time falls in the run. A process in a time namespace has its own clock.
    pub fn offset_ms(self, time_ns: u64) -> u64 {
        time_ns.saturating_sub(self.start_ns).min(self.elapsed_ns()) / 1_000_000
    }
}

pub fn now_ns() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
