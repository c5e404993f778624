//! How a checked process ends: halted at a violation, or by itself with statistics and a status.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rtsan_core::channel::{Full, Reader};
use rtsan_core::record::{Event, Record, Verdict, Violation};
use rtsan_core::{report, status};

use crate::private::privately;
use crate::realtime::threads;
use crate::runtime::{self, Runtime};
use crate::scope::{Role, Scope};
use crate::sync::{Lock, wait_until};
use crate::violation::{self, Cause};
use crate::{arch, process, reporter, sandbox, timing};

const PATIENCE_AT_EXIT: Duration = Duration::from_secs(1);
/// Enough to read the debug data of a large program.
const PATIENCE_WITH_THREADS: Duration = Duration::from_secs(10);

static DEATH_CALLBACK: AtomicUsize = AtomicUsize::new(0);

pub extern "C" fn set_death_callback(callback: Option<extern "C" fn()>) {
    DEATH_CALLBACK.store(callback.map_or(0, |callback| callback as usize), Relaxed);
}

/// Fails the process for a violation that was reported, at once if it `halts`.
#[inline]
pub fn after_report(runtime: &Runtime, halts: bool) {
    process::note_violation();
    if halts {
        halt(runtime);
    }
}

/// Ends the process after a report.
#[cold]
pub fn halt(runtime: &Runtime) -> ! {
    static ONE_THREAD: Lock<()> = Lock::new(());
    // For good, so that no signal handler comes here again.
    arch::thread()
        .inspect(|thread| thread.scopes.push(Scope::new(Role::Disabled, arch::current_frame())));
    privately(|| {
        std::mem::forget(ONE_THREAD.lock());
        print_statistics(runtime);
    });
    // SAFETY: the word is zero or the program's function.
    let callback = unsafe {
        std::mem::transmute::<usize, Option<extern "C" fn()>>(DEATH_CALLBACK.load(Relaxed))
    };
    callback.inspect(|callback| callback());
    if runtime.options.abort_on_error {
        std::process::abort();
    }
    process::exit(runtime.options.exitcode.unwrap_or(status::VIOLATIONS))
}

/// Runs `report`, and keeps other threads from ending the process until it is done.
pub fn delaying_exit(report: impl FnOnce()) {
    if arch::local().is_reporting.replace(true) {
        return report();
    }
    process::reports().begun.fetch_add(1, Relaxed);
    report();
    stop_delaying_exit();
}

/// Also called at a `longjmp`, by which the program's summary function may leave the report.
pub fn stop_delaying_exit() {
    if arch::local().is_reporting.replace(false) {
        process::reports().finished.fetch_add(1, Relaxed);
    }
}

/// Waits for the reports that other threads have begun, but not for later ones.
pub fn await_other_threads() {
    let process::Reports { begun, finished } = process::reports();
    let due = begun.load(Relaxed);
    let is_done = || finished.load(Relaxed) >= due;
    if !is_done() && !arch::local().is_reporting.get() && !process::borrows_memory() {
        wait_until(PATIENCE_WITH_THREADS, is_done);
    }
}

/// Accounts for a violation that there was no room to record.
#[cold]
pub fn drop_violation(runtime: &Runtime, cause: &Cause<'_>) {
    runtime.channel().count_dropped();
    if runtime.reader().is_none() && !process::has_failed() {
        runtime.give_up(format_args!("some violations are not reported: {Full}"));
    }
    if runtime.halts && cause.event != Event::Unbalanced {
        halt(runtime);
    }
}

/// The status to exit with in place of `status`. Under `rtsan-run` that one decides.
pub fn final_status(status: c_int) -> c_int {
    let alone = runtime::get().filter(|runtime| runtime.reader().is_none() && status as u8 == 0);
    let changed = alone.and_then(|runtime| match process::has_failed() {
        true => Some(status::OWN_FAILURE),
        false => runtime.options.exitcode.filter(|_| process::has_violated()),
    });
    changed.filter(|_| !process::borrows_memory()).unwrap_or(status)
}

/// A handler that is registered while destructors run is called after all of them.
#[unsafe(link_section = ".fini_array")]
#[used]
static AT_UNLOAD: extern "C" fn() = {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn register() {
        if let Some(runtime) = runtime::get() {
            runtime.tell_unmatched();
            threads::warm_up::report_unfinished(runtime);
            timing::fail_if_no_budget(runtime);
        }
        await_other_threads();
        let_reports_come_first();
        if runtime::get().is_some_and(|runtime| {
            runtime.options.print_stats_on_exit
                || runtime.options.timing
                || runtime.options.exitcode.is_some()
                || process::has_failed()
        }) {
            // SAFETY: the handler stays loaded, and ignores its argument.
            privately(|| unsafe { on_exit(at_exit, std::ptr::null_mut()) });
        }
    }
    register
};

/// Puts our reports before the output that `exit` flushes, and before that of the next command.
/// Other threads would run on among destroyed objects, so a process that has any does not wait.
fn let_reports_come_first() {
    let Some(runtime) = runtime::get() else { return };
    if runtime.reader().is_some() && violation::any_is_unprinted() && !sandbox::is_on() {
        privately(|| {
            if process::has_one_thread() {
                reporter::await_reader(runtime, PATIENCE_AT_EXIT, violation::any_is_unprinted);
            }
        });
    }
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    let changed = privately(|| {
        runtime::get().inspect(|runtime| print_statistics(runtime));
        final_status(status)
    });
    if changed != status {
        // SAFETY: glibc lets a handler call `exit`: it runs the other handlers and flushes streams.
        crate::context::unchecked(|| unsafe { libc::exit(changed) });
    }
}

fn print_statistics(runtime: &Runtime) {
    timing::print_summary(runtime);
    if !runtime.options.print_stats_on_exit || runtime.reader().is_some() {
        return;
    }
    let (mut total, mut unique, mut suppressed) = (0, 0, 0);
    Reader::new(runtime.channel()).drain(|entry, body| {
        if let (Ok(Record::Violation(Violation { captured: false, .. })), Some(counters)) =
            (body.record(), entry.counters.first_chunk::<{ Violation::COUNTERS }>())
        {
            let count = counters[Violation::COUNT].load(Relaxed);
            match Verdict::from_repr(counters[Violation::VERDICT].load(Relaxed)) {
                Some(Verdict::Reported) => (total, unique) = (total + count, unique + 1),
                Some(Verdict::Suppressed) => suppressed += count,
                _ => {}
            }
        }
    });
    reporter::print(&report::statistics(&runtime.options, total, unique, suppressed));
}
