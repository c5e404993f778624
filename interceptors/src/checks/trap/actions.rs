//! Signal actions, as the program believes them to be.
//!
//! Once a thread is armed, `SIGSYS` is ours and is in no handler's mask, and the handlers that
//! could upset the trap are [guarded](guarded). The program still reads back what it set, and its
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

use crate::sys::sync::{Guard, Lock, Torn};
use crate::sys::thunk::{self, Word};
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

pub type Handler = extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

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
        let Ok(action) = exchange(private, signal, None) else { continue };
        let adapted = adapt(private, action);
        if adapted != action {
            // Another thread may have just set a newer action, in a way that we don't emulate.
            match exchange(private, signal, Some(&adapted)) {
                Ok(newer) if newer != action => _ = exchange(private, signal, Some(&newer)),
                _ if action.mask & mask::SIGSYS != 0 => believed.blocking_trap |= mask::bit(signal),
                _ => {}
            }
        }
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
        && action.flags & (SA_SIGINFO | SA_ONSTACK) as u64 != 0
        && unguarded(action.handler) == action.handler
        && !sandbox::is_on();
    let guard =
        needs_guard.then(|| thunk::new(private, guarded as *const () as usize, action.handler));
    Action {
        handler: guard.flatten().unwrap_or(action.handler),
        mask: action.mask & !mask::SIGSYS,
        ..action
    }
}

/// The program's own handler, given the one that the kernel has.
pub fn unguarded(handler: usize) -> usize {
    match thunk::content(handler) {
        Some([entry, own]) if entry == guarded as *const () as usize => own,
        _ => handler,
    }
}

/// Runs a handler that gets the context, and so can edit the mask that its return restores, or that
/// runs on an alternate stack, which may have no room for a trap. It nearly always just jumps there.
extern "C-unwind" fn guarded(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
    _: Word,
    _: Word,
    _: Word,
    handler: Word,
) {
    // SAFETY: it is the program's handler. One that takes only the signal ignores the rest.
    let handler = unsafe { std::mem::transmute::<usize, Handler>(handler.get()) };
    if !local().is_trapping() {
        local().stop_trapping();
    } else if !super::signal_stack::has_room() {
        return without_room(signal, info, context, handler);
    }
    handler(signal, info, context);
}

#[inline(never)]
extern "C-unwind" fn without_room(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
    handler: Handler,
) {
    /// The context lies just above our frame, unless another handler has called this one.
    const OUR_FRAMES_BYTES: usize = 512;
    sys::untrapped(|_| handler(signal, info, context));
    if context.addr().wrapping_sub(sys::arch::current_frame().sp) > OUR_FRAMES_BYTES {
        return local().stop_trapping();
    }
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the kernel gave us the context.
    unsafe {
        if local().is_trapping() && super::survives_return(&mut *context.cast(), false) {
            sys::arch::trap::return_from_signal(context);
        }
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
    let handler = sys::untrapped(|untrapped| {
        let action = change_ours(untrapped, signal, |action| {
            let is_reset = action.flags & u64::from(SA_RESETHAND.cast_unsigned()) != 0;
            if is_reset { Action { handler: SIG_DFL, ..action } } else { action }
        });
        match action.handler {
            SIG_IGN if !forced => None,
            SIG_IGN | SIG_DFL => {
                untrapped.privately(|private| raise_with_default_action(private, signal));
                None
            }
            handler => {
                let itself =
                    if action.flags & SA_NODEFER as u64 == 0 { mask::bit(signal) } else { 0 };
                let more = (action.mask | itself) & !mask::SIGSYS;
                mask::replace(untrapped, *mask::of_context(resumed()) | more);
                Some(handler)
            }
        }
    });
    let Some(handler) = handler else { return };
    if !local().is_trapping() || !super::signal_stack::has_room() {
        local().stop_trapping();
    }
    // SAFETY: it is the program's handler. One that takes only the signal ignores the rest.
    unsafe { std::mem::transmute::<usize, Handler>(handler)(signal, info, context) };
    if local().is_trapping() && super::is_on() {
        super::survives_return(resumed(), interrupted_us);
    }
}

/// The signal arrives when our handler returns.
fn raise_with_default_action(private: &Private, signal: c_int) {
    let _ = exchange(private, signal, Some(&DEFAULT));
    // SAFETY: the call takes no pointer.
    let _ = unsafe {
        syscall!(Sysno::tgkill, process::id(private), process::thread_id(private), signal)
    };
}
