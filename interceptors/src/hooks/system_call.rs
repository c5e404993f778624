//! `syscall` and `prctl`, which can be nearly anything.

use std::ffi::c_int;

use syscalls::Sysno;

use super::signals::{as_libc_returns, uses_mask};
use crate::call::{Call, Class};
use crate::sandbox;
use crate::trap::{self, actions, system_calls};

pub fn syscall(call: &mut Call<'_>) {
    let [number, a, b, c, d, e] = *call.arguments();
    let system_call = Sysno::new(number);
    if crate::arch::local().is_checking() {
        call.system_call = system_call.map_or("", |it| it.name());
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
        // Libraries probe for the call with flags that this mode refuses.
        Some(Sysno::seccomp) if (a as u32, b as u32) == (libc::SECCOMP_SET_MODE_STRICT, 0) => {
            sandbox::before(&[])
        }
        Some(Sysno::seccomp) if a as u32 == libc::SECCOMP_SET_MODE_FILTER => before_filter(c),
        Some(Sysno::perf_event_open) => crate::timing::yield_to_program(),
        Some(Sysno::prctl) => before_prctl(a as c_int, b, c),
        _ => {}
    }
}

pub fn prctl(call: &mut Call<'_>) {
    let [option, a, b, ..] = *call.arguments();
    before_prctl(option as c_int, a, b);
}

fn before_prctl(option: c_int, mode: usize, filter: usize) {
    match option {
        libc::PR_SET_SECCOMP if mode as u32 == libc::SECCOMP_MODE_STRICT => sandbox::before(&[]),
        libc::PR_SET_SECCOMP if mode as u32 == libc::SECCOMP_MODE_FILTER => before_filter(filter),
        trap::PR_SET_SYSCALL_USER_DISPATCH => trap::yield_to_program(),
        _ => {}
    }
}

fn before_filter(program: usize) {
    // SAFETY: the program passes a filter, or null to probe for the call.
    unsafe {
        if let Some(program) =
            (program as *const libc::sock_fprog).as_ref().filter(|it| !it.filter.is_null())
        {
            sandbox::before(std::slice::from_raw_parts(program.filter, program.len.into()));
        }
    }
}
