//! A count that its busiest thread can raise without an atomic instruction.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The indices of two of a record's counters, whose sum is the count. One thread has the first to
/// itself, and all others share the second.
#[derive(Clone, Copy)]
pub struct SplitCounter {
    pub own: usize,
    pub others: usize,
}

impl SplitCounter {
    #[inline]
    pub fn get(self, counters: &[AtomicU64]) -> u64 {
        counters[self.own].load(Acquire).wrapping_add(counters[self.others].load(Acquire))
    }

    /// Returns what this thread's part of the count was before.
    #[inline(always)]
    pub fn add(self, counters: &[AtomicU64], is_owner: bool, amount: u64) -> u64 {
        if !is_owner {
            return counters[self.others].fetch_add(amount, Relaxed);
        }
        let before = counters[self.own].load(Relaxed);
        counters[self.own].store(before.wrapping_add(amount), Relaxed);
        before
    }
}

#[test]
fn no_occurrence_is_lost_between_the_owner_and_the_others() {
    let (count, counters) = (SplitCounter { own: 1, others: 0 }, &<[AtomicU64; 2]>::default());
    std::thread::scope(|scope| {
        for is_owner in [true, false, false] {
            scope.spawn(move || (0..100_000).for_each(|_| _ = count.add(counters, is_owner, 2)));
        }
    });
    assert_eq!(count.get(counters), 600_000);
}
