//! `--scan`: answers each thread that pauses at the start of a context, by scanning that context.

mod findings;
mod memory;
mod process;

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

use indexmap::IndexMap;
use rtsan_core::channel::{Channel, EntryId};
use rtsan_core::finding::{Context, Finding};
use rtsan_core::options::Options;
use rtsan_core::record::{self, Pause};
use rtsan_core::resolve::Resolver;
use rtsan_scan::{Obstacle, Reach, Scanner, Start, Targets, Thread};

use self::findings::{Describer, Made, Origin};
use self::memory::ProcessMemory;
use self::process::{Files, Modules};
use crate::run::{Coverage, Run};

/// A pointer may get its target late, as when a voice starts. So a context with indirect calls is
/// scanned again whenever its calls have grown by this factor, up to the last call or until its
/// scans have taken these steps, which is about half a second.
const GROWTH: u64 = 4;
const LAST_CALL: u64 = 4096;
const MOST_STEPS: usize = 20_000_000;
/// How often a thread is asked again after it has stopped waiting before its turn came.
const MOST_MISSES: u32 = 8;
/// Two numbers of the call at which to pause next.
const NEVER: u64 = u64::MAX;
const NOT_YET: u64 = NEVER - 1;
/// The code of so many processes is kept for their next pause.
const MOST_PROCESSES: usize = 8;
const OVERWRITTEN: &str = "its records were overwritten";

pub struct Scans {
    channel: &'static Channel,
    files: Files,
    /// By process id, the most recently used last.
    processes: IndexMap<u32, (Rc<Modules>, Scanner<'static>)>,
    contexts: IndexMap<Origin, Scanned>,
    made: Made,
}

struct Scanned {
    context: Context,
    targets: Targets,
    misses: u32,
    /// From its latest scan, or why there is none.
    result: Result<(Reach, Rc<Modules>), String>,
}

impl Scans {
    pub fn new(channel: &'static Channel) -> Self {
        let (processes, contexts, made) = Default::default();
        Self { channel, files: Files::new(), processes, contexts, made }
    }

    /// Notes a call that the run has made, which the scan need not repeat.
    pub fn note(&mut self, finding: &Finding) {
        self.made.add(finding);
    }

    /// Lets a paused thread go on for good, without a scan.
    pub fn decline(next_pause: &AtomicU64) {
        next_pause.store(NEVER, Release);
    }

    /// Scans a context. Setting `next_pause` lets its thread go on.
    pub fn take(
        &mut self,
        pause: &Pause<'_>,
        context: &Context,
        options: &Options,
        next_pause: &AtomicU64,
    ) {
        let origin = Origin { process: pause.process, pid: pause.pid, context: pause.context };
        let mut scanned = self.contexts.swap_remove(&origin).unwrap_or_else(|| Scanned {
            context: context.clone(),
            targets: Targets::default(),
            misses: 0,
            result: Err(String::new()),
        });
        let (result, next) = match ProcessMemory::of(pause) {
            Ok(Some(memory)) => {
                // What a server calls lives long, and can be read while it runs. The first scan
                // keeps it waiting all the same, in case the program is a short test.
                if scanned.result.is_ok() && !context.is_chosen() {
                    next_pause.store(NOT_YET, Release);
                }
                let result = self.scan(pause, &memory, options, &mut scanned);
                let goes_on = result.as_ref().is_ok_and(|(reach, _)| may_change(reach, pause))
                    && pause.call < LAST_CALL
                    && scanned.targets.steps() < MOST_STEPS;
                (result, if goes_on { pause.call.max(1) * GROWTH } else { NEVER })
            }
            Ok(None) => {
                scanned.misses += 1;
                let cause = "its thread did not wait, or is in another PID namespace";
                (Err(cause.into()), if scanned.misses < MOST_MISSES { 1 } else { NEVER })
            }
            Err(error) => (Err(format!("the program's memory cannot be read: {error}")), NEVER),
        };
        next_pause.store(next, Release);
        if result.is_ok() || scanned.result.is_err() {
            scanned.result = result;
        }
        self.contexts.insert(origin, scanned);
    }

    fn scan(
        &mut self,
        pause: &Pause<'_>,
        memory: &ProcessMemory,
        options: &Options,
        scanned: &mut Scanned,
    ) -> Result<(Reach, Rc<Modules>), String> {
        let [return_address, stack_pointer, thread_pointer, ref preserved @ ..] =
            pause.registers[..]
        else {
            return Err(OVERWRITTEN.into());
        };
        let thread =
            Thread { return_address, stack_pointer, thread_pointer, preserved: preserved.into() };
        let start = match (pause.wait, scanned.context.api.as_str()) {
            (Some(wait), _) => Start::Cycle(pause.stack.to_vec(), wait),
            (None, record::Context::ANNOTATED) => Start::Scope(pause.stack.to_vec()),
            _ => Start::Function(pause.code),
        };
        let known =
            self.processes.shift_remove(&pause.pid).filter(|(it, _)| it.ids == *pause.modules);
        let (modules, mut scanner) =
            known.or_else(|| self.files.load(self.channel, pause, options)).ok_or(OVERWRITTEN)?;
        // A decoder's panic on strange code must not cost the run's own findings.
        let scan = AssertUnwindSafe(|| scanner.scan(&start, &thread, memory, &mut scanned.targets));
        let reach = catch_unwind(scan).map_err(|_| "a bug in rtsan-run stopped the scan")?;
        self.processes.insert(pause.pid, (modules.clone(), scanner));
        if self.processes.len() > MOST_PROCESSES {
            self.processes.shift_remove_index(0);
        }
        Ok((reach, modules))
    }

    /// Gives each context of `run` that was scanned its coverage. Returns the reachable calls that
    /// the run did not make, each with the id of its [`record::Process`].
    pub fn finish<'a>(
        &mut self,
        run: &mut Run,
        resolver: &mut Resolver,
        options_of: impl Fn(EntryId) -> &'a Options,
    ) -> Vec<(Finding, EntryId)> {
        let (mut findings, mut by_context) = (Vec::new(), HashMap::<&Context, Coverage>::new());
        for (&origin, Scanned { context, result, .. }) in &self.contexts {
            let (channel, options) = (self.channel, options_of(origin.process));
            let (candidates, mut coverage) = match result {
                Ok((reach, modules)) => {
                    Describer { channel, resolver, modules, origin, context, options }
                        .describe(reach)
                }
                Err(cause) => (Vec::new(), Coverage::not_scanned(cause)),
            };
            coverage.blocks = !candidates.is_empty() || self.made.has_any_in(context);
            by_context.entry(context).or_default().merge(&coverage);
            let mut groups = HashSet::new();
            let new = candidates.into_iter().filter(|candidate| !self.made.has(candidate));
            let new = new.filter(|it| groups.insert(it.group()));
            findings.extend(new.map(|candidate| (candidate.finding, origin.process)));
        }
        for (context, activity) in &mut run.contexts {
            activity.scan = by_context.remove(context);
        }
        // Freeing all that was decoded takes longer than the exit that follows.
        std::mem::forget(std::mem::take(&mut self.processes));
        findings
    }
}

/// Whether a later scan can find more. A thread shows only after some cycles which wait is its own.
fn may_change(reach: &Reach, pause: &Pause<'_>) -> bool {
    let has_gaps = reach.gaps.iter().any(|(_, obstacle)| *obstacle == Obstacle::IndirectCall);
    has_gaps || reach.followed > 0 || pause.wait.is_some()
}
