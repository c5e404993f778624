//! How a violation fails a process: by halting it, or by its status when it ends.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rtsan_core::channel::Full;
use rtsan_core::record::Verdict;
use rtsan_core::status;

use super::stacks::{self, RecordedStack};
use super::{reporter, summary};
use crate::state::runtime::{self, Runtime};
use crate::state::scope::{Role, Scope};
use crate::state::{notice, thread};
use crate::sys::local::per_thread;
use crate::sys::process::{self, Count};
use crate::sys::sync::{Lock, wait_until};
use crate::sys::{Private, Untrapped, arch, sandbox};

const PATIENCE_AT_EXIT: Duration = Duration::from_secs(1);
/// Enough to read the debug data of a large program.
const PATIENCE_WITH_THREADS: Duration = Duration::from_secs(10);

static DEATH_CALLBACK: AtomicUsize = AtomicUsize::new(0);
static HAS_VIOLATED: Count = Count::new();
/// The reports that this process has begun and finished, which its exit waits for.
static BEGUN: Count = Count::new();
static FINISHED: Count = Count::new();
per_thread!(fn is_reporting() -> Cell<bool> = "__rtsan_is_reporting");

pub extern "C" fn set_death_callback(callback: Option<extern "C" fn()>) {
    DEATH_CALLBACK.store(callback.map_or(0, |callback| callback as usize), Relaxed);
}

/// Has a violation that was just counted reported, and fails the process for it, at once if it
/// `halts`.
#[inline(always)]
pub(super) fn publish(
    untrapped: &Untrapped,
    runtime: &Runtime,
    stack: &RecordedStack,
    is_first: bool,
    halts: bool,
) {
    let delays_exit = is_first && !is_reporting().replace(true);
    if delays_exit {
        BEGUN.add(1);
    }
    if reporter::await_verdict(untrapped, runtime, stack, halts, is_first) == Verdict::Reported {
        if HAS_VIOLATED.get() == 0 {
            HAS_VIOLATED.add(1);
        }
        if halts {
            halt(untrapped, runtime);
        }
    }
    if delays_exit {
        stop_delaying_exit();
    }
}

/// Ends the process after a report.
#[cold]
fn halt(untrapped: &Untrapped, runtime: &Runtime) -> ! {
    static ONE_THREAD: Lock<()> = Lock::new(());
    // For good, so that no signal handler comes here again.
    if let Some(thread) = thread::get() {
        thread.scopes.push(Scope::new(Role::Disabled, arch::current_frame()));
    }
    untrapped.privately(|private| {
        std::mem::forget(ONE_THREAD.lock(private));
        print_figures(private, runtime);
    });
    // SAFETY: the word is zero or the program's function.
    let callback = unsafe {
        std::mem::transmute::<usize, Option<extern "C" fn()>>(DEATH_CALLBACK.load(Relaxed))
    };
    if let Some(callback) = callback {
        callback();
    }
    if runtime.options.abort_on_error {
        std::process::abort();
    }
    process::exit(runtime.options.exitcode.unwrap_or(status::VIOLATIONS))
}

/// Also called at a `longjmp`, by which the program's summary function may leave the report.
pub fn stop_delaying_exit() {
    if is_reporting().replace(false) {
        FINISHED.add(1);
    }
}

/// Waits for the reports that other threads have begun, but not for later ones.
pub fn await_other_threads(untrapped: &Untrapped) {
    let due = BEGUN.get();
    let is_done = || FINISHED.get() >= due;
    if !is_done() && !is_reporting().get() && !process::in_vfork_child(untrapped) {
        wait_until(untrapped, PATIENCE_WITH_THREADS, is_done);
    }
}

/// Accounts for a violation that there was no room to record.
#[cold]
pub(super) fn drop_violation(untrapped: &Untrapped, runtime: &Runtime, halts: bool) {
    if let Some(channel) = runtime.channel() {
        channel.count_dropped();
    }
    if runtime.reader().is_none() && !notice::has_failed() {
        notice::give_up(untrapped, format_args!("some violations are not reported: {Full}"));
    }
    if halts {
        halt(untrapped, runtime);
    }
}

/// The status to exit with in place of `status`. Under `rtsan-run` that one decides.
pub fn final_status(untrapped: &Untrapped, status: c_int) -> c_int {
    let alone = runtime::get().filter(|runtime| runtime.reader().is_none() && status as u8 == 0);
    let changed = alone.and_then(|runtime| match notice::has_failed() {
        true => Some(status::OWN_FAILURE),
        false => runtime.options.exitcode.filter(|_| HAS_VIOLATED.get() > 0),
    });
    changed.filter(|_| !process::in_vfork_child(untrapped)).unwrap_or(status)
}

/// Called as destructors run. Returns whether anything is left to do after all of them.
pub fn before_exit(untrapped: &Untrapped, runtime: &Runtime) -> bool {
    if runtime.reader().is_none() {
        untrapped.privately(|private| summary::tell_of_idle_options(private, runtime));
    }
    await_other_threads(untrapped);
    // Our reports come before the output that `exit` flushes, and before that of the next command.
    // Other threads would run on among destroyed objects, so a process that has any does not wait.
    if runtime.reader().is_some()
        && any_is_unprinted()
        && !sandbox::is_on()
        && process::has_one_thread(untrapped)
    {
        untrapped.privately(|it| {
            reporter::await_reader(it, runtime, PATIENCE_AT_EXIT, any_is_unprinted)
        });
    }
    let options = &runtime.options;
    options.print_stats_on_exit
        || options.timing
        || options.exitcode.is_some()
        || notice::has_failed()
}

/// Whether `rtsan-run`, which works in order, has yet to print one of our reports.
fn any_is_unprinted() -> bool {
    let is_printable = |verdict: &Verdict| matches!(verdict, Verdict::Pending | Verdict::Reported);
    stacks::all().map(RecordedStack::verdict).find(is_printable) == Some(Verdict::Pending)
}

pub fn print_figures(private: &Private, runtime: &Runtime) {
    if runtime.reader().is_none() {
        summary::print_figures(private, runtime);
    }
}
