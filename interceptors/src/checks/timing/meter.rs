//! What the program's own code has used of a thread: the kernel's clock and counts, less ours.

use std::cell::Cell;

use syscalls::{Sysno, raw_syscall};

use crate::sys::clock::now;
use crate::sys::{Untrapped, arch, process};

/// No system has smaller pages.
const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub ns: u64,
    /// The part of `ns` in which the thread had a processor.
    pub running_ns: u64,
    pub faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
}

impl Usage {
    #[inline]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            ns: combine(self.ns, other.ns),
            running_ns: combine(self.running_ns, other.running_ns),
            faults: combine(self.faults, other.faults),
            voluntary_switches: combine(self.voluntary_switches, other.voluntary_switches),
            involuntary_switches: combine(self.involuntary_switches, other.involuntary_switches),
        }
    }

    #[inline]
    pub fn since(self, earlier: Self) -> Self {
        self.zip(earlier, u64::saturating_sub)
    }
}

/// Stands still while our own code runs, which is the only code that reads it.
#[derive(Default)]
pub struct Meter {
    used: Cell<Usage>,
    /// The kernel's figures when the program last got the thread.
    mark: Cell<Usage>,
    /// What the program used between that and our getting the thread back.
    latest: Cell<Usage>,
    /// The page of the stack that our code has been deepest in, or zero.
    deepest_page: Cell<usize>,
}

impl Meter {
    #[inline]
    pub fn used(&self) -> Usage {
        self.used.get()
    }

    pub fn latest(&self) -> Usage {
        self.latest.get()
    }

    /// When it was last paused or resumed.
    pub fn marked_ns(&self) -> u64 {
        self.mark.get().ns
    }

    /// Our code takes the thread. The clock is read first, as the counts take far longer.
    pub fn pause(&self, untrapped: &Untrapped) {
        let ns = now();
        self.latest.set(Usage::default());
        if let Some(counts) = self.counts(untrapped) {
            let reading = Usage { ns, ..counts };
            self.latest.set(reading.since(self.mark.replace(reading)));
            self.used.set(self.used().zip(self.latest(), u64::wrapping_add));
        }
    }

    /// The program gets the thread back.
    pub fn resume(&self, untrapped: &Untrapped) {
        // Asking for the counts is where the scheduler notices that we have had our turn. A switch
        // that comes just after they are read would be the program's, so then read them again.
        const SWITCH_NS: u64 = 5_000;
        let mut before = now();
        for _ in 0..3 {
            let Some(counts) = self.counts(untrapped) else { return };
            let ns = now();
            self.mark.set(Usage { ns, ..counts });
            if ns - std::mem::replace(&mut before, ns) < SWITCH_NS {
                break;
            }
        }
    }

    /// Takes back what the last pause charged, up to `ours`.
    pub fn refund(&self, ours: Usage) {
        let ours = ours.zip(self.latest(), u64::min);
        self.latest.set(self.latest().since(ours));
        self.used.set(self.used().since(ours));
    }

    /// How many pages below the program's stack pointer our frames are the first to touch, as far
    /// as we know. They were touched before the meter could be paused.
    #[inline(always)]
    pub fn new_stack_pages(&self, program_sp: usize) -> u64 {
        /// More than a signal's frame and ours, so we are on another stack.
        const MOST: usize = 8;
        let (own, program) = (arch::current_frame().sp / PAGE_BYTES, program_sp / PAGE_BYTES);
        let deepest = self.deepest_page.get();
        let touched =
            if deepest.abs_diff(program) <= MOST { deepest.min(program) } else { program };
        self.deepest_page.set(own.min(touched));
        touched.checked_sub(own).filter(|&pages| pages <= MOST).unwrap_or(0) as u64
    }

    /// None in a `vfork` child, whose counts start from zero and are not its parent's.
    #[inline]
    fn counts(&self, untrapped: &Untrapped) -> Option<Usage> {
        let mut usage = std::mem::MaybeUninit::<libc::rusage>::uninit();
        // SAFETY: the pointer is to room for an `rusage`, which the kernel fills if it returns zero.
        let usage = unsafe {
            if raw_syscall!(Sysno::getrusage, libc::RUSAGE_THREAD, usage.as_mut_ptr()) != 0 {
                return Some(Usage::default());
            }
            usage.assume_init_ref()
        };
        let nanoseconds = |it: libc::timeval| (it.tv_sec * 1_000_000 + it.tv_usec) as u64 * 1000;
        let faults = (usage.ru_minflt + usage.ru_majflt).cast_unsigned();
        (faults >= self.mark.get().faults || !process::in_vfork_child(untrapped)).then_some(Usage {
            ns: 0,
            running_ns: nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
            faults,
            voluntary_switches: usage.ru_nvcsw.cast_unsigned(),
            involuntary_switches: usage.ru_nivcsw.cast_unsigned(),
        })
    }
}
