//! From chains of addresses to findings, and which of those the run has made itself.

use std::collections::{HashMap, HashSet};

use rtsan_core::channel::{Channel, EntryId};
use rtsan_core::finding::{Context, Finding};
use rtsan_core::kind::Kind;
use rtsan_core::options::Options;
use rtsan_core::record::{self, Event, Location, Violation};
use rtsan_core::resolve::Resolver;
use rtsan_scan::{Call, Chain, MOST_INSTRUCTIONS, Obstacle, Reach};

use super::process::Modules;
use crate::run::{Coverage, Gap, site_identity};

/// One context in one process, as in a [`record::Pause`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub process: EntryId,
    pub pid: u32,
    pub context: EntryId,
}

/// A reachable call, before it is known whether the run makes it.
pub struct Candidate {
    pub finding: Finding,
    /// The kind that it would have in the run.
    kind: Kind,
    /// The call site that the run would show, where a tail call leaves no frame. None if the chain
    /// has only those.
    site_in_run: Option<u64>,
    /// As in a [`Chain`].
    function: usize,
}

impl Candidate {
    /// Equal for calls that are listed only once: those of one kind on one line, or without source
    /// lines, those of one function from one function.
    pub fn group(&self) -> (u64, Kind, String) {
        match self.finding.call_site().is_some_and(|frame| frame.source.is_some()) {
            true => (site_identity(&self.finding), self.kind, String::new()),
            false => (self.function as u64, self.kind, self.finding.function.clone()),
        }
    }
}

/// The calls that the run has made, suppressed ones too.
#[derive(Default)]
pub struct Made {
    /// The functions, by call site and kind.
    calls: HashMap<(u64, Kind), HashSet<String>>,
    /// The functions, by context.
    contexts: HashMap<Option<Context>, HashSet<String>>,
}

impl Made {
    pub fn add(&mut self, finding: &Finding) {
        if matches!(finding.event, Event::LibraryCall | Event::SystemCall | Event::BlockingCall) {
            let functions = self.calls.entry((site_identity(finding), finding.kind)).or_default();
            functions.insert(finding.function.clone());
            let functions = self.contexts.entry(finding.context.clone()).or_default();
            functions.insert(finding.function.clone());
        }
    }

    /// The function may differ, as the run sees the `malloc` inside an `operator new`.
    pub fn has(&self, Candidate { finding, kind, site_in_run, .. }: &Candidate) -> bool {
        let is_same =
            |made: &HashSet<String>| *kind == Kind::Alloc || made.contains(&finding.function);
        self.calls.contains_key(&(site_identity(finding), *kind))
            || match site_in_run {
                Some(site) => self.calls.get(&(*site, *kind)).is_some_and(is_same),
                None => self
                    .contexts
                    .get(&finding.context)
                    .is_some_and(|it| it.contains(&finding.function)),
            }
    }

    pub fn has_any_in(&self, context: &Context) -> bool {
        self.contexts.contains_key(&Some(context.clone()))
    }
}

pub struct Describer<'a> {
    pub channel: &'a Channel,
    pub resolver: &'a mut Resolver,
    pub modules: &'a Modules,
    pub origin: Origin,
    pub context: &'a Context,
    pub options: &'a Options,
}

impl Describer<'_> {
    pub fn describe(&mut self, reach: &Reach) -> (Vec<Candidate>, Coverage) {
        let (policy, is_annotated) =
            (self.options.policy, self.context.api == record::Context::ANNOTATED);
        let mut owners = HashMap::new();
        let is_own = |site| *owners.entry(site).or_insert_with(|| self.is_own(site));
        let chains = reach.chains(|call| policy.fails(call.kind, is_annotated), is_own);
        let candidates = chains.iter().map(|chain| self.candidate(chain)).collect();
        let gaps =
            reach.gaps.iter().map(|(address, obstacle)| self.gap(*address, obstacle)).collect();
        let (followed, fatal_paths) = (reach.followed as u64, reach.fatal as u64);
        (candidates, Coverage { followed, fatal_paths, gaps, ..Coverage::default() })
    }

    /// What the runtime would report for `call` with this stack.
    fn finding(&mut self, call: &Call, sites: impl Iterator<Item = u64>) -> Finding {
        let in_runtime = self.modules.in_runtime();
        let stub = (call.event == Event::LibraryCall).then_some(in_runtime);
        // With our wrapper on it, a stack gets back a callback that has left by a tail call.
        let wrapper = (!self.context.is_thread()).then_some(in_runtime);
        let sites = sites.map(|site| self.modules.locate(site));
        let frames: Vec<Location> = stub.into_iter().chain(sites).chain(wrapper).collect();
        let violation = Violation {
            event: call.event,
            kind: call.kind,
            function: call.function.as_bytes(),
            system_call: "",
            circumstance: None,
            process: self.origin.process,
            pid: self.origin.pid,
            thread_id: 0,
            thread_name: b"",
            context: Some(self.origin.context),
            time_ns: 0,
            captured: false,
            signal_frame: None,
            frames: frames.into(),
        };
        let mut finding = self.resolver.finding(self.channel, &violation, true);
        finding.context = Some(self.context.clone());
        finding.apply_third_party(self.options);
        finding
    }

    /// A finding for whatever the context does at `site`.
    fn at(&mut self, site: u64) -> Finding {
        let call =
            Call { event: Event::SystemCall, kind: Kind::Reachable, function: String::new() };
        self.finding(&call, [site].into_iter())
    }

    /// Whether a violation at `site` would be blamed on the user's code there.
    fn is_own(&mut self, site: u64) -> bool {
        let finding = self.at(site);
        let blame = finding.blame();
        blame.third_party.is_none()
            && blame.frame.is_some_and(|it| it.address == site && !it.is_system())
    }

    fn candidate(&mut self, Chain { call, steps, function, .. }: &Chain) -> Candidate {
        let frames = steps.iter().filter(|step| !step.is_tail).map(|step| step.site);
        let site_in_run = frames.clone().next().map(|_| site_identity(&self.finding(call, frames)));
        let mut finding = self.finding(call, steps.iter().map(|step| step.site));
        finding.kind = Kind::Reachable;
        finding.allowed |= !self.options.policy.fails(Kind::Reachable, false);
        Candidate { finding, kind: call.kind, site_in_run, function: *function }
    }

    fn gap(&mut self, address: u64, obstacle: &Obstacle) -> Gap {
        let cause = match obstacle {
            Obstacle::IndirectCall => None,
            Obstacle::Undecodable => Some("it cannot be decoded".into()),
            Obstacle::Unreadable(module, cause) => {
                Some(format!("{}: {cause}", self.modules.path(*module).display()))
            }
            Obstacle::TooMuchCode => {
                Some(format!("the scan stops at {MOST_INSTRUCTIONS} instructions"))
            }
        };
        let finding = self.at(address);
        let blamed = finding.call_site().filter(|frame| frame.address == address);
        Gap { cause, place: blamed.or(finding.stack.first()).cloned() }
    }
}
