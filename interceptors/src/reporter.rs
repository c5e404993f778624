//! Gets a verdict on a violation: from `rtsan-run`, or by symbolizing and reporting it here.

use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::time::Duration;

use rtsan_core::channel::EntryId;
use rtsan_core::finding::{self, Finding};
use rtsan_core::options::quote;
use rtsan_core::record::{self, Location, MAX_FRAMES, Record, Verdict, Violation};
use rtsan_core::report::{self, Log, Renderer, Report, Style};
use rtsan_core::resolve::Resolver;
use rtsan_core::suppressions::Suppressions;

use crate::private::{as_the_program, on_stack, privately};
use crate::runtime::{self, Runtime};
use crate::sync::{Lock, wait_until};
use crate::thread::Thread;
use crate::unwind::Start;
use crate::violation::{self, Known};
use crate::{arena, modules, process, stderr};

/// Reading debug data and demangling recurse deeply.
const STACK_BYTES: usize = 4 << 20;

/// Its lock also keeps reports from interleaving.
static REPORTER: Lock<Option<Box<Reporter>>> = Lock::new(None);
static SUPPRESSIONS: Lock<Option<&Suppressions>> = Lock::new(None);
/// From `__sanitizer_set_report_path`.
static CHOSEN_PATH: Lock<Option<&[u8]>> = Lock::new(None);

struct Reporter {
    stack: usize,
    resolver: Resolver,
    renderer: Renderer,
}

/// Runs `work` on the reporter's stack. Must run privately.
fn with_reporter<R>(work: impl FnOnce(&mut Reporter) -> R) -> R {
    let mut state = REPORTER.lock();
    if state.torn {
        std::mem::forget(state.take());
    }
    let reporter = state.get_or_insert_with(|| {
        let stack = arena::map(STACK_BYTES)
            .unwrap_or_else(|| runtime::fail("there is no memory left for a report"));
        Box::new(Reporter {
            stack: stack + STACK_BYTES,
            resolver: Resolver::new(),
            renderer: Renderer::new(),
        })
    });
    // SAFETY: the lock says that nobody else is on the stack.
    unsafe { on_stack(reporter.stack, || work(reporter)) }
}

/// Runs `work` on a stack that is large enough to demangle any name. Must run privately.
pub fn on_large_stack<R>(work: impl FnOnce() -> R) -> R {
    with_reporter(|_| work())
}

/// Read at start-up when we run alone, so that a bad file is an error at once.
pub fn suppressions(runtime: &Runtime) -> &'static Suppressions {
    SUPPRESSIONS.lock().get_or_insert_with(|| {
        let loaded = Suppressions::of_process(&runtime.options, runtime.default_suppressions());
        Box::leak(Box::new(loaded.unwrap_or_else(|error| runtime::fail(error))))
    })
}

/// The verdict on a violation that just occurred. It may be pending, unless we `wait`.
#[inline]
pub fn settle(
    runtime: &Runtime,
    known: &Known,
    wait: bool,
    captured: bool,
    is_first: bool,
) -> Verdict {
    let is_due = !captured && (is_first || !runtime.options.suppress_equal_stacks);
    let verdict = known.verdict();
    let is_ours_to_do = match (verdict, runtime.reader()) {
        (Verdict::Suppressed | Verdict::Held, _) => false,
        // The program gets its summary however quickly `rtsan-run` gave the verdict.
        (_, Some(_)) if is_due && runtime.summary_hook.is_some() => true,
        (Verdict::Pending, Some(_)) => wait,
        (Verdict::Pending, None) => true,
        (Verdict::Reported, reader) => {
            reader.is_none() && !captured && !runtime.options.suppress_equal_stacks
        }
    };
    if is_ours_to_do { decide(runtime, known, captured, is_due) } else { verdict }
}

/// Waits for `rtsan-run`, as long as it is there and `is_behind`.
pub fn await_reader(runtime: &Runtime, patience: Duration, is_behind: impl Fn() -> bool) {
    std::sync::atomic::fence(SeqCst);
    runtime.reader().inspect(|channel| channel.wake_reader());
    wait_until(patience, || runtime.reader().is_none() || !is_behind());
}

#[cold]
fn decide(runtime: &Runtime, known: &Known, captured: bool, is_due: bool) -> Verdict {
    let summary_hook = runtime.summary_hook.filter(|_| runtime.options.print_summary && !captured);
    let summary = privately(|| {
        await_reader(runtime, Duration::MAX, || known.verdict() == Verdict::Pending);
        let is_wanted = is_due && summary_hook.is_some() && known.verdict() == Verdict::Reported;
        let summary = match runtime.reader() {
            Some(_) if !is_wanted => None,
            Some(_) => with_reporter(|reporter| reporter.render(runtime, known.id, false))
                .map(|report| report.summary),
            None => with_reporter(|reporter| reporter.judge(runtime, known, captured)),
        };
        // The hook may leave by `longjmp`, so the text has no destructor.
        summary_hook
            .zip(summary.and_then(|text| CString::new(text).ok()))
            .map(|(hook, text)| (hook, text.into_raw()))
    });
    if let Some((hook, text)) = summary {
        // SAFETY: the program's function takes a string, which is ours to free afterwards.
        unsafe {
            as_the_program(|| hook(text));
            privately(|| drop(CString::from_raw(text)));
        }
    }
    known.verdict()
}

