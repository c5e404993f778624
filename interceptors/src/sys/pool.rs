//! Mappings that threads borrow and give back, so that memory follows the most in use at once.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::list::List;
use super::{Untrapped, arena};

pub struct Pool {
    bytes: usize,
    map: fn(&Untrapped, usize) -> Option<usize>,
    leases: List<Lease>,
}

pub struct Lease {
    range: Range<usize>,
    taken: AtomicBool,
    is_reused: AtomicBool,
}

impl Pool {
    pub const fn new(bytes: usize) -> Self {
        Self { bytes, map: arena::map, leases: List::new() }
    }

    /// Each has a guard page below it.
    pub const fn of_stacks(bytes: usize) -> Self {
        Self { bytes, map: arena::map_stack, leases: List::new() }
    }

    pub fn take(&self, untrapped: &Untrapped) -> Option<&'static Lease> {
        let claims = |it: &&Lease| !it.taken.load(Relaxed) && !it.taken.swap(true, Acquire);
        self.leases.iter().find(claims).or_else(|| {
            let start = (self.map)(untrapped, self.bytes)?;
            let range = start..start + self.bytes;
            self.leases
                .push(untrapped, Lease { range, taken: true.into(), is_reused: false.into() })
        })
    }
}

impl Lease {
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Whether it may hold anything but zeros.
    pub fn is_reused(&self) -> bool {
        self.is_reused.load(Relaxed)
    }

    pub fn give_back(&self) {
        self.is_reused.store(true, Relaxed);
        self.give_back_unused();
    }

    pub fn give_back_unused(&self) {
        self.taken.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::{probe, untrapped};

    #[test]
    fn a_stack_is_lent_to_one_borrower_at_a_time_and_has_a_guard_page() {
        let pool = Pool::of_stacks(1 << 16);
        untrapped(|untrapped| {
            let [first, second] = [(); 2].map(|()| pool.take(untrapped).unwrap());
            assert_ne!(first.range(), second.range());
            assert!(probe::is_readable(untrapped, first.range().start));
            assert!(!probe::is_readable(untrapped, first.range().start - 8));
            first.give_back();
            let again = pool.take(untrapped).unwrap();
            assert_eq!((again.range(), again.is_reused()), (first.range(), true));
        });
    }
}
