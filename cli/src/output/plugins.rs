//! The words for plugins and their triggers, which every output shares.

use std::collections::BTreeMap;
use std::sync::Arc;

use rtsan_core::finding::Frame;
use rtsan_core::pattern::short_name;

use super::words::{counted, short_location};
use crate::run::{Fate, Judged, Run, Site, Tally, Trigger, Verdict};

const MOST_FRAMES: usize = 5;
const MOST_TRIGGERS: usize = 3;

/// What follows a plugin's verdict and name in a table.
pub fn outcome(judged: &Judged<'_>) -> String {
    let Judged { plugin, violations, trigger, .. } = judged;
    let first = trigger.map(|it| format!(", first seen {}", it.text)).unwrap_or_default();
    let found = (*violations > 0).then(|| counted(*violations, "violation") + &first);
    let blocks = counted(plugin.blocks, "block");
    let played = match judged.verdict {
        Verdict::Passed => Some(format!("no violations in {blocks}")),
        Verdict::Stopped => Some(format!("the run ended after {blocks}")),
        _ => plugin.trouble(false),
    };
    let nan = plugin.nan_note().filter(|note| Some(note) != played.as_ref());
    Vec::from_iter([played, found, nan].into_iter().flatten()).join("; ")
}

/// The lines under a plugin's row that help to mend it.
pub fn clues(run: &Run, judged: &Judged<'_>) -> Vec<String> {
    let plugin = judged.plugin;
    // Of the frames in other modules, only the function that the plugin called tells anything.
    let is_own =
        |frame: &Arc<Frame>| frame.module.iter().any(|it| it.path.starts_with(&plugin.path));
    let own = plugin.stack.iter().position(is_own).unwrap_or(0);
    let frames = plugin.stack.iter().skip(own.saturating_sub(1)).take(MOST_FRAMES).map(|frame| {
        let function = frame.function.as_deref().map(|name| format!(" in {}", short_name(name)));
        format!("At {}{}", short_location(run, frame), function.unwrap_or_default())
    });
    let printed = plugin.output.iter().map(|line| format!("It printed: {line}"));
    let trigger = plugin.fate.trigger().or(plugin.nan.as_ref());
    frames.chain(printed).chain(trigger.map(|it| format!("Replay: {}", it.replay))).collect()
}

/// What was played, and what was not.
pub fn coverage(judged: &Judged<'_>) -> Vec<String> {
    let plugin = judged.plugin;
    let lists = [("Exercised", &plugin.exercised), ("Not exercised", &plugin.not_exercised)];
    let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
    lists.map(|(title, items)| format!("{title}: {}.", items.join("; "))).collect()
}

/// `12 plugins: 10 passed, 2 failed`, if any was played.
pub fn totals(run: &Run) -> Option<String> {
    let mut counts = BTreeMap::<Verdict, usize>::new();
    let judged = run.judged_plugins();
    judged.iter().for_each(|it| *counts.entry(it.verdict).or_default() += 1);
    let counts = counts.iter().map(|(verdict, count)| format!("{count} {}", verdict.word()));
    match &judged[..] {
        [] => None,
        [one] if matches!(one.plugin.fate, Fate::Refused { .. }) => {
            Some(format!("{} refused to load", one.plugin.name))
        }
        [one] if one.verdict == Verdict::Unchecked => {
            Some(format!("{} was not checked", one.plugin.name))
        }
        [one] if one.verdict == Verdict::Stopped => {
            Some(format!("{} was stopped", one.plugin.name))
        }
        [one] => Some(format!("{} {}", one.plugin.name, one.verdict.word())),
        all => Some(format!("{} plugins: {}", all.len(), Vec::from_iter(counts).join(", "))),
    }
}

/// A line for each of the first few triggers of a site, and the command that replays the first.
pub fn site_triggers(run: &Run, site: &Site<'_>) -> Vec<String> {
    trigger_lines(run, &site.triggers())
}

/// As [`site_triggers`], for one plugin.
pub fn triggers_in(run: &Run, site: &Site<'_>, plugin: &str) -> Vec<String> {
    trigger_lines(run, &Vec::from_iter(site.triggers().into_iter().filter(|it| it.0 == plugin)))
}

/// As [`site_triggers`], for one stack.
pub fn stack_triggers(run: &Run, tally: &Tally) -> Vec<String> {
    trigger_lines(run, &Vec::from_iter(tally.triggers.iter().map(|(plugin, it)| (&**plugin, it))))
}

fn trigger_lines(run: &Run, triggers: &[(&str, &Trigger)]) -> Vec<String> {
    let mut lines = Vec::from_iter(triggers.iter().take(MOST_TRIGGERS).map(|(plugin, it)| {
        match run.plugins.len() {
            1 => format!("Trigger: {}", it.text),
            _ => format!("Trigger in {plugin}: {}", it.text),
        }
    }));
    if let Some(more @ 1..) = triggers.len().checked_sub(MOST_TRIGGERS) {
        lines.push(format!("and {}", counted(more, "more trigger")));
    }
    lines.extend(triggers.first().map(|(_, it)| format!("Replay: {}", it.replay)));
    lines
}
