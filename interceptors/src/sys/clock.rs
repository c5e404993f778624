//! The time, as records give it.

use rustix::time::{ClockId, clock_gettime};

/// Start-up makes the first reading, which looks the clock up with `dlsym`.
#[inline]
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    nanoseconds(time.tv_sec, time.tv_nsec)
}

#[inline]
pub fn nanoseconds(seconds: i64, rest: i64) -> u64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(rest).max(0).cast_unsigned()
}
