//! The tests, commands and plugins of a run, each of which passes or fails by itself.

use indexmap::IndexMap;
use rtsan_core::report::printable;
use serde::{Deserialize, Serialize};

use super::{Run, Site};

/// Something that was checked. A finding is part of the case that its [`Tally`](super::Tally)
/// names, so a case needs an entry in [`Run::cases`] only to show when it has no finding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// Why it fails, whatever its findings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Why it was not checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

impl Case {
    pub fn merge(&mut self, other: Self) {
        self.error = self.error.take().or(other.error);
        self.skipped = self.skipped.take().and(other.skipped);
    }
}

/// A case and the sites that it reached, each with how often.
#[derive(Default)]
pub struct CaseResult<'a> {
    pub case: Option<&'a Case>,
    pub sites: Vec<(&'a Site<'a>, u64)>,
}

impl Run {
    /// By name: those with findings first, in the order of `sites`.
    pub fn results<'a>(&'a self, sites: &'a [Site<'a>]) -> IndexMap<String, CaseResult<'a>> {
        let mut results = IndexMap::<String, CaseResult<'_>>::new();
        for site in sites {
            let unnamed = site.tests.is_empty().then(|| (self.command_line(), site.count));
            let named = site.tests.iter().map(|&(name, count)| (name.to_owned(), count));
            for (name, count) in named.chain(unnamed) {
                results.entry(name).or_default().sites.push((site, count));
            }
        }
        for (name, case) in &self.cases {
            results.entry(name.clone()).or_default().case = Some(case);
        }
        results
    }

    /// Of the first launch.
    pub fn command_line(&self) -> String {
        self.launches.first().map(|launch| command_line(&launch.command)).unwrap_or_default()
    }
}

/// A command as it would be typed.
pub fn command_line(command: &[String]) -> String {
    let quote = |word: &String| {
        let word = printable(word);
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_./=:,+@".contains(letter);
        match shlex::try_quote(&word) {
            Ok(quoted) if word.is_empty() || !word.chars().all(is_plain) => quoted.into_owned(),
            _ => word.to_string(),
        }
    };
    Vec::from_iter(command.iter().map(quote)).join(" ")
}
