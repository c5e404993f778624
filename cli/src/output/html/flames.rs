//! The flame graphs of a context's ordinary calls and of its slowest, with callers on top.

use std::ops::RangeBounds;

use crate::output::words::{counted, duration};
use crate::run::{Activity, Profile, total};

/// A narrower box, in percent, could not be seen.
const LEAST_WIDTH: f64 = 0.3;

pub struct Graph<'a> {
    pub caption: String,
    pub rows: usize,
    pub boxes: Vec<Flame<'a>>,
}

pub struct Flame<'a> {
    pub function: &'a str,
    pub row: usize,
    pub left: f64,
    pub width: f64,
}

/// The slowest calls begin at the power of two below the 99th percentile, or at the next that is at
/// least half as much again as the median.
pub fn graphs(activity: &Activity) -> Vec<Graph<'_>> {
    let durations = activity.timing.as_ref().map(|timing| &timing.duration_ns);
    let quantile = |thousandths| durations?.quantile(thousandths);
    let Some((median, high)) = quantile(500).zip(quantile(990)) else { return Vec::new() };
    let above_median = median.saturating_add(median / 2).checked_next_power_of_two();
    let slow_ns = above_median.unwrap_or(u64::MAX).max(1 << high.max(1).ilog2());
    let (profile, limit) = (&activity.profile, duration(slow_ns));
    let ordinary = Graph::new(profile, ..slow_ns, &format!("Ordinary calls, under {limit}"));
    let slowest = Graph::new(profile, slow_ns.., &format!("Slowest calls, from {limit}"));
    ordinary.into_iter().chain(slowest).collect()
}

impl<'a> Graph<'a> {
    fn new(
        profile: &'a Profile,
        durations: impl RangeBounds<u64> + Clone,
        title: &str,
    ) -> Option<Self> {
        let stacks = profile.0.iter().map(|stack| {
            let samples = stack.samples.range(durations.clone()).map(|(_, &count)| count);
            (&stack.functions[..], total(samples))
        });
        let stacks = Vec::from_iter(stacks.filter(|&(_, samples)| samples > 0));
        let all = Some(total(stacks.iter().map(|it| it.1))).filter(|&all| all > 0)?;
        let (hidden, mut boxes) = (shared_callers(profile).saturating_sub(1), Vec::new());
        for row in 0..stacks.iter().map(|it| it.0.len()).max()?.saturating_sub(hidden) {
            let (depth, mut left) = (hidden + row, 0.0);
            for group in stacks.chunk_by(|a, b| a.0.get(..=depth) == b.0.get(..=depth)) {
                let width = 100.0 * total(group.iter().map(|it| it.1)) as f64 / all as f64;
                if let Some(function) = group[0].0.get(depth).filter(|_| width >= LEAST_WIDTH) {
                    boxes.push(Flame { function, row, left, width });
                }
                left += width;
            }
        }
        let caption = format!("{title}: {}", counted(all, "sample"));
        Some(Self { caption, rows: boxes.last()?.row + 1, boxes })
    }
}

/// How many outer functions all the stacks have in common, which are mostly the host's.
fn shared_callers(Profile(stacks): &Profile) -> usize {
    let Some((first, last)) = stacks.first().zip(stacks.last()) else { return 0 };
    first.functions.iter().zip(&last.functions).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::SampledStack;

    #[test]
    fn a_box_is_as_wide_as_its_samples_and_lies_under_its_caller() {
        let mut profile = Profile::default();
        for (names, ns, count) in [
            ("main run mix", 8, 2),
            ("main run", 8, 1),
            ("main run fft", 8, 1),
            ("main run load", 64, 9),
        ] {
            let functions = names.split(' ').map(String::from).collect();
            profile.add(&SampledStack { functions, samples: [(ns, count)].into() });
        }
        let graph = Graph::new(&profile, ..64, "").unwrap();
        let boxes =
            Vec::from_iter(graph.boxes.iter().map(|it| (it.function, it.row, it.left, it.width)));
        assert_eq!(boxes, [("run", 0, 0.0, 100.0), ("fft", 1, 25.0, 25.0), ("mix", 1, 50.0, 50.0)]);
    }
}
