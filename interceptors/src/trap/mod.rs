//! The kernel as a backstop. With Syscall User Dispatch, a thread's system calls raise `SIGSYS`
//! while a byte of ours is set, so we see those that no interceptor explained.
//!
//! A trap while `SIGSYS` is blocked kills the process. So the byte is only ever set on a thread
//! whose mask we know, [`mask`] keeps the signal unblocked there, and [`actions`] keeps it out of
//! the masks of signal handlers. Both hide that from the program.

#![cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "no thread is ever armed"))]

pub mod actions;
#[cfg(target_arch = "x86_64")]
mod dispatch;
#[cfg(not(target_arch = "x86_64"))]
mod dispatch {
    pub(super) fn arm() -> super::Arming {
        super::say_off("it needs x86-64")
    }

    pub(super) fn disarm() {}

    pub(super) fn restorer() -> Option<usize> {
        None
    }
}
pub mod mask;
pub mod rivals;
pub mod system_calls;

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::private::privately;
use crate::scope::Role;
use crate::thread::{Thread, untrapped};
use crate::{arch, runtime, sandbox, timing};

pub const PR_SET_SYSCALL_USER_DISPATCH: libc::c_int = 59;
/// A mask that has just changed behind our back may well do so again, as when a signal handler
/// returns. So that many of the next contexts look at it.
const WARY_CONTEXTS: u32 = 256;
/// An armed thread pays for each system call. After this many in a row outside any context, it is
/// cheaper to disarm the thread and arm it again.
const CALLS_BEFORE_REST: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Arming {
    Untried = 0,
    Armed,
    /// Disarmed until its next context.
    Resting,
    Off,
}

/// All zeros is the state of a new thread.
pub struct ThreadState {
    arming: Cell<Arming>,
    /// We know that `SIGSYS` is unblocked, or have no trap to set.
    settled: Cell<bool>,
    /// The program believes that `SIGSYS` is blocked.
    hides_block: Cell<bool>,
    wary: Cell<u32>,
}

impl ThreadState {
    #[inline]
    pub fn needs_settling(&self) -> bool {
        !self.settled.get()
    }

    /// A forked child is not armed, whatever its parent was.
    pub fn forget_arming(&self) {
        self.arming.set(Arming::Untried);
    }
}

/// How long the thread may go without being settled again.
pub enum Trust {
    /// It has no trap.
    Lasting,
    WhileBusy,
    None,
}

/// Makes it safe to trap this thread, if it can be.
pub fn settle(thread: &Thread) -> Trust {
    let state = &thread.trap;
    let before = state.arming.get();
    if matches!(before, Arming::Armed | Arming::Resting) && thread.is_borrowed() {
        return Trust::None;
    }
    if before == Arming::Untried {
        state.wary.set(WARY_CONTEXTS);
    }
    if matches!(before, Arming::Untried | Arming::Resting) {
        state.arming.set(privately(dispatch::arm));
    }
    let armed = state.arming.get() == Arming::Armed;
    arch::local().calls_before_rest.set(if armed { CALLS_BEFORE_REST } else { 0 });
    if armed && mask::unblock(libc::SIGSYS) {
        state.hides_block.set(true);
        state.wary.set(WARY_CONTEXTS);
    }
    // This may be a signal handler in a call that is not trapped. Its return brings another mask.
    let may_be_undone =
        armed && [Role::Suspended, Role::Disabled].iter().any(|&it| thread.scopes.any(it));
    state.settled.set(!may_be_undone);
    thread.scopes.set_trap_ready(armed);
    match state.wary.replace(state.wary.get().saturating_sub(1)) {
        _ if !armed => Trust::Lasting,
        0 => Trust::WhileBusy,
        _ => Trust::None,
    }
}

/// Stops trapping this thread until it is settled again, and gives it the signal mask that the
/// program believes it has. Called before anything reads, changes or inherits that.
pub fn release(thread: &Thread) {
    timing::stop_sampling(thread);
    let state = &thread.trap;
    if !matches!(state.arming.get(), Arming::Armed | Arming::Resting) {
        return;
    }
    untrapped(|| {
        // A `vfork` child must leave its parent's state alone.
        let is_borrowed = thread.is_borrowed();
        if !is_borrowed {
            distrust(thread);
        }
        if state.hides_block.get() {
            mask::block(mask::TRAP);
            state.hides_block.set(is_borrowed);
        }
    });
}

/// Called when the stubs have counted [`CALLS_BEFORE_REST`] down to nothing.
#[cold]
pub fn rest(thread: &Thread) {
    if thread.trap.arming.get() != Arming::Armed || sandbox::is_on() {
        return;
    }
    if thread.scopes.depth() > 0 || thread.is_borrowed() {
        return arch::local().calls_before_rest.set(CALLS_BEFORE_REST);
    }
    // A signal handler must not open a context in between.
    privately(|| {
        dispatch::disarm();
        thread.trap.arming.set(Arming::Resting);
        distrust(thread);
    });
}

fn distrust(thread: &Thread) {
    thread.fuel.set(0);
    thread.trap.settled.set(false);
    thread.scopes.set_trap_ready(false);
}

/// Called before the program arms this thread for its own ends, as Wine does.
pub fn yield_to_program() {
    if let Some(thread) = arm_while_we_can() {
        thread.trap.arming.set(say_off("the program traps system calls itself"));
    }
}

pub fn arm_while_we_can() -> Option<&'static Thread> {
    crate::thread::current().inspect(|thread| {
        thread.prepare();
        release(thread);
    })
}

fn say_off(reason: &str) -> Arming {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !SAID.swap(true, Relaxed) {
        runtime::get().inspect(|runtime| {
            runtime.limited(format_args!(
                "the system-call trap was off, so raw system calls went unseen: {reason}"
            ))
        });
    }
    Arming::Off
}
