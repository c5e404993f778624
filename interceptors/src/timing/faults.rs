//! Finds where page faults happen. The kernel's software events raise `SIGTRAP` after each one.
//!
//! They are enabled, and the signal is unblocked, only while a context runs. Wherever that could
//! disturb the program we stop, and a fault is then known from the meter's count alone.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libc::SIGTRAP;
use rtsan_core::kind::Kind;
use rtsan_core::record::Event;
use rustix::mm::{MapFlags, ProtFlags};
use syscalls::{Sysno, syscall};

use crate::private::privately;
use crate::realtime::threads;
use crate::runtime::Runtime;
use crate::scope::Role;
use crate::sync::Once;
use crate::thread::{Thread, untrapped};
use crate::trap::{self, actions, mask};
use crate::violation::{self, Cause};
use crate::{arch, modules};

/// Faults that were served, from memory and from storage. The event for all faults also counts
/// the accesses that end in `SIGSEGV`.
const EVENTS: [u64; 2] = [5, 6];
const TRAP_PERF: c_int = 6;
const TRAP_PERF_FLAG_ASYNC: u32 = 1;
/// Tells our events' signals from those of the program's.
const MARK: u64 = u64::from_le_bytes(*b"rtsan-pf");

static WANTED: AtomicBool = AtomicBool::new(false);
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

/// All zeros is the state of a new thread.
pub struct Sampler {
    tried: Cell<bool>,
    on: Cell<bool>,
    /// The program believes that `SIGTRAP` is blocked.
    hides_block: Cell<bool>,
    /// The program is about to make a system call, in which a fault would raise no signal.
    enters_kernel: Cell<bool>,
    /// It was when it last got the thread.
    entered_kernel: Cell<bool>,
    /// A mapped page keeps each event alive, so the program meets no descriptor of ours.
    pages: Cell<Option<[usize; 2]>>,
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

    pub fn close(&self) {
        self.pages.take().into_iter().flatten().for_each(close_event);
    }
}

pub fn configure(wanted: bool) {
    WANTED.store(wanted, Relaxed);
}

/// Must run untrapped.
pub fn start_sampling(thread: &Thread) {
    let sampler = &thread.timing.sampler;
    if !WANTED.load(Relaxed) || OBSTACLE.get().is_some() {
        return;
    }
    if crate::sandbox::is_on() {
        return give_up("the program's seccomp filter may forbid perf events");
    }
    if !sampler.tried.replace(true) {
        sampler.pages.set(privately(open_events).inspect_err(|reason| give_up(reason)).ok());
    }
    if sampler.pages.get().is_some() {
        sampler.hides_block.set(mask::unblock(SIGTRAP));
        sampler.on.set(true);
        switch_events(libc::PR_TASK_PERF_EVENTS_ENABLE);
    }
}

/// Stops until the thread's next outermost context, and gives it the signal mask that the program
/// believes it has.
pub fn stop_sampling(thread: &Thread) {
    let state = &thread.timing;
    if state.sampler.is_on() {
        untrapped(|| {
            switch_events(libc::PR_TASK_PERF_EVENTS_DISABLE);
            state.sampler.on.set(false);
            let blocks = if state.sampler.hides_block.get() { mask::bit(SIGTRAP) } else { 0 };
            // It was blocked behind our back, so the signals have not come.
            if mask::block(blocks) & mask::bit(SIGTRAP) != 0 {
                mask::discard_pending(SIGTRAP);
                state.unlocated_faults.update(|faults| faults + state.meter.latest().faults);
            }
        });
    }
}

/// Called before a call that may have the kernel touch the program's memory. Must run untrapped.
#[inline]
pub fn enters_kernel(thread: &Thread) {
    thread.timing.sampler.enters_kernel.set(thread.timing.sampler.is_on());
}

/// Called before the program opens an event of its own, which we would switch along with ours.
pub fn yield_to_program() {
    if WANTED.load(Relaxed) {
        give_up("the program uses perf events itself");
        arch::thread().inspect(|thread| stop_sampling(thread));
    }
}

fn give_up(reason: &'static str) {
    privately(|| OBSTACLE.get_or_init(|| reason));
}

/// Says, once, why a report has no faulting stack.
pub fn tell_why_unlocated(runtime: &Runtime) {
    static TOLD: AtomicBool = AtomicBool::new(false);
    if !TOLD.swap(true, Relaxed) {
        let reason = OBSTACLE
            .get()
            .unwrap_or(&"they were in a system call, or the context used its signal mask");
        runtime.unchecked(format_args!(
            "page faults were counted, so their reports show the context but not the faulting \
             stack: {reason}"
        ));
    }
}

