//! One self-contained page. The template escapes all text, and its script builds no markup.

mod chart;
mod flames;

use std::collections::BTreeMap;
use std::io::{self, Write};

use askama::Template;
use rtsan_core::finding::{Context, Finding, Frame};
use rtsan_core::kind::Kind;
use rtsan_core::pattern::short_name;
use rtsan_core::report::printable;

use super::json::FrameTable;
use super::lock_words;
use super::plugins;
use super::scan_words;
use super::words::{self, counted};
use crate::run::{Judged, Outcome, Run, Site, add, command_line};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// How many sites show before the script has run; it has the same number.
const FIRST_SITES: usize = 100;

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Page<'a> {
    run: &'a Run,
    sites: Vec<Site<'a>>,
    kinds: BTreeMap<Kind, u64>,
    contexts: BTreeMap<&'a Context, usize>,
    frames: FrameTable<'a>,
}

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let (mut kinds, mut frames) = (BTreeMap::new(), FrameTable::default());
    for (stack, tally) in &run.stacks {
        add(kinds.entry(stack.0.kind).or_default(), tally.count);
        stack.0.stack.iter().for_each(|frame| _ = frames.add(frame));
    }
    let contexts = run.contexts.keys().zip(0..).collect();
    Page { run, sites: run.sites(), kinds, contexts, frames }.write_into(out)
}

impl Page<'_> {
    fn verdict(&self) -> String {
        let mut verdict = words::verdict(self.run, &self.sites);
        verdict[..1].make_ascii_uppercase();
        verdict
    }

    fn tone(&self) -> &'static str {
        match self.run.outcome() {
            Outcome::Passed => "passed",
            Outcome::Violations | Outcome::PluginFailed(_) => "failed",
            _ if !self.run.has_violations() => "doubtful",
            _ => "failed",
        }
    }

    /// The worst first.
    fn plugins(&self) -> Vec<Judged<'_>> {
        let mut judged = self.run.judged_plugins();
        judged.sort_by_key(|it| std::cmp::Reverse(it.verdict));
        judged
    }

    fn location(&self, frame: &Frame) -> String {
        words::short_location(self.run, frame)
    }

    /// The heading above the site with this index, if it is the first under one but the page's own.
    fn heading(&self, index: &usize) -> Option<String> {
        let site = &self.sites[*index];
        let is_first = index.checked_sub(1).is_none_or(|it| !self.sites[it].is_listed_with(site));
        (is_first && (site.allowed || site.reachable || site.third_party.is_some()))
            .then(|| words::heading(site))
    }

    /// The index of the finding's context, by which the script filters.
    fn context_number(&self, finding: &Finding) -> String {
        let number = finding.context.as_ref().and_then(|context| self.contexts.get(context));
        number.map(usize::to_string).unwrap_or_default()
    }

    fn frame_numbers(&self, finding: &Finding) -> String {
        let numbers = finding.stack.iter().filter_map(|frame| self.frames.number(frame));
        Vec::from_iter(numbers.map(|number| number.to_string())).join(" ")
    }

    /// What tells a stack from the others of its site while it is folded.
    fn callers(&self, finding: &Finding) -> String {
        let site = finding.call_site();
        let callers = finding.frames_in_context().iter().skip_while(|&frame| Some(frame) != site);
        let name =
            |frame: &Frame| match (&frame.function, frame.source.as_ref().and_then(|it| it.line)) {
                (Some(function), Some(line)) => format!("{}:{line}", short_name(function)),
                (Some(function), None) => short_name(function).into_owned(),
                (None, _) => self.location(frame),
            };
        let callers = callers.filter(|&frame| Some(frame) == site || !frame.is_system());
        Vec::from_iter(callers.take(4).map(|frame| name(frame))).join(" \u{2190} ")
    }
}
