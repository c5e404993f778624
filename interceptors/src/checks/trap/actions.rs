//! Signal actions, as the program believes them to be.
//!
//! Once a thread is armed, `SIGSYS` is ours and is in no handler's mask, and each handler
//! has a [guard](handlers). The program still reads back what it set, and its
//! own `SIGSYS` handler gets every such signal but our traps. The same goes for `SIGTRAP`, once a
//! thread samples, and for `SIGFPE`, once one searches for denormals.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use libc::{
    SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGFPE, SIGSYS,
    SIGTRAP,
};
use syscalls::{Errno, Sysno, syscall};

use super::handlers::{self, Handler, unguarded};
use crate::sys::sync::{Guard, Lock, Torn};
use crate::sys::{self, Private, Untrapped, local, mask, probe, process, sandbox};

const SIGNALS: c_int = 64;

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: u64,
    pub restorer: usize,
    pub mask: u64,
}

struct Believed {
    trap: Action,
    breakpoint: Action,
    arithmetic: Action,
    /// The signals whose handlers should block `SIGSYS`.
    blocking_trap: u64,
}

const DEFAULT: Action = Action { handler: SIG_DFL, flags: 0, restorer: 0, mask: 0 };

static TAKEN_OVER: AtomicBool = AtomicBool::new(false);
/// The signals that were [claimed](claim).
static CLAIMED: AtomicU64 = AtomicU64::new(0);
static BELIEVED: Lock<Believed> = Lock::new(Believed {
    trap: DEFAULT,
    breakpoint: DEFAULT,
    arithmetic: DEFAULT,
    blocking_trap: 0,
});

fn believed(private: &Private) -> Guard<'_, Believed> {
    BELIEVED.lock(private).unwrap_or_else(Torn::keep)
}

/// Whether the program's changes to the action of `signal` must go through [`emulate`].
pub fn is_emulated(signal: c_int) -> bool {
    TAKEN_OVER.load(Acquire) || is_ours(signal)
}

/// Whether the kernel has our handler for `signal`.
pub fn is_ours(signal: c_int) -> bool {
    match signal {
        SIGSYS => TAKEN_OVER.load(Acquire),
        SIGTRAP | SIGFPE => CLAIMED.load(Acquire) & mask::bit(signal) != 0,
        _ => false,
    }
}

/// Makes `SIGTRAP` or `SIGFPE` ours.
pub fn claim(private: &Private, signal: c_int, handler: Handler) {
    let mut believed = believed(private);
    CLAIMED.fetch_or(mask::bit(signal), Release);
    believed.claim(private, signal, handler);
}

/// Called whenever a thread is armed, as the program may have set actions without libc.
pub(super) fn take_over(private: &Private, handler: Handler) {
    let mut believed = believed(private);
    TAKEN_OVER.store(true, Release);
    believed.claim(private, SIGSYS, handler);
    for signal in (1..=SIGNALS).filter(|&signal| !is_ours(signal)) {
        believed.adapt_in_kernel(private, signal);
    }
}

fn exchange(_: &Private, signal: c_int, new: Option<&Action>) -> Result<Action, Errno> {
    let (mut old, new) = (Action::default(), new.map_or(std::ptr::null(), std::ptr::from_ref));
    // SAFETY: both pointers are to actions, and any handler is the program's or ours.
    unsafe { syscall!(Sysno::rt_sigaction, signal, new, &raw mut old, mask::BYTES) }.map(|_| old)
}

impl Believed {
    /// The program's action for a signal that [`is_ours`].
    fn action(&mut self, signal: c_int) -> &mut Action {
        match signal {
            SIGSYS => &mut self.trap,
            SIGTRAP => &mut self.breakpoint,
            _ => &mut self.arithmetic,
        }
    }

