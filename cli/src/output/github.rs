//! Under GitHub Actions, annotates each call site and adds a table to the step's summary.

use std::env;
use std::fs::File;
use std::io::Write;

use rtsan_core::report::printable;

use super::plugins;
use super::words::{self, counted};
use crate::run::{Outcome, Run, Site};

/// GitHub shows ten annotations of each level for a step, and a summary of up to 1 MiB.
const MOST_ANNOTATIONS: usize = 10;
const MOST_ROWS: usize = 50;
const MOST_CALLS: usize = 5;

/// Writes the summary, and returns the annotations, which the runner takes from stderr.
pub fn publish(run: &Run, sites: &[Site<'_>]) -> String {
    let is_idle = run.outcome() == Outcome::Passed && run.contexts.is_empty();
    if is_idle || env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
        return String::new();
    }
    let mut printed = annotations(run, sites);
    if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
        // In one write, since a test runner may start many of us at once.
        let file = File::options().create(true).append(true).open(&path);
        if let Err(error) = file.and_then(|mut it| it.write_all(summary(run, sites).as_bytes())) {
            let cause = format!("cannot write the step summary {}: {error}", path.display());
            printed += &format!("rtsan-run: {}\n", printable(&cause));
        }
    }
    printed
}

fn annotations(run: &Run, sites: &[Site<'_>]) -> String {
    let mut text = String::new();
    if matches!(run.outcome(), Outcome::OwnFailure | Outcome::NothingChecked) {
        let lines = [words::verdict(run, sites)].into_iter().chain(run.failures.iter().cloned());
        text += &format!("::error title=rtsan::{}\n", message(lines));
    }
    let troubles = run.plugins.iter().filter_map(|it| Some((&it.name, it.trouble(true)?)));
    for (name, trouble) in troubles.take(MOST_ANNOTATIONS) {
        text += &format!("::error title={}::{}\n", property(name), message([trouble].into_iter()));
    }
    for site in sites.iter().filter(|site| !site.allowed).take(MOST_ANNOTATIONS) {
        let finding = site.calls[0].finding();
        let source = words::frame_in_repository(run, finding).and_then(|it| it.source.as_ref());
        let mut properties = String::new();
        if let Some((source, path)) = source.and_then(|it| Some((it, run.repository_path(it)?))) {
            properties += &format!("file={},", property(path));
            properties.extend(source.line.map(|line| format!("line={line},")));
            properties.extend(run.column_at(source).map(|column| format!("col={column},")));
        }
        let title = property(&format!("{} in real-time code", words::call(finding)));
        let lines = [words::title(run, site)].into_iter().chain(calls(site));
        let advice = words::advice(site).into_iter().map(String::from);
        let lines = lines
            .chain(words::tests(run, site))
            .chain(plugins::site_triggers(run, site))
            .chain(advice);
        text += &format!("::error {properties}title={title}::{}\n", message(lines));
    }
    text
}

fn calls(site: &Site<'_>) -> impl Iterator<Item = String> {
    site.calls.iter().take(MOST_CALLS).map(words::call_line)
}

fn message(lines: impl Iterator<Item = String>) -> String {
    Vec::from_iter(lines.map(|line| printable(&line).replace('%', "%25"))).join("%0A")
}

fn property(text: &str) -> String {
    printable(text).replace('%', "%25").replace(':', "%3A").replace(',', "%2C")
}

fn summary(run: &Run, sites: &[Site<'_>]) -> String {
    let verdict = words::verdict(run, sites);
    let mut text = format!("\n### rtsan: {verdict}\n\n{}\n\n", code(&run.command_line()));
    let gaps = run.gaps().into_iter().map(|gap| ("Not checked", gap));
    let notes = run.failures.iter().map(|failure| ("Failed", failure.clone())).chain(gaps);
    text.extend(notes.take(MOST_ROWS).map(|(label, it)| format!("- {label}: {}\n", code(&it))));
    let shown = &sites[..sites.len().min(MOST_ROWS)];
    for list in shown.chunk_by(Site::is_listed_with) {
        let heading = escaped(&words::heading(&list[0]));
        text += &format!("\n{heading}:\n\n| Call site | Calls | Tests |\n|---|---|---|\n");
        for site in list {
            let calls = Vec::from_iter(calls(site).map(|call| code(&call))).join("<br>");
            let tests = words::tests(run, site);
            let tests = tests.as_ref().and_then(|it| Some(code(it.split_once(": ")?.1)));
            let (place, tests) = (code(&words::title(run, site)), tests.unwrap_or_default());
            text += &format!("| {place} | {calls} | {tests} |\n");
        }
    }
    if sites.len() > shown.len() {
        text += &format!("\nand {}\n", counted(sites.len() - shown.len(), "more call site"));
    }
    text + &words::hint(run, sites)
        .map(|hint| format!("\n{}\n", escaped(&hint)))
        .unwrap_or_default()
}

/// Nothing in it is markup, a mention or a link, and it fits in a table's cell.
fn code(text: &str) -> String {
    let text = printable(text).replace('|', "\\|");
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    format!("{fence} {text} {fence}")
}

fn escaped(text: &str) -> String {
    let escape = |letter: char| match "\\`*_[]<>&|!#~@:".contains(letter) {
        true => format!("&#{};", u32::from(letter)),
        false => letter.into(),
    };
    printable(text).chars().map(escape).collect()
}
