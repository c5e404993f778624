//! The `SIGSYS` handler: reports a trapped system call, and sees that it is carried out.

use std::ffi::{c_int, c_void};

use rtsan_core::kind::Kind;
use rtsan_core::record::Event;
use syscalls::Sysno;

use crate::arch::{self, trap::Trapped};
use crate::context::unchecked;
use crate::modules::{self, Module};
use crate::realtime::threads;
use crate::scope::Role;
use crate::thread::{Thread, untrapped};
use crate::timing;
use crate::trap::{self, Arming, actions, mask, system_calls};
use crate::violation::{self, Cause};

const SYS_SECCOMP: c_int = 1;
const SYS_USER_DISPATCH: c_int = 2;

/// `siginfo_t` as the kernel fills it for `SIGSYS`.
#[repr(C)]
struct Details {
    signal_and_errno: [c_int; 2],
    code: c_int,
    address: usize,
    number: c_int,
    abi: u32,
}

pub(super) extern "C-unwind" fn on_signal(
    _: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the kernel passes this signal's details.
    let Details { code, address, number, abi, .. } = unsafe { info.cast::<Details>().read() };
    let local = arch::local();
    let Some(thread) = local
        .thread
        .get()
        .filter(|thread| code == SYS_USER_DISPATCH && thread.trap.arming.get() == Arming::Armed)
    else {
        return actions::deliver(libc::SIGSYS, info, context, code == SYS_SECCOMP);
    };
    // SAFETY: the kernel passes the interrupted registers, and reads them back when we return.
    let mut trapped = unsafe { Trapped::at(address, context) };
    let is_native = abi == arch::AUDIT_ABI;
    let call = Sysno::new(number as usize).filter(|_| is_native);
    let masked = call.filter(|&call| system_calls::brings_a_mask(call, trapped.arguments()));
    let allowed = untrapped(|| {
        timing::arrived(thread, trapped.start().frame.sp, true);
        let allowed = call
            .filter(|_| threads::are_checked())
            .and_then(|call| threads::calls::trapped(call, trapped.arguments(), trapped.start()));
        if allowed.is_some() {
            return allowed;
        }
        judge(thread, call, &trapped);
        match call {
            Some(Sysno::rt_sigprocmask) => {
                let arguments = trapped.arguments();
                // SAFETY: the kernel's mask is the first word of libc's.
                let resumed = unsafe { &mut *(&raw mut trapped.0.uc_sigmask).cast() };
                let result = mask::emulate(&thread.trap, arguments, resumed);
                trapped.finish(result);
            }
            Some(Sysno::rt_sigaction) => {
                let result = actions::emulate_system_call(trapped.arguments());
                trapped.finish(result.unwrap_or_else(|errno| (-errno.into_raw()) as usize));
            }
            _ if masked.is_some() => {}
            _ if is_native && trapped.take_detour() => {}
            // Until the thread's next scope, its system calls go unseen. This one was reported.
            _ => {
                trap::release(thread);
                trapped.repeat();
            }
        }
        None
    });
    if let Some(allowed) = allowed {
        trapped.finish(allowed.carry_out());
    } else if let Some(call) = masked {
        // A handler that ends the wait may have `SIGSYS` blocked, so its return must not be trapped.
        trapped.finish(unchecked(|| system_calls::make(call, trapped.arguments())));
    }
}

fn judge(thread: &Thread, call: Option<Sysno>, trapped: &Trapped<'_>) {
    let is_libcs_own = |&kind: &Kind| {
        call.is_some_and(|call| system_calls::is_libcs_chore(call, kind))
            && modules::find(trapped.start().frame.pc).is_some_and(Module::is_glibc)
    };
    let kind = system_calls::kind(call, trapped.arguments()).filter(|kind| !is_libcs_own(kind));
    let Some(kind) = kind else {
        // This keeps a thread that has left its context from being trapped for good.
        return thread.scopes.prune(thread, trapped.start(), false);
    };
    // libc's `vfork` and `clone` cannot be unwound from here, so their scope would seem to be gone.
    let starts_child = call.is_some_and(|call| ["vfork", "clone", "clone3"].contains(&call.name()));
    if starts_child
        && thread.scopes.iter().next().is_some_and(|(_, scope)| scope.role == Role::Suspended)
    {
        return;
    }
    let function = call.map_or("unknown", |call| call.name()).as_bytes();
    violation::check(
        thread,
        &Cause { event: Event::SystemCall, kind, function, system_call: "", interceptor: None },
        trapped.start(),
    );
}
