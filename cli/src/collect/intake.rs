//! Takes each record as it comes, and adds it all up at the end.

mod locks;
mod reachable;
mod samples;
mod unfinished;

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use indexmap::{IndexMap, IndexSet};
use rtsan_core::channel::{Body, Channel, Damage, Entry, EntryId, Full};
use rtsan_core::finding;
use rtsan_core::kind::Kind;
use rtsan_core::record::{
    Context, Location, Lock, Notice, Progress, Record, Topic, Verdict, Violation,
};
use rtsan_core::report::Log;
use rtsan_core::resolve::Resolver;
use rtsan_core::timing::{self, NO_BUDGET};

use super::clock::Clock;
use super::counters::Counters;
use super::hangs::Hangs;
use super::host_frames::HostFrames;
use super::processes::Processes;
use super::test_names::TestNames;
use super::violations::{Sighting, Violations};
use crate::output::words::counted;
use crate::output::{Console, debuginfod};
use crate::run::{Activity, Run, total};
use crate::scan::Scans;

#[derive(Default)]
pub struct Collected {
    pub run: Run,
    pub console: Console,
    pub sightings: Vec<Sighting>,
    pub duration_ms: u64,
    pub violation_status: Option<i32>,
}

pub struct Intake {
    channel: &'static Channel,
    pub clock: Clock,
    pub console: Console,
    pub violations: Violations,
    pub hangs: Hangs,
    pub run: Run,
    pub host_frames: Option<HostFrames>,
    /// The counters of the contexts that are the built-in host's own threads, which are left out.
    host_threads: IndexMap<EntryId, &'static [AtomicU64]>,
    processes: Processes,
    resolver: Resolver,
    scans: Scans,
    test_names: TestNames,
    counters: Counters,
    locks: locks::Locks,
    samples: Vec<samples::LiveSamples>,
    contexts: IndexMap<EntryId, LiveContext>,
    /// The patterns of functions and threads that matched something.
    matched: IndexSet<String>,
    /// The violations of whole threads that may yet turn out to lie in no cycle.
    held: IndexSet<EntryId>,
    /// The timing figures that a context has been given. Equal contexts share theirs.
    counted_figures: HashSet<EntryId>,
    /// Calls from now on are not checked, so they are not counted either.
    is_time_up: bool,
    undecodable: bool,
}

struct LiveContext {
    context: finding::Context,
    counters: &'static [AtomicU64],
    code: Location,
    /// As it was when the checking ended.
    activity: Option<Activity>,
}

impl Intake {
    pub fn new(
        channel: &'static Channel,
        clock: Clock,
        processes: Processes,
        violations: Violations,
    ) -> Self {
        let mut intake = Self {
            channel,
            clock,
            console: Console::default(),
            violations,
            run: Run::default(),
            host_frames: None,
            host_threads: IndexMap::new(),
            processes,
            resolver: debuginfod::resolver(),
            scans: Scans::new(channel),
            test_names: TestNames::default(),
            counters: Counters::new(clock),
            locks: locks::Locks::default(),
            samples: Vec::new(),
            contexts: IndexMap::new(),
            matched: IndexSet::new(),
            hangs: Hangs::new(channel),
            held: IndexSet::new(),
            counted_figures: HashSet::new(),
            is_time_up: false,
            undecodable: false,
        };
        intake.console.print(Log::Stderr, intake.processes.take_messages());
        intake
    }

