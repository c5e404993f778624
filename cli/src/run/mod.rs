//! All that is known about a run, or about several merged. Every output is made from this alone.

mod cases;
mod contention;
mod coverage;
mod files;
mod gaps;
mod packages;
mod plugins;
mod profile;
mod revise;
mod sites;
mod stack;
mod threads;
mod timeline;

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use rtsan_core::finding::{Context, Finding};
use rtsan_core::status;
use rtsan_core::timing::Timing;
use serde::{Deserialize, Serialize};

pub use self::cases::{Case, CaseResult, command_line};
pub use self::contention::{Contention, Holder};
pub use self::coverage::{Coverage, Gap};
pub use self::files::{SourceFile, without_dots};
pub use self::plugins::{Fate, Judged, Plugin, Trigger, Verdict};
pub use self::profile::{Profile, SampledStack};
pub use self::sites::{Call, Frequency, Site, call_identity, site_identity};
pub use self::stack::{Stack, Tally};
pub use self::threads::Threads;
pub use self::timeline::Timeline;

#[derive(Debug, Default, PartialEq)]
pub struct Run {
    /// One, unless saved runs were merged.
    pub launches: Vec<Launch>,
    pub contexts: BTreeMap<Context, Activity>,
    /// What was not suppressed, in the order first seen. Some may be allowed.
    pub stacks: IndexMap<Stack, Tally>,
    pub suppressed: u64,
    /// By the rule's text.
    pub rules: IndexMap<String, RuleUse>,
    /// By the name that frames give.
    pub files: BTreeMap<String, SourceFile>,
    /// By name.
    pub cases: IndexMap<String, Case>,
    pub plugins: Vec<Plugin>,
    /// The package that has a module's debug symbols, by the module's path.
    pub debug_packages: BTreeMap<String, String>,
    pub timeline: Timeline,
    pub threads: Threads,
    /// Sentences about what was not checked.
    pub unchecked: IndexSet<String>,
    /// Sentences about what went wrong on our side.
    pub failures: IndexSet<String>,
}

/// One start of `rtsan-run`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<String>,
    pub duration_ms: u64,
    pub ending: Ending,
    pub allow_empty: bool,
    /// The status that its violations call for, if it had any.
    pub violation_status: Option<i32>,
}

/// How the command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "how", content = "number")]
pub enum Ending {
    Exited(i32),
    Signaled(i32),
    /// We ended it, for `--duration` or `--halt`, which is not its failure.
    Stopped,
    /// It died of the user's Ctrl-C, or of a signal that we passed on.
    Interrupted(i32),
}

impl Ending {
    /// Whether a process can end so. Any other number would be cut to a byte when we exit.
    pub fn is_possible(self) -> bool {
        match self {
            Self::Exited(status) => u8::try_from(status).is_ok(),
            Self::Signaled(signal) | Self::Interrupted(signal) => (1..128).contains(&signal),
            Self::Stopped => true,
        }
    }

    /// As a shell would give it.
    fn status(self) -> i32 {
        match self {
            Self::Exited(status) => status,
            Self::Signaled(signal) | Self::Interrupted(signal) => signal.saturating_add(128),
            Self::Stopped => 0,
        }
    }
}

