//! Groups stacks by the place that the user must change: hundreds of stacks have a few causes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use indexmap::{IndexMap, IndexSet};
use rtsan_core::blame::Blame;
use rtsan_core::finding::{Context, Finding, Frame, Source};

use super::stack::place;
use super::{Activity, Run, Stack, Tally, add, total};

pub struct Site<'a> {
    pub frame: Option<&'a Frame>,
    /// Whose it is, if none of the user's code led to it.
    pub third_party: Option<&'a str>,
    /// It does not fail the run.
    pub allowed: bool,
    /// The scan found it, and its calls were not made.
    pub reachable: bool,
    /// The tests or commands that reached it, with how often, the most frequent first.
    pub tests: Vec<(&'a str, u64)>,
    /// The most frequent first.
    pub stacks: Vec<(&'a Finding, &'a Tally)>,
    pub count: u64,
    /// The most frequent first.
    pub calls: Vec<Call<'a>>,
    /// The most affected first.
    pub contexts: Vec<(&'a Context, Frequency)>,
}

/// One function that a site calls.
#[derive(Default)]
pub struct Call<'a> {
    /// At least one, the most frequent first.
    pub findings: Vec<&'a Finding>,
    pub count: u64,
}

impl<'a> Call<'a> {
    pub fn finding(&self) -> &'a Finding {
        self.findings[0]
    }
}

/// A line stands for all its inlined copies and all instances of its template.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Line(&'a str, u32),
    Code((Option<&'a str>, u64)),
    Context(Option<&'a Context>),
}

impl<'a> Key<'a> {
    fn new(finding: &'a Finding, frame: Option<&'a Frame>) -> Self {
        let Some(frame) = frame else { return Self::Context(finding.context.as_ref()) };
        let line = frame.source.as_ref().and_then(|it| Some(Self::Line(&it.file, it.line?)));
        line.unwrap_or(Self::Code(place(frame)))
    }
}

/// The same for all findings in which one site calls one function.
pub fn call_identity(finding: &Finding) -> u64 {
    let call = (site_identity(finding), finding.kind, finding.call());
    BuildHasherDefault::<DefaultHasher>::new().hash_one(call)
}

/// The same for all findings at one site.
pub fn site_identity(finding: &Finding) -> u64 {
    let site = Key::new(finding, finding.call_site().map(AsRef::as_ref));
    BuildHasherDefault::<DefaultHasher>::new().hash_one(site)
}

impl Run {
    /// The user's own first, then each owner's, then those that are allowed, and then in that order
    /// those that are only reachable. Among those, the worst first:
    /// one call in every callback is worse than many calls in the first.
    pub fn sites(&self) -> Vec<Site<'_>> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for (Stack(finding), tally) in &self.stacks {
            let Blame { frame, third_party } = finding.blame();
            let list = (third_party, finding.allowed, finding.is_reachable());
            let key = (Key::new(finding, frame.map(AsRef::as_ref)), list);
            groups.entry(key).or_default().push((&**finding, tally));
        }
        let mut sites = Vec::from_iter(groups.into_values().map(|stacks| Site::new(self, stacks)));
        sites.sort_by_cached_key(|site| {
            Reverse((total(site.contexts.iter().map(|(_, it)| it.callbacks)), site.count))
        });
        let owners = IndexSet::<_>::from_iter(sites.iter().filter_map(|site| site.third_party));
        sites.sort_by_key(|it| {
            (it.reachable, it.allowed, it.third_party.map(|name| owners.get_index_of(name)))
        });
        sites
    }
}

impl<'a> Site<'a> {
    pub fn source(&self) -> Option<&'a Source> {
        self.frame?.source.as_ref()
    }

    /// Whether both are listed under one heading.
    pub fn is_listed_with(&self, other: &Self) -> bool {
        (self.reachable, self.allowed, self.third_party)
            == (other.reachable, other.allowed, other.third_party)
    }

    fn new(run: &Run, mut stacks: Vec<(&'a Finding, &'a Tally)>) -> Self {
        stacks.sort_by_key(|(_, tally)| Reverse(tally.count));
        let mut calls: IndexMap<_, Call<'_>> = IndexMap::new();
        let mut tests: IndexMap<&str, u64> = IndexMap::new();
        let mut tallies: BTreeMap<&Context, Vec<_>> = BTreeMap::new();
        for &(finding, tally) in &stacks {
            let call =
                calls.entry((finding.kind, &finding.function, &finding.system_call)).or_default();
            call.findings.push(finding);
            add(&mut call.count, tally.count);
            for (test, &count) in &tally.tests {
                add(tests.entry(test).or_default(), count);
            }
            if let Some(context) = &finding.context {
                tallies.entry(context).or_default().push((finding, tally));
            }
        }
        let mut calls = Vec::from_iter(calls.into_values());
        calls.sort_by_key(|call| Reverse(call.count));
        let mut contexts = Vec::from_iter(tallies.into_iter().map(|(context, tallies)| {
            (
                context,
                Frequency::new(&tallies, run.contexts.get(context), run.launches.len() as u64),
            )
        }));
        contexts.sort_by_key(|(_, frequency)| Reverse(frequency.callbacks));
        tests.sort_by(|_, one, _, other| other.cmp(one));
        let Blame { frame, third_party } = stacks[0].0.blame();
        Self {
            frame: frame.map(AsRef::as_ref),
            third_party,
            allowed: stacks[0].0.allowed,
            reachable: stacks[0].0.is_reachable(),
            tests: tests.into_iter().collect(),
            count: total(calls.iter().map(|call| call.count)),
            stacks,
            calls,
            contexts,
        }
    }
}

/// In how many of a context's callbacks a site was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency {
    /// Zero for a site that is only reachable.
    pub callbacks: u64,
    /// Two stacks may or may not have been in the same callback, so `callbacks` can be too low.
    pub exact: bool,
    pub last_callback: u64,
    /// All of the context's callbacks that were checked.
    pub checked: u64,
    /// As in [`Activity`].
    pub fewest_calls: Option<u64>,
}

impl Frequency {
    fn new(stacks: &[(&Finding, &Tally)], activity: Option<&Activity>, runs: u64) -> Self {
        // Stacks whose context had different callers cannot share a callback, so those add up. A
        // deep stack is cut short, so only the depth that they all have can tell them apart.
        let callers = Vec::from_iter(stacks.iter().map(|(it, _)| it.frames_outside_context()));
        let depth = callers.iter().map(|frames| frames.len()).min().unwrap_or(0);
        let mut most: HashMap<Vec<_>, u64> = HashMap::new();
        for (frames, (_, tally)) in callers.into_iter().zip(stacks) {
            let places = frames[..depth].iter().map(|frame| place(frame));
            let most = most.entry(places.collect()).or_insert(1);
            *most = tally.callbacks.max(*most);
        }
        let checked = activity.map_or(0, Activity::checked_calls).max(1);
        let callbacks = total(most.values().copied()).min(checked);
        let callbacks = if stacks[0].0.is_reachable() { 0 } else { callbacks };
        let last_callback = stacks.iter().map(|(_, it)| it.last_callback).fold(1, u64::max);
        let exact = most.len() == stacks.len()
            || callbacks == checked
            || callbacks == last_callback.saturating_mul(runs);
        let fewest_calls = activity.and_then(|activity| activity.fewest_calls);
        Self { callbacks, exact, last_callback, checked, fewest_calls }
    }
}
