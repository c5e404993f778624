//! Where the time of a call goes: the stacks that the clock's samples interrupt, and that of the
//! longest wait.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow::{Break, Continue};

use rtsan_core::hash::mix;

use super::meter::Usage;
use super::{is_on, running};
use crate::state::runtime;
use crate::state::thread::Thread;
use crate::sys::index::Index;
use crate::sys::{Start, Untrapped};

/// A deeper stack keeps its innermost frames.
const MOST_FRAMES: usize = 64;
const MOST_SAMPLES: usize = 32;

/// A stack, kept beyond the life of its frames.
#[derive(Clone, Copy)]
pub struct Trace {
    addresses: [usize; MOST_FRAMES],
    depth: usize,
    /// The same wherever in its innermost function the thread was.
    pub function: u64,
    /// What the meter read.
    at_ns: u64,
}

impl Default for Trace {
    fn default() -> Self {
        Self { addresses: [0; _], depth: 0, function: 0, at_ns: 0 }
    }
}

impl Trace {
    pub fn addresses(&self) -> &[usize] {
        &self.addresses[..self.depth]
    }

    fn place(&self) -> u64 {
        mix(self.function, self.addresses[0] as u64)
    }

    /// Fills it in place, since a copy would take much of the program's stack.
    fn take(&mut self, untrapped: &Untrapped, thread: &Thread, start: Start, at_ns: u64) {
        let addresses = Cell::from_mut(&mut self.addresses[..]).as_slice_of_cells();
        (self.depth, self.function) =
            thread.unwinder(untrapped).fold(start, (0, 0), |(depth, hash), step| {
                if !step.is_stub() {
                    addresses[*depth].set(step.address);
                    let place = if *depth == 0 { step.function.key() } else { step.address as u64 };
                    (*depth, *hash) = (*depth + 1, mix(*hash, place));
                }
                if *depth < MOST_FRAMES { Continue(()) } else { Break(()) }
            });
        self.at_ns = at_ns;
    }
}

/// Of the thread's outermost call. A signal handler that interrupts its use goes without.
#[derive(Default)]
pub struct Profile(RefCell<Traces>);

#[derive(Default)]
struct Traces {
    samples: [Trace; MOST_SAMPLES],
    /// How many samples the clock has given.
    seen: usize,
    /// Those of the longest wait, and of the latest call that may wait.
    waits: [Trace; 2],
    longest: usize,
    longest_ns: u64,
    may_be_waiting: bool,
}

impl Profile {
    pub fn clear(&self) {
        if let Ok(mut traces) = self.0.try_borrow_mut() {
            (traces.seen, traces.longest_ns, traces.may_be_waiting) = (0, 0, false);
        }
    }

    /// Keeps an even choice of the samples, however many there are.
    pub fn sample(&self, untrapped: &Untrapped, thread: &Thread, start: Start, at_ns: u64) {
        let Ok(mut traces) = self.0.try_borrow_mut() else { return };
        let seen = traces.seen;
        let place = if seen < MOST_SAMPLES { seen } else { mix(at_ns, 1) as usize % (seen + 1) };
        traces.seen += 1;
        if let Some(sample) = traces.samples.get_mut(place) {
            sample.take(untrapped, thread, start, at_ns);
        }
    }

    /// Gives `visit` each sample since the meter read `since_ns`, and how many it stands for.
    #[inline]
    pub fn each_since(&self, since_ns: u64, visit: impl Fn(&Trace, u64)) {
        let Ok(traces) = self.0.try_borrow() else { return };
        let weight = ((traces.seen + MOST_SAMPLES / 2) / MOST_SAMPLES).max(1) as u64;
        let kept = traces.samples.iter().take(traces.seen);
        kept.filter(|sample| sample.at_ns >= since_ns).for_each(|sample| visit(sample, weight));
    }

    /// Called at each pause, with what the program has used since the one before.
    pub fn note_pause(&self, latest: Usage) {
        if let Ok(mut traces) = self.0.try_borrow_mut()
            && traces.may_be_waiting
            && latest.voluntary_switches > 0
            && latest.ns > traces.longest_ns
        {
            (traces.longest, traces.longest_ns) = (1 - traces.longest, latest.ns);
            traces.may_be_waiting = false;
        }
    }

    /// Gives `report` the stack of the longest wait since the meter read `since_ns`, if there is one.
    pub fn with_longest_wait(&self, since_ns: u64, report: impl FnOnce(&[usize])) {
        let traces = self.0.try_borrow().ok().filter(|it| it.longest_ns > 0);
        let wait =
            traces.as_ref().map(|it| &it.waits[it.longest]).filter(|it| it.at_ns >= since_ns);
        report(wait.map_or(&[], Trace::addresses));
    }

    /// The same for the commonest sample in the busiest function. One that was reported before is
    /// preferred, or each overrun of one loop would be a finding of its own.
    pub fn with_busiest(
        &self,
        untrapped: &Untrapped,
        since_ns: u64,
        report: impl FnOnce(&[usize]),
    ) {
        static REPORTED: Index<()> = Index::new();
        let traces = self.0.try_borrow().ok();
        let samples = traces.as_ref().map_or_default(|it| &it.samples[..it.seen.min(MOST_SAMPLES)]);
        let samples = || samples.iter().filter(|sample| sample.at_ns >= since_ns);
        let busiest = samples().max_by_key(|sample| {
            let in_function = samples().filter(|other| other.function == sample.function).count();
            let in_place = samples().filter(|other| other.place() == sample.place()).count();
            (in_function, REPORTED.get(sample.place()).is_some(), in_place)
        });
        if let Some(sample) = busiest {
            REPORTED.get_or_insert(untrapped, sample.place(), || Some(()));
        }
        report(busiest.map_or(&[], Trace::addresses));
    }
}

/// Called before the code at `start` makes a call that may wait.
#[inline]
pub fn may_wait(untrapped: &Untrapped, thread: &Thread, start: Start) {
    let has_deadline = || runtime::get().is_some_and(|it| it.options.deadline.is_some());
    if let Some(state) = (is_on() && has_deadline()).then(running).flatten()
        && let Ok(mut traces) = state.profile.0.try_borrow_mut()
    {
        let latest = 1 - traces.longest;
        traces.waits[latest].take(untrapped, thread, start, state.meter.used().ns);
        traces.may_be_waiting = true;
    }
}
