//! Signal actions, as the program believes them to be.
//!
//! Once a thread is armed, `SIGSYS` is ours and is in no handler's mask. The program still reads
//! back what it set, and its own `SIGSYS` handler gets every such signal but our traps. The same
//! goes for `SIGTRAP`, once a thread samples page faults.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use libc::{SA_NODEFER, SA_RESETHAND, SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGSYS, SIGTRAP};
use syscalls::{Errno, Sysno, syscall};

use super::mask;
use crate::private::privately;
use crate::process;
use crate::sync::Lock;

const SA_RESTORER: u64 = 0x0400_0000;
const SIGNALS: c_int = 64;

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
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
    /// The signals whose handlers should block `SIGSYS`.
    blocking_trap: u64,
}

const DEFAULT: Action = Action { handler: SIG_DFL, flags: 0, restorer: 0, mask: 0 };

static TAKEN_OVER: AtomicBool = AtomicBool::new(false);
static BELIEVED: Lock<Believed> =
    Lock::new(Believed { trap: DEFAULT, breakpoint: DEFAULT, blocking_trap: 0 });

static BREAKPOINTS_CLAIMED: AtomicBool = AtomicBool::new(false);

pub type Handler = extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Whether the program's changes to the action of `signal` must go through [`emulate`].
pub fn is_emulated(signal: c_int) -> bool {
    TAKEN_OVER.load(Acquire) || is_ours(signal)
}

/// Whether the kernel has our handler for `signal`.
pub fn is_ours(signal: c_int) -> bool {
    match signal {
        SIGSYS => TAKEN_OVER.load(Acquire),
        SIGTRAP => BREAKPOINTS_CLAIMED.load(Acquire),
        _ => false,
    }
}

/// Makes `SIGTRAP` ours. Must run privately.
pub fn claim_breakpoints(handler: Handler) {
    let mut believed = BELIEVED.lock();
    BREAKPOINTS_CLAIMED.store(true, Release);
    let old = exchange(SIGTRAP, Some(&our_action(handler, 0)));
    if let Some(old) = old.ok().filter(|old| old.handler != handler as usize) {
        believed.breakpoint = old;
    }
}

fn our_action(handler: Handler, more_flags: c_int) -> Action {
    let restorer = super::dispatch::restorer();
    let flags = (SA_SIGINFO | SA_RESTART | more_flags) as u64 | restorer.map_or(0, |_| SA_RESTORER);
    Action { handler: handler as usize, flags, restorer: restorer.unwrap_or(0), mask: 0 }
}

fn exchange(signal: c_int, new: Option<&Action>) -> Result<Action, Errno> {
    let (mut old, new) = (Action::default(), new.map_or(std::ptr::null(), std::ptr::from_ref));
    // SAFETY: both pointers are to actions, and any handler is the program's or ours.
    unsafe { syscall!(Sysno::rt_sigaction, signal, new, &raw mut old, mask::BYTES) }.map(|_| old)
}

/// Called for each thread that is armed, as a program may have set actions without libc.
pub fn take_over(handler: Handler) {
    let ours = our_action(handler, SA_NODEFER);
    let mut believed = BELIEVED.lock();
    let first = !TAKEN_OVER.swap(true, Release);
    (1..=SIGNALS)
        .filter(|&signal| first || signal == SIGSYS)
        .for_each(|signal| believed.adopt(signal, &ours));
}

impl Believed {
    /// The program's action for a signal that [`is_ours`].
    fn action(&mut self, signal: c_int) -> &mut Action {
        if signal == SIGSYS { &mut self.trap } else { &mut self.breakpoint }
    }

    fn change(&mut self, signal: c_int, change: impl FnOnce(Action) -> Action) -> Action {
        let action = self.action(signal);
        std::mem::replace(action, change(*action))
    }

