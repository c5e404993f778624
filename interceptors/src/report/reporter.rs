//! Gets a verdict on a violation: from `rtsan-run`, or by symbolizing and reporting it here.

use std::ffi::CString;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rtsan_core::finding::Finding;
use rtsan_core::options::quote;
use rtsan_core::record::{self, EntryId, Record, Verdict};
use rtsan_core::report::{self, Log, Renderer, Report, Style};
use rtsan_core::resolve::Resolver;
use rtsan_core::suppressions::Suppressions;

use super::stacks::{Located, RecordedStack};
use crate::state::notice;
use crate::state::runtime::{self, Runtime};
use crate::state::scope::{Role, Scope};
use crate::state::thread::{self, Thread};
use crate::sys::list::Link;
use crate::sys::sync::{Lock, Once, wait_until};
use crate::sys::{self, Private, Start, Untrapped, arch, arena, process, stderr};

/// Reading debug data and demangling recurse deeply.
const STACK_BYTES: usize = 4 << 20;

/// Its lock also keeps reports from interleaving.
static TOOLS: Lock<Option<Box<Tools>>> = Lock::new(None);
/// From `__sanitizer_set_report_path`.
static CHOSEN_PATH: Link<Box<Path>> = Link::new();

struct Tools {
    stack: usize,
    resolver: Resolver,
    renderer: Renderer,
}

struct Reporter<'a> {
    private: &'a Private,
    runtime: &'a Runtime,
    tools: &'a mut Tools,
}

/// Runs `work` on the stack of the tools.
fn with_tools<R>(private: &Private, work: impl FnOnce(&mut Tools) -> R) -> R {
    let mut state = TOOLS.lock(private).unwrap_or_else(|torn| torn.replace(None));
    let tools = state.get_or_insert_with(|| {
        let start = arena::map_stack(private, STACK_BYTES)
            .unwrap_or_else(|| notice::fail(private, "there is no memory left for a report"));
        let stack = start + STACK_BYTES;
        Box::new(Tools { stack, resolver: Resolver::new(), renderer: Renderer::new() })
    });
    // SAFETY: the lock says that nobody else is on the stack.
    unsafe { sys::on_stack(tools.stack, || work(tools)) }
}

fn with_reporter<R>(private: &Private, runtime: &Runtime, work: impl FnOnce(Reporter) -> R) -> R {
    with_tools(private, |tools| work(Reporter { private, runtime, tools }))
}

/// Runs `work` on a stack that is large enough to demangle any name.
pub fn on_large_stack<R>(private: &Private, work: impl FnOnce() -> R) -> R {
    with_tools(private, |_| work())
}

/// Read at start-up when we run alone, so that a bad file is an error at once.
pub fn suppressions(private: &Private, runtime: &Runtime) -> &'static Suppressions {
    static SUPPRESSIONS: Once<Suppressions> = Once::new();
    SUPPRESSIONS.get_or_init(|| {
        Suppressions::of_process(&runtime.options, runtime.overrides.default_suppressions)
            .unwrap_or_else(|error| notice::fail(private, error))
    })
}

/// The verdict on a violation that was just counted. It may be pending, unless we `wait`.
#[inline(always)]
pub(super) fn await_verdict(
    untrapped: &Untrapped,
    runtime: &Runtime,
    stack: &RecordedStack,
    wait: bool,
    is_first: bool,
) -> Verdict {
    let (reader, verdict) = (runtime.reader(), stack.verdict());
    if let Some(channel) = reader {
        channel.ring();
    }
    let is_due = is_first || !runtime.options.suppress_equal_stacks;
    let is_ours_to_do = match (verdict, reader) {
        (Verdict::Suppressed | Verdict::Held, _) => false,
        // The program gets its summary however quickly `rtsan-run` gave the verdict.
        (_, Some(_)) if is_due && runtime.overrides.summary_hook.is_some() => true,
        (Verdict::Pending, Some(_)) => wait,
        (Verdict::Pending, None) => true,
        (Verdict::Reported, _) => reader.is_none() && !runtime.options.suppress_equal_stacks,
    };
    if is_ours_to_do { decide(untrapped, runtime, stack, is_due) } else { verdict }
}

/// The verdict on a violation that a test captures, which is not printed.
pub(super) fn await_capture(
    untrapped: &Untrapped,
    runtime: &Runtime,
    stack: &RecordedStack,
) -> Verdict {
    let is_pending = || stack.verdict() == Verdict::Pending;
    if is_pending() {
        untrapped.privately(|private| {
            await_reader(private, runtime, Duration::MAX, is_pending);
            if is_pending() {
                stack.set_verdict(with_reporter(private, runtime, |mut it| it.verdict(stack.id)));
            }
        });
    }
    stack.verdict()
}

/// Waits for `rtsan-run`, as long as it is there and `is_behind`.
pub fn await_reader(
    private: &Private,
    runtime: &Runtime,
    patience: Duration,
    is_behind: impl Fn() -> bool,
) {
    std::sync::atomic::fence(SeqCst);
    if let Some(channel) = runtime.reader() {
        channel.wake_reader();
    }
    wait_until(private, patience, || runtime.reader().is_none() || !is_behind());
}

