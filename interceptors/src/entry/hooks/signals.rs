//! Calls that would see, or upset, what the system-call trap does with `SIGSYS`.

use std::ffi::c_int;

use libc::{SA_RESETHAND, SA_RESTART, SIG_IGN};
use syscalls::Errno;

use crate::checks::trap::actions::{self, Action};
use crate::checks::trap::handlers;
use crate::checks::{in_runtime, privately, timing, trap};
use crate::entry::call::{Call, as_libc_returns};
use crate::sys::{Untrapped, mask, process};

/// The call reads, changes or passes on the signal mask. The trap sees to its own part in that.
pub fn uses_mask(untrapped: &Untrapped, _: &mut Call<'_>) {
    timing::stop_sampling(untrapped);
}

/// A handler that runs inside the call is part of the context.
pub fn raise(_: &Untrapped, call: &mut Call<'_>) {
    call.stays_checked = true;
}

pub fn sigaction(_: &Untrapped, call: &mut Call<'_>) {
    if actions::is_emulated(call.arguments()[0] as c_int) {
        call.replacement = Some(emulate_sigaction);
    }
}

fn emulate_sigaction(call: &mut Call<'_>) -> usize {
    let [signal, new, old, ..] = *call.arguments();
    // SAFETY: the program passes null or a `sigaction`.
    let new = unsafe { (new as *const libc::sigaction).as_ref() }.map(from_libc);
    let install = |_: &_, new: Option<Action>| {
        let (new, mut old) = (new.map(to_libc), to_libc(Action::default()));
        call.arguments()[1] =
            new.as_ref().map_or(0, |new| std::ptr::from_ref(new).expose_provenance());
        call.arguments()[2] = (&raw mut old).expose_provenance();
        if call.forward() as c_int == 0 {
            Ok(from_libc(&old))
        } else {
            Err(Errno::new(errno::errno().0))
        }
    };
    let result = in_runtime(|untrapped| actions::emulate(untrapped, signal as c_int, new, install));
    if let (Ok(previous), true) = (result, old != 0) {
        // SAFETY: the program passes room for a `sigaction`.
        unsafe { (old as *mut libc::sigaction).write(to_libc(previous)) };
    }
    as_libc_returns(result.map(|_| 0))
}

pub fn signal(untrapped: &Untrapped, call: &mut Call<'_>) {
    replace_if_ours(untrapped, call, |call| {
        let flags = if call.site.name == "sysv_signal" { SA_RESETHAND } else { SA_RESTART };
        let [signal, handler, ..] = *call.arguments();
        let mask = mask::bit(signal as c_int);
        let new = Action { handler, flags: flags.cast_unsigned().into(), restorer: 0, mask };
        change_ours(signal as c_int, |_| new).handler
    });
}

pub fn sigignore(untrapped: &Untrapped, call: &mut Call<'_>) {
    replace_if_ours(untrapped, call, |call| {
        let ignore = Action { handler: SIG_IGN, ..Action::default() };
        change_ours(call.arguments()[0] as c_int, |_| ignore);
        0
    });
}

pub fn siginterrupt(untrapped: &Untrapped, call: &mut Call<'_>) {
    replace_if_ours(untrapped, call, |call| {
        let [signal, interrupts, ..] = call.arguments().map(|argument| argument as c_int);
        let restart = u64::from(SA_RESTART.cast_unsigned());
        let change = |flags| if interrupts == 0 { flags | restart } else { flags & !restart };
        change_ours(signal, |old| Action { flags: change(old.flags), ..old });
        0
    });
}

pub fn sigset(untrapped: &Untrapped, call: &mut Call<'_>) {
    const SIG_HOLD: usize = 2;
    uses_mask(untrapped, call);
    replace_if_ours(untrapped, call, |call| {
        let [signal, handler, ..] = *call.arguments();
        let (signal, holds) = (signal as c_int, handler == SIG_HOLD);
        let new = Action { handler, ..Action::default() };
        let old = change_ours(signal, |old| if holds { old } else { new });
        let was_held = in_runtime(|untrapped| {
            trap::step_aside(untrapped);
            let block = || mask::block(untrapped, mask::bit(signal)) & mask::bit(signal) != 0;
            if holds { block() } else { mask::unblock(untrapped, signal) }
        });
        if was_held { SIG_HOLD } else { old.handler }
    });
}

/// The older functions set no mask, so only our own signals need a `replacement`. A `vfork` child
/// has actions of its own.
fn replace_if_ours(
    untrapped: &Untrapped,
    call: &mut Call<'_>,
    replacement: fn(&mut Call<'_>) -> usize,
) {
    let signal = call.arguments()[0] as c_int;
    if actions::is_ours(signal) && !process::in_vfork_child(untrapped) {
        call.replacement = Some(replacement);
    } else if actions::is_emulated(signal) {
        call.replacement = Some(|call| {
            let old = handlers::unguarded(call.forward());
            privately(|private| actions::adapt_latest(private, call.arguments()[0] as c_int));
            old
        });
    }
}

fn change_ours(signal: c_int, change: impl FnOnce(Action) -> Action) -> Action {
    in_runtime(|untrapped| actions::change_ours(untrapped, signal, change))
}

fn from_libc(action: &libc::sigaction) -> Action {
    Action {
        handler: action.sa_sigaction,
        flags: action.sa_flags.cast_unsigned().into(),
        restorer: action.sa_restorer.map_or(0, |restorer| restorer as usize),
        // SAFETY: the kernel's mask is the first word of libc's.
        mask: unsafe { (&raw const action.sa_mask).cast::<u64>().read() },
    }
}

fn to_libc(action: Action) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, any word is a valid optional function, and the
    // kernel's mask is the first word of libc's.
    unsafe {
        let mut result: libc::sigaction = std::mem::zeroed();
        (result.sa_sigaction, result.sa_flags) = (action.handler, action.flags as c_int);
        result.sa_restorer = std::mem::transmute::<usize, Option<extern "C" fn()>>(action.restorer);
        (&raw mut result.sa_mask).cast::<u64>().write(action.mask);
        result
    }
}
