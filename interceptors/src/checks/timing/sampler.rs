//! Finds where page faults happen and where time goes. The kernel's software events raise `SIGTRAP`
//! after each fault, and at a steady pace while the thread computes. They count only outside the
//! kernel, so the signal never interrupts a system call.
//!
//! They are enabled, and the signal is unblocked, only while a context runs. Wherever that could
//! disturb the program we stop, and a fault is then known from the meter's count alone.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use libc::SIGTRAP;
use rtsan_core::kind::Kind;
use rtsan_core::record::Event;
use rustix::mm::{MapFlags, ProtFlags};
use syscalls::{Sysno, syscall};

use super::meter::Usage;
use super::{State, forks, own, running};
use crate::checks::paused;
use crate::checks::trap::{self, actions, signal_stack};
use crate::loader::{self, Module};
use crate::report::{Cause, policy};
use crate::state::thread;
use crate::sys::sync::Once;
use crate::sys::{Private, Start, Untrapped, arch, clock, mask, sandbox};
use crate::unwind;

/// Faults that were served, from memory and from storage. The event for all faults also counts
/// the accesses that end in `SIGSEGV`.
const FAULTS: [u64; 2] = [5, 6];
const TASK_CLOCK: u64 = 1;
const PERIOD_NS: u64 = 250_000;
const TRAP_PERF: c_int = 6;
const TRAP_PERF_FLAG_ASYNC: u32 = 1;
/// These tell our events' signals from those of the program's.
const FAULT: u64 = u64::from_le_bytes(*b"rtsan-pf");
const TICK: u64 = u64::from_le_bytes(*b"rtsan-tk");

static DENIES_FAULTS: AtomicBool = AtomicBool::new(false);
/// What a sample costs before the meter can be paused, and after. Zero until it is measured.
static TICK_NS: AtomicU64 = AtomicU64::new(0);
static SAMPLES_TIME: AtomicBool = AtomicBool::new(false);
/// Why no thread samples from now on.
static OBSTACLE: Once<&str> = Once::new();

/// `perf_event_attr`, as of Linux 5.13.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    kind: u32,
    size: u32,
    event: u64,
    period: u64,
    formats: [u64; 2],
    flags: u64,
    unused: [u64; 9],
    signal_data: u64,
}

/// `siginfo_t` as the kernel fills it for an event.
#[repr(C)]
struct Details {
    signal_and_errno: [c_int; 2],
    code: c_int,
    address: usize,
    data: u64,
    kind: u32,
    flags: u32,
}

type Pages = [Option<usize>; 3];

#[derive(Default)]
pub struct Sampler {
    tried: Cell<bool>,
    on: Cell<bool>,
    has_ticked: AtomicBool,
    /// The program believes that `SIGTRAP` is blocked.
    hides_block: Cell<bool>,
    /// The program is about to make a system call, in which a fault would raise no signal.
    enters_kernel: Cell<bool>,
    /// What `enters_kernel` was when the program last got the thread.
    entered_kernel: Cell<bool>,
    /// A mapped page keeps each event alive, so the program meets no descriptor of ours.
    pages: Cell<Option<Pages>>,
}

impl Sampler {
    pub fn is_on(&self) -> bool {
        self.on.get()
    }

    /// Called at each pause: whether the faults since the last may have raised no signal.
    pub fn may_have_missed(&self) -> bool {
        self.entered_kernel.set(self.enters_kernel.take());
        self.entered_kernel.get() || !self.is_on()
    }

    /// A forked child has neither the events nor their pages.
    pub fn forget(&self) {
        self.tried.set(false);
        self.pages.set(None);
    }

    pub fn close(&self, private: &Private) {
        close_events(private, self.pages.take().unwrap_or_default());
    }
}

pub fn configure(denies_faults: bool, samples_time: bool) {
    DENIES_FAULTS.store(denies_faults, Relaxed);
    SAMPLES_TIME.store(samples_time, Relaxed);
}

pub fn denies_faults() -> bool {
    DENIES_FAULTS.load(Relaxed)
}

fn is_wanted() -> bool {
    denies_faults() || SAMPLES_TIME.load(Relaxed)
}

