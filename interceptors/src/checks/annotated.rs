//! Opening an annotated context, which programs do millions of times a second.

use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::hash::mix;
use rtsan_core::record;

use super::timing::{self, AudioBlock};
use super::{in_runtime, scopes};
use crate::loader::{self, ByAddress};
use crate::state::context::Context;
use crate::state::scope::{Role, Scope};
use crate::state::thread::Thread;
use crate::sys::{Frame, Private, Untrapped, arch, local};

/// How many functions may stand between the hook and the code that it marks.
const MOST_HELPERS: usize = 4;

/// Returns false, having done nothing, if this needs [`enter`].
#[inline(always)]
pub fn enter_again(thread: &Thread, frame: Frame) -> bool {
    let Some((context, calls)) = thread.recent.get(frame.pc).filter(|_| local().is_trapping())
    else {
        return false;
    };
    let scope = || {
        let count = calls.load(Relaxed).wrapping_add(1);
        calls.store(count, Relaxed);
        Scope::of_context(Role::Annotated, frame, context, count)
    };
    // The usual case has a copy of its own, in which the slot is constant.
    if thread.scopes.is_empty() {
        thread.scopes.try_push(Role::Annotated, scope)
    } else {
        std::hint::cold_path();
        thread.scopes.try_push(Role::Annotated, scope)
    }
}

/// Opens the context of the function that called the entry hook from `frame`.
pub fn enter(frame: Frame) {
    let Some(thread) = scopes::this_thread() else { return };
    let context = context_at(frame.pc).filter(|_| timing::is_on());
    let context = context
        .filter(|&it| !is_helper(it))
        .unwrap_or_else(|| in_runtime(|it| find(it, thread, frame)));
    scopes::begin(thread, context, || Scope::new(Role::Annotated, frame), || AudioBlock::UNKNOWN);
}

static BY_RETURN_ADDRESS: ByAddress<Context> = ByAddress::new();

fn context_at(return_address: usize) -> Option<&'static Context> {
    BY_RETURN_ADDRESS.get(mix(0, return_address as u64))
}

/// A function that does nothing but open a scope has no context of its own. A guard's constructor
/// is one in an unoptimized build, and would otherwise merge all the contexts that use the guard.
fn is_helper(context: &Context) -> bool {
    std::ptr::eq(context, &HELPER)
}

static HELPER: Context = Context::nameless();

fn find(untrapped: &Untrapped, thread: &Thread, hook_frame: Frame) -> &'static Context {
    let mut frame = hook_frame;
    for _ in 0..MOST_HELPERS {
        let context =
            context_at(frame.pc).unwrap_or_else(|| untrapped.privately(|it| learn(it, frame.pc)));
        if !is_helper(context) {
            let is_plain = frame == hook_frame && context.is_warm() && !timing::is_on();
            if let Some(calls) = is_plain
                .then(|| context.own_counter(untrapped, thread.id(), thread.key()))
                .flatten()
            {
                thread.recent.insert(frame.pc, context, calls);
            }
            return context;
        }
        let Some(caller) = thread.unwinder(untrapped).caller(frame) else { break };
        frame = caller;
    }
    untrapped
        .privately(|private| Context::of(private, record::Context::ANNOTATED, b"", frame.pc - 1))
}

fn learn(private: &Private, return_address: usize) -> &'static Context {
    let only_returns = |loaded: loader::Loaded<'_>| {
        arch::patch::only_returns(loaded.image.bytes_from(return_address))
    };
    let context = match loader::read(private, return_address, only_returns) {
        Some(true) => &HELPER,
        _ => Context::of(private, record::Context::ANNOTATED, b"", return_address - 1),
    };
    BY_RETURN_ADDRESS.insert(private, mix(0, return_address as u64), context)
}
