//! The `SIGSYS` handler: judges a trapped system call, and sees that it is carried out.

use std::ffi::{c_int, c_void};

use rtsan_core::kind::Kind;
use rtsan_core::record::Event;
use syscalls::{Errno, Sysno};

use crate::checks::trap::{self, actions, signal_stack, system_calls};
use crate::checks::{denormals, paused, scopes, timing};
use crate::detect::threads::{self, After, Request, Step};
use crate::loader::{self, Module};
use crate::report::{Cause, policy};
use crate::state::scope::Role;
use crate::state::thread::{self, Thread};
use crate::sys::arch::{self, trap::Trapped};
use crate::sys::{Untrapped, local, untrapped};
use crate::unwind;

const SYS_SECCOMP: c_int = 1;
const SYS_USER_DISPATCH: c_int = 2;
/// `uretprobe` and `uprobe`, which a tracer's trampoline makes. From elsewhere they are fatal.
const TRACERS_CALLS: [c_int; 2] = [335, 336];

/// `siginfo_t` as the kernel fills it for `SIGSYS`.
#[repr(C)]
struct Details {
    signal_and_errno: [c_int; 2],
    code: c_int,
    address: usize,
    number: c_int,
    abi: u32,
}

pub extern "C-unwind" fn on_signal(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes this signal's details.
    let Details { code, address, number, abi, .. } = unsafe { info.cast::<Details>().read() };
    if code != SYS_USER_DISPATCH || !trap::is_on() {
        // SAFETY: both are the kernel's.
        return unsafe { actions::deliver(libc::SIGSYS, info, context, code == SYS_SECCOMP) };
    }
    // SAFETY: the kernel passes the interrupted registers, and reads them back when we return.
    signal_stack::run(|| handle(&mut unsafe { Trapped::at(address, context) }, number, abi));
}

#[inline(never)]
fn handle(trapped: &mut Trapped<'_>, number: c_int, abi: u32) {
    let call = Sysno::new(number as usize).filter(|_| abi == arch::AUDIT_ABI);
    if call == Some(Sysno::rt_sigreturn) {
        return return_from_handler(trapped);
    }
    denormals::search::stop_on_return(trapped.0);
    let is_followed = local().is_checking() || call == Some(Sysno::rt_sigaction);
    let Some(thread) = thread::get().filter(|_| is_followed) else {
        return outside_contexts(call.filter(|_| !TRACERS_CALLS.contains(&number)), trapped);
    };
    let wait = paused(|untrapped| {
        timing::arrived(untrapped, trapped.start().frame.sp, true);
        if TRACERS_CALLS.contains(&number) {
            trap::tell_of_gap(untrapped, "a tracer has a probe in it");
            step_aside(trapped);
            return None;
        }
        let after = judge(untrapped, thread, call, trapped);
        carry_out(untrapped, call, abi, after, trapped).map(|call| (call, after))
    });
    if let Some((call, after)) = wait {
        let arguments = trapped.arguments();
        let make = || untrapped(|untrapped| system_calls::make(untrapped, call, arguments));
        let result = trap::with_signals(trapped.0, || scopes::unchecked(make));
        trapped.finish(result);
        paused(|untrapped| after.act(untrapped));
    }
}

fn outside_contexts(call: Option<Sysno>, trapped: &mut Trapped<'_>) {
    let is_plain = |call| {
        system_calls::is_direct(call) && !system_calls::brings_a_mask(call, trapped.arguments())
    };
    let stays = call.is_some_and(is_plain) && trap::is_worth_staying(trap::Toll::Trap);
    if !(stays && trapped.take_detour()) {
        step_aside(trapped);
    }
}

/// Has the call run again where it is, untrapped.
fn step_aside(trapped: &mut Trapped<'_>) {
    trap::step_aside_on_return(trapped.0);
    trapped.repeat();
}