pub(super) fn start(untrapped: &Untrapped, State { sampler, .. }: &State) {
    if !is_wanted() || OBSTACLE.get().is_some() {
        return;
    }
    if sandbox::is_on() {
        return give_up(untrapped, "the program's seccomp filter may forbid perf events");
    }
    if !sampler.tried.replace(true) {
        let opened = untrapped.privately(open_events);
        sampler.pages.set(opened.map_err(|why| give_up(untrapped, why)).ok());
    }
    if sampler.pages.get().is_some() {
        sampler.hides_block.set(mask::unblock(untrapped, SIGTRAP));
        sampler.on.set(true);
        switch_events(untrapped, libc::PR_TASK_PERF_EVENTS_ENABLE);
        if SAMPLES_TIME.load(Relaxed) && TICK_NS.load(Relaxed) == 0 {
            TICK_NS.store(measure_tick(sampler).max(1), Relaxed);
        }
    }
}

/// The least that a few of the clock's signals take from the thread. The meter is paused.
#[cold]
fn measure_tick(sampler: &Sampler) -> u64 {
    const TICKS: u64 = 4;
    let (began_ns, mut least_ns) = (clock::now(), None);
    let mut before_ns = began_ns;
    while before_ns - began_ns < TICKS * PERIOD_NS {
        let now_ns = clock::now();
        if sampler.has_ticked.swap(false, Relaxed) {
            let gap_ns = clock::now() - before_ns;
            least_ns = Some(gap_ns.min(least_ns.unwrap_or(gap_ns)));
        }
        before_ns = now_ns;
    }
    least_ns.filter(|&ns| ns < PERIOD_NS / 4).unwrap_or(0)
}

/// Stops until the thread's next outermost context, and gives it the signal mask that the program
/// believes it has.
pub fn stop_events(untrapped: &Untrapped) {
    let Some(state) = running().filter(|state| state.sampler.on.take()) else { return };
    switch_events(untrapped, libc::PR_TASK_PERF_EVENTS_DISABLE);
    let blocks = if state.sampler.hides_block.get() { mask::bit(SIGTRAP) } else { 0 };
    // It was blocked behind our back, so the signals have not come.
    if mask::block(untrapped, blocks) & mask::bit(SIGTRAP) != 0 {
        mask::discard_pending(untrapped, SIGTRAP);
        state.unlocated_faults.update(|faults| faults + state.meter.latest().faults);
    }
}

/// Called before a call that may have the kernel touch the program's memory.
#[inline]
pub fn enters_kernel(_: &Untrapped) {
    if let Some(State { sampler, .. }) = denies_faults().then(running).flatten() {
        sampler.enters_kernel.set(sampler.is_on());
    }
}

/// Called before the program opens an event of its own, which we would switch along with ours.
pub fn yield_to_program(untrapped: &Untrapped) {
    if is_wanted() {
        give_up(untrapped, "the program uses perf events itself");
        stop_events(untrapped);
    }
}

fn give_up(untrapped: &Untrapped, reason: &'static str) {
    untrapped.privately(|_| OBSTACLE.get_or_init(|| reason));
}

/// Why no thread samples, if none does.
pub(super) fn obstacle() -> Option<&'static str> {
    OBSTACLE.get().copied()
}

/// Switches all the events that this thread has opened.
fn switch_events(_: &Untrapped, option: c_int) {
    // SAFETY: the call takes no pointer.
    let _ = unsafe { syscall!(Sysno::prctl, option, 0, 0, 0, 0) };
}

fn open_events(private: &Private) -> Result<Pages, &'static str> {
    if trap::other_tools::obstacle(private).is_some() {
        return Err("a debugger or another checker would see our signals");
    }
    if kills_when_blocked() {
        return Err("that needs Linux 5.18");
    }
    let [minor, major] = FAULTS.map(|event| denies_faults().then_some((event, 1, FAULT)));
    let wanted =
        [minor, major, SAMPLES_TIME.load(Relaxed).then_some((TASK_CLOCK, PERIOD_NS, TICK))];
    let pages = wanted.map(|event| open_event(private, event?));
    if pages.iter().flatten().count() < wanted.iter().flatten().count() {
        close_events(private, pages);
        return Err("the kernel refused perf events (see kernel.perf_event_paranoid)");
    }
    actions::claim(private, SIGTRAP, on_signal);
    Ok(pages)
}

/// Older kernels force the signal on a thread that blocks it, as a signal handler may.
fn kills_when_blocked() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    release.split(['.', '-']).take(2).map(|number| number.parse().unwrap_or(0)).lt([5, 18])
}

