//! The geometry of the page's charts, in percent of their width and height.

use rtsan_core::kind::Kind;
use rtsan_core::timing::Timing;

use crate::output::words::{counted, duration};
use crate::run::{Run, add};

/// The bars of a duration histogram.
const BARS: usize = 100;
/// So that one violation beside a million can still be seen.
const LEAST_HEIGHT: f64 = 2.0;

pub struct Bar {
    pub left: f64,
    pub width: f64,
    pub top: f64,
    pub height: f64,
    pub title: String,
    pub over_budget: bool,
}

pub struct Label {
    pub at: f64,
    pub text: String,
}

/// Violations over time, stacked by kind.
pub struct Timeline {
    pub series: Vec<(Kind, Vec<Bar>)>,
    pub labels: Vec<Label>,
    pub caption: String,
}

impl Timeline {
    pub fn new(run: &Run) -> Option<Self> {
        let (counts, bucket_ms) = (&run.timeline.counts, run.timeline.bucket_ms.get());
        let used = counts.values().map(Vec::len).max()?;
        let length_ms = run.launches.iter().map(|launch| launch.duration_ms).max()?;
        let buckets = length_ms.div_ceil(bucket_ms).max(used as u64).max(1);
        let time =
            |bucket: u64| duration(bucket.saturating_mul(bucket_ms).saturating_mul(1_000_000));
        let mut totals = vec![0; used];
        for series in counts.values() {
            totals.iter_mut().zip(series).for_each(|(total, &count)| add(total, count));
        }
        let peak = totals.into_iter().max()?;

        let (width, mut tops) = (100.0 / buckets as f64, vec![100.0; used]);
        let room = 100.0 - LEAST_HEIGHT * counts.len() as f64;
        let series = counts.iter().map(|(&kind, counts)| {
            let filled = (0..).zip(counts).zip(&mut tops).filter(|&((_, &count), _)| count > 0);
            let bars = filled.map(|((bucket, &count), top)| {
                let height = LEAST_HEIGHT + room * count as f64 / peak as f64;
                *top -= height;
                let title = format!("{count} {kind} at {}", time(bucket));
                Bar {
                    left: width * bucket as f64,
                    width,
                    top: *top,
                    height,
                    title,
                    over_budget: false,
                }
            });
            (kind, bars.collect())
        });
        let label = |(at, text)| Label { at, text };
        let labels =
            [(0.0, "0".into()), (50.0, time(buckets / 2)), (100.0, time(buckets))].map(label);
        let caption = format!("up to {} in {}", counted(peak, "violation"), time(1));
        Some(Self { series: series.collect(), labels: labels.into(), caption })
    }
}

/// A context's durations. Both scales are logarithmic, since the rare, long calls are what matters.
pub struct Histogram {
    pub bars: Vec<Bar>,
    pub labels: Vec<Label>,
    pub budget: Option<Label>,
}

impl Histogram {
    pub fn new(timing: &Timing) -> Option<Self> {
        let durations = &timing.duration_ns;
        let log = |nanoseconds: u64| (nanoseconds.max(1) as f64).log10();
        let (&shortest, &longest) =
            (durations.buckets.keys().next()?, durations.buckets.keys().last()?);
        let budget = timing.budget_ns;
        let first = log(shortest.min(budget.unwrap_or(u64::MAX))).floor();
        let last = (log(longest.max(budget.unwrap_or(0))) + 0.01).ceil();
        let at = |nanoseconds| 100.0 * (log(nanoseconds) - first) / (last - first);
        let time_at =
            |percent: f64| 10f64.powf(first + (last - first) * percent / 100.0).round() as u64;

        // Over a narrow range the recorded buckets, 75 to a decade, are the limit.
        let bars = BARS.min(25 * (last - first) as usize);
        let width = 100.0 / bars as f64;
        let mut counts = vec![0; bars];
        for (&nanoseconds, &count) in &durations.buckets {
            add(&mut counts[((at(nanoseconds) / width) as usize).min(bars - 1)], count);
        }
        let peak = *counts.iter().max()?;
        let filled = counts.into_iter().enumerate().filter(|&(_, count)| count > 0);
        let bars = filled.map(|(bar, count)| {
            let (left, height) =
                (width * bar as f64, 100.0 * (count as f64).ln_1p() / (peak as f64).ln_1p());
            let (from, to) = (time_at(left), time_at(left + width));
            let title =
                format!("{} of {} to {}", counted(count, "call"), duration(from), duration(to));
            let over_budget = budget.is_some_and(|budget| to.min(durations.worst) > budget);
            Bar { left, width, top: 100.0 - height, height, title, over_budget }
        });
        let labels = (first as u32..=last as u32).filter_map(|power| 10u64.checked_pow(power));
        Some(Self {
            bars: bars.collect(),
            labels: labels.map(|it| Label { at: at(it), text: duration(it) }).collect(),
            budget: budget.map(|it| Label { at: at(it), text: format!("budget {}", duration(it)) }),
        })
    }
}
