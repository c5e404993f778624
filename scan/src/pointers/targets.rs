//! The targets that were found.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

/// What is known about the indirect calls of one context, from all its pauses so far.
#[derive(Default)]
pub struct Targets {
    by_site: FxHashMap<u64, BTreeSet<u64>>,
    /// For each site, whether a target was found when its function was called from some other site.
    callers: FxHashMap<u64, FxHashMap<u64, bool>>,
    pub(super) steps: usize,
}

impl Targets {
    /// The work that it took to find them, in about as many steps as instructions.
    pub fn steps(&self) -> usize {
        self.steps
    }

    pub(super) fn add(&mut self, site: u64, caller: u64, target: Option<u64>) {
        *self.callers.entry(site).or_default().entry(caller).or_default() |= target.is_some();
        self.by_site.entry(site).or_default().extend(target);
    }

    pub(crate) fn of(&self, site: u64) -> impl Iterator<Item = u64> {
        self.by_site.get(&site).into_iter().flatten().copied()
    }

    pub(crate) fn is_followed(&self, site: u64) -> bool {
        self.callers.get(&site).is_some_and(|callers| callers.values().all(|&found| found))
    }
}
