//! The kernel as a backstop. With Syscall User Dispatch, a thread's system calls raise `SIGSYS`
//! while a byte of ours is set, so we see those that no interceptor explained.
//!
//! A trap while `SIGSYS` is blocked kills the process, and a mask changes only by a system call or
//! by a signal handler. One rule keeps that from ever happening: **once the program's code has run
//! with the byte clear, nothing is known until the thread is [armed](arm) again.**
//!
//! So the byte stays set between contexts too. It is lifted only for our own code and for libc's
//! `direct` functions, which is how real-time threads wait. Any other system call outside a context
//! is trapped once, and makes the trap [step aside](step_aside). The next context then reads the
//! mask, the signal actions and the signal stack again.

#![cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no thread is ever armed"))]

pub mod actions;
mod dispatch;
pub mod rivals;
pub mod signal_stack;
pub mod system_calls;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, ucontext_t};
use syscalls::{Errno, Sysno, syscall};

pub use self::dispatch::{PR_SET_SYSCALL_USER_DISPATCH, set_handler};
use crate::state::{notice, thread};
use crate::sys::local::{Zeroed, per_thread};
use crate::sys::{Private, Untrapped, local, mask, probe, process, sandbox};

per_thread!(fn state() -> State = "__rtsan_trap");

struct State {
    /// The process generation in which `is_on` was settled. A forked child is not trapped.
    generation: Cell<u32>,
    /// The kernel heeds our byte on this thread.
    is_on: Cell<bool>,
    /// The program believes that `SIGSYS` is blocked.
    hides_block: Cell<bool>,
}

// SAFETY: it holds only numbers and flags.
unsafe impl Zeroed for State {}

pub fn is_on() -> bool {
    state().is_on.get()
}

/// Whether the program believes that `SIGSYS` is blocked, though it is not.
pub fn hides_block() -> bool {
    state().hides_block.get()
}

/// Does the part of arming a first thread that the program cannot notice.
pub fn prepare(private: &Private) {
    if cfg!(target_arch = "x86_64") && rivals::obstacle(private).is_none() {
        signal_stack::reserve(private);
    }
}

/// Makes it safe to trap this thread, which happens once our code returns. On a thread that cannot
/// be trapped, the byte only says that there is nothing to do.
#[inline(always)]
pub fn arm(untrapped: &Untrapped) {
    if !local().trap_is_safe.load(Relaxed) || state().generation.get() != process::generation() {
        arm_again(untrapped);
    }
}

#[cold]
#[inline(never)]
fn arm_again(untrapped: &Untrapped) {
    // A `vfork` child has its parent's memory, but its own mask, and is never trapped.
    if local().private.get()
        || thread::get_or_attach(untrapped).is_none()
        || process::in_vfork_child(untrapped)
    {
        return;
    }
    let state = state();
    if state.generation.replace(process::generation()) != process::generation() {
        let switched_on = untrapped.privately(dispatch::switch_on);
        state.is_on.set(switched_on.map_err(|reason| say_off(untrapped, reason)).is_ok());
    }
    if state.is_on.get() {
        // Under a filter, both stay as they were when it came.
        if !sandbox::is_on() {
            untrapped.privately(dispatch::take_over_signals);
            if !signal_stack::lend(untrapped) {
                return say_aside(untrapped, "a signal handler ran on a stack that is too small");
            }
        }
        if mask::unblock(untrapped, libc::SIGSYS) {
            state.hides_block.set(true);
        }
    }
    local().trap_is_safe.store(true, Relaxed);
}

/// Stops trapping this thread, and gives it the mask and signal stack that the program believes it
/// has.
pub fn step_aside(untrapped: &Untrapped) {
    if !is_on() || sandbox::forbids_checking() {
        return;
    }
    if state().hides_block.get() {
        mask::block(untrapped, mask::SIGSYS);
    }
    if !process::in_vfork_child(untrapped) {
        state().hides_block.set(false);
        local().stop_trapping();
        signal_stack::take_back(untrapped);
    }
}

/// The same from a signal handler, whose return restores `context`.
pub fn step_aside_on_return(context: &mut ucontext_t) {
    local().stop_trapping();
    if state().hides_block.take() {
        *mask::of_context(context) |= mask::SIGSYS;
    }
    signal_stack::take_back_on_return(context);
}

/// Called before a handler of the program's returns to `context`, which it may have edited, or which
/// may be from before the thread was armed. Returns whether the trap can stay.
pub fn survives_return(context: &mut ucontext_t, interrupted_us: bool) -> bool {
    let can_stay =
        !interrupted_us && local().is_checking() && signal_stack::is_restored_by(context);
    if !can_stay {
        step_aside_on_return(context);
    } else if *mask::of_context(context) & mask::SIGSYS != 0 {
        *mask::of_context(context) &= !mask::SIGSYS;
        state().hides_block.set(true);
    }
    can_stay
}

/// Carries out a trapped `rt_sigprocmask` from our handler, whose return restores `context`.
pub fn emulate_mask_call(
    untrapped: &Untrapped,
    [how, new, old, size, ..]: [usize; 6],
    context: &mut ucontext_t,
) -> Result<usize, Errno> {
    let resumed = mask::of_context(context);
    let before = *resumed | if state().hides_block.get() { mask::SIGSYS } else { 0 };
    let given = probe::read(untrapped, new).map(|[signals]| signals as u64);
    let after = match (how as libc::c_int, given) {
        (_, None) => before,
        (SIG_BLOCK, Some(signals)) => before | signals,
        (SIG_UNBLOCK, Some(signals)) => before & !signals,
        (SIG_SETMASK, Some(signals)) => signals,
        _ => return Err(Errno::EINVAL),
    };
    // SAFETY: all signals are blocked, so the call only has the kernel check the program's
    // arguments. If it can write the old mask, so can we.
    unsafe {
        syscall!(Sysno::rt_sigprocmask, SIG_BLOCK, new, old, size)?;
        if old != 0 {
            (old as *mut u64).write_unaligned(before);
        }
    }
    state().hides_block.set(after & mask::SIGSYS != 0);
    *resumed = after & !mask::SIGSYS;
    Ok(0)
}

/// Called before the program traps this thread's calls for its own ends, as Wine does.
pub fn yield_to_program(untrapped: &Untrapped) {
    step_aside(untrapped);
    state().generation.set(process::generation());
    state().is_on.set(false);
    say_off(untrapped, "the program traps system calls itself");
}

/// Called when the thread ends. A later destructor of the program's may arm it again.
pub fn detach(untrapped: &Untrapped) {
    step_aside(untrapped);
    local().stop_trapping();
    signal_stack::give_back();
}

fn say_off(untrapped: &Untrapped, reason: &str) {
    let sentence =
        format_args!("the system-call trap was off, so raw system calls went unseen: {reason}");
    notice::limited(untrapped, sentence);
}

/// Says that the trap had to step aside inside a context.
pub fn say_aside(untrapped: &Untrapped, reason: &str) {
    let sentence =
        format_args!("raw system calls went unseen for part of a callback, since {reason}");
    notice::limited(untrapped, sentence);
}
