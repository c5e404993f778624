//! The time, as records give it.

use rustix::time::{ClockId, Timespec, clock_gettime};

use super::{Untrapped, probe};

/// Start-up makes the first reading, which looks the clock up with `dlsym`.
#[inline]
pub fn now() -> u64 {
    nanoseconds(clock_gettime(ClockId::Monotonic))
}

#[inline]
pub fn nanoseconds(Timespec { tv_sec, tv_nsec }: Timespec) -> u64 {
    tv_sec.saturating_mul(1_000_000_000).saturating_add(tv_nsec).max(0).cast_unsigned()
}

/// The `timespec` at `address`, which the program passed and may have got wrong.
pub fn read(untrapped: &Untrapped, address: usize) -> Option<u64> {
    let [seconds, rest] = probe::read(untrapped, address)?;
    Some(nanoseconds(Timespec { tv_sec: seconds as i64, tv_nsec: rest as i64 }))
}
