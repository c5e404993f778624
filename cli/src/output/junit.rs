//! JUnit XML, in which each test that had a violation fails, whatever its own framework said.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use rtsan_core::report::{Style, printable, stack};

use super::plugins;
use super::scan_words;
use super::words::{self, counted};
use crate::run::{CaseResult, Outcome, Run, Site, total};

const SUITE: &str = "rtsan";
/// CI services cut or refuse long messages.
const MOST_SITES: usize = 20;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let (sites, mut suite) = (run.sites(), TestSuite::new(SUITE));
    let time = Duration::from_millis(total(run.launches.iter().map(|it| it.duration_ms)));
    let judged = run.judged_plugins();
    for (name, result) in run.results(&sites) {
        let mut case = case(run, &name, &result);
        if let Some(plugin) = judged.iter().find(|it| it.plugin.name == name) {
            let notes = [
                vec![plugins::outcome(plugin)],
                plugins::clues(run, plugin),
                plugins::coverage(plugin),
            ];
            case.set_system_err(lines(notes.into_iter().flatten()));
        }
        suite.add_test_case(case);
    }
    // Whatever else fails the run must not look like a pass.
    let is_sound =
        matches!(run.outcome(), Outcome::Passed | Outcome::Violations | Outcome::PluginFailed(_));
    if !is_sound || suite.test_cases.is_empty() {
        let mut status = TestCaseStatus::success();
        if !is_sound {
            status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(text(&words::verdict(run, &sites)));
            status.set_description(lines(run.failures.iter().cloned()));
        }
        suite.add_test_case(named("rtsan-run", status));
    }
    if let gaps @ [_, ..] = &run.gaps()[..] {
        suite.set_system_err(lines(gaps.iter().map(|gap| format!("Not checked: {gap}"))));
    }
    if let notes @ [_, ..] = &scan_words::notes(run)[..] {
        suite.set_system_out(lines(notes.iter().cloned()));
    }
    suite.set_time(time);
    let mut report = Report::new(SUITE);
    report.set_time(time).add_test_suite(suite).serialize(out).map_err(io::Error::other)
}

fn case(run: &Run, name: &str, result: &CaseResult<'_>) -> TestCase {
    let (allowed, failing): (Vec<_>, Vec<_>) = result.sites.iter().partition(|it| it.0.allowed);
    let mut status = TestCaseStatus::success();
    if let Some(error) = result.case.and_then(|case| case.error.as_ref()) {
        status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(text(error));
    } else if let Some(&(worst, _)) = failing.first() {
        let alike = failing.iter().filter(|(site, _)| site.reachable == worst.reachable);
        let noun = if worst.reachable { "reachable call" } else { "violation" };
        let violations = counted(total(alike.map(|&(_, count)| count)), noun);
        let (call, place) = (words::call(worst.calls[0].finding()), words::title(run, worst));
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_type(worst.calls[0].finding().kind.to_string());
        status.set_message(text(&format!("{violations} in real-time code: {call} at {place}")));
    } else if let Some(why) = result.case.and_then(|case| case.skipped.as_ref()) {
        status = TestCaseStatus::skipped();
        status.set_message(text(why));
    }
    if !failing.is_empty() {
        status.set_description(describe(run, name, &failing));
    }
    let mut case = named(name, status);
    if !allowed.is_empty() {
        case.set_system_out(format!("Allowed:\n{}", describe(run, name, &allowed)));
    }
    case
}

fn named(name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(text(name), status);
    case.set_classname(SUITE);
    case
}

/// Each site, with the calls that it made in the test `name` and one of those stacks.
fn describe(run: &Run, name: &str, sites: &[(&Site<'_>, u64)]) -> String {
    let style = Style { color: false, symbolize: true, strip_path_prefix: String::new() };
    let mut all = Vec::new();
    for &(site, count) in sites.iter().take(MOST_SITES) {
        let owner = site.third_party.map(|owner| format!(" ({owner})")).unwrap_or_default();
        let times = words::times(site.stacks[0].0, count);
        all.push(format!("{}{owner}, {times}", words::title(run, site)));
        all.extend(site.source().and_then(|it| Some(format!("    | {}", run.line_at(it)?.trim()))));
        let stacks = site.stacks.iter();
        let mut own = stacks.filter(|(_, it)| it.tests.is_empty() || it.tests.contains_key(name));
        let calls = own.clone().map(|(it, _)| format!("    {}: {}", it.kind, words::call(it)));
        all.extend(indexmap::IndexSet::<_>::from_iter(calls));
        all.extend(plugins::triggers_in(run, site, name).iter().map(|line| format!("    {line}")));
        all.extend(words::advice(site).into_iter().map(|advice| format!("    {advice}")));
        let frames = own.next().map(|(finding, _)| stack(&finding.stack, &style));
        all.extend(frames.unwrap_or_default().lines().map(String::from));
    }
    if sites.len() > MOST_SITES {
        all.push(format!("and {}", counted(sites.len() - MOST_SITES, "more call site")));
    }
    lines(all.into_iter())
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| text(&line) + "\n").collect()
}

/// XML has no way to hold the last two code points of the basic plane.
fn text(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