    pub fn take(&mut self, Entry { id, counters }: Entry<'static>, body: &Body) {
        match (body.record(), counters.first_chunk()) {
            (Ok(Record::Flags(_) | Record::Module(_) | Record::Figures(_)), _) => {}
            (Ok(Record::Process(process)), _) => {
                let failure = self.processes.add(id, &process).err();
                self.run.failures.extend(failure.map(|error| error.to_string()));
                self.console.print(Log::Stderr, self.processes.take_messages());
            }
            (Ok(Record::Context(context)), _) if counters.len() >= Context::COUNTERS => {
                // Now, since a test's executable may be gone by the end.
                let (code, context) = (context.code, self.resolver.context(self.channel, &context));
                if self.host_frames.as_ref().is_some_and(|it| it.is_own_thread(&context)) {
                    self.host_threads.insert(id, counters);
                    return;
                }
                let activity = self.is_time_up.then(Activity::default);
                self.contexts.insert(id, LiveContext { context, counters, code, activity });
            }
            (Ok(Record::Progress(progress)), _) if counters.len() >= Progress::COUNTERS => {
                self.hangs.follow(progress, counters);
            }
            (Ok(Record::Violation(_)), Some(counters))
                if Verdict::of(counters) == Verdict::Held =>
            {
                _ = self.held.insert(id)
            }
            (Ok(Record::Confirmed(id)), _) => {
                if self.held.shift_remove(&id) {
                    self.judge_entry(id, |_| true);
                }
            }
            (Ok(Record::Violation(violation)), Some(counters)) => self.judge(&violation, counters),
            (Ok(Record::Pause(pause)), _) => self.scan(&pause),
            (Ok(Record::Lock(lock)), _) if counters.len() >= Lock::COUNTERS => {
                self.add_lock(lock, counters)
            }
            (Ok(Record::Holder(holder)), _) if !counters.is_empty() => {
                self.add_holder(&holder, &counters[0])
            }
            (Ok(Record::Samples(samples)), _) => self.add_samples(&samples, counters),
            (Ok(Record::Notice(notice)), _) => self.note(&notice),
            _ => self.undecodable = true,
        }
    }

    fn note(&mut self, &Notice { topic, text, .. }: &Notice<'_>) {
        match topic {
            Topic::Unchecked => self.run.unchecked.insert(text.into()),
            Topic::Failure => self.run.failures.insert(text.into()),
            Topic::Matched => self.matched.insert(text.into()),
            Topic::ThreadName => self.run.threads.names.insert(text.into()),
            Topic::ThreadLeft => {
                let (name, reason) = text.rsplit_once('\t').unwrap_or((text, ""));
                self.run.threads.left.insert(name.into(), reason.into()).is_none()
            }
        };
    }

    fn judge(
        &mut self,
        violation: &Violation<'_>,
        counters: &'static [AtomicU64; Violation::COUNTERS],
    ) {
        if violation.context.is_some_and(|id| self.host_threads.contains_key(&id)) {
            return counters[Violation::VERDICT].store(Verdict::Suppressed as u64, Release);
        }
        let without_host = self.host_frames.as_mut().map(|it| it.remove(self.channel, violation));
        let violation = without_host.as_ref().unwrap_or(violation);
        let settings = self.processes.get(violation.process);
        let symbolize = settings.suppressions.needs_symbols()
            || settings.options.allow_third_party
            || (settings.options.symbolize && !violation.captured);
        let mut finding = self.resolver.finding(self.channel, violation, symbolize);
        // Without symbols, its name would differ from the one that has the calls.
        if let Some(live) = violation.context.and_then(|id| self.contexts.get(&id)) {
            finding.context = Some(live.context.clone());
        }
        finding.apply_third_party(&settings.options);
        finding.apply_policy(&settings.options);
        finding.test = self.test_names.of(&finding);
        self.scans.note(&finding);
        self.violations.add(violation, finding, counters, settings, &mut self.console);
    }

    pub fn sample(&mut self, even_if_early: bool) {
        if even_if_early || self.violations.is_sample_due() {
            self.violations.sample(&self.counters);
        }
        if self.console.is_idle() {
            self.violations.print_repeats(&mut self.console);
        }
    }

    pub fn calls(&self) -> u64 {
        total(self.contexts.values().map(|live| self.counters.calls(live.counters)))
    }

    /// Notes how things stand at the end of `--duration`.
    pub fn call_time(&mut self) {
        self.hangs.last_look();
        self.stop_counting();
        self.is_time_up = true;
    }