/// What a context did, in every process and every load of its plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub calls: u64,
    /// Those of `calls` that `--warmup` left unchecked.
    pub warmup_calls: u64,
    /// Calls of kind `wake` that were only counted.
    pub wakes: u64,
    /// Calls that returned with the floating-point mode changed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub mode_changes: u64,
    /// Counted only with `--timing`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub failed_try_locks: u64,
    pub timing: Option<Timing>,
    #[serde(default, skip_serializing_if = "Profile::is_empty")]
    pub profile: Profile,
    /// The calls in the process that made the fewest, if any did. Each numbers its calls anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fewest_calls: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scan: Option<Coverage>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Activity {
    pub fn checked_calls(&self) -> u64 {
        self.calls.saturating_sub(self.warmup_calls)
    }

    pub fn merge(&mut self, other: &Self) {
        add(&mut self.calls, other.calls);
        add(&mut self.warmup_calls, other.warmup_calls);
        add(&mut self.wakes, other.wakes);
        add(&mut self.failed_try_locks, other.failed_try_locks);
        add(&mut self.mode_changes, other.mode_changes);
        self.fewest_calls = self.fewest_calls.into_iter().chain(other.fewest_calls).min();
        if let Some(coverage) = &other.scan {
            self.scan.get_or_insert_default().merge(coverage);
        }
        other.profile.0.iter().for_each(|stack| self.profile.add(stack));
        if let Some(timing) = &other.timing {
            self.timing.get_or_insert_default().merge(timing);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleUse {
    /// The file and line of the rule.
    pub origin: String,
    /// How many violations it matched, whether or not another rule did too.
    pub count: u64,
}

/// Why a run has the status that it has, from the reason that counts most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    ProgramFailed(Ending),
    OwnFailure,
    /// A plugin crashed, hung or refused to load, which has this status.
    PluginFailed(i32),
    Violations,
    NothingChecked,
    Passed,
}

impl Run {
    pub fn outcome(&self) -> Outcome {
        let is_unchecked =
            self.checked_calls() == 0 || self.plugins.iter().any(Plugin::is_unchecked);
        let mut endings = self.launches.iter().map(|launch| launch.ending);
        if let Some(ending) = endings.find(|ending| ending.status() != 0) {
            Outcome::ProgramFailed(ending)
        } else if !self.failures.is_empty() {
            Outcome::OwnFailure
        } else if let Some(status) = self.plugins.iter().filter_map(|it| it.fate.status()).min() {
            Outcome::PluginFailed(status)
        } else if self.has_violations() || self.plugins.iter().any(Plugin::fails_on_nan) {
            Outcome::Violations
        } else if is_unchecked && !self.allows_empty() {
            Outcome::NothingChecked
        } else {
            Outcome::Passed
        }
    }

    pub fn status(&self) -> i32 {
        match self.outcome() {
            Outcome::ProgramFailed(ending) => ending.status(),
            Outcome::OwnFailure => status::OWN_FAILURE,
            Outcome::PluginFailed(status) => status,
            Outcome::Violations => {
                let asked = self.launches.iter().filter_map(|launch| launch.violation_status);
                asked.reduce(first_failure).unwrap_or(status::VIOLATIONS)
            }
            Outcome::NothingChecked => status::NOTHING_CHECKED,
            Outcome::Passed => 0,
        }
    }

    pub fn allows_empty(&self) -> bool {
        self.launches.iter().all(|launch| launch.allow_empty)
    }

    /// The findings that fail the run.
    pub fn failing(&self) -> impl Iterator<Item = (&Finding, &Tally)> {
        let findings = self.stacks.iter().map(|(stack, tally)| (&*stack.0, tally));
        findings.filter(|(finding, _)| !finding.allowed)
    }

    pub fn has_violations(&self) -> bool {
        self.failing().next().is_some()
    }

    pub fn violations(&self) -> u64 {
        total(self.failing().filter(|(it, _)| !it.is_reachable()).map(|(_, tally)| tally.count))
    }

    /// It is 0 if plugins were only started and stopped, which says nothing about their audio.
    pub fn checked_calls(&self) -> u64 {
        let mut checked = self.contexts.iter().filter(|(_, it)| it.checked_calls() > 0);
        if checked.all(|(context, _)| context.is_beside_audio()) {
            return 0;
        }
        total(self.contexts.values().map(Activity::checked_calls))
    }

    /// Adds `other`, as if one command had done both.
    pub fn merge(&mut self, other: Self) {
        self.launches.extend(other.launches);
        for (context, activity) in other.contexts {
            self.contexts.entry(context).or_default().merge(&activity);
        }
        for (stack, tally) in other.stacks {
            self.stacks.entry(stack).or_default().merge(tally);
        }
        add(&mut self.suppressed, other.suppressed);
        for (text, RuleUse { origin, count }) in other.rules {
            add(&mut self.rules.entry(text).or_insert(RuleUse { origin, count: 0 }).count, count);
        }
        for (name, file) in other.files {
            self.files.entry(name).or_default().merge(file);
        }
        for (name, case) in other.cases {
            self.cases.entry(name).and_modify(|known| known.merge(case.clone())).or_insert(case);
        }
        self.plugins.extend(other.plugins);
        self.debug_packages.extend(other.debug_packages);
        self.timeline.merge(&other.timeline);
        self.threads.merge(other.threads);
        self.unchecked.extend(other.unchecked);
        self.failures.extend(other.failures);
    }
}

/// `exitcode=0` in one process does not excuse another.
pub fn first_failure(first: i32, second: i32) -> i32 {
    if first == 0 { second } else { first }
}

/// Counts come from memory that the program can overwrite and from files, so they may be anything.
pub fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}

pub fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}
