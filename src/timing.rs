//! How long a context's calls take, kept in counters in the channel.
//!
//! Durations and shares of the budget go into log-linear histograms with 32 buckets an octave, so
//! a percentile is within 1.6% of the truth. The worst value is exact.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::kind::Kind;
use crate::options::{Deadline, Options};

/// How many counters the figures of a context take.
pub const COUNTERS: usize = LATENESS.end;
/// A share of this much is the whole budget.
pub const WHOLE_BUDGET: u64 = 10_000;
/// Why a run fails whose deadline is a share, if no call had a budget.
pub const NO_BUDGET: &str = "the deadline checked nothing: it is a share of the time budget, and \
    no context had one. Give it as a time, such as 500us";

const PAGE_FAULTS: usize = 0;
const VOLUNTARY_SWITCHES: usize = 1;
const INVOLUNTARY_SWITCHES: usize = 2;
const BUDGET: usize = 3;
/// Up to 68 seconds.
const DURATION: Range<usize> = histogram_at(4, 36);
/// Up to 100 budgets.
const SHARE: Range<usize> = histogram_at(DURATION.end, 20);
/// Up to a second.
const LATENESS: Range<usize> = histogram_at(SHARE.end, 30);

const OCTAVE_BITS: u32 = 5;

/// The worst value, then the buckets for values below `2^bits`. The last also takes larger ones.
const fn histogram_at(start: usize, bits: u32) -> Range<usize> {
    start..start + 1 + bucket_of(1 << bits)
}

const fn bucket_of(value: u64) -> usize {
    let shift = (value | 1 << OCTAVE_BITS).ilog2() - OCTAVE_BITS;
    ((shift as usize) << OCTAVE_BITS) + (value >> shift) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket >> OCTAVE_BITS).saturating_sub(1);
    let lowest = ((bucket - (shift << OCTAVE_BITS)) as u64) << shift;
    lowest + (1 << shift >> 1)
}

impl Options {
    /// Whether the durations of calls are kept. Whoever sets a deadline will ask by how much it was
    /// missed.
    pub fn keeps_figures(&self) -> bool {
        self.timing || self.deadline.is_some()
    }

    /// How long a call with this budget may take, if there is a limit.
    pub fn limit_ns(&self, budget_ns: Option<u64>) -> Option<u64> {
        match self.deadline.filter(|_| self.policy.fails(Kind::Deadline, true))? {
            Deadline::Time(time) => time.as_nanos().try_into().ok(),
            Deadline::Share(share) => Some((budget_ns? as f64 * share) as u64),
        }
    }

    /// Whether only the calls that have a budget have a limit.
    pub fn needs_budgets(&self) -> bool {
        matches!(self.deadline, Some(Deadline::Share(_))) && self.policy.fails(Kind::Deadline, true)
    }
}

/// Whether a deadline that [needs budgets](Options::needs_budgets) checked nothing, since calls were
/// measured and none had one.
pub fn lack_budgets<'a>(timings: impl Iterator<Item = &'a Timing> + Clone) -> bool {
    timings.clone().any(|timing| timing.duration_ns.count() > 0)
        && timings.into_iter().all(|timing| timing.budget_ns.is_none())
}

/// One call of a context.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub duration_ns: u64,
    /// The length of the audio block, where the API tells it.
    pub budget_ns: Option<u64>,
    /// How late its thread was woken for it, where that is known.
    pub lateness_ns: Option<u64>,
    pub page_faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
}

/// Adds `sample` to `counters`, which are a context's [`COUNTERS`]. Takes no
/// lock, allocates nothing and makes no call.
#[inline]
pub fn record(counters: &[AtomicU64], sample: &Sample) {
    let Some(counters) = counters.first_chunk::<COUNTERS>() else { return };
    add_to_histogram(&counters[DURATION], sample.duration_ns);
    if let Some(budget_ns) = sample.budget_ns.filter(|&budget| budget > 0) {
        raise(&counters[BUDGET], budget_ns);
        let share = sample.duration_ns.saturating_mul(WHOLE_BUDGET) / budget_ns;
        add_to_histogram(&counters[SHARE], share);
    }
    if let Some(lateness_ns) = sample.lateness_ns {
        add_to_histogram(&counters[LATENESS], lateness_ns);
    }
    for (index, amount) in [
        (PAGE_FAULTS, sample.page_faults),
        (VOLUNTARY_SWITCHES, sample.voluntary_switches),
        (INVOLUNTARY_SWITCHES, sample.involuntary_switches),
    ] {
        if amount > 0 {
            counters[index].fetch_add(amount, Relaxed);
        }
    }
}

#[inline]
fn add_to_histogram(counters: &[AtomicU64], value: u64) {
    raise(&counters[0], value);
    counters[(1 + bucket_of(value)).min(counters.len() - 1)].fetch_add(1, Relaxed);
}

/// The load spares nearly every call an atomic instruction.
#[inline]
fn raise(counter: &AtomicU64, value: u64) {
    if counter.load(Relaxed) < value {
        counter.fetch_max(value, Relaxed);
    }
}

