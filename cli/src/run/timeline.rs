//! When the violations happened, in a fixed amount of memory however long the run.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;

use rtsan_core::kind::Kind;
use serde::{Deserialize, Serialize};

use super::{add, total};

const MAX_BUCKETS: u64 = 240;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// Doubles whenever the run outgrows the buckets.
    pub bucket_ms: NonZeroU64,
    /// The violations in each bucket since the start.
    pub counts: BTreeMap<Kind, Vec<u64>>,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { bucket_ms: NonZeroU64::MIN, counts: BTreeMap::new() }
    }
}

impl Timeline {
    /// Spreads `count` violations evenly over `span_ms`, since counters are only read now and then.
    pub fn add(&mut self, kind: Kind, span_ms: Range<u64>, count: u64) {
        let start = span_ms.start.min(u64::MAX - 1);
        let end = span_ms.end.max(start + 1);
        self.cover(end);
        let (width, last) = (self.bucket_ms.get(), (end - 1) / self.bucket_ms);
        let buckets = self.counts.entry(kind).or_default();
        buckets.resize(buckets.len().max(last as usize + 1), 0);
        let by = |time: u64| {
            let elapsed = u128::from(time.clamp(start, end) - start);
            (u128::from(count) * elapsed / u128::from(end - start)) as u64
        };
        for bucket in start / width..=last {
            let from = bucket * width;
            add(&mut buckets[bucket as usize], by(from.saturating_add(width)) - by(from));
        }
    }

    /// Widens the buckets until they reach `time_ms`.
    pub fn cover(&mut self, time_ms: u64) {
        while time_ms.div_ceil(self.bucket_ms.get()) > MAX_BUCKETS {
            self.bucket_ms = self.bucket_ms.saturating_add(self.bucket_ms.get());
            for buckets in self.counts.values_mut() {
                *buckets = buckets.chunks(2).map(|pair| total(pair.iter().copied())).collect();
            }
        }
    }

    /// The same, in no more buckets than a run makes: a file may hold any number.
    pub fn bounded(self) -> Self {
        let mut bounded = Self { bucket_ms: self.bucket_ms, counts: BTreeMap::new() };
        bounded.merge(&self);
        bounded
    }

    /// Lays `other` over this one, start on start.
    pub fn merge(&mut self, other: &Self) {
        let width = other.bucket_ms.get();
        self.cover(width.saturating_mul(MAX_BUCKETS));
        for (&kind, buckets) in &other.counts {
            for (bucket, &count) in (0u64..).zip(buckets) {
                let from = bucket.saturating_mul(width);
                self.add(kind, from..from.saturating_add(width), count);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rtsan_core::hash::mix;

    use super::*;

    #[test]
    fn a_sample_is_spread_over_the_time_since_the_last() {
        let mut timeline = Timeline::default();
        timeline.add(Kind::Lock, 2..5, 7);
        timeline.add(Kind::Lock, 0..0, 1);
        assert_eq!(timeline.counts[&Kind::Lock], [1, 0, 2, 2, 3]);
    }

    #[test]
    fn no_violation_is_lost_however_long_the_run() {
        let (mut timeline, mut merged) = (Timeline::default(), Timeline::default());
        for step in 0..64 {
            timeline.add(Kind::Io, mix(step, 0) >> (63 - step)..mix(step, 1) >> (63 - step), 1000);
            let buckets = &timeline.counts[&Kind::Io];
            assert!(buckets.len() as u64 <= MAX_BUCKETS);
            assert_eq!(buckets.iter().sum::<u64>(), 1000 * (step + 1));
        }
        merged.add(Kind::Io, 5..9, 3);
        merged.merge(&timeline);
        assert_eq!(merged.counts[&Kind::Io].iter().sum::<u64>(), 64_003);
    }
}
