//! The threads that a run saw and did not check.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::command_line;

const MOST_NAMED: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Threads {
    /// The names that threads took.
    pub names: BTreeSet<String>,
    /// Why each of those that were not checked looks real-time, by its name.
    pub left: BTreeMap<String, String>,
    /// Real-time threads that never waited twice in the same way, and so had no cycle.
    pub without_cycles: BTreeSet<String>,
}

impl Threads {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn merge(&mut self, other: Self) {
        self.names.extend(other.names);
        self.left.extend(other.left);
        self.without_cycles.extend(other.without_cycles);
    }

    /// A sentence for each.
    pub fn gaps(&self) -> impl Iterator<Item = String> {
        let left = self.left.iter().map(|(name, reason)| {
            format!("the thread {name} looks real-time, since {reason}; {} checks it", flag(name))
        });
        left.chain(self.without_cycles.iter().map(|name| {
            format!(
                "the real-time thread {name} never came back to a wait, so it had no cycle; \
                 --realtime FUNCTION checks all that a function does"
            )
        }))
    }

    /// The same in a few words, for the last line.
    pub fn gaps_in_short(&self) -> Option<String> {
        let left = self.left.keys().map(|name| format!("{name} ({})", flag(name)));
        let without_cycles = self.without_cycles.iter().map(|name| format!("{name} (no cycle)"));
        let all = Vec::from_iter(left.chain(without_cycles));
        let noun = if all.len() == 1 { "thread" } else { "threads" };
        (!all.is_empty()).then(|| format!("{noun} not checked: {}", listed(all)))
    }

    /// A sentence with the names that `--realtime-thread` could be given, the likeliest first.
    pub fn candidates(&self) -> Option<String> {
        let names = IndexSet::<_>::from_iter(self.left.keys().chain(&self.names).cloned());
        (!names.is_empty())
            .then(|| format!("These threads were seen: {}.", listed(Vec::from_iter(names))))
    }
}

fn flag(name: &str) -> String {
    command_line(&["--realtime-thread".into(), name.into()])
}

fn listed(mut items: Vec<String>) -> String {
    if items.len() > MOST_NAMED {
        let more = items.split_off(MOST_NAMED).len();
        items.push(format!("and {more} more"));
    }
    items.join(", ")
}
