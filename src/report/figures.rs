//! Counts and times in words.

use crate::timing::{Histogram, Timing, WHOLE_BUDGET};

/// `1 call`, `2 calls`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn duration(nanoseconds: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    match units.into_iter().find(|&(unit, _)| nanoseconds as f64 >= unit) {
        Some((unit, name)) => format!("{} {name}", three_digits(nanoseconds as f64 / unit)),
        None => format!("{nanoseconds} ns"),
    }
}

fn share(parts: u64) -> String {
    format!("{}%", three_digits(parts as f64 * 100.0 / WHOLE_BUDGET as f64))
}

fn three_digits(number: f64) -> String {
    let decimals = usize::from(number < 99.95) + usize::from(number < 9.995);
    format!("{number:.decimals$}")
}

/// The lines that tell what `--timing` measured.
pub fn timing(timing: &Timing) -> Vec<String> {
    let Some(durations) = quantiles(&timing.duration_ns, duration) else { return Vec::new() };
    let shares = timing
        .budget_ns
        .zip(quantiles(&timing.share, share))
        .map(|(budget, shares)| format!("share of the {} budget: {shares}", duration(budget)));
    let lateness =
        quantiles(&timing.lateness_ns, duration).map(|it| format!("woken late by: {it}"));
    let events = format!(
        "{}, {} voluntary and {} involuntary context switches",
        counted(timing.page_faults, "page fault"),
        timing.voluntary_switches,
        timing.involuntary_switches
    );
    [Some(format!("duration: {durations}")), shares, lateness, Some(events)]
        .into_iter()
        .flatten()
        .collect()
}

/// `median 12.0 us, 99th ...`, if there were any calls.
fn quantiles(histogram: &Histogram, show: fn(u64) -> String) -> Option<String> {
    let named = [("median", 500), ("99th", 990), ("99.9th", 999), ("worst", 1000)];
    let parts = named.map(|(name, at)| Some(format!("{name} {}", show(histogram.quantile(at)?))));
    Some(parts.into_iter().collect::<Option<Vec<_>>>()?.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits() {
        let times = [999, 1000, 9996, 12_345, 999_000, 1_333_333, 61_000_000_000].map(duration);
        assert_eq!(
            times,
            ["999 ns", "1.00 us", "10.0 us", "12.3 us", "999 us", "1.33 ms", "61.0 s"]
        );
        assert_eq!([5, 8000, 15_000].map(share), ["0.05%", "80.0%", "150%"]);
    }
}