    /// Notes the action that the program has set, and puts one in its place that we can live with.
    fn adopt(&mut self, signal: c_int, ours: &Action) {
        let Ok(action) = exchange(signal, None) else { return };
        if signal == SIGSYS && action.handler != ours.handler {
            self.trap = action;
            let _ = exchange(SIGSYS, Some(ours));
        } else if action.mask & mask::TRAP != 0 {
            self.blocking_trap |= mask::bit(signal);
            let _ = exchange(signal, Some(&Action { mask: action.mask & !mask::TRAP, ..action }));
        }
    }
}

/// Does what the program asked of `sigaction`. `install` sets the action of any signal but
/// ours, with the mask that it is given, and returns the old one.
pub fn emulate(
    signal: c_int,
    new: Option<Action>,
    install: impl FnOnce(Option<Action>) -> Result<Action, Errno>,
) -> Result<Action, Errno> {
    // A `vfork` child has actions of its own, and is never trapped.
    if process::borrows_memory() {
        return install(new);
    }
    privately(|| {
        let mut believed = BELIEVED.lock();
        if is_ours(signal) {
            return Ok(believed.change(signal, |old| new.unwrap_or(old)));
        }
        let mut old = install(new.map(|new| Action { mask: new.mask & !mask::TRAP, ..new }))?;
        let own_bit = mask::bit(signal);
        if believed.blocking_trap & own_bit != 0 && old.handler > SIG_IGN {
            old.mask |= mask::TRAP;
        }
        if let Some(new) = new {
            believed.blocking_trap &= !own_bit;
            believed.blocking_trap |= if new.mask & mask::TRAP == 0 { 0 } else { own_bit };
        }
        Ok(old)
    })
}

/// Changes the program's action for a signal that [`is_ours`], and returns the old one.
pub fn change_ours(signal: c_int, change: impl FnOnce(Action) -> Action) -> Action {
    privately(|| BELIEVED.lock().change(signal, change))
}

/// Carries out a raw `rt_sigaction`, and returns what the kernel would.
pub fn emulate_system_call([signal, new, old, size, ..]: [usize; 6]) -> Result<usize, Errno> {
    let valid = |address: usize| address == 0 || crate::unwind::is_readable(address & !3);
    if size != mask::BYTES || !valid(new) || !valid(old) {
        return Err(if size == mask::BYTES { Errno::EFAULT } else { Errno::EINVAL });
    }
    // SAFETY: the program passed null or an action, and its page is readable.
    let new = (new != 0).then(|| unsafe { (new as *const Action).read_unaligned() });
    let previous = emulate(signal as c_int, new, |new| exchange(signal as c_int, new.as_ref()))?;
    if old != 0 {
        // SAFETY: the program passed room for an action.
        unsafe { (old as *mut Action).write_unaligned(previous) };
    }
    Ok(0)
}

/// Gives the program a `signal` that we did not cause. If `forced`, as by a seccomp filter,
/// it cannot be ignored.
pub fn deliver(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void, forced: bool) {
    let action = change_ours(signal, |action| {
        let is_reset = action.flags & u64::from(SA_RESETHAND.cast_unsigned()) != 0;
        if is_reset { Action { handler: SIG_DFL, ..action } } else { action }
    });
    match action.handler {
        SIG_IGN if !forced => {}
        SIG_IGN | SIG_DFL => privately(|| {
            let _ = exchange(signal, Some(&DEFAULT));
            // SAFETY: the call takes no pointer. The signal arrives when we unblock it.
            let _ = unsafe { syscall!(Sysno::tgkill, process::id(), process::thread_id(), signal) };
        }),
        handler => {
            crate::thread::untrapped(|| {
                if action.flags & SA_NODEFER as u64 != 0 {
                    mask::unblock(signal);
                }
                mask::block(action.mask & !mask::TRAP);
            });
            // SAFETY: it is the program's handler. One that takes only the signal ignores the rest.
            unsafe { std::mem::transmute::<usize, Handler>(handler)(signal, info, context) };
        }
    }
}
