//! Which threads are checked whole.

use std::cell::Cell;
use std::ops::ControlFlow::Continue;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32};

use libc::{SCHED_DEADLINE, SCHED_FIFO, SCHED_RESET_ON_FORK, SCHED_RR};
use rtsan_core::finding;
use rtsan_core::hash::mix;
use rtsan_core::pattern::Pattern;
use rtsan_core::record::Topic;

use super::cycle::{self, Cycles};
use super::meaning::{self, WAITS};
use crate::checks::in_runtime;
use crate::detect::table;
use crate::detect::transport;
use crate::loader;
use crate::state::context::Context;
use crate::state::runtime::Runtime;
use crate::state::{notice, thread};
use crate::sys::index::Index;
use crate::sys::local::{Owned, Zeroed, per_thread};
use crate::sys::process::{self, ThreadName};
use crate::sys::{Private, Start, Untrapped, local};

/// SDL starts the program's threads too, but names its own.
const SDL_THREADS: &[u8] = b"SDLAudio";

pub(super) struct Settings {
    /// Threads are found by their device and their priority.
    pub finds: bool,
    /// The user asked for threads, so it is worth looking at each wait for a change from outside.
    pub polls: bool,
    patterns: Vec<(Pattern, &'static str)>,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// What was asked for threads that were given by id, and how often that has happened.
pub(super) static ASKED_BY_ID: Index<AtomicBool> = Index::new();
pub(super) static REQUESTS_BY_ID: AtomicU32 = AtomicU32::new(0);

per_thread!(pub(super) fn own() -> PerThread = "__rtsan_threads");

pub(super) struct PerThread {
    /// The last request for the thread's scheduling was for a real-time policy, granted or not.
    pub has_asked: AtomicBool,
    pub feeds_device: Cell<bool>,
    /// Only the thread's callbacks are checked, or the thread has ended.
    pub is_left_out: Cell<bool>,
    /// The thread looks real-time only by a priority from whatever started the program.
    pub only_inherits: Cell<bool>,
    pub has_annotations: Cell<bool>,
    /// The threads that this one starts have its real-time policy, or would if that had been granted.
    pub passes_priority_on: Cell<bool>,
    /// [`REQUESTS_BY_ID`] at the last [`look_at_self`].
    pub looked_at: Cell<u32>,
    pub cycles: Owned<Cycles>,
}

// SAFETY: so are all its fields.
unsafe impl Zeroed for PerThread {}

pub fn configure(_: &Private, runtime: &'static Runtime) {
    let options = &runtime.options;
    let patterns = Vec::from_iter(
        options.realtime_thread.iter().map(|it| (Pattern::for_paths(it), it.as_str())),
    );
    let finds = options.realtime_threads.unwrap_or(runtime.inherited.is_some());
    let polls = options.realtime_threads == Some(true) || !patterns.is_empty();
    if finds || polls {
        let _ = SETTINGS.set(Settings { finds, polls, patterns });
        table::divert(if polls { WAITS } else { "clock_nanosleep" });
        table::divert("pthread_setname_np pthread_setschedparam sched_setscheduler sched_setattr");
    }
}

#[inline(always)]
pub(super) fn settings() -> Option<&'static Settings> {
    SETTINGS.get()
}

#[inline(always)]
pub fn are_checked() -> bool {
    settings().is_some()
}

pub(super) fn has_names() -> bool {
    settings().is_some_and(|it| !it.patterns.is_empty())
}

pub(super) fn is_realtime(policy: libc::c_int) -> bool {
    [SCHED_FIFO, SCHED_RR, SCHED_DEADLINE].contains(&(policy & !SCHED_RESET_ON_FORK))
}

/// Has the thread's scope follow its name, its priority and its device. The thread is at `start`.
#[cold]
pub fn look_at_self(untrapped: &Untrapped, start: Start) {
    let (own, Some(settings)) = (own(), settings()) else { return };
    if process::in_vfork_child(untrapped) {
        return;
    }
    local().attention.swap(false, Acquire);
    let requests = REQUESTS_BY_ID.load(Acquire);
    if own.looked_at.replace(requests) != requests
        && let Some(asked) = ASKED_BY_ID.get(mix(0, process::thread_id(untrapped).into()))
    {
        own.has_asked.store(asked.swap(false, Relaxed) || own.has_asked.load(Relaxed), Relaxed);
    }
    let policy = meaning::scheduling_policy(untrapped);
    let has_priority = settings.finds && (own.has_asked.load(Relaxed) || is_realtime(policy));
    own.passes_priority_on.set(has_priority && policy & SCHED_RESET_ON_FORK == 0);
    let is_found = has_priority || (settings.finds && own.feeds_device.get());
    let has_own_claim = settings.polls || own.has_asked.load(Relaxed) || own.feeds_device.get();
    own.only_inherits.set(!has_own_claim);
    if own.is_left_out.get() || !(is_found || has_names()) {
        return cycle::set_context(untrapped, None);
    }
    let chosen = untrapped.privately(|private| {
        let name = ThreadName::current(private);
        let matching =
            Vec::from_iter(settings.patterns.iter().filter(|it| it.0.matches_thread(name.bytes())));
        matching.iter().for_each(|it| notice::tell(private, Topic::Matched, it.1));
        let is_chosen = !matching.is_empty() || (is_found && !own.has_annotations.get());
        is_chosen.then(|| context(private, name.bytes(), start))?
    });
    cycle::set_context(untrapped, chosen);
}

fn context(private: &Private, name: &[u8], start: Start) -> Option<&'static Context> {
    if let Some(same) = cycle::context().filter(|context| context.name == name) {
        return Some(same);
    }
    let Some(function) =
        cycle::context().map(Context::code).or_else(|| own_function(private, start))
    else {
        // The thread has not reached its function yet.
        local().attention.store(true, Relaxed);
        return None;
    };
    if (name.starts_with(SDL_THREADS) || transport::is_transport(function))
        && !transport::is_server(private)
    {
        own().is_left_out.set(true);
        let path = loader::find(function)?.path(private).display();
        let sentence = format_args!(
            "the real-time threads of {path} are checked in their callbacks, not between them"
        );
        // Otherwise nobody would have expected more.
        if settings()?.polls {
            notice::limited(private, sentence);
        }
        return None;
    }
    Some(Context::of(private, finding::Context::THREAD, name, function))
}

