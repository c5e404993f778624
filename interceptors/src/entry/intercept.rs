//! The slow path of every stub: run the row's hook, judge the call, and go on to the real function.

use rtsan_core::calls::Class;
use rtsan_core::kind::Kind;
use rtsan_core::record::Event;

use super::call::Call;
use super::hooks::HOOKS;
use crate::checks::timing::{self, AudioBlock};
use crate::checks::{self, in_runtime, scopes};
use crate::detect::site::Site;
use crate::detect::table::Symbol;
use crate::detect::threads::{self, After, Step};
use crate::report::{Cause, policy};
use crate::state::context::Context;
use crate::state::returns::Return;
use crate::state::scope::{Role, Scope};
use crate::state::thread::{self, Thread};
use crate::sys::arch::{self, Registers};
use crate::sys::{Frame, Untrapped, local, untrapped};

/// How the real function runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Run {
    /// What it does is checked, if anything is.
    AsItIs,
    /// The call explains all that it does, so that `fopen` is not reported again as `malloc`.
    Judged,
    /// It is a thread's own wait or its work with a device.
    Allowed(After),
}

/// Returns whether the stub calls `registers.destination`, rather than jumps to it.
pub extern "C-unwind" fn intercepted(registers: &mut Registers) -> bool {
    let site = match Symbol::numbered(registers.destination) {
        Some(symbol) => symbol.site(),
        // SAFETY: a stub that is not the table's pushes the site that `into_stub` kept.
        None => unsafe { *(registers.destination as *const Site) },
    };
    registers.destination = site.target;
    match site.context {
        _ if local().private.get() => false,
        Some(context) => enter(registers, site.tail, context),
        None => judge_and_go_on(&mut Call::new(registers, site)),
    }
}

#[inline(always)]
fn judge_and_go_on(call: &mut Call<'_>) -> bool {
    let run = in_runtime(
        #[inline(always)]
        |untrapped| judge(untrapped, call),
    );
    if call.leaves_our_code {
        checks::left_by_jump();
    }
    let forward = |call: &mut Call<'_>| untrapped(|_| call.forward());
    let result = match (call.replacement, run, thread::get()) {
        (Some(replacement), ..) => scopes::unchecked(|| replacement(call)),
        (None, Run::Allowed(_), Some(_)) if call.site.direct => scopes::unchecked(|| forward(call)),
        // Only a signal handler can run in it, and that is still checked.
        (None, _, Some(_)) if call.site.direct => {
            let result = forward(call);
            checks::resume();
            result
        }
        (None, _, thread) => return go_on(call, run, thread),
    };
    if let Run::Allowed(after) = run {
        act(after);
    }
    call.registers.set_result(result);
    call.registers.destination = (&raw const arch::__rtsan_return).addr();
    false
}

#[inline(always)]
fn judge(untrapped: &Untrapped, call: &mut Call<'_>) -> Run {
    timing::arrived(untrapped, call.start().frame.sp, false);
    if let Some(hook) = call.site.hook {
        HOOKS[usize::from(hook)](untrapped, call);
    }
    let (call, site) = (&*call, &call.site);
    let cause = |kind, lock| Cause {
        system_call: call.system_call.map_or("", |_| call.name()),
        interceptor: Some(site.address),
        lock,
        ..Cause::new(Event::LibraryCall, kind, site.name.as_bytes(), call.start())
    };
    let kind = match site.class {
        Class::Unsafe(kind) => Some(kind),
        Class::Harmless | Class::Watched => None,
    };
    if let Some(Kind::Io | Kind::Syscall) = kind {
        timing::enters_kernel(untrapped);
    }
    let described = || {
        let ((name, arguments), start) = (call.meant(), call.start());
        let cause = kind.map(|kind| cause(kind, [0; 2]));
        threads::Call { name, arguments, function: site.target, start, cause }
    };
    let lock = match threads::before_call(untrapped, call.name(), described) {
        Step::Judge(lock) => lock,
        Step::Allow(after) => return Run::Allowed(after),
    };
    let is_judged = match (thread::get().filter(|_| local().is_checking()), kind) {
        (Some(thread), Some(kind)) => {
            if kind != Kind::Alloc {
                timing::may_wait(untrapped, thread, call.start());
            }
            policy::check(untrapped, thread, &cause(kind, lock))
        }
        (Some(_), None) => site.class == Class::Harmless,
        (None, _) => false,
    };
    if is_judged && !call.stays_checked { Run::Judged } else { Run::AsItIs }
}

