//! Watches for calls that are overdue and never end, which their threads cannot report.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use rtsan_core::channel::{Channel, EntryId};
use rtsan_core::record::{Location, Progress};
use rustix::process::Pid;

use super::clock::now_ns;
use super::stuck;
use crate::process_status::ProcessStatus;

const PACE: Duration = Duration::from_millis(50);
/// A process that ends leaves its calls open, and they must not seem late while it does.
const SLACK_NS: u64 = 100_000_000;
/// A call that is this long overdue is stuck.
const PATIENCE_NS: u64 = 1_000_000_000;
/// After a longer gap between two looks, we cannot tell that the program ran in it.
const LONGEST_GAP_NS: u64 = 250_000_000;

pub struct Hangs {
    channel: &'static Channel,
    /// The player of plugins has its own time limit, and its own way to a stack.
    pub only_deadlines: bool,
    followed: Vec<Followed>,
    looked_ns: u64,
    /// What there was when the checking ended, if it has.
    last: Option<Vec<Hang>>,
}

struct Followed {
    progress: Progress,
    counters: &'static [AtomicU64],
    /// The call that was open at the last look.
    open: Option<Open>,
}

struct Open {
    context: EntryId,
    call: u64,
    /// For how long we have seen it open while its thread was free to run.
    seen_ns: u64,
    late: Option<Hang>,
    was_traced: bool,
}

pub struct Hang {
    pub progress: Progress,
    pub thread_id: u32,
    pub thread_name: String,
    pub context: EntryId,
    pub call: u64,
    pub due_ns: u64,
    /// Whether a deadline was set for it.
    pub was_timed: bool,
    pub stack: Option<Vec<Location>>,
}

#[derive(Clone, Copy)]
struct Look {
    now_ns: u64,
    gap_ns: u64,
    is_last: bool,
    /// Where to record the modules of stacks, if those are wanted.
    channel: Option<&'static Channel>,
}

impl Hangs {
    pub fn new(channel: &'static Channel) -> Self {
        Self { channel, only_deadlines: false, followed: Vec::new(), looked_ns: 0, last: None }
    }

    /// There must be [`Progress::COUNTERS`].
    pub fn follow(&mut self, progress: Progress, counters: &'static [AtomicU64]) {
        self.followed.push(Followed { progress, counters, open: None });
    }

    /// How often to [`look`](Self::look), if at all.
    pub fn pace(&self) -> Option<Duration> {
        (!self.followed.is_empty()).then_some(PACE)
    }

    pub fn look(&mut self) {
        self.look_at_all(false);
    }

    /// Threads judge no call from now on, so any that is late is ours to report.
    pub fn last_look(&mut self) {
        self.look_at_all(true);
        self.last = Some(self.take());
    }

    fn look_at_all(&mut self, is_last: bool) {
        let now_ns = now_ns();
        let gap_ns = (now_ns - std::mem::replace(&mut self.looked_ns, now_ns)).min(LONGEST_GAP_NS);
        let channel = (!self.only_deadlines).then_some(self.channel);
        for followed in &mut self.followed {
            followed.look(Look { now_ns, gap_ns, is_last, channel });
        }
    }

    /// The calls that were late and are still open.
    pub fn take(&mut self) -> Vec<Hang> {
        let followed = std::mem::take(&mut self.followed).into_iter();
        let open = followed.filter(Followed::is_same_call).filter_map(|it| it.open?.late);
        let open = open.filter(|hang| hang.was_timed || !self.only_deadlines);
        self.last.take().unwrap_or_else(|| open.collect())
    }
}

impl Followed {
    fn read(&self, counter: usize) -> u64 {
        self.counters[counter].load(Acquire)
    }

    fn open_call(&self) -> Option<(EntryId, u64)> {
        let call = Some(self.read(Progress::CALL)).filter(|&call| call != 0)?;
        Some((EntryId::from_word(self.read(Progress::CONTEXT))?, call))
    }

    fn is_same_call(&self) -> bool {
        self.open.as_ref().is_some_and(|open| self.open_call() == Some((open.context, open.call)))
    }

    fn look(&mut self, mut look: Look) {
        if !self.is_same_call() {
            let new =
                |(context, call)| Open { context, call, seen_ns: 0, late: None, was_traced: false };
            (self.open, look.gap_ns) = (self.open_call().map(new), 0);
        }
        if let Some(mut open) = self.open.take() {
            if look.gap_ns > 0 || look.is_last {
                self.examine(&mut open, look);
            }
            self.open = Some(open);
        }
    }

    fn examine(&self, open: &mut Open, look: Look) {
        let Some((thread_id, thread)) = self.thread() else { return };
        if thread.stopped || thread.at_breakpoint {
            (open.seen_ns, open.late) = (0, None);
            return;
        }
        open.seen_ns += look.gap_ns;
        let due_ns = self.read(Progress::DUE_NS);
        let (overdue_ns, allowance_ns) = match due_ns {
            0 => return,
            Progress::BY_BUDGET => (open.seen_ns.saturating_sub(self.budget_ns()), PATIENCE_NS),
            _ => (look.now_ns.saturating_sub(due_ns), if look.is_last { 0 } else { SLACK_NS }),
        };
        if overdue_ns <= allowance_ns || self.open_call() != Some((open.context, open.call)) {
            return;
        }
        let hang = open.late.get_or_insert(Hang {
            progress: self.progress,
            thread_id,
            thread_name: thread.name,
            context: open.context,
            call: open.call,
            due_ns: look.now_ns.saturating_sub(overdue_ns),
            was_timed: due_ns != Progress::BY_BUDGET,
            stack: None,
        });
        // Ctrl-C leaves no time for a last look. Until then, a call that waits is left in peace.
        let is_spinning = overdue_ns > PATIENCE_NS && thread.running && !open.was_traced;
        if let Some(channel) = look.channel.filter(|_| look.is_last || is_spinning) {
            open.was_traced = true;
            hang.stack = stuck::stack(channel, thread_id).or(hang.stack.take());
        }
    }

    /// Zero if the block is unknown.
    fn budget_ns(&self) -> u64 {
        let sample_rate = f64::from_bits(self.read(Progress::SAMPLE_RATE));
        let seconds = self.read(Progress::FRAMES) as f64 / sample_rate;
        if seconds.is_finite() { (seconds * 1e9) as u64 } else { 0 }
    }

    /// None once it has ended.
    fn thread(&self) -> Option<(u32, ProcessStatus)> {
        let thread_id = u32::try_from(self.read(Progress::THREAD)).ok()?;
        let thread = ProcessStatus::read(Pid::from_raw(thread_id.try_into().ok()?)?)?;
        let is_its_own = std::fs::exists(format!("/proc/{}/task/{thread_id}", self.progress.pid));
        (!thread.exiting && is_its_own.unwrap_or(false)).then_some((thread_id, thread))
    }
}