/// An address in the outermost function on the stack that does more than start threads.
fn own_function(private: &Private, start: Start) -> Option<usize> {
    let is_own =
        |address| loader::find(address).is_none_or(|it| !transport::only_starts_threads(it));
    let unwinder = thread::get_or_attach(private)?.unwinder(private);
    unwinder.fold(start, None, |outermost, step| {
        *outermost = is_own(step.address).then_some(step.address).or(*outermost);
        Continue(())
    })
}

/// Called on a thread that runs an audio API's callbacks. Between them it waits and talks to its
/// server in ways of the API's own.
#[inline]
pub fn leave_to_callbacks() {
    if are_checked() && !own().is_left_out.replace(true) {
        in_runtime(|untrapped| cycle::set_context(untrapped, None));
    }
}

/// The program says itself which of this thread's code is real-time, so only that is judged, unless
/// the user named the thread.
#[inline]
pub fn opens_annotated_context(start: Start) {
    if are_checked() && !own().has_annotations.replace(true) && cycle::context().is_some() {
        in_runtime(|untrapped| {
            let checked = cycle::context().filter(|_| cycle::has_cycles());
            look_at_self(untrapped, start);
            if let Some(context) = checked.filter(|_| cycle::context().is_none()) {
                let sentence = format_args!(
                    "the thread {} is checked only in its annotated code, since it has some; \
                     --realtime-thread checks all of it",
                    crate::sys::as_path(context.name).display()
                );
                notice::limited(untrapped, sentence);
            }
        });
    }
}

/// # Safety
/// The thread is ending.
pub unsafe fn detach(private: &Private) {
    own().is_left_out.set(true);
    // SAFETY: the caller's promise.
    unsafe { own().cycles.clear(private) };
}
