//! What all outputs say about the scan.

use indexmap::IndexSet;
use rtsan_core::finding::{Context, Finding, Frame};
use rtsan_core::pattern::{abridged, bare_name};

use super::words::{self, counted};
use crate::run::{Coverage, Gap, Run, site_identity};

/// A longer chain is shown without its middle.
const MOST_LINKS: usize = 8;

/// The one line on a context.
pub fn verdict(run: &Run, context: &Context, coverage: &Coverage) -> String {
    if let Some(cause) = coverage.why_not_scanned() {
        return format!("not scanned: {cause}");
    }
    let findings = run.stacks.keys().map(|stack| &stack.0);
    let listed = findings.filter(|it| it.is_reachable() && it.context.as_ref() == Some(context));
    let sites = IndexSet::<_>::from_iter(listed.map(|finding| site_identity(finding))).len();
    let mut parts = vec![match (sites, coverage.blocks, coverage.gaps.is_empty()) {
        (1.., ..) => format!("blocking calls are reachable at {}", counted(sites, "call site")),
        (0, false, true) => "no blocking call is reachable".into(),
        (0, false, false) => "none found".into(),
        (0, true, _) => "none found besides what was made or suppressed".into(),
    }];
    let were = |count: u64, noun| {
        format!("{} {}", counted(count, noun), if count == 1 { "was" } else { "were" })
    };
    let indirect = coverage.gaps.iter().filter(|gap| gap.cause.is_none()).count() as u64;
    for (count, noun, how) in [
        (indirect, "indirect call", "not followed"),
        (coverage.gaps.len() as u64 - indirect, "place", "not decoded"),
        (coverage.followed, "indirect call", "followed only to the targets in this run"),
        (coverage.fatal_paths, "path", "left out for ending in an abort, a panic or a throw"),
    ] {
        parts.extend((count > 0).then(|| format!("{} {how}", were(count, noun))));
    }
    parts.join("; ")
}

/// A line for each place at which the scan of a context could not go on.
pub fn gaps(run: &Run, coverage: &Coverage) -> IndexSet<String> {
    let line = |Gap { cause, place }: &Gap| {
        let place = place.as_deref().map(|frame| words::place_and_function(run, frame));
        match (cause, place) {
            (None, place) => format!("not followed: {}", place.unwrap_or_default()),
            (Some(cause), Some(place)) => format!("not decoded: {place} ({cause})"),
            (Some(cause), None) => format!("not scanned in one process: {cause}"),
        }
    };
    coverage.gaps.iter().filter(|_| coverage.why_not_scanned().is_none()).map(line).collect()
}

/// The verdict on each context that was scanned, and its gaps, for outputs that have only text.
pub fn notes(run: &Run) -> Vec<String> {
    let scanned =
        run.contexts.iter().filter_map(|(context, it)| Some((context, it.scan.as_ref()?)));
    let note = |(context, coverage)| {
        let gaps = gaps(run, coverage);
        let gaps = String::from_iter(gaps.iter().take(MOST_LINKS).map(|gap| format!("; {gap}")));
        format!("Scan of {}: {}{gaps}", words::context(context), verdict(run, context, coverage))
    };
    scanned.map(note).collect()
}

/// `run > Voice::start > malloc`, from the context's function inwards. Of the standard library's
/// functions, it names only the one that other code calls.
pub fn chain(run: &Run, finding: &Finding, symbolize: bool) -> String {
    let name = |frame: &Frame| match frame.function.as_deref().filter(|_| symbolize) {
        Some(function) => abridged(bare_name(function), "..."),
        None => words::short_location(run, &Frame { source: None, ..frame.clone() }),
    };
    let mut frames =
        Vec::from_iter(finding.frames_in_context().iter().rev().filter(|it| !it.is_ours()));
    frames.dedup_by(|inner, outer| inner.is_system() && outer.is_system());
    let mut links = Vec::from_iter(frames.into_iter().map(|frame| name(frame)));
    links.push(words::call(finding).into());
    links.dedup();
    if links.len() > MOST_LINKS {
        links.splice(2..links.len() - (MOST_LINKS - 3), ["...".into()]);
    }
    links.join(" > ")
}
