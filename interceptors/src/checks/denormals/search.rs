//! Finds the first instruction of a call that has a subnormal operand, for `--deny denormal`.
//!
//! With that exception unmasked, the instruction raises `SIGFPE` before it has any effect. Our
//! handler masks it again, so the instruction repeats with its usual result. The signal would be
//! fatal if it were blocked, so the search needs the trap, and [stops](stop) before anything that
//! could change the signal mask or start a thread.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libc::{SIGFPE, ucontext_t};
use rtsan_core::kind::Kind;
use rtsan_core::record::Event;

use super::Flag;
use crate::checks::paused;
use crate::checks::timing;
use crate::checks::trap::{self, actions, signal_stack};
use crate::report::{Cause, policy};
use crate::state::{notice, thread};
use crate::sys::arch::float::{self, DENORMAL_MASKED, DENORMAL_SEEN};
use crate::sys::local::{Zeroed, per_thread};
use crate::sys::{Private, Untrapped, local, mask, process, sandbox};

static ARE_DENIED: AtomicBool = AtomicBool::new(false);

per_thread!(fn own() -> PerThread = "__rtsan_denormal_search");

struct PerThread {
    is_on: Cell<bool>,
    /// The program believes that `SIGFPE` is blocked.
    hides_block: Cell<bool>,
    /// If the exception is unmasked, that comes from us, if only by a mode that the program saved.
    owns_mask: Cell<bool>,
}

// SAFETY: it holds only flags.
unsafe impl Zeroed for PerThread {}

pub(super) fn configure(private: &Private, are_denied: bool) {
    ARE_DENIED.store(are_denied, Relaxed);
    if are_denied && DENORMAL_SEEN == 0 {
        let sentence = "denormals are not checked: this processor has no flag for them";
        notice::unchecked(private, sentence);
    }
}

pub fn are_denied() -> bool {
    ARE_DENIED.load(Relaxed)
}

/// Called as a thread's outermost call begins.
pub fn start(untrapped: &Untrapped) {
    if !are_denied() || sandbox::is_on() || own().is_on.get() {
        return;
    }
    trap::arm(untrapped);
    own().owns_mask.set(float::read() & DENORMAL_MASKED != 0);
    // With `SIGSYS` blocked this is the trap's handler, whose mode and mask do not last.
    let can_search = trap::is_on()
        && local().trap_is_safe.load(Relaxed)
        && mask::block(untrapped, 0) & mask::SIGSYS == 0;
    if can_search && own().owns_mask.get() {
        if !actions::is_ours(SIGFPE) {
            untrapped.privately(|private| actions::claim(private, SIGFPE, on_signal));
        }
        own().hides_block.set(mask::unblock(untrapped, SIGFPE));
        own().is_on.set(true);
    }
}

/// Called as any call begins, or goes on after one inside it.
pub fn look_again() {
    if own().is_on.get() {
        float::write(float::read() & !DENORMAL_MASKED);
    }
}

/// Stops until the thread's next outermost call, and gives it the mode and the signal mask that the
/// program believes it has.
pub fn stop(untrapped: &Untrapped) {
    if are_denied() && own().owns_mask.get() {
        float::write(float::read() | DENORMAL_MASKED);
    }
    if own().is_on.get() && !process::in_vfork_child(untrapped) {
        own().is_on.set(false);
        if own().hides_block.get() {
            mask::block(untrapped, mask::bit(SIGFPE));
        }
    }
}

/// The same from a signal handler, whose return restores `context`.
#[cfg(target_arch = "x86_64")]
pub fn stop_on_return(context: &mut ucontext_t) {
    if own().is_on.take() {
        mask_on_return(context);
        if own().hides_block.get() {
            *mask::of_context(context) |= mask::bit(SIGFPE);
        }
    }
}

fn mask_on_return(context: &mut ucontext_t) {
    if let Some(word) = float::of_context(context) {
        *word |= DENORMAL_MASKED;
    }
}

/// Says why a report lacks the instruction.
pub(super) fn tell_why_unlocated(untrapped: &Untrapped) {
    if are_denied() && notice::is_new(untrapped, std::ptr::from_ref(&ARE_DENIED).addr() as u64) {
        let reason = match trap::is_on() {
            true => "the call had made a system call or set its floating-point mode by then",
            false => "that needs the system-call trap",
        };
        let sentence =
            format_args!("a report of a denormal shows the call but not the instruction: {reason}");
        notice::unchecked(untrapped, sentence);
    }
}

extern "C-unwind" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes this signal's details and the interrupted registers.
    let (is_fault, resumed) = unsafe { ((*info).si_code > 0, &mut *context.cast::<ucontext_t>()) };
    if !(is_fault && own().owns_mask.get() && float::is_denormal_trap(resumed)) {
        // SAFETY: both are the kernel's. A fault cannot be ignored.
        return unsafe { actions::deliver(SIGFPE, info, context, is_fault) };
    }
    // If the instruction also raises an exception of the program's, it does so when it repeats.
    mask_on_return(resumed);
    // SAFETY: both are the kernel's.
    let start = unsafe { timing::interrupted(info, context) };
    let (Some(start), Some(thread)) = (start, thread::get()) else { return };
    if local().untrapped.get() {
        return;
    }
    let cause = Cause::of_kind(Event::Denormal, Kind::Denormal, start);
    signal_stack::run(|| {
        paused(|untrapped| {
            timing::arrived(untrapped, start.frame.sp, true);
            policy::check(untrapped, thread, &cause);
            super::own().flag.set(Flag::Explained);
        })
    });
}
