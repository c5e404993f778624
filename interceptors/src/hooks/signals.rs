//! Calls that would see, or upset, what the system-call trap does with `SIGSYS`.

use std::ffi::c_int;

use syscalls::Errno;

use crate::call::{Call, Class};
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

/// `signal` sets no mask, so only our own signals matter.
pub fn signal(call: &mut Call<'_>) {
    if actions::is_ours(call.arguments()[0] as c_int) {
        call.replacement = Some(|call| {
            let signal = call.arguments()[0] as c_int;
            let flags =
                if call.site.name == "sysv_signal" { libc::SA_RESETHAND } else { libc::SA_RESTART };
            let new = Action {
                handler: call.arguments()[1],
                flags: flags.cast_unsigned().into(),
                restorer: 0,
                mask: mask::bit(signal),
            };
            let old = actions::emulate(signal, Some(new), |_| {
                Ok(Action { handler: call.forward(), ..new })
            });
            as_libc_returns(old.map(|old| old.handler))
        });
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