#[cold]
fn decide(
    untrapped: &Untrapped,
    runtime: &Runtime,
    stack: &RecordedStack,
    is_due: bool,
) -> Verdict {
    let summary_hook = runtime.overrides.summary_hook.filter(|_| runtime.options.print_summary);
    let summary = untrapped.privately(|private| {
        await_reader(private, runtime, Duration::MAX, || stack.verdict() == Verdict::Pending);
        let is_wanted = is_due && summary_hook.is_some() && stack.verdict() == Verdict::Reported;
        let report = match runtime.reader() {
            Some(_) if !is_wanted => None,
            Some(_) => with_reporter(private, runtime, |mut it| it.render(stack.id, false)),
            None => with_reporter(private, runtime, |mut it| it.judge(stack)),
        };
        // The hook may leave by `longjmp`, so the text has no destructor.
        Some((summary_hook?, CString::new(report?.summary).ok()?.into_raw()))
    });
    if let Some((hook, text)) = summary {
        // SAFETY: the program's function takes a string, which is ours to free afterwards.
        unsafe {
            as_the_program(|| hook(text));
            untrapped.privately(|_| drop(CString::from_raw(text)));
        }
    }
    stack.verdict()
}

/// Runs a callback of the program's from the light path: on its stack, but unchecked.
fn as_the_program(mut callback: impl FnMut()) {
    let Some(thread) = thread::get() else { return callback() };
    let index = thread.scopes.depth() + 1;
    thread.scopes.push(Scope::new(Role::Suspended, arch::current_frame()));
    // The callback may arm the thread, which must not last into our code.
    sys::untrapped(|_| sys::keeping_registers(&mut callback));
    sys::local().stop_trapping();
    thread.scopes.truncate(index);
}

impl Reporter<'_> {
    /// Sets the verdict, and prints and returns the report if it is due.
    fn judge(&mut self, stack: &RecordedStack) -> Option<Report> {
        let Runtime { options, overrides, .. } = self.runtime;
        // Another thread may have met the same stack first.
        if stack.verdict() != Verdict::Pending && options.suppress_equal_stacks {
            return None;
        }
        let verdict = self.verdict(stack.id);
        let report = if verdict == Verdict::Reported { self.render(stack.id, true) } else { None };
        if let Some(Report { body, summary }) = &report {
            let has_summary = options.print_summary && overrides.summary_hook.is_none();
            let text = if has_summary { &format!("{body}{summary}\n") } else { body };
            print(self.private, text);
        }
        stack.set_verdict(verdict);
        report
    }

    fn verdict(&mut self, id: EntryId) -> Verdict {
        let rules = suppressions(self.private, self.runtime);
        let by_owner = self.runtime.options.allow_third_party;
        let is_suppressed = (by_owner || !rules.is_empty())
            && (self.finding(id, by_owner || rules.needs_symbols()))
                .is_some_and(|found| found.allowed || rules.matching(&found).is_some());
        if is_suppressed { Verdict::Suppressed } else { Verdict::Reported }
    }

    fn finding(&mut self, id: EntryId, symbolize: bool) -> Option<Finding> {
        let channel = self.runtime.channel()?;
        let (_, body) = channel.get(id).ok()?;
        let Record::Violation(violation) = body.record().ok()? else { return None };
        let mut finding = self.tools.resolver.finding(channel, &violation, symbolize);
        finding.pid = process::id(self.private);
        finding.apply_third_party(&self.runtime.options);
        finding.apply_policy(&self.runtime.options);
        Some(finding)
    }

    fn render(&mut self, id: EntryId, for_the_log: bool) -> Option<Report> {
        let Self { private, runtime, .. } = *self;
        let finding = self.finding(id, runtime.options.symbolize)?;
        let is_terminal =
            for_the_log && log(private, runtime) == Log::Stderr && stderr::is_terminal(private);
        Some(self.tools.renderer.render(&finding, &Style::new(&runtime.options, is_terminal)))
    }
}

/// The whole report of a captured violation.
pub(super) fn describe(private: &Private, id: EntryId) -> Option<String> {
    let runtime = runtime::get()?;
    let Report { body, summary } = with_reporter(private, runtime, |mut it| it.render(id, false))?;
    Some(format!("{body}{summary}\n"))
}

pub(super) fn name_context(
    private: &Private,
    runtime: &Runtime,
    context: &record::Context<'_>,
) -> Option<String> {
    let channel = runtime.channel()?;
    Some(with_tools(private, |tools| tools.resolver.context(channel, context)).name)
}

pub fn print_stack(private: &Private, runtime: &Runtime, thread: &Thread, start: Start) {
    let stack = Located::new(private, thread, None, start);
    let Some(channel) = runtime.channel() else { return };
    with_tools(private, |tools| {
        let frames = tools.resolver.stack(channel, stack.frames(), runtime.options.symbolize);
        print(private, &report::stack(&frames, &Style::new(&runtime.options, false)));
    });
}

pub fn set_path(private: &Private, runtime: &Runtime, path: &Path) {
    let absolute = std::path::absolute(path).ok().filter(|_| !Log::is_stream(path));
    let path = absolute.as_deref().unwrap_or(path);
    let option = format!("log_path={}", quote(path.as_os_str().as_encoded_bytes()));
    runtime.announce(private, option.as_bytes());
    CHOSEN_PATH.set(arena::keep(private, path.into()));
}

fn log(private: &Private, runtime: &Runtime) -> Log {
    let chosen = CHOSEN_PATH.get().map(|path| &**path);
    Log::new(chosen.or(runtime.options.log_path.as_deref()), process::id(private))
}

/// Writes where reports go.
pub fn print(private: &Private, text: &str) {
    let text = text.as_bytes();
    match runtime::get().map_or(Log::Stderr, |runtime| log(private, runtime)) {
        Log::Stderr => stderr::write(private, text),
        Log::Stdout => stderr::write_to(private, stderr::descriptor(libc::STDOUT_FILENO), text),
        Log::File(path) => {
            if let Some(folder) = path.parent() {
                let _ = std::fs::create_dir_all(folder);
            }
            if let Err(error) = stderr::append(private, &path, 0, text) {
                stderr::line(private, format_args!("cannot write to {}: {error}", path.display()));
                stderr::write(private, text);
            }
        }
    }
}