    fn adapt_in_kernel(&mut self, private: &Private, signal: c_int) {
        let Ok(action) = exchange(private, signal, None) else { return };
        let adapted = adapt(private, action);
        if adapted != action {
            // Another thread may have just set a newer action, in a way that we don't emulate.
            match exchange(private, signal, Some(&adapted)) {
                Ok(newer) if newer != action => _ = exchange(private, signal, Some(&newer)),
                _ if action.mask & mask::SIGSYS != 0 => self.blocking_trap |= mask::bit(signal),
                _ => {}
            }
        }
    }

    fn change(&mut self, signal: c_int, change: impl FnOnce(Action) -> Action) -> Action {
        let action = self.action(signal);
        std::mem::replace(action, change(*action))
    }

    fn claim(&mut self, private: &Private, signal: c_int, handler: Handler) {
        let flags = (SA_SIGINFO | SA_RESTART | SA_ONSTACK) as u64;
        let ours = Action { handler: handler as usize, flags, restorer: 0, mask: u64::MAX };
        #[cfg(target_arch = "x86_64")]
        let ours = {
            const SA_RESTORER: u64 = 0x0400_0000;
            Action {
                flags: flags | SA_RESTORER,
                restorer: sys::arch::trap::signal_return(),
                ..ours
            }
        };
        if let Some(old) =
            exchange(private, signal, Some(&ours)).ok().filter(|it| it.handler != ours.handler)
        {
            *self.action(signal) = Action { handler: unguarded(old.handler), ..old };
        }
    }
}

/// An action that does what the program's does, and that the trap can live with.
fn adapt(private: &Private, action: Action) -> Action {
    let needs_guard = action.handler > SIG_IGN
        && unguarded(action.handler) == action.handler
        && !sandbox::is_on();
    let guard = needs_guard.then(|| handlers::guard(private, action.handler)).flatten();
    Action { handler: guard.unwrap_or(action.handler), mask: action.mask & !mask::SIGSYS, ..action }
}

/// Called after one of libc's older functions has set the action of `signal`.
pub fn adapt_latest(private: &Private, signal: c_int) {
    if !process::in_vfork_child(private) {
        believed(private).adapt_in_kernel(private, signal);
    }
}

/// A new program inherits an ignored signal, but not one that has our handler. With other threads
/// about, ignoring `SIGSYS` would make their traps fatal.
pub fn before_exec(private: &Private) {
    let action = is_ours(SIGSYS).then(|| believed(private).trap).filter(|it| it.handler == SIG_IGN);
    if action.is_some() && !sandbox::is_on() && process::has_one_thread(private) {
        let _ = exchange(private, SIGSYS, action.as_ref());
    }
}

/// Does what the program asked of `sigaction`. `install` sets the action of any signal but
/// ours, as it is given, and returns the old one.
pub fn emulate(
    untrapped: &Untrapped,
    signal: c_int,
    new: Option<Action>,
    install: impl FnOnce(&Private, Option<Action>) -> Result<Action, Errno>,
) -> Result<Action, Errno> {
    untrapped.privately(|private| {
        let unguarded = |old: Action| Action { handler: unguarded(old.handler), ..old };
        // A `vfork` child has actions of its own, and is never trapped.
        if process::in_vfork_child(private) {
            return install(private, new).map(unguarded);
        }
        let mut believed = believed(private);
        if is_ours(signal) {
            return Ok(believed.change(signal, |old| new.unwrap_or(old)));
        }
        let mut old = unguarded(install(private, new.map(|new| adapt(private, new)))?);
        let own_bit = mask::bit(signal);
        if believed.blocking_trap & own_bit != 0 && old.handler > SIG_IGN {
            old.mask |= mask::SIGSYS;
        }
        if let Some(new) = new {
            believed.blocking_trap &= !own_bit;
            believed.blocking_trap |= if new.mask & mask::SIGSYS == 0 { 0 } else { own_bit };
        }
        Ok(old)
    })
}

/// Changes the program's action for a signal that [`is_ours`], and returns the old one.
pub fn change_ours(
    untrapped: &Untrapped,
    signal: c_int,
    change: impl FnOnce(Action) -> Action,
) -> Action {
    untrapped.privately(|private| believed(private).change(signal, change))
}

