//! Gives each violation its verdict and its report, and follows its counters from then on.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

use indexmap::IndexMap;
use rtsan_core::finding::Finding;
use rtsan_core::kind::Kind;
use rtsan_core::options::Options;
use rtsan_core::record::{Event, Verdict, Violation};
use rtsan_core::report::{Log, statistics};
use rtsan_core::status;

use super::clock::Clock;
use super::counters::Counters;
use super::processes::{Processes, Settings};
use crate::output::{Console, Detail, Selection};
use crate::run::{Run, Stack, Tally, Timeline, add, first_failure, total};

/// Keeps sampling to a few percent of a processor, however many stacks there are.
const STACKS_SAMPLED_PER_MS: u64 = 2000;

type Live = &'static [AtomicU64; Violation::COUNTERS];

pub struct Violations {
    clock: Clock,
    detail: Detail,
    on_halt: Arc<dyn Fn(u32) + Send + Sync>,
    stacks: IndexMap<Stack, Tally>,
    reported: Vec<Reported>,
    suppressed: Vec<Suppressed>,
    repeats: Vec<Repeats>,
    /// Which of `stacks` went where.
    printed: HashSet<(usize, Log)>,
    selection: Selection,
    /// Of the processes that had findings.
    pub commands: HashSet<Arc<str>>,
    status: Option<i32>,
    timeline: Timeline,
    sampled_ms: u64,
}

/// One process's entry for a stack.
struct Reported {
    counters: Live,
    /// In `stacks`.
    stack: usize,
    kind: Kind,
    allowed: bool,
    test: Arc<str>,
    /// Of the process whose options apply.
    pid: u32,
    time_ns: u64,
    /// As last sampled.
    count: u64,
}

/// When one process first had a stack, and how often from then on.
pub struct Sighting {
    /// In the run's stacks.
    pub stack: usize,
    pub pid: u32,
    pub time_ns: u64,
    pub count: u64,
    pub callbacks: u64,
}

struct Suppressed {
    counters: Live,
    pid: u32,
    rules: Vec<String>,
}

/// What `suppress_equal_stacks=false` needs to print a report again.
struct Repeats {
    /// In `reported`.
    entry: usize,
    finding: Arc<Finding>,
    options: Arc<Options>,
    printed: u64,
}

impl Violations {
    pub fn new(
        clock: Clock,
        detail: Detail,
        on_halt: impl Fn(u32) + Send + Sync + 'static,
    ) -> Self {
        Self {
            clock,
            detail,
            on_halt: Arc::new(on_halt),
            stacks: IndexMap::new(),
            reported: Vec::new(),
            suppressed: Vec::new(),
            repeats: Vec::new(),
            printed: HashSet::new(),
            selection: Selection::default(),
            commands: HashSet::new(),
            status: None,
            timeline: Timeline::default(),
            sampled_ms: 0,
        }
    }

    pub fn add(
        &mut self,
        violation: &Violation<'_>,
        mut finding: Finding,
        counters: Live,
        settings: &Settings,
        console: &mut Console,
    ) {
        let give_verdict =
            |verdict: Verdict| counters[Violation::VERDICT].store(verdict as u64, Release);
        let (pid, options) = (settings.pid, settings.options.clone());
        let rules = settings.suppressions.all_matching(&finding);
        if violation.captured {
            return give_verdict(if rules.is_empty() && !finding.allowed {
                Verdict::Reported
            } else {
                Verdict::Suppressed
            });
        }
        if !rules.is_empty() {
            let rules = HashSet::<_>::from_iter(rules.iter().map(ToString::to_string));
            self.suppressed.push(Suppressed { counters, pid, rules: Vec::from_iter(rules) });
            return give_verdict(Verdict::Suppressed);
        }

        let test = finding.test.as_deref().map_or_else(|| settings.command.clone(), Arc::from);
        finding.test = finding.test.or_else(|| settings.is_child.then(|| test.to_string()));
        self.commands.insert(settings.command.clone());
        let finding = Arc::new(finding);
        let stack = self.stacks.entry(Stack(finding.clone()));
        let (stack, _) = (stack.index(), stack.or_default());
        let (kind, allowed) = (finding.kind, finding.allowed);
        self.reported.push(Reported {
            counters,
            stack,
            kind,
            allowed,
            test,
            pid,
            time_ns: violation.time_ns,
            count: 0,
        });
        if allowed {
            return give_verdict(Verdict::Suppressed);
        }

        let log = Log::new(options.log_path.as_deref(), finding.pid);
        let to_file = matches!(log, Log::File(_));
        let is_wanted = !self.detail.quiet || to_file;
        let is_new = self.printed.insert((stack, log))
            && (self.detail.all || to_file || (is_wanted && self.selection.admits(&finding)));
        let is_due = is_new || !options.suppress_equal_stacks;
        if is_wanted && !options.suppress_equal_stacks {
            let (entry, finding, options) =
                (self.reported.len() - 1, finding.clone(), options.clone());
            self.repeats.push(Repeats { entry, finding, options, printed: 1 });
        }
        let status = options.exitcode.unwrap_or(status::VIOLATIONS);
        self.status = Some(first_failure(self.status.unwrap_or(0), status));

        let halts = options.halt_on_error == Some(true) && finding.event != Event::Unbalanced;
        let on_halt = halts.then(|| self.on_halt.clone());
        console.queue(move |printer| {
            if is_wanted && is_due {
                printer.report(&finding, &[], &options, 1);
            }
            if let Some(halt) = on_halt {
                halt(pid);
            }
            give_verdict(Verdict::Reported);
        });
    }

