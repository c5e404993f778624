//! Whole threads as contexts, for `--realtime-thread` and `--realtime-threads`.
//!
//! A thread that qualifies has a scope of [`Role::Thread`] under all its others. Any thread may
//! come to qualify, so with these options every stub takes the slow path, which shows us the call.
//! Without them nothing here runs.

mod alsa;
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no call is ever trapped"))]
pub mod calls;
mod choice;
mod life;
mod meaning;
mod rust;
pub mod warm_up;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use rtsan_core::options::Options;

pub use self::calls::{after_hook, before_hook};
use self::choice::Choice;
pub use self::life::{is_not_its_own, start_up};
use crate::context::{Block, Context};
use crate::modules::EntryPoint;
use crate::private::privately;
use crate::scope::{Role, Scope};
use crate::table::Symbol;
use crate::thread::{self, Thread};
use crate::timing::{self, End};
use crate::unwind::Start;
use crate::{arch, process};

static ON: AtomicBool = AtomicBool::new(false);

/// Counts the times that one thread named or scheduled another. It is odd, unlike these two.
static CHANGES: AtomicU32 = AtomicU32::new(1);
/// We did not see the thread start, so what it does may still be libc's work.
const UNSEEN: u32 = 0;
const ENDED: u32 = 2;

/// The thread's scope is the outermost.
const INDEX: usize = 1;

/// What every thread has. All zeros is its first state.
#[repr(C)]
pub struct Local {
    /// Its start routine, or the function of a `std::thread`, if we know it.
    routine: Cell<usize>,
    argument: Cell<usize>,
    /// [`CHANGES`] when it last looked at itself, or [`UNSEEN`] or [`ENDED`].
    looked_at: Cell<u32>,
}

/// What a real-time thread has. All zeros is its first state.
pub struct ThreadState {
    context: Cell<Option<&'static Context>>,
    /// How many periodic waits it has made.
    waits: Cell<u64>,
    held: warm_up::Held,
    /// The return address and stack pointer of the last poll that was its wait.
    polled_at: Cell<(usize, usize)>,
    /// The last wait was for a descriptor to be ready, and it has not been used yet.
    has_polled: Cell<bool>,
    /// The absolute time that it last slept to.
    wake_ns: Cell<u64>,
    /// Zero if it is unknown.
    period_ns: Cell<u64>,
}

/// Must run privately.
pub fn configure(options: &Options) {
    if options.realtime_threads || !options.realtime_thread.is_empty() {
        choice::configure(options);
        life::configure();
        ON.store(true, Relaxed);
        Symbol::all().for_each(Symbol::divert);
    }
}

#[inline(always)]
pub fn are_checked() -> bool {
    ON.load(Relaxed)
}

pub fn entry_points() -> impl Iterator<Item = EntryPoint> {
    are_checked().then(|| alsa::entry_points().chain([life::MAIN])).into_iter().flatten()
}

/// Has the thread's scope follow its name and scheduling policy. If its start routine is unknown,
/// `code` stands for it. Must run untrapped.
fn look_at_self(code: usize) {
    let local = &arch::local().whole;
    if local.looked_at.get() == ENDED {
        return;
    }
    let code = Some(local.routine.get()).filter(|&routine| routine != 0).unwrap_or(code);
    let current = arch::thread().and_then(|thread| thread.whole.context.get());
    let chosen = privately(|| {
        if process::borrows_memory() {
            return current;
        }
        local.looked_at.set(CHANGES.load(Relaxed));
        let choice =
            Choice::of_this_thread().filter(|choice| !choice.is_left_to_callbacks(code))?;
        local.routine.set(code);
        Some(Context::detected(rtsan_core::finding::Context::THREAD, choice.name(), code))
    });
    if chosen.map(std::ptr::from_ref) == current.map(std::ptr::from_ref) {
        return;
    }
    let Some(thread) = thread::current() else { return };
    // The thread may have had no block until now, and so nothing to pause.
    thread::untrapped(|| {
        leave(thread, End::OutOfStep);
        if chosen.is_some() && thread.scopes.insert_outermost(Scope::of_thread()) {
            thread.whole.context.set(chosen);
            begin_cycle(thread);
        }
    });
}

/// Must run untrapped.
fn leave(thread: &Thread, end: End) {
    if thread.whole.context.take().is_some() {
        thread.scopes.remove(INDEX, end);
    }
}

/// The thread, if the code at `start` is in its scope and in no context of its own.
fn between_callbacks(start: Start) -> Option<&'static Thread> {
    let thread = arch::thread().filter(|thread| thread.whole.context.get().is_some())?;
    thread.scopes.prune(thread, start, false);
    (thread.scopes.position(|scope| scope.role != Role::Disabled) == Some(INDEX)).then_some(thread)
}

/// Must run untrapped.
fn end_cycle(thread: &Thread, end: End) {
    let scope = thread.scopes.get(INDEX);
    thread.scopes.replace(INDEX, scope.with_stopwatch(0));
    timing::set_budget(thread, &scope, thread.whole.period_ns.get());
    timing::stop(thread, scope, end);
}

/// Must run untrapped.
fn begin_cycle(thread: &Thread) {
    let Some(context) = thread.whole.context.get() else { return };
    // A signal handler may have begun one while the thread waited.
    end_cycle(thread, End::Abandoned);
    thread.prepare();
    let cycle = thread.whole.waits.get() + 1;
    thread.scopes.replace(INDEX, context.counted_by(thread, Scope::of_thread(), |_| cycle));
    timing::start(thread, INDEX, || Block::UNKNOWN);
    timing::set_budget(thread, &thread.scopes.get(INDEX), thread.whole.period_ns.get());
}
