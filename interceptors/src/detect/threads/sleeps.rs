//! Tells a relative sleep that ends at a chosen time from one of a fixed length, which drifts.
//!
//! `std::this_thread::sleep_until` and its like sleep for what is left until their time. That is a
//! difference of clock readings, so it is no round number, and it changes from cycle to cycle.

use std::cell::Cell;

use super::step::Call;
use crate::sys::{Untrapped, clock};

const MICROSECOND_NS: u64 = 1000;

/// The lengths of a thread's last relative sleeps, with zero for one that is not known.
#[derive(Default)]
pub(super) struct Sleeps(Cell<[u64; 3]>);

impl Sleeps {
    /// Notes the relative sleep that `call` is, and returns whether its length came from a clock.
    pub(super) fn is_until_a_time(&self, untrapped: &Untrapped, call: &Call<'_>) -> bool {
        let address = match call.name {
            "nanosleep" | "thrd_sleep" => call.arguments[0],
            "clock_nanosleep" => call.arguments[2],
            _ => return false,
        };
        let Some(length_ns) = clock::read(untrapped, address) else { return false };
        let earlier = self.0.get();
        self.0.set([length_ns, earlier[0], earlier[1]]);
        // One length may be round, or the same as another, by chance.
        let is_round = length_ns.is_multiple_of(MICROSECOND_NS)
            && earlier.iter().all(|it| it.is_multiple_of(MICROSECOND_NS));
        !is_round && earlier != [length_ns; 3]
    }
}