    /// Nothing was counted between the last sample and now, or we would have been woken.
    pub fn skip_to_now(&mut self) {
        self.sampled_ms = self.clock.elapsed_ms();
    }

    pub fn is_sample_due(&self) -> bool {
        self.clock.elapsed_ms() - self.sampled_ms
            > self.reported.len() as u64 / STACKS_SAMPLED_PER_MS
    }

    /// Puts what was counted since the last sample on the timeline.
    pub fn sample(&mut self, counters: &Counters) {
        let now_ms = self.clock.elapsed_ms();
        for entry in &mut self.reported {
            let before = entry.count;
            entry.count = counters.believe(Violation::COUNT.get(entry.counters), before);
            let mut more = if entry.allowed { 0 } else { entry.count - before };
            let from_ms =
                if before == 0 { self.clock.offset_ms(entry.time_ns) } else { self.sampled_ms };
            if before == 0 && more > 0 {
                self.timeline.add(entry.kind, from_ms..from_ms, 1);
                more -= 1;
            }
            if more > 0 {
                self.timeline.add(entry.kind, from_ms..now_ms, more);
            }
        }
        self.sampled_ms = now_ms;
    }

    /// As of the last sample.
    pub fn count(&self) -> u64 {
        total(self.reported.iter().filter(|entry| !entry.allowed).map(|entry| entry.count))
    }

    pub fn distinct(&self) -> usize {
        self.stacks.len()
    }

    pub fn print_repeats(&mut self, console: &mut Console) {
        for repeats in &mut self.repeats {
            let times = self.reported[repeats.entry].count.saturating_sub(repeats.printed);
            if times > 0 {
                repeats.printed += times;
                let (finding, options) = (repeats.finding.clone(), repeats.options.clone());
                console.queue(move |printer| printer.report(&finding, &[], &options, times));
            }
        }
    }

    /// For each process that has `print_stats_on_exit`.
    pub fn print_statistics(
        &self,
        processes: &Processes,
        counters: &Counters,
        console: &mut Console,
    ) {
        let asking = processes.all().filter(|process| process.options.print_stats_on_exit);
        for (pid, options) in IndexMap::<_, _>::from_iter(asking.map(|it| (it.pid, &it.options))) {
            let reported = self.reported.iter().filter(|it| it.pid == pid && !it.allowed);
            let reported = reported.map(|it| (Verdict::Reported, it.count));
            let suppressed = self.suppressed.iter().filter(|it| it.pid == pid);
            let suppressed = suppressed.map(|it| {
                (Verdict::Suppressed, counters.believe(Violation::COUNT.get(it.counters), 0))
            });
            let log = Log::new(options.log_path.as_deref(), pid);
            console.print(log, statistics(options, reported.chain(suppressed)));
        }
    }

    /// As of the last sample.
    pub fn sightings(&self, counters: &Counters) -> Vec<Sighting> {
        Vec::from_iter(self.reported.iter().map(|entry| {
            let Reported { stack, pid, time_ns, count, .. } = *entry;
            let callbacks = counters.believe(Violation::CALLS.get(entry.counters), 0);
            Sighting { stack, pid, time_ns, count, callbacks }
        }))
    }

    /// The index in the run's stacks of each violation, by the address of its counters.
    pub fn stacks_by_counters(&self) -> HashMap<*const AtomicU64, usize> {
        self.reported.iter().map(|entry| (entry.counters.as_ptr(), entry.stack)).collect()
    }

    /// Returns the status that these violations call for.
    pub fn move_into(&mut self, run: &mut Run, counters: &Counters) -> Option<i32> {
        for entry in &self.reported {
            self.stacks[entry.stack].merge(Tally {
                count: entry.count,
                callbacks: counters.believe(Violation::CALLS.get(entry.counters), 0),
                last_callback: counters.read(&entry.counters[Violation::LAST_CALL], 0),
                tests: [(entry.test.to_string(), entry.count.max(1))].into(),
                ..Tally::default()
            });
        }
        // A process may be killed between its record and its count.
        self.stacks.values_mut().for_each(|tally| tally.count = tally.count.max(1));
        for entry in &self.suppressed {
            let count = counters.believe(Violation::COUNT.get(entry.counters), 0);
            add(&mut run.suppressed, count);
            for rule in &entry.rules {
                add(&mut run.rules.entry(rule.clone()).or_default().count, count);
            }
        }
        run.stacks = std::mem::take(&mut self.stacks);
        run.timeline = std::mem::take(&mut self.timeline);
        self.status
    }
}