/// Leaves the call to the stub, which passes on every register. Returns as [`intercepted`] does.
#[inline(always)]
fn go_on(call: &mut Call<'_>, run: Run, thread: Option<&'static Thread>) -> bool {
    call.registers.destination = call.site.target;
    let (thread, after) = match (thread, run) {
        (Some(thread), Run::Judged) => (thread, After::Nothing),
        (Some(thread), Run::Allowed(after)) => (thread, after),
        _ => return false,
    };
    let (scope, returns_to_us) = around(call.registers, thread, Role::Suspended, call.site.tail);
    // Such a scope has no call to count, so the number says what is left to do.
    thread.scopes.push(scope().as_call(None, after as u64));
    returns_to_us
}

#[inline(always)]
fn act(after: After) {
    if after.has_work() {
        in_runtime(|untrapped| after.act(untrapped));
    }
}

/// Opens the `context` that a patched function is. Returns as [`intercepted`] does.
#[inline(always)]
fn enter(registers: &mut Registers, tail: bool, context: &'static Context) -> bool {
    let caller = registers.caller();
    if let Some(thread) = thread::get() {
        if timing::is_on() {
            in_runtime(|untrapped| timing::arrived(untrapped, caller.sp, false));
        }
        if loops_back(caller, thread, context) {
            return false;
        }
    }
    scopes::detecting().is_some_and(|thread| {
        let (scope, returns_to_us) = around(registers, thread, Role::Detected, tail);
        scopes::begin(thread, context, scope, || AudioBlock::UNKNOWN);
        returns_to_us
    })
}

/// Whether the function has only jumped back to its own first instruction.
#[inline(always)]
fn loops_back(caller: Frame, thread: &Thread, context: &Context) -> bool {
    let mut same_frame = thread.scopes.iter().take_while(|(_, scope)| scope.frame.sp == caller.sp);
    caller.pc == (&raw const arch::__rtsan_returned).addr()
        && same_frame.any(|(_, scope)| scope.context.is_none_or(|open| std::ptr::eq(open, context)))
}

/// What makes a scope that lasts as long as the call, and whether the call will return to us.
#[inline(always)]
fn around(
    registers: &mut Registers,
    thread: &'static Thread,
    role: Role,
    tail: bool,
) -> (impl FnOnce() -> Scope + use<>, bool) {
    let caller = registers.caller();
    // A tail call from a function that already returns to us ends with that function's scope.
    let ends_with_caller = caller.pc == (&raw const arch::__rtsan_returned).addr();
    let slot = if tail || ends_with_caller { None } else { thread.returns.claim(registers) };
    if let Some(slot) = slot {
        thread.scopes.forget(slot);
    }
    let is_watched = slot.is_none() && !ends_with_caller;
    (move || Scope::around_call(role, caller, slot, is_watched), slot.is_some())
}

/// Ends the scope of a function that the stub called.
pub extern "C-unwind" fn returned(registers: &mut Registers) {
    // SAFETY: the stub pushes the `Return` that `intercepted` gave it. Those are never unmapped.
    let slot = unsafe { &*(registers.destination as *const Return) };
    let ended = scopes::end(|scope| scope.returns_by(slot));
    slot.release();
    if let Some(scope) = ended.filter(|scope| scope.role == Role::Suspended) {
        act(After::ALL[scope.call as usize]);
    }
}
