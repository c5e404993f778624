//! Seeded property tests. With `RTSAN_FUZZ_SECONDS` set, each goes on to new seeds for that long.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

pub(crate) use fastrand::Rng;

/// Runs `property` with the seeds below `cases`.
pub(crate) fn check(cases: u64, mut property: impl FnMut(&mut Rng)) {
    let seconds = std::env::var("RTSAN_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    for seed in (0..).take_while(|&seed| seed < cases || Instant::now() < end) {
        let outcome = catch_unwind(AssertUnwindSafe(|| property(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "failed with seed {seed}");
    }
}

/// Up to `most` of `pieces`, in any order.
pub(crate) fn text(random: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| *random.choice(pieces).unwrap()).collect()
}

/// Overwrites a few bytes.
pub(crate) fn damage(random: &mut Rng, bytes: &mut [u8]) {
    for _ in 0..random.usize(..=bytes.len().min(6)) {
        let values = [0, 0xff, 0x80, random.u8(..), random.u8(..)];
        bytes[random.usize(..bytes.len())] = random.choice(values).unwrap();
    }
}
