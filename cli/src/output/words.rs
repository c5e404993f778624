//! Phrases that several outputs share, so that they all say the same thing.

use std::borrow::Cow;

use rtsan_core::finding::{Context, Finding, Frame};
use rtsan_core::pattern::bare_name;
use rtsan_core::record::Event;
use rtsan_core::report::{Style, place};
use rtsan_core::timing::{Histogram, Timing, WHOLE_BUDGET};

use crate::run::{Ending, Outcome, Run};

/// Longer names lose their template arguments.
const LONG_NAME: usize = 60;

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
    let events = format!(
        "{}, {} voluntary and {} involuntary context switches",
        counted(timing.page_faults, "page fault"),
        timing.voluntary_switches,
        timing.involuntary_switches
    );
    [Some(format!("duration: {durations}")), shares, Some(events)].into_iter().flatten().collect()
}

/// `median 12.0 us, 99th ...`, if there were any calls.
fn quantiles(histogram: &Histogram, show: fn(u64) -> String) -> Option<String> {
    let named = [("median", 500), ("99th", 990), ("99.9th", 999), ("worst", 1000)];
    let parts = named.map(|(name, at)| Some(format!("{name} {}", show(histogram.quantile(at)?))));
    Some(parts.into_iter().collect::<Option<Vec<_>>>()?.join(", "))
}

/// A function's name without what hides it: return type, parameters and long template arguments.
pub fn function(name: &str) -> Cow<'_, str> {
    let name = bare_name(name);
    if name.len() <= LONG_NAME {
        return name.into();
    }
    // Rust's `<Type as Trait>::method` starts with a bracket that holds the name itself.
    let kept = i64::from(name.starts_with('<'));
    let (mut short, mut depth, mut previous) = (String::new(), 0, ' ');
    for letter in name.chars() {
        depth -= i64::from(letter == '>' && previous != '-');
        if depth <= kept {
            short.push(letter);
        }
        if letter == '<' {
            depth += 1;
            short.extend((depth == kept + 1).then_some("..."));
        }
        previous = letter;
    }
    if depth == 0 { short.into() } else { name.into() }
}

/// What happened: the function that was called, if there is one.
pub fn call(finding: &Finding) -> Cow<'_, str> {
    match finding.event {
        Event::PageFault => "page fault".into(),
        Event::Deadline => "deadline overrun".into(),
        _ => function(&finding.function),
    }
}

/// [`call`], and the library function through which the call site reached it.
pub fn call_and_route(finding: &Finding) -> String {
    let site = finding.call_site();
    let inner = finding.frames_in_context().iter().take_while(|&frame| Some(frame) != site);
    let route = inner.last().filter(|frame| !frame.is_ours());
    let route = route.and_then(|frame| match &frame.function {
        Some(name) => Some(function(name)),
        None => Some(frame.module.as_ref()?.file_name().into()),
    });
    let call = call(finding);
    match route.filter(|route| *route != call) {
        Some(route) => format!("{call} via {route}"),
        None => call.into(),
    }
}

/// `src/synth.c:31:13`, or `synth.so+0x1234`.
pub fn location(frame: &Frame, style: &Style) -> String {
    match &frame.module {
        Some(module) if frame.source.is_none() || !style.symbolize => {
            format!("{}+{:#x}", module.file_name(), frame.offset)
        }
        _ => place(frame, style).to_string(),
    }
}

/// `pure_data (JACK)`.
pub fn context(context: &Context) -> String {
    format!("{} ({})", function(&context.name), context.api)
}

/// The result of a run with `sites` call sites, in one sentence without its full stop.
pub fn verdict(run: &Run, sites: usize) -> String {
    let found = if sites > 0 {
        format!("{} at {}", counted(run.violations(), "violation"), counted(sites, "call site"))
    } else if run.checked_calls() > 0 {
        let contexts = run.contexts.values().filter(|activity| activity.checked_calls() > 0);
        let contexts = counted(contexts.count(), "real-time context");
        format!("no violations in {} of {contexts}", counted(run.checked_calls(), "call"))
    } else if run.contexts.values().any(|activity| activity.calls > 0) {
        "nothing was checked: every call fell within --warmup".into()
    } else {
        "nothing was checked: no real-time context was ever entered".into()
    };
    match run.outcome() {
        Outcome::ProgramFailed(Ending::Exited(status)) => {
            format!("{found}; the program exited with status {status}")
        }
        Outcome::ProgramFailed(Ending::Signaled(signal)) => {
            format!("{found}; the program died of signal {signal}")
        }
        Outcome::ProgramFailed(_) => format!("{found}; the program was interrupted"),
        Outcome::OwnFailure => format!("{found}, but the check itself failed"),
        _ => found,
    }
}

/// What to try when the verdict is that nothing was checked.
pub fn hint(run: &Run) -> Option<&'static str> {
    (run.outcome() == Outcome::NothingChecked).then_some(match run.contexts.is_empty() {
        true => {
            "Mark the real-time code, or name it with --realtime SYMBOL or --realtime-thread NAME. \
             --allow-empty accepts a run that has none."
        }
        false => "Let the program run for longer. --allow-empty accepts a run that checks nothing.",
    })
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

    #[test]
    fn only_long_names_lose_their_template_arguments() {
        assert_eq!(function("void mix<float>(float*, int)"), "mix<float>");
        let voice = "synth::Voice<float, 16ul, synth::Linear>";
        assert_eq!(
            function(&format!(
                "std::vector<{voice}, std::allocator<{voice}>>::push_back({voice}&&)"
            )),
            "std::vector<...>::push_back"
        );
        assert_eq!(
            function("<alloc::vec::Vec<fn() -> synth::Voice> as core::ops::drop::Drop>::drop"),
            "<alloc::vec::Vec<...> as core::ops::drop::Drop>::drop"
        );
        let shift = format!("{voice}::{voice}::operator<<");
        assert_eq!(function(&shift), shift);
    }
}