impl Reporter {
    /// Sets the verdict, and prints the report if it is due. Returns its summary.
    fn judge(&mut self, runtime: &Runtime, known: &Known, captured: bool) -> Option<String> {
        let options = &runtime.options;
        // Another thread may have met the same stack first.
        if known.verdict() != Verdict::Pending && options.suppress_equal_stacks {
            return None;
        }
        let rules = suppressions(runtime);
        let is_suppressed = !rules.is_empty()
            && self
                .finding(runtime, known.id, rules.needs_symbols())
                .is_some_and(|found| rules.matching(&found).is_some());
        let report =
            (!is_suppressed && !captured).then(|| self.render(runtime, known.id, true)).flatten();
        if let Some(Report { body, summary }) = &report {
            let has_summary = options.print_summary && runtime.summary_hook.is_none();
            print(&if has_summary { format!("{body}{summary}\n") } else { body.clone() });
        }
        let verdict = if is_suppressed { Verdict::Suppressed } else { Verdict::Reported };
        known.counters[Violation::VERDICT].store(verdict as u64, Release);
        report.map(|report| report.summary)
    }

    fn finding(&mut self, runtime: &Runtime, id: EntryId, symbolize: bool) -> Option<Finding> {
        let (_, body) = runtime.channel().get(id).ok()?;
        let Record::Violation(violation) = body.record().ok()? else { return None };
        Some(Finding {
            pid: process::id(),
            ..self.resolver.finding(runtime.channel(), &violation, symbolize)
        })
    }

    fn render(&mut self, runtime: &Runtime, id: EntryId, for_the_log: bool) -> Option<Report> {
        let finding = self.finding(runtime, id, runtime.options.symbolize)?;
        let style = Style::new(
            &runtime.options,
            for_the_log && log(runtime) == Log::Stderr && stderr::is_terminal(),
        );
        Some(self.renderer.render(&finding, &style))
    }
}

/// The whole report of a captured violation. Must run privately.
pub fn describe(id: EntryId) -> Option<String> {
    let runtime = runtime::get()?;
    with_reporter(|reporter| reporter.render(runtime, id, false))
        .map(|Report { body, summary }| format!("{body}{summary}\n"))
}

/// A context with its function and file. Must run privately.
pub fn name_context(runtime: &Runtime, context: &record::Context<'_>) -> finding::Context {
    with_reporter(|reporter| reporter.resolver.context(runtime.channel(), context))
}

pub fn print_stack(thread: &Thread, start: Start) {
    let Some(runtime) = runtime::get() else { return };
    privately(|| {
        let mut buffer = [Location::default(); MAX_FRAMES];
        let (locations, ..) = violation::locate_stack(thread, None, start, &mut buffer);
        with_reporter(|reporter| {
            let frames =
                reporter.resolver.stack(runtime.channel(), locations, runtime.options.symbolize);
            print(&report::stack(&frames, &Style::new(&runtime.options, false)));
        });
    });
}

/// # Safety
/// `path` is null or a string.
pub unsafe extern "C" fn set_path(path: *const c_char) {
    let Some(runtime) = runtime::start().filter(|_| !path.is_null()) else { return };
    privately(|| {
        // SAFETY: the caller vouches for the string.
        let path = modules::as_path(unsafe { CStr::from_ptr(path) }.to_bytes());
        let absolute = std::path::absolute(path).ok().filter(|_| !Log::is_stream(path));
        let path = absolute.as_deref().unwrap_or(path).as_os_str().as_encoded_bytes();
        runtime.announce(format!("log_path={}", quote(path)).as_bytes());
        *CHOSEN_PATH.lock() = Some(path.to_vec().leak());
    });
}

/// # Safety
/// `summary` is a string.
pub unsafe extern "C" fn print_summary(summary: *const c_char) {
    // SAFETY: the caller vouches for the string.
    privately(|| print(&format!("{}\n", unsafe { CStr::from_ptr(summary) }.to_string_lossy())));
}

fn log(runtime: &Runtime) -> Log {
    let chosen = CHOSEN_PATH.lock().map(modules::as_path);
    Log::new(chosen.or(runtime.options.log_path.as_deref()), process::id())
}

/// Writes where reports go. Must run privately.
pub fn print(text: &str) {
    match runtime::get().map_or(Log::Stderr, log) {
        Log::Stderr => stderr::write(text.as_bytes()),
        Log::Stdout => stderr::write_to(stderr::descriptor(libc::STDOUT_FILENO), text.as_bytes()),
        Log::File(path) => {
            path.parent().map(std::fs::create_dir_all);
            if let Err(error) = stderr::append(&path, 0, text.as_bytes()) {
                stderr::line(format_args!("cannot write to {}: {error}", path.display()));
                stderr::write(text.as_bytes());
            }
        }
    }
}
