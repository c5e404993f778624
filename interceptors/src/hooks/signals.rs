//! Calls that would see, or upset, what the system-call trap does with `SIGSYS`.

use std::ffi::c_int;

use libc::{SA_RESETHAND, SA_RESTART, SIG_IGN};
use syscalls::Errno;

use crate::call::{Call, Class};
use crate::process;
use crate::trap::actions::{self, Action};
use crate::trap::{self, mask};

/// The call reads, changes or passes on the signal mask.
pub fn uses_mask(call: &mut Call<'_>) {
    call.thread.inspect(|thread| crate::timing::stop_sampling(thread));
    // Where the trap stays set, it sees the system call itself.
    let stays_checked = call.site.class == Class::Watched || call.site.tail;
    if let Some(thread) = call.thread.filter(|thread| !(stays_checked && thread.scopes.traps())) {
        trap::release(thread);
    }
}

pub fn sigaction(call: &mut Call<'_>) {
    if actions::is_emulated(call.arguments()[0] as c_int) {
        call.replacement = Some(emulate_sigaction);
    }
}

fn emulate_sigaction(call: &mut Call<'_>) -> usize {
    let [signal, new, old, ..] = *call.arguments();
    // SAFETY: the program passes null or a `sigaction`.
    let new = unsafe { (new as *const libc::sigaction).as_ref() }.map(from_libc);
    let result = actions::emulate(signal as c_int, new, |new| {
        let (new, mut old) = (new.map(to_libc), to_libc(Action::default()));
        call.arguments()[1] =
            new.as_ref().map_or(0, |new| std::ptr::from_ref(new).expose_provenance());
        call.arguments()[2] = (&raw mut old).expose_provenance();
        if call.forward() as c_int == 0 {
            Ok(from_libc(&old))
        } else {
            Err(Errno::new(errno::errno().0))
        }
    });
    if let (Ok(previous), true) = (result, old != 0) {
        // SAFETY: the program passes room for a `sigaction`.
        unsafe { (old as *mut libc::sigaction).write(to_libc(previous)) };
    }
    as_libc_returns(result.map(|_| 0))
}

pub fn signal(call: &mut Call<'_>) {
    replace_if_ours(call, |call| {
        let flags = if call.site.name == "sysv_signal" { SA_RESETHAND } else { SA_RESTART };
        let [signal, handler, ..] = *call.arguments();
        let mask = mask::bit(signal as c_int);
        let new = Action { handler, flags: flags.cast_unsigned().into(), restorer: 0, mask };
        actions::change_ours(signal as c_int, |_| new).handler
    });
}

pub fn sigignore(call: &mut Call<'_>) {
    replace_if_ours(call, |call| {
        let ignore = Action { handler: SIG_IGN, ..Action::default() };
        actions::change_ours(call.arguments()[0] as c_int, |_| ignore);
        0
    });
}

pub fn siginterrupt(call: &mut Call<'_>) {
    replace_if_ours(call, |call| {
        let [signal, interrupts, ..] = call.arguments().map(|argument| argument as c_int);
        let restart = u64::from(SA_RESTART.cast_unsigned());
        let change = |flags| if interrupts == 0 { flags | restart } else { flags & !restart };
        actions::change_ours(signal, |old| Action { flags: change(old.flags), ..old });
        0
    });
}

pub fn sigset(call: &mut Call<'_>) {
    const SIG_HOLD: usize = 2;
    uses_mask(call);
    replace_if_ours(call, |call| {
        let [signal, handler, ..] = *call.arguments();
        let (signal, holds) = (signal as c_int, handler == SIG_HOLD);
        let new = Action { handler, ..Action::default() };
        let old = actions::change_ours(signal, |old| if holds { old } else { new });
        let was_held = if holds { mask::block_one(signal) } else { mask::unblock(signal) };
        if was_held { SIG_HOLD } else { old.handler }
    });
}

/// The older functions set no mask, so only our own signals matter. A `vfork` child has actions of
/// its own.
fn replace_if_ours(call: &mut Call<'_>, replacement: fn(&mut Call<'_>) -> usize) {
    if actions::is_ours(call.arguments()[0] as c_int) && !process::borrows_memory() {
        call.replacement = Some(replacement);
    }
}

pub fn as_libc_returns(result: Result<usize, Errno>) -> usize {
    result.unwrap_or_else(|error| {
        errno::set_errno(errno::Errno(error.into_raw()));
        usize::MAX
    })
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
