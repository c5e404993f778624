//! `syscall` and `prctl`, which can be nearly anything.

use std::ffi::c_int;

use rtsan_core::calls::Class;
use syscalls::Sysno;

use super::signals::uses_mask;
use super::threads;
use crate::checks::trap::{self, actions, system_calls};
use crate::checks::{in_runtime, sandbox, timing};
use crate::entry::call::{Call, as_libc_returns};
use crate::sys::{Untrapped, local};

pub fn syscall(untrapped: &Untrapped, call: &mut Call<'_>) {
    call.system_call = Sysno::new(call.arguments()[0]);
    let (_, arguments @ [a, b, c, ..]) = call.meant();
    // A thread that is not checked yet may turn out to be, before the call is judged.
    if local().known.get() {
        let kind = system_calls::kind(untrapped, call.system_call, arguments);
        call.site.class = kind.map_or(Class::Harmless, Class::Unsafe);
    } else {
        call.site.class = Class::Watched;
    }
    let Some(system_call) = call.system_call else { return };
    call.site.direct = system_calls::is_direct(system_call);
    match system_call {
        Sysno::rt_sigaction if actions::is_emulated(a as c_int) => {
            call.replacement = Some(|call| {
                let (_, arguments) = call.meant();
                as_libc_returns(in_runtime(|untrapped| {
                    actions::emulate_system_call(untrapped, arguments)
                }))
            });
        }
        // Libraries probe for the call with flags that this mode refuses.
        Sysno::seccomp if (a as u32, b as u32) == (libc::SECCOMP_SET_MODE_STRICT, 0) => {
            sandbox::before(untrapped, &[])
        }
        Sysno::seccomp if a as u32 == libc::SECCOMP_SET_MODE_FILTER => before_filter(untrapped, c),
        Sysno::perf_event_open => timing::yield_to_program(untrapped),
        Sysno::prctl => prctl(untrapped, call),
        Sysno::sched_setscheduler | Sysno::sched_setattr => threads::request(untrapped, call),
        Sysno::rt_sigsuspend => uses_mask(untrapped, call),
        _ if !call.site.direct => uses_mask(untrapped, call),
        _ => {}
    }
}

pub fn prctl(untrapped: &Untrapped, call: &mut Call<'_>) {
    let (_, [option, mode, filter, ..]) = call.meant();
    match option as c_int {
        libc::PR_SET_SECCOMP if mode as u32 == libc::SECCOMP_MODE_STRICT => {
            sandbox::before(untrapped, &[])
        }
        libc::PR_SET_SECCOMP if mode as u32 == libc::SECCOMP_MODE_FILTER => {
            before_filter(untrapped, filter)
        }
        trap::PR_SET_SYSCALL_USER_DISPATCH => trap::yield_to_program(untrapped),
        _ => threads::request(untrapped, call),
    }
}

fn before_filter(untrapped: &Untrapped, program: usize) {
    // SAFETY: the program passes a filter, or null to probe for the call.
    let program = unsafe { (program as *const libc::sock_fprog).as_ref() };
    if let Some(&libc::sock_fprog { filter, len }) = program.filter(|it| !it.filter.is_null()) {
        // SAFETY: it has that many instructions.
        sandbox::before(untrapped, unsafe { std::slice::from_raw_parts(filter, len.into()) });
    }
}