    fn stop_counting(&mut self) {
        for live in self.contexts.values_mut() {
            if live.activity.is_some() {
                continue;
            }
            let figures = EntryId::from_word(live.counters[Context::FIGURES].load(Relaxed));
            let figures = figures.filter(|&id| self.counted_figures.insert(id));
            let figures = figures.and_then(|id| self.channel.figures(id));
            live.activity = Some(self.counters.activity(live.counters, figures));
            if live.counters[Context::UNPACED_THREADS].load(Relaxed) > 0 {
                self.run.threads.without_cycles.insert(live.context.name.clone());
            }
        }
    }

    pub fn finish(mut self, damage: Damage) -> Collected {
        self.stop_counting();
        self.judge_held();
        self.judge_hangs();
        self.run.rules = std::mem::take(&mut self.processes.rules);
        self.violations.sample(&self.counters);
        self.violations.print_repeats(&mut self.console);
        self.violations.print_statistics(&self.processes, &self.counters, &mut self.console);
        let sightings = self.violations.sightings(&self.counters);
        let mut violation_status = self.violations.move_into(&mut self.run, &self.counters);
        self.explain_locks();
        self.add_passing_commands();
        for LiveContext { context, activity, .. } in self.contexts.values() {
            let total = self.run.contexts.entry(context.clone()).or_default();
            activity.iter().for_each(|activity| total.merge(activity));
        }
        self.add_profiles();
        // A thread has one for each name that it has had, and for any while at real-time priority.
        self.run.contexts.retain(|context, activity| {
            let has_findings =
                || self.run.stacks.keys().any(|it| it.0.context.as_ref() == Some(context));
            !context.is_thread() || activity.calls > 0 || has_findings()
        });
        self.add_reachable(&mut violation_status);
        // After a failure, such as a function that cannot be hooked, this would only mislead.
        if self.run.failures.is_empty() {
            self.run.failures.extend(self.processes.unmatched(&self.matched, &self.run.threads));
        }
        if self.lacks_budgets() {
            self.run.failures.insert(NO_BUDGET.into());
        }
        self.tell_losses(damage);
        let duration_ms = self.clock.elapsed_ms();
        self.run.timeline.cover(duration_ms);
        self.run.read_sources();
        self.run.find_debug_packages();
        // Unmapping every debug file takes longer than the exit that follows.
        std::mem::forget(self.resolver);
        Collected { run: self.run, console: self.console, sightings, duration_ms, violation_status }
    }

    /// A process that had findings is a case already, or its tests are.
    fn add_passing_commands(&mut self) {
        let commands = self.processes.all().map(|settings| &settings.command);
        for command in commands.filter(|it| !self.violations.commands.contains(*it)) {
            self.run.cases.entry(command.to_string()).or_default();
        }
    }

    /// Whether a deadline is a share of the budget, and no call that was measured had one.
    fn lacks_budgets(&self) -> bool {
        self.processes.all().any(|settings| settings.options.needs_budgets())
            && timing::lack_budgets(self.run.contexts.values().filter_map(|it| it.timing.as_ref()))
            && !self.run.stacks.keys().any(|stack| stack.0.kind == Kind::Deadline)
    }

    fn tell_losses(&mut self, damage: Damage) {
        let dropped = self.counters.believe(self.channel.dropped(), 0);
        if dropped > 0 {
            let dropped = counted(dropped, "violation");
            self.run.failures.insert(format!("{dropped} could not be recorded: {Full}"));
        }
        let lost = self.counters.believe(self.channel.lost_contexts(), 0);
        if lost > 0 {
            let lost = counted(lost, "context");
            self.run.failures.insert(format!("the calls of {lost} could not be counted: {Full}"));
        }
        if damage.overwritten || self.undecodable || self.counters.were_overwritten() {
            self.run.failures.insert(
                "the program overwrote the shared memory that holds the findings, so some may be \
                 lost or miscounted: look for a stray write"
                    .into(),
            );
        }
        if damage.unfinished > 0 {
            let records = counted(damage.unfinished, "record");
            let sentence =
                format!("a process ended halfway through {records}, perhaps of a violation");
            // It can only have been one more reason to fail.
            match self.run.has_violations() {
                true => self.run.unchecked.insert(sentence),
                false => self.run.failures.insert(sentence),
            };
        }
    }
}