/// Switches all the events that this thread has opened.
fn switch_events(option: c_int) {
    // SAFETY: the call takes no pointer.
    let _ = unsafe { syscall!(Sysno::prctl, option, 0, 0, 0, 0) };
}

fn open_events() -> Result<[usize; 2], &'static str> {
    static TOOL_OR_KERNEL: Once<Option<&str>> = Once::new();
    let obstacle = TOOL_OR_KERNEL.get_or_init(|| {
        let tool =
            trap::rivals::obstacle().map(|_| "a debugger or another checker would see our signals");
        tool.or_else(|| kills_when_blocked().then_some("that needs Linux 5.18"))
    });
    obstacle.map_or(Ok(()), Err)?;
    match EVENTS.map(open_event) {
        [Some(minor), Some(major)] => {
            actions::claim_breakpoints(on_signal);
            Ok([minor, major])
        }
        opened => {
            opened.into_iter().flatten().for_each(close_event);
            Err("the kernel refused perf events (see kernel.perf_event_paranoid)")
        }
    }
}

/// Older kernels force the signal on a thread that blocks it, as a signal handler may.
fn kills_when_blocked() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    release.split(['.', '-']).take(2).map(|number| number.parse().unwrap_or(0)).lt([5, 18])
}

fn open_event(event: u64) -> Option<usize> {
    const SOFTWARE: u32 = 1;
    const CLOSE_ON_EXEC: usize = 8;
    // disabled, exclude_kernel, exclude_hv, remove_on_exec and sigtrap.
    const FLAGS: u64 = 1 | 1 << 5 | 1 << 6 | 1 << 36 | 1 << 37;
    let attributes = Attributes {
        kind: SOFTWARE,
        size: size_of::<Attributes>() as u32,
        event,
        period: 1,
        flags: FLAGS,
        signal_data: MARK,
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

fn close_event(page: usize) {
    // SAFETY: the page is the one that `open_event` mapped, and nothing reads it.
    let _ = unsafe { rustix::mm::munmap(page as *mut _, rustix::param::page_size()) };
}

extern "C-unwind" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes this signal's details.
    let Details { code, data, flags, .. } = unsafe { info.cast::<Details>().read() };
    if (code, data) != (TRAP_PERF, MARK) {
        // The kernel's own, as for a breakpoint, cannot be ignored.
        return actions::deliver(SIGTRAP, info, context, code > 0);
    }
    let Some(thread) = arch::thread() else { return };
    // The fault was in our own code, or in a signal handler that has returned.
    if thread.scopes.is_trap_paused() || flags & TRAP_PERF_FLAG_ASYNC != 0 {
        return;
    }
    // SAFETY: the kernel passes the interrupted registers, which are all that is read.
    let read = |address| Some(unsafe { (address as *const usize).read() });
    untrapped(|| {
        // The kernel's frame starts with one of the two, depending on the processor.
        let Some(start) = arch::interrupted(context.addr().min(info.addr()), read) else { return };
        let start = start.unmoved();
        super::arrived(thread, start.frame.sp, true);
        let state = &thread.timing;
        // The system call may be yet to come.
        state.sampler.enters_kernel.set(state.sampler.entered_kernel.get());
        if modules::find(start.frame.pc).is_some_and(modules::Module::is_runtime_library) {
            return state.refund(super::Usage { faults: 1, ..Default::default() });
        }
        if state.sampler.entered_kernel.get() {
            state.unlocated_faults.update(|faults| faults.saturating_sub(1));
        }
        thread.scopes.prune(thread, start, false);
        // A function that was judged as a call still makes the context's faults.
        let mut scopes = thread.scopes.iter().map(|(_, scope)| scope);
        let scope = scopes.find(|scope| !scope.is_intercepted_call());
        if let Some(scope) = scope.filter(|scope| scope.context.is_some())
            && !thread.scopes.any(Role::Disabled)
            && !threads::is_not_its_own(thread, &scope, start)
        {
            let (event, kind) = (Event::PageFault, Kind::PageFault);
            let function = <&str>::from(kind).as_bytes();
            let cause = Cause { event, kind, function, system_call: "", interceptor: None };
            violation::record(thread, &cause, start, Some(scope));
        }
    });
}
