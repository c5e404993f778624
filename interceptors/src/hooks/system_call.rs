//! `syscall` and `prctl`, which can be nearly anything.

use std::ffi::c_int;

use syscalls::Sysno;

use super::signals::{as_libc_returns, uses_mask};
use crate::call::{Call, Class};
use crate::trap::{self, actions, system_calls};

pub fn syscall(call: &mut Call<'_>) {
    let [number, a, b, c, d, e] = *call.arguments();
    let system_call = Sysno::new(number);
    if crate::arch::local().is_checking() {
        call.site.class = system_calls::kind(system_call, [a, b, c, d, e, 0])
            .map_or(Class::Harmless, Class::Unsafe);
    }
    match system_call {
        Some(Sysno::rt_sigaction) if actions::is_emulated(a as c_int) => {
            call.replacement = Some(|call| {
                let [_, a, b, c, d, e] = *call.arguments();
                as_libc_returns(actions::emulate_system_call([a, b, c, d, e, 0]))
            });
        }
        Some(
            Sysno::rt_sigprocmask
            | Sysno::rt_sigsuspend
            | Sysno::clone
            | Sysno::clone3
            | Sysno::execve,
        ) => uses_mask(call),
        Some(system_call) if system_call.name() == "fork" => uses_mask(call),
        Some(Sysno::seccomp) if a as u32 <= libc::SECCOMP_SET_MODE_FILTER => {
            trap::before_sandboxing()
        }
        Some(Sysno::perf_event_open) => crate::timing::yield_to_program(),
        Some(Sysno::prctl) => before_prctl(a as c_int),
        _ => {}
    }
}

pub fn prctl(call: &mut Call<'_>) {
    before_prctl(call.arguments()[0] as c_int);
}

fn before_prctl(option: c_int) {
    match option {
        libc::PR_SET_SECCOMP => trap::before_sandboxing(),
        trap::PR_SET_SYSCALL_USER_DISPATCH => trap::yield_to_program(),
        _ => {}
    }
}
