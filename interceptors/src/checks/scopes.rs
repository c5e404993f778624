//! Opening and closing scopes on this thread.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::timing::{self, AudioBlock};
use super::{in_runtime, resume, scan, trap};
use crate::state::context::Context;
use crate::state::runtime;
use crate::state::scope::{Role, Scope};
use crate::state::thread::{self, Thread};
use crate::sys::{Frame, Start, Untrapped, arch, local, sandbox};

/// This thread's state, made if need be.
#[inline(always)]
pub fn this_thread() -> Option<&'static Thread> {
    match thread::get() {
        Some(thread) if local().is_trapping() => Some(thread),
        _ => prepare(),
    }
}

#[cold]
#[inline(never)]
fn prepare() -> Option<&'static Thread> {
    in_runtime(|untrapped| {
        trap::arm(untrapped);
        thread::get_or_attach(untrapped)
    })
}

/// The thread on which a detected callback is about to run, unless it runs offline.
#[inline(always)]
pub fn detecting() -> Option<&'static Thread> {
    this_thread().filter(|thread| !(thread.scopes.any(Role::Offline) && is_still_offline(thread)))
}

/// An exception or a `longjmp` may have left the offline render.
#[cold]
#[inline(never)]
fn is_still_offline(thread: &Thread) -> bool {
    let start = Start::caller(arch::current_frame());
    in_runtime(|untrapped| thread.scopes.prune(thread.unwinder(untrapped), start, false));
    thread.scopes.any(Role::Offline)
}

/// Counts a call of `context`, and opens `scope` for it on the thread from [`this_thread`].
#[inline(always)]
pub fn begin(
    thread: &Thread,
    context: &'static Context,
    scope: impl FnOnce() -> Scope,
    block: impl FnOnce() -> AudioBlock,
) {
    // Each way makes its own scope, which keeps the quick one's out of memory.
    if timing::is_on() || !context.is_warm() {
        return begin_slowly(thread, context, scope(), block);
    }
    thread.scopes.push(scope().as_call(Some(context), context.count_call(thread.id())));
}

#[cold]
#[inline(never)]
fn begin_slowly(
    thread: &Thread,
    context: &'static Context,
    scope: Scope,
    block: impl FnOnce() -> AudioBlock,
) {
    in_runtime(|untrapped| {
        let (call, below) = (context.count_call(thread.id()), thread.scopes.depth());
        scan::before_scope(untrapped, thread, context, call, &scope);
        thread.scopes.push(scope.as_call(context.checks_call(call).then_some(context), call));
        if timing::is_on() && thread.scopes.depth() > below {
            timing::start(untrapped, thread, below + 1, block);
        }
    });
}

/// Ends the innermost scope that `is_it` picks, with all that was left open in it, and returns it.
#[inline(always)]
pub fn end(is_it: impl Fn(&Scope) -> bool) -> Option<Scope> {
    #[cold]
    #[inline(never)]
    fn end_slowly(thread: &Thread, index: usize) {
        in_runtime(|_| thread.scopes.truncate(index));
    }
    // A fiber may have moved to another thread, which knows nothing of the scope.
    let thread = thread::get()?;
    let index = thread.scopes.position(is_it)?;
    let scope = thread.scopes.get(index);
    if thread.scopes.pop_at(index) {
        resume()
    } else {
        end_slowly(thread, index)
    }
    Some(scope)
}

#[inline(always)]
pub(super) fn end_at(frame: Frame) -> Option<Scope> {
    end(|scope| (scope.frame.sp, scope.frame.pc) == (frame.sp, frame.pc))
}

/// Runs a render that its API marks as offline: nothing in it is real-time unless annotated.
#[inline(always)]
pub fn offline<R>(render: impl FnOnce() -> R) -> R {
    within(thread::get().or_else(|| in_runtime(thread::get_or_attach)), Role::Offline, render)
}

/// Runs a plugin's set-up, which may warm up by calling its own callback. That is only real-time if
/// the host does the setting up in a callback of its own.
#[inline(always)]
pub fn preparing<R>(set_up: impl FnOnce() -> R) -> R {
    if is_in_callback() { set_up() } else { offline(set_up) }
}

/// Whether the thread is in a context that is more than the thread itself, which may yet turn out
/// to be setting up.
#[inline(always)]
pub fn is_in_callback() -> bool {
    local().is_checking()
        && thread::get().is_some_and(|it| it.scopes.innermost().role != Role::Thread)
}

/// Runs calls that we make ourselves, or have already judged.
#[inline(always)]
pub fn unchecked<R>(work: impl FnOnce() -> R) -> R {
    within(thread::get().filter(|_| local().is_checking()), Role::Suspended, work)
}

#[inline(always)]
fn within<R>(thread: Option<&Thread>, role: Role, work: impl FnOnce() -> R) -> R {
    let frame = arch::current_frame();
    if let Some(thread) = thread {
        thread.scopes.push(Scope::new(role, frame));
    }
    let result = work();
    if thread.is_some() {
        end_at(frame);
    }
    result
}

/// Does the part of a first context's work that any thread can do. It is called when the program
/// starts a thread, which may be the one that cannot afford it.
pub fn prepare_for_first_context(untrapped: &Untrapped) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let Some(runtime) = runtime::get().filter(|_| !sandbox::is_on()) else { return };
    if !IS_DONE.load(Relaxed) && !IS_DONE.swap(true, Relaxed) {
        untrapped.privately(|private| {
            runtime.prepare_channel(private);
            thread::reserve(private);
            trap::prepare(private);
        });
    }
}
