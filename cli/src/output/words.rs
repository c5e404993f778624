//! Phrases that several outputs share, so that they all say the same thing.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use rtsan_core::finding::{Context, Finding, Frame};
use rtsan_core::pattern::{abridged, bare_name, short_name};
use rtsan_core::record::Event;
pub use rtsan_core::report::figures::{counted, duration, timing};
use rtsan_core::report::{self, Style, place};

use crate::run::{Call, Ending, Frequency, Outcome, Run, Site};

const MOST_ROUTES: usize = 2;

/// What happened: the function that was called, if there is one.
pub fn call(finding: &Finding) -> Cow<'_, str> {
    match finding.event {
        Event::PageFault => "page fault".into(),
        Event::Deadline => "deadline overrun".into(),
        _ => short_name(&finding.function),
    }
}

/// [`call`], and the library functions through which the call site reached it.
pub fn call_and_routes(of: &Call<'_>) -> String {
    let call = call(of.finding());
    let routes = of.findings.iter().filter_map(|finding| route(finding));
    let routes = IndexSet::<_>::from_iter(routes.filter(|route| *route != call));
    let mut routes = Vec::from_iter(routes);
    if routes.len() > MOST_ROUTES {
        routes.splice(MOST_ROUTES.., ["others".into()]);
    }
    if routes.is_empty() { call.into() } else { format!("{call} via {}", routes.join(" and ")) }
}

fn route(finding: &Finding) -> Option<String> {
    let site = finding.call_site();
    let inner = finding.frames_in_context().iter().take_while(|&frame| Some(frame) != site);
    let frame = inner.last().filter(|frame| !frame.is_ours())?;
    match &frame.function {
        Some(name) => Some(abridged(bare_name(name), "...")),
        None => Some(frame.module.as_ref()?.file_name().into()),
    }
}

/// A line of advice for each kind of call that `site` makes.
pub fn advice(site: &Site<'_>) -> Vec<&'static str> {
    let mut by_kind = IndexMap::new();
    for finding in site.calls.iter().map(Call::finding) {
        by_kind.entry(finding.kind).or_insert_with(|| report::advice(finding));
    }
    // A throw, say, has one remedy for all that it does.
    Vec::from_iter(IndexSet::<_>::from_iter(by_kind.into_values()))
}

/// `in 3 of 187 callbacks of pure_data (JACK)`.
pub fn frequency(of: &Context, frequency: &Frequency) -> String {
    let (Frequency { callbacks, exact, last_callback, checked, runs }, of) =
        (*frequency, context(of));
    let at_least = if exact { "" } else { "at least " };
    let often = format!("in {at_least}{callbacks} of {checked} callbacks of {of}");
    match last_callback {
        _ if callbacks == checked => often,
        1 => format!("only in the first callback of {of}: {callbacks} of {checked}"),
        last if last <= checked / runs.max(1) / 2 => format!("{often}, none after number {last}"),
        _ => often,
    }
}

/// How to get source lines for the sites that have only an offset.
pub fn missing_lines(sites: &[Site<'_>]) -> Option<String> {
    let frames = sites.iter().filter_map(|site| site.frame).filter(|it| it.source.is_none());
    let modules = frames.filter_map(|frame| Some(frame.module.as_ref()?.file_name()));
    let modules = Vec::from_iter(IndexSet::<_>::from_iter(modules)).join(", ");
    (!modules.is_empty()).then(|| {
        format!("For source lines in {modules}, build with -g or install the debug symbols.")
    })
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
    format!("{} ({})", short_name(&context.name), context.api)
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
    // For these, `Not checked` has said what to do.
    let only_uncalled =
        run.contexts.iter().all(|(context, it)| context.api == Context::FUNCTION && it.calls == 0);
    (run.outcome() == Outcome::NothingChecked).then_some(match run.contexts.is_empty() {
        true => {
            "Mark the real-time code, or name it with --realtime SYMBOL or --realtime-thread NAME. \
             --allow-empty accepts a run that has none."
        }
        false if only_uncalled => "--allow-empty accepts a run that checks nothing.",
        false => "Let the program run for longer. --allow-empty accepts a run that checks nothing.",
    })
}
