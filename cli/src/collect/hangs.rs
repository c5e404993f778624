//! Watches for calls that pass their deadline and never end, which their threads cannot report.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use rtsan_core::channel::EntryId;
use rtsan_core::record::Progress;
use rustix::process::Pid;

use super::clock::now_ns;
use crate::process_status::ProcessStatus;

const PACE: Duration = Duration::from_millis(50);
/// A process that ends leaves its calls open, and they must not seem late while it does.
const SLACK_NS: u64 = 100_000_000;

#[derive(Default)]
pub struct Hangs {
    followed: Vec<Followed>,
    /// What there was when the checking ended, if it has.
    last: Option<Vec<Hang>>,
}

struct Followed {
    progress: Progress,
    counters: &'static [AtomicU64],
    /// The latest call that was seen to be late.
    late: Option<Hang>,
}

pub struct Hang {
    pub progress: Progress,
    pub thread_id: u32,
    pub thread_name: String,
    pub context: EntryId,
    pub call: u64,
    pub due_ns: u64,
}

impl Hangs {
    /// There must be [`Progress::COUNTERS`].
    pub fn follow(&mut self, progress: Progress, counters: &'static [AtomicU64]) {
        self.followed.push(Followed { progress, counters, late: None });
    }

    /// How often to [`look`](Self::look), if at all.
    pub fn pace(&self) -> Option<Duration> {
        (!self.followed.is_empty()).then_some(PACE)
    }

    pub fn look(&mut self) {
        let now_ns = now_ns().saturating_sub(SLACK_NS);
        self.followed.iter_mut().for_each(|followed| followed.look(now_ns));
    }

    /// Threads judge no call from now on, so any that is late is ours to report.
    pub fn last_look(&mut self) {
        let now_ns = now_ns();
        self.followed.iter_mut().for_each(|followed| followed.look(now_ns));
        self.last = Some(self.take());
    }

    /// The calls that were late and are still open.
    pub fn take(&mut self) -> Vec<Hang> {
        let followed = std::mem::take(&mut self.followed).into_iter();
        let open = followed.filter(Followed::is_still_late).filter_map(|followed| followed.late);
        self.last.take().unwrap_or_else(|| open.collect())
    }
}

impl Followed {
    fn read(&self, counter: usize) -> u64 {
        self.counters[counter].load(Acquire)
    }

    fn open_call(&self) -> Option<(EntryId, u64)> {
        let call = Some(self.read(Progress::CALL)).filter(|&call| call != 0)?;
        let context = u32::try_from(self.read(Progress::CONTEXT)).ok()?.try_into().ok()?;
        Some((EntryId(context), call))
    }

    fn is_still_late(&self) -> bool {
        self.late.as_ref().is_some_and(|late| self.open_call() == Some((late.context, late.call)))
    }

    fn look(&mut self, now_ns: u64) {
        if !self.is_still_late() {
            self.late = self.late_call(now_ns);
        }
    }

    fn late_call(&self, now_ns: u64) -> Option<Hang> {
        let (context, call) = self.open_call()?;
        let due_ns = Some(self.read(Progress::DUE_NS)).filter(|due| (1..now_ns).contains(due))?;
        let thread_id = u32::try_from(self.read(Progress::THREAD)).ok()?;
        let thread = ProcessStatus::read(Pid::from_raw(thread_id.try_into().ok()?)?)?;
        let is_its_own = || {
            std::fs::exists(format!("/proc/{}/task/{thread_id}", self.progress.pid))
                .unwrap_or(false)
        };
        (!thread.exiting && is_its_own() && self.open_call() == Some((context, call))).then_some(
            Hang {
                progress: self.progress,
                thread_id,
                thread_name: thread.name,
                context,
                call,
                due_ns,
            },
        )
    }
}