fn open_event(_: &Private, (event, period, mark): (u64, u64, u64)) -> Option<usize> {
    const SOFTWARE: u32 = 1;
    const CLOSE_ON_EXEC: usize = 8;
    // disabled, exclude_kernel, exclude_hv, remove_on_exec and sigtrap.
    const FLAGS: u64 = 1 | 1 << 5 | 1 << 6 | 1 << 36 | 1 << 37;
    let attributes = Attributes {
        kind: SOFTWARE,
        size: size_of::<Attributes>() as u32,
        event,
        period,
        flags: FLAGS,
        signal_data: mark,
        ..Attributes::default()
    };
    let (this_thread, any) = (0, -1_isize);
    // SAFETY: the attributes have the size that they state, the descriptor is new, and a mapping
    // at an address of the kernel's choice disturbs nothing.
    unsafe {
        let attributes = &raw const attributes;
        let file =
            syscall!(Sysno::perf_event_open, attributes, this_thread, any, any, CLOSE_ON_EXEC);
        let file = OwnedFd::from_raw_fd(file.ok()? as c_int);
        let bytes = rustix::param::page_size();
        rustix::mm::mmap(std::ptr::null_mut(), bytes, ProtFlags::READ, MapFlags::SHARED, file, 0)
            .ok()
            .map(<*mut _>::expose_provenance)
    }
}

fn close_events(_: &Private, pages: Pages) {
    for page in pages.into_iter().flatten() {
        // SAFETY: the page is one that `open_event` mapped, and nothing reads it.
        let _ = unsafe { rustix::mm::munmap(page as *mut _, rustix::param::page_size()) };
    }
}

extern "C-unwind" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes this signal's details.
    let Details { code, data, flags, .. } = unsafe { info.cast::<Details>().read() };
    if code != TRAP_PERF || ![FAULT, TICK].contains(&data) {
        // SAFETY: both are the kernel's. Its own signals, as for a breakpoint, cannot be ignored.
        return unsafe { actions::deliver(SIGTRAP, info, context, code > 0) };
    }
    if let Some(state) = running().filter(|_| data == TICK) {
        state.sampler.has_ticked.store(true, Relaxed);
    }
    // The event was in our own code, or in a signal handler that has returned.
    if own().is_paused.get() || flags & TRAP_PERF_FLAG_ASYNC != 0 {
        return;
    }
    // SAFETY: both are the kernel's.
    if let Some(start) = unsafe { interrupted(info, context) } {
        signal_stack::run(|| paused(|untrapped| take_sample(untrapped, start, data)));
    }
}

/// Where a signal stopped the thread.
///
/// # Safety
/// Both pointers are as the kernel gave them to the running handler.
pub unsafe fn interrupted(info: *mut libc::siginfo_t, context: *mut c_void) -> Option<Start> {
    // SAFETY: only the interrupted registers are read.
    let read = |address| Some(unsafe { (address as *const usize).read() });
    // The kernel's frame starts with one of the two, depending on the processor.
    arch::interrupted(context.addr().min(info.addr()), read).map(unwind::unmoved)
}

fn take_sample(untrapped: &Untrapped, start: Start, mark: u64) {
    let (Some(thread), Some(state)) = (thread::get(), running()) else { return };
    super::arrived(untrapped, start.frame.sp, mark == FAULT);
    if mark == TICK {
        state.refund(Usage { ns: TICK_NS.load(Relaxed), ..Usage::default() });
    }
    // The system call may be yet to come.
    state.sampler.enters_kernel.set(state.sampler.entered_kernel.get());
    let is_ours = loader::find(start.frame.pc).is_some_and(Module::is_runtime_library);
    match mark {
        FAULT if is_ours => state.refund(Usage { faults: 1, ..Usage::default() }),
        FAULT => {
            if state.sampler.entered_kernel.get() {
                state.unlocated_faults.update(|faults| faults.saturating_sub(1));
            }
            let cause = Cause::of_kind(Event::PageFault, Kind::PageFault, start);
            let circumstance = forks::circumstance(state.first_call_ns.get());
            policy::check(untrapped, thread, &Cause { circumstance, ..cause });
        }
        _ if is_ours => {}
        _ => state.profile.sample(untrapped, thread, start, state.meter.used().ns),
    }
}
