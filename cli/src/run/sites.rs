//! Groups stacks by the place that the user must change: hundreds of stacks have a few causes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use rtsan_core::finding::{Context, Finding, Frame, Source};
use rtsan_core::kind::Kind;

use super::stack::place;
use super::{Activity, Run, Tally, add, total};

pub struct Site<'a> {
    pub frame: Option<&'a Frame>,
    /// The most frequent first.
    pub stacks: Vec<(&'a Finding, Tally)>,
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

impl Run {
    /// Worst first: one call in every callback is worse than many calls in the first.
    pub fn sites(&self) -> Vec<Site<'_>> {
        let mut groups: IndexMap<Key<'_>, Vec<_>> = IndexMap::new();
        for (stack, &tally) in &self.stacks {
            let key = Key::new(&stack.0, stack.0.call_site().map(AsRef::as_ref));
            groups.entry(key).or_default().push((&*stack.0, tally));
        }
        let mut sites = Vec::from_iter(groups.into_values().map(|stacks| Site::new(self, stacks)));
        sites.sort_by_cached_key(|site| {
            Reverse((total(site.contexts.iter().map(|(_, it)| it.callbacks)), site.count))
        });
        sites
    }
}

impl<'a> Site<'a> {
    pub fn source(&self) -> Option<&'a Source> {
        self.frame?.source.as_ref()
    }

    fn new(run: &Run, mut stacks: Vec<(&'a Finding, Tally)>) -> Self {
        stacks.sort_by_key(|(_, tally)| Reverse(tally.count));
        let mut calls: IndexMap<(Kind, &str), Call<'_>> = IndexMap::new();
        let mut tallies: BTreeMap<&Context, Vec<_>> = BTreeMap::new();
        for &(finding, tally) in &stacks {
            let call = calls.entry((finding.kind, &finding.function)).or_default();
            call.findings.push(finding);
            add(&mut call.count, tally.count);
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
        Self {
            frame: stacks[0].0.call_site().map(AsRef::as_ref),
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
    pub callbacks: u64,
    /// Two stacks may or may not have been in the same callback, so `callbacks` can be too low.
    pub exact: bool,
    pub last_callback: u64,
    /// All of the context's callbacks that were checked.
    pub checked: u64,
    /// Each run numbers its callbacks anew.
    pub runs: u64,
}

impl Frequency {
    fn new(stacks: &[(&Finding, Tally)], activity: Option<&Activity>, runs: u64) -> Self {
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
        let last_callback = stacks.iter().map(|(_, it)| it.last_callback).fold(1, u64::max);
        let exact = most.len() == stacks.len()
            || callbacks == checked
            || callbacks == last_callback.saturating_mul(runs);
        Self { callbacks, exact, last_callback, checked, runs }
    }
}