fn return_from_handler(trapped: &mut Trapped<'_>) {
    let can_stay = local().is_checking() && !local().untrapped.get() && trapped.take_detour();
    // SAFETY: that is the call.
    trap::before_return(unsafe { trapped.signal_frame() }, can_stay);
    if !can_stay {
        step_aside(trapped);
    }
}

/// Returns what is left to do once the call has returned.
fn judge(
    untrapped: &Untrapped,
    thread: &Thread,
    call: Option<Sysno>,
    trapped: &Trapped<'_>,
) -> After {
    let (name, arguments) = (call.map_or("unknown", |call| call.name()), trapped.arguments());
    let start = unwind::unmoved(trapped.start());
    let is_libcs_own = |&kind: &Kind| {
        call.is_some_and(|call| system_calls::is_libcs_own_doing(call, kind))
            && loader::find(start.frame.pc).is_some_and(Module::is_glibc)
    };
    // libc's `vfork` and `clone` cannot be unwound from here, so their scope would seem to be gone.
    if call.is_some_and(system_calls::starts_a_child)
        && thread.scopes.innermost().is_intercepted_call()
    {
        return After::Nothing;
    }
    let kind = system_calls::kind(untrapped, call, arguments).filter(|kind| !is_libcs_own(kind));
    let cause = kind.map(|kind| Cause::new(Event::SystemCall, kind, name.as_bytes(), start));
    let described = || threads::Call { name, arguments, function: 0, start, cause };
    let step = threads::before_call(untrapped, name, described);
    if let Some(request) = Request::of(untrapped, name, arguments) {
        request.follow(untrapped, start, None);
    }
    timing::enters_kernel(untrapped);
    match (step, cause) {
        (Step::Allow(after), _) => return after,
        (Step::Judge(lock), Some(cause)) => {
            timing::may_wait(untrapped, thread, start);
            _ = policy::check(untrapped, thread, &Cause { lock, ..cause })
        }
        // This keeps a thread that has left its context from being trapped for good.
        (Step::Judge(_), None) => thread.scopes.prune(thread.unwinder(untrapped), start, false),
    }
    After::Nothing
}

/// Returns the call if it is a wait that we must make ourselves.
fn carry_out(
    untrapped: &Untrapped,
    call: Option<Sysno>,
    abi: u32,
    after: After,
    trapped: &mut Trapped<'_>,
) -> Option<Sysno> {
    let arguments = trapped.arguments();
    let as_raw =
        |result: Result<usize, Errno>| result.unwrap_or_else(|it| (-it.into_raw()) as usize);
    // A handler that ends such a wait may have `SIGSYS` blocked, so its return must not be trapped.
    let is_masked = call.is_some_and(|call| system_calls::brings_a_mask(call, arguments));
    let has_work = after.has_work();
    match call {
        Some(Sysno::rt_sigprocmask) => {
            let result = trap::emulate_mask_call(untrapped, arguments, trapped.0);
            trapped.finish(as_raw(result));
        }
        Some(Sysno::rt_sigaction) => {
            trapped.finish(as_raw(actions::emulate_system_call(untrapped, arguments)))
        }
        Some(call) if is_masked || has_work => {
            return Some(call);
        }
        Some(Sysno::sigaltstack) => {
            // Each of Rust's threads gives up its signal stack as it ends, which is in no cycle.
            if thread::get().is_none_or(|it| it.scopes.innermost().role != Role::Thread) {
                trap::tell_of_gap(untrapped, "it used its signal stack");
            }
            step_aside(trapped);
        }
        Some(Sysno::vfork) if !trap::hides_block() && trapped.take_detour() => {}
        // Each of these has been judged. A child must get the mask that the program believes in.
        Some(call) if system_calls::starts_a_child(call) || call.name().starts_with("execve") => {
            step_aside(trapped)
        }
        _ if abi == arch::AUDIT_ABI && trapped.take_detour() => {}
        _ => {
            trap::tell_of_gap(untrapped, "it made one that cannot be moved");
            step_aside(trapped);
        }
    }
    None
}