/// What was recorded for a context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    pub duration_ns: Histogram,
    /// In parts of [`WHOLE_BUDGET`], for the calls that had a budget.
    pub share: Histogram,
    /// For the cycles that were due at a known time.
    #[serde(default, skip_serializing_if = "Histogram::is_empty")]
    pub lateness_ns: Histogram,
    /// The longest budget that a call had.
    pub budget_ns: Option<u64>,
    pub page_faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
}

impl Timing {
    /// Reads what [`record`] wrote, if timing was on.
    pub fn read(counters: &[AtomicU64]) -> Option<Self> {
        let counters = counters.first_chunk::<COUNTERS>()?;
        let load = |index: usize| counters[index].load(Relaxed);
        Some(Self {
            duration_ns: Histogram::read(&counters[DURATION]),
            share: Histogram::read(&counters[SHARE]),
            lateness_ns: Histogram::read(&counters[LATENESS]),
            budget_ns: Some(load(BUDGET)).filter(|&budget| budget > 0),
            page_faults: load(PAGE_FAULTS),
            voluntary_switches: load(VOLUNTARY_SWITCHES),
            involuntary_switches: load(INVOLUNTARY_SWITCHES),
        })
    }

    pub fn merge(&mut self, other: &Self) {
        self.duration_ns.merge(&other.duration_ns);
        self.share.merge(&other.share);
        self.lateness_ns.merge(&other.lateness_ns);
        self.budget_ns = self.budget_ns.max(other.budget_ns);
        for (total, amount) in [
            (&mut self.page_faults, other.page_faults),
            (&mut self.voluntary_switches, other.voluntary_switches),
            (&mut self.involuntary_switches, other.involuntary_switches),
        ] {
            *total = total.saturating_add(amount);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    pub worst: u64,
    /// From the middle of each bucket to the number of calls in it.
    pub buckets: BTreeMap<u64, u64>,
}

impl Histogram {
    fn read(counters: &[AtomicU64]) -> Self {
        let buckets = (counters[1..].iter().map(|count| count.load(Relaxed)).enumerate())
            .filter(|&(_, count)| count > 0)
            .map(|(bucket, count)| (middle_of(bucket), count));
        Self { worst: counters[0].load(Relaxed), buckets: buckets.collect() }
    }

    fn merge(&mut self, other: &Self) {
        self.worst = self.worst.max(other.worst);
        for (&value, &count) in &other.buckets {
            let total = self.buckets.entry(value).or_default();
            *total = total.saturating_add(count);
        }
    }

    fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.buckets.values().fold(0, |total, &count| total.saturating_add(count))
    }

    /// The least value that `thousandths` of the calls did not exceed, if there were any calls.
    pub fn quantile(&self, thousandths: u16) -> Option<u64> {
        let count = self.count();
        let rank = (u128::from(count) * u128::from(thousandths)).div_ceil(1000);
        let mut seen = 0;
        let (&middle, _) = self.buckets.iter().find(|&(_, &calls)| {
            seen += u128::from(calls);
            seen >= rank
        })?;
        Some(if rank == count.into() { self.worst } else { middle.min(self.worst) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;

    fn timing_of(samples: impl IntoIterator<Item = Sample>) -> Timing {
        let counters = [const { AtomicU64::new(0) }; COUNTERS];
        samples.into_iter().for_each(|sample| record(&counters, &sample));
        Timing::read(&counters).unwrap()
    }

    fn lasting(duration_ns: u64) -> Sample {
        Sample { duration_ns, ..Sample::default() }
    }

    #[test]
    fn quantiles_are_close_and_the_worst_is_exact() {
        for seed in 0..36 {
            let mut durations: Vec<u64> = (0..2000).map(|n| mix(seed, n) >> (28 + seed)).collect();
            let histogram = timing_of(durations.iter().copied().map(lasting)).duration_ns;
            durations.sort_unstable();
            assert_eq!((histogram.count(), histogram.worst), (2000, durations[1999]));
            for thousandths in [500, 990, 999, 1000] {
                let truth = durations[2 * usize::from(thousandths) - 1];
                let error = histogram.quantile(thousandths).unwrap().abs_diff(truth);
                assert!(error * 64 <= truth, "seed {seed}: off by {error} from {truth}");
            }
        }
    }

    #[test]
    fn extremes_stay_in_their_own_histogram() {
        let timing = timing_of([
            Sample { budget_ns: Some(1), ..lasting(u64::MAX) },
            Sample { budget_ns: Some(0), ..lasting(0) },
        ]);
        assert_eq!((timing.duration_ns.count(), timing.duration_ns.worst), (2, u64::MAX));
        assert_eq!(timing.share.count(), 1);
        assert_eq!(timing_of([]).duration_ns.quantile(500), None);
    }

    #[test]
    fn merging_equals_recording_together() {
        let first = Sample { budget_ns: Some(4000), page_faults: 2, ..lasting(1000) };
        let second = Sample { budget_ns: Some(2000), voluntary_switches: 1, ..lasting(3000) };
        let mut merged = timing_of([first]);
        merged.merge(&timing_of([second]));
        assert_eq!(merged, timing_of([first, second]));
        assert_eq!((merged.share.worst, merged.budget_ns), (WHOLE_BUDGET * 3 / 2, Some(4000)));
    }
}
