//! How late a thread is woken for its cycle, where its wait tells when that was due.

use std::ffi::c_int;

use rustix::time::{Timespec, timerfd_gettime};
use syscalls::{Sysno, syscall};

use super::{is_on, own};
use crate::sys::{Untrapped, clock, stderr};

/// Called last before a wait on a clock begins a cycle. A wait that begins after its time is not
/// late by the scheduler's doing, and the cycle that made it so has been judged.
pub fn expect_wake(untrapped: &Untrapped, name: &str, [first, _, third, ..]: [usize; 6]) {
    if !is_on() {
        return;
    }
    let left_ns = match name {
        "clock_nanosleep" => left_until(untrapped, first as c_int, third),
        "sched_yield" => None,
        _ => (timerfd_gettime(stderr::descriptor(first as c_int)).ok())
            .map(|timer| clock::nanoseconds(timer.it_value))
            .filter(|&left_ns| left_ns > 0),
    };
    own().wake_due_ns.set(left_ns.map_or(0, |left_ns| clock::now().saturating_add(left_ns)));
}

/// How long it is until the `timespec` at `address`, by `clock`.
fn left_until(untrapped: &Untrapped, clock: c_int, address: usize) -> Option<u64> {
    let due_ns = clock::read(untrapped, address)?;
    let now_ns = if clock == libc::CLOCK_MONOTONIC {
        clock::now()
    } else {
        let mut now = Timespec::default();
        // SAFETY: the pointer is to room for a `timespec`.
        unsafe { syscall!(Sysno::clock_gettime, clock, &raw mut now) }.ok()?;
        clock::nanoseconds(now)
    };
    Some(due_ns.saturating_sub(now_ns))
}

/// Called first as the cycle begins.
pub(super) fn take() -> Option<u64> {
    Some(own().wake_due_ns.take())
        .filter(|&due| due != 0)
        .map(|due| clock::now().saturating_sub(due))
}
