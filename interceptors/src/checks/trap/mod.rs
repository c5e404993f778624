//! The kernel as a backstop. With Syscall User Dispatch, a thread's system calls raise `SIGSYS`
//! while a byte of ours is set, so we see those that no interceptor explained.
//!
//! A trap while `SIGSYS` is blocked kills the process, and a mask changes only by a system call or
//! by a signal handler. One rule keeps that from ever happening: **once the program's code has run
//! with the byte clear, nothing is known until the thread is [armed](arm) again.**
//!
//! So the byte stays set between contexts too. It is lifted only for our own code and for libc's
//! `direct` functions, which is how real-time threads wait. After a few other system calls outside a
//! context, or one that could change a mask, the trap [steps aside](step_aside). The next context then reads the
//! mask, the signal actions and the signal stack again.

#![cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no thread is ever armed"))]

pub mod actions;
mod dispatch;
pub mod handlers;
pub mod other_tools;
pub mod signal_stack;
pub mod system_calls;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use libc::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK, ucontext_t};
use syscalls::{Errno, Sysno, syscall};

pub use self::dispatch::PR_SET_SYSCALL_USER_DISPATCH;
#[cfg(target_arch = "x86_64")]
pub use self::dispatch::set_handler;
use crate::state::{notice, thread};
use crate::sys::local::{Zeroed, per_thread};
use crate::sys::{self, Private, Untrapped, local, mask, probe, process, sandbox, thunk};

per_thread!(fn state() -> State = "__rtsan_trap");

struct State {
    /// The process generation in which `is_on` was settled. A forked child is not trapped.
    generation: Cell<u32>,
    /// This thread can be armed.
    is_on: Cell<bool>,
    /// The kernel heeds our byte on this thread, which makes each system call a little slower.
    is_dispatching: Cell<bool>,
    /// The program believes that `SIGSYS` is blocked.
    hides_block: Cell<bool>,
    /// The number of its latest call of a context, and the tolls that it has paid since then.
    latest_call: Cell<u64>,
    tolls: Cell<u16>,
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
    if cfg!(target_arch = "x86_64") && other_tools::obstacle(private).is_none() {
        signal_stack::reserve(private);
        thunk::reserve(private);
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
    if local().private.get() || sandbox::forbids_checking() {
        thread::get_or_attach(untrapped);
        return;
    }
    // No handler may find the thread half armed.
    let signals = mask::replace(untrapped, u64::MAX);
    let is_armed = untrapped.privately(take_over_thread);
    if is_armed && signals & mask::SIGSYS != 0 {
        state().hides_block.set(true);
    }
    mask::replace(untrapped, if is_armed { signals & !mask::SIGSYS } else { signals });
}

/// Returns whether the kernel will trap the thread.
fn take_over_thread(private: &Private) -> bool {
    // A `vfork` child has its parent's memory, but its own mask, and is never trapped.
    if thread::get_or_attach(private).is_none() || process::in_vfork_child(private) {
        return false;
    }
    let state = state();
    let is_new = state.generation.replace(process::generation()) != process::generation();
    if is_new || (state.is_on.get() && !state.is_dispatching.get()) {
        let switched_on = dispatch::switch_on(private);
        if let Err(reason) = switched_on {
            tell_it_is_off(private, reason);
        }
        state.is_on.set(switched_on.is_ok());
        state.is_dispatching.set(switched_on.is_ok());
    }
    // Under a filter, the actions and the stack stay as they were when it came.
    if state.is_on.get() && !sandbox::is_on() {
        dispatch::take_over_signals(private);
        if !signal_stack::lend(private) {
            tell_of_gap(private, "there was no memory for a signal stack");
            return false;
        }
    }
    local().trap_is_safe.store(true, Relaxed);
    state.is_on.get()
}

/// Stops trapping this thread, and gives it the mask and signal stack that the program believes it
/// has.
pub fn step_aside(untrapped: &Untrapped) {
    if !is_on() || sandbox::forbids_checking() {
        return local().stop_trapping();
    }
    let mut signals = mask::replace(untrapped, u64::MAX);
    signals |= if state().hides_block.get() { mask::SIGSYS } else { 0 };
    if !process::in_vfork_child(untrapped) {
        stop(untrapped);
    }
    mask::replace(untrapped, signals);
}

/// The same from a handler of ours, whose return restores `context`.
pub fn step_aside_on_return(context: &mut ucontext_t) {
    reveal(context);
    sys::untrapped(stop);
}

fn stop(untrapped: &Untrapped) {
    state().hides_block.set(false);
    local().stop_trapping();
    // Under a filter, neither could be had back.
    if !sandbox::is_on() && state().is_dispatching.take() {
        untrapped.privately(|private| {
            signal_stack::take_back(private);
            dispatch::switch_off(private);
        });
    }
}

/// Has a return to `context` restore the mask and stack that the program believes in.
fn reveal(context: &mut ucontext_t) {
    if state().hides_block.get() && signal_stack::is_ours(&context.uc_stack) {
        *mask::of_context(context) |= mask::SIGSYS;
    }
    signal_stack::reveal(context);
}

/// Called before a handler of the program's returns to `context`, which it may have edited, or which
/// may be from before the thread was armed. The trap stays only if it `can_stay`.
pub fn before_return(context: &mut ucontext_t, can_stay: bool) {
    if !can_stay {
        return step_aside_on_return(context);
    }
    reveal(context);
    state().hides_block.set(*mask::of_context(context) & mask::SIGSYS != 0);
    *mask::of_context(context) &= !mask::SIGSYS;
    signal_stack::conceal(context);
}

/// What a call between two contexts costs an armed thread, in parts of what arming it again would.
#[derive(Clone, Copy)]
pub enum Toll {
    DirectCall = 1,
    Trap = 256,
}

/// Adds `toll` to what the thread has paid since its last context. Returns whether stepping aside is
/// still the dearer choice.
#[inline]
pub fn is_worth_staying(toll: Toll) -> bool {
    const COST_OF_ARMING: u16 = 1100;
    let (state, Some(thread)) = (state(), thread::get()) else { return false };
    let call = thread.scopes.get(1).call;
    let before = if state.latest_call.replace(call) == call { state.tolls.get() } else { 0 };
    state.tolls.set(before.saturating_add(toll as u16));
    state.tolls.get() < COST_OF_ARMING
}

/// In a handler of ours, has `work` wait with the mask of the code that was interrupted.
pub fn with_signals<R>(context: &mut ucontext_t, work: impl FnOnce() -> R) -> R {
    sys::untrapped(|untrapped| mask::replace(untrapped, *mask::of_context(context)));
    let result = work();
    *mask::of_context(context) = sys::untrapped(|untrapped| mask::replace(untrapped, u64::MAX));
    if !local().is_safely_trapping() {
        step_aside_on_return(context);
    }
    result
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
    tell_it_is_off(untrapped, "the program traps system calls itself");
}

/// Called when the thread ends. A later destructor of the program's may arm it again.
pub fn detach(untrapped: &Untrapped) {
    step_aside(untrapped);
    local().stop_trapping();
    signal_stack::give_back();
}

fn tell_it_is_off(untrapped: &Untrapped, reason: &str) {
    let sentence =
        format_args!("the system-call trap was off, so raw system calls went unseen: {reason}");
    notice::limited(untrapped, sentence);
}

/// Says that the trap had to step aside inside a context.
pub fn tell_of_gap(untrapped: &Untrapped, reason: &str) {
    let sentence =
        format_args!("raw system calls went unseen for part of a callback, since {reason}");
    notice::limited(untrapped, sentence);
}
