//! The way from the program's code into ours, and back.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use super::{timing, trap};
use crate::sys::{Private, Untrapped, local, untrapped};

/// Runs our work in the midst of the program's. Code that has an [`Untrapped`] must not call this,
/// unless it is private, since the trap may be set again when it returns.
#[inline(always)]
pub fn in_runtime<R>(work: impl FnOnce(&Untrapped) -> R) -> R {
    let local = local();
    let is_from_program = !local.private.get();
    // The program's code has run with the trap lifted, and may have done anything.
    if is_from_program && !local.is_trapping() {
        local.trap_is_safe.store(false, Relaxed);
    }
    let result = paused(
        #[inline(always)]
        |untrapped| {
            let result = work(untrapped);
            if local.is_checking() {
                trap::arm(untrapped);
            }
            result
        },
    );
    if is_from_program {
        compiler_fence(SeqCst);
        local.resume_trapping();
    }
    result
}

/// Like [`in_runtime`] for a signal handler of ours, which never arms the trap.
#[inline(always)]
pub fn paused<R>(work: impl FnOnce(&Untrapped) -> R) -> R {
    untrapped(
        #[inline(always)]
        |untrapped| {
            let has_paused = timing::is_on() && timing::pause(untrapped);
            let result = work(untrapped);
            if has_paused {
                timing::resume(untrapped);
            }
            result
        },
    )
}

pub fn privately<R>(work: impl FnOnce(&Private) -> R) -> R {
    in_runtime(|untrapped| untrapped.privately(work))
}

/// Arms the trap again if it stepped aside while the thread was not being checked.
#[inline(always)]
pub fn resume() {
    #[cold]
    #[inline(never)]
    extern "C-unwind" fn arm() {
        in_runtime(|_| ());
    }
    if !local().is_trapping() && local().is_checking() {
        arm();
    }
}

/// The program is about to jump, maybe out of a signal handler that interrupted our code.
pub fn left_by_jump() {
    local().untrapped.set(false);
    timing::forget_pause();
}
