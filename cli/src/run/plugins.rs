//! The plugins that a run played, each with a verdict of its own.

use std::collections::HashMap;
use std::sync::Arc;

use rtsan_core::finding::Frame;
use rtsan_core::status;
use serde::{Deserialize, Serialize};

use super::{Run, Site, add};

/// What was being played when something happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trigger {
    /// A phrase, such as "when Room moved to 3".
    pub text: String,
    pub step: usize,
    /// A shell command that plays the same steps, up to this one.
    pub replay: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plugin {
    /// With its format. Its findings and its case go by this name.
    pub name: String,
    pub format: String,
    pub path: String,
    pub id: Option<String>,
    pub fate: Fate,
    pub blocks: u64,
    /// Whether the runtime checked any of its calls.
    pub was_checked: bool,
    /// When its output was first NaN or infinite.
    pub nan: Option<Trigger>,
    pub denies_nan: bool,
    pub exercised: Vec<String>,
    pub not_exercised: Vec<String>,
    /// The last lines that it printed, if it crashed, hung or refused to load.
    pub output: Vec<String>,
    /// Where it crashed or hung, innermost first.
    pub stack: Vec<Arc<Frame>>,
}

/// How the playing of a plugin ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "how")]
pub enum Fate {
    Played,
    Crashed {
        cause: String,
        trigger: Trigger,
    },
    Hung {
        trigger: Trigger,
    },
    Refused {
        reason: String,
    },
    /// The run ended first, as `--halt`, `--duration` or Ctrl-C make it.
    Stopped,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Stopped,
    Unchecked,
    Failed,
    Refused,
    Hung,
    Crashed,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Stopped => "stopped",
            Self::Unchecked => "unchecked",
            Self::Failed => "failed",
            Self::Refused => "refused",
            Self::Hung => "hung",
            Self::Crashed => "crashed",
        }
    }
}

impl Fate {
    /// The exit status that it calls for, if it has one of its own.
    pub fn status(&self) -> Option<i32> {
        match self {
            Self::Crashed { .. } => Some(status::PLUGIN_CRASHED),
            Self::Hung { .. } => Some(status::PLUGIN_HUNG),
            Self::Refused { .. } => Some(status::PLUGIN_REFUSED),
            Self::Played | Self::Stopped => None,
        }
    }

    pub fn trigger(&self) -> Option<&Trigger> {
        match self {
            Self::Crashed { trigger, .. } | Self::Hung { trigger } => Some(trigger),
            _ => None,
        }
    }
}

impl Plugin {
    pub fn fails_on_nan(&self) -> bool {
        self.denies_nan && self.nan.is_some()
    }

    pub fn is_unchecked(&self) -> bool {
        self.fate == Fate::Played && !self.was_checked
    }

    pub fn nan_note(&self) -> Option<String> {
        self.nan.as_ref().map(|it| format!("its output was NaN or infinite {}", it.text))
    }

    /// Why it fails, whatever its violations.
    pub fn trouble(&self, allows_empty: bool) -> Option<String> {
        match &self.fate {
            Fate::Crashed { cause, trigger } => Some(format!("{cause} {}", trigger.text)),
            Fate::Hung { trigger } => Some(format!("a call did not return {}", trigger.text)),
            Fate::Refused { reason } => Some(reason.clone()),
            _ if self.fails_on_nan() => self.nan_note(),
            _ if self.is_unchecked() && !allows_empty => {
                Some("none of its calls was checked".into())
            }
            _ => None,
        }
    }
}

/// A plugin with what its findings make of it.
pub struct Judged<'a> {
    pub plugin: &'a Plugin,
    pub verdict: Verdict,
    pub violations: u64,
    /// Of its earliest violation.
    pub trigger: Option<&'a Trigger>,
}

impl Run {
    pub fn judged_plugins(&self) -> Vec<Judged<'_>> {
        let mut found = HashMap::<&str, (u64, Option<&Trigger>)>::new();
        for (_, tally) in self.failing().filter(|_| !self.plugins.is_empty()) {
            for (name, &count) in &tally.tests {
                let (total, first) = found.entry(name).or_default();
                add(total, count);
                *first =
                    first.iter().copied().chain(tally.triggers.get(name)).min_by_key(|it| it.step);
            }
        }
        Vec::from_iter(self.plugins.iter().map(|plugin| {
            let (violations, trigger) = found.get(&*plugin.name).copied().unwrap_or_default();
            let verdict = match plugin.fate {
                Fate::Crashed { .. } => Verdict::Crashed,
                Fate::Hung { .. } => Verdict::Hung,
                Fate::Refused { .. } => Verdict::Refused,
                _ if violations > 0 || plugin.fails_on_nan() => Verdict::Failed,
                Fate::Stopped => Verdict::Stopped,
                Fate::Played if plugin.was_checked => Verdict::Passed,
                Fate::Played => Verdict::Unchecked,
            };
            Judged { plugin, verdict, violations, trigger }
        }))
    }
}

impl<'a> Site<'a> {
    /// Each distinct trigger with its plugin, the earliest step first.
    pub fn triggers(&self) -> Vec<(&'a str, &'a Trigger)> {
        let triggers = self.stacks.iter().flat_map(|(_, tally)| &tally.triggers);
        let mut triggers = Vec::from_iter(triggers.map(|(plugin, it)| (plugin.as_str(), it)));
        triggers.sort_by_key(|&(plugin, it)| (it.step, plugin, &it.text));
        triggers.dedup_by_key(|&mut (plugin, it)| (plugin, it.step));
        triggers
    }
}