/// Carries out a raw `rt_sigaction`, and returns what the kernel would.
pub fn emulate_system_call(
    untrapped: &Untrapped,
    [signal, new, old, size, ..]: [usize; 6],
) -> Result<usize, Errno> {
    let read = |address| match probe::read(untrapped, address) {
        _ if size != mask::BYTES => Err(Errno::EINVAL),
        Some([handler, flags, restorer, mask]) => {
            Ok(Some(Action { handler, flags: flags as u64, restorer, mask: mask as u64 }))
        }
        None if address == 0 => Ok(None),
        None => Err(Errno::EFAULT),
    };
    let (signal, new, has_old) = (signal as c_int, read(new)?, read(old)?.is_some());
    let previous =
        emulate(untrapped, signal, new, |private, new| exchange(private, signal, new.as_ref()))?;
    if has_old {
        // SAFETY: the program passed room for an action.
        unsafe { (old as *mut Action).write_unaligned(previous) };
    }
    Ok(0)
}

/// Gives the program a `signal` that we did not cause. If `forced`, as by a seccomp filter,
/// it cannot be ignored.
///
/// # Safety
/// The pointers are as the kernel gave them to our running handler.
pub unsafe fn deliver(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
    forced: bool,
) {
    let interrupted_us = local().untrapped.get();
    // SAFETY: the caller's promise. The program's handler has its own use of it in between.
    let resumed = || unsafe { &mut *context.cast::<libc::ucontext_t>() };
    let is_blocked = signal == SIGSYS && super::hides_block();
    let action = sys::untrapped(|untrapped| {
        if is_blocked && !forced {
            super::step_aside_on_return(resumed());
            // SAFETY: the caller's promise.
            send_again(untrapped, unsafe { (*info).si_code });
            return None;
        }
        let action = change_ours(untrapped, signal, |action| {
            let is_reset = action.flags & u64::from(SA_RESETHAND.cast_unsigned()) != 0;
            if is_reset { Action { handler: SIG_DFL, ..action } } else { action }
        });
        match action.handler {
            SIG_IGN if !forced => None,
            handler if handler <= SIG_IGN || is_blocked => {
                untrapped.privately(|private| raise_with_default_action(private, signal));
                None
            }
            _ => {
                let itself =
                    if action.flags & SA_NODEFER as u64 == 0 { mask::bit(signal) } else { 0 };
                let more = (action.mask | itself) & !mask::SIGSYS;
                mask::replace(untrapped, *mask::of_context(resumed()) | more);
                Some(action)
            }
        }
    });
    let Some(action) = action else { return };
    // SAFETY: it is the program's handler. One that takes only the signal ignores the rest.
    let handler = unsafe { std::mem::transmute::<usize, Handler>(action.handler) };
    // SAFETY: the caller's promise.
    unsafe { handlers::prepare(signal, info, context, handler, action.flags) };
    handler(signal, info, context);
    // Our own handlers return without a trap.
    if super::is_on() && local().is_trapping() {
        super::before_return(resumed(), !interrupted_us);
    }
}

/// Leaves `SIGSYS` pending, for the thread or the process that it was sent to with this `code`.
fn send_again(untrapped: &Untrapped, code: c_int) {
    let process = process::id(untrapped);
    // SAFETY: the calls take no pointer.
    let _ = unsafe {
        match code {
            libc::SI_TKILL => {
                syscall!(Sysno::tgkill, process, process::thread_id(untrapped), SIGSYS)
            }
            _ => syscall!(Sysno::kill, process, SIGSYS),
        }
    };
}

/// The signal arrives when our handler returns.
fn raise_with_default_action(private: &Private, signal: c_int) {
    let _ = exchange(private, signal, Some(&DEFAULT));
    // SAFETY: the call takes no pointer.
    let _ = unsafe {
        syscall!(Sysno::tgkill, process::id(private), process::thread_id(private), signal)
    };
}
