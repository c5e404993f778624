//! The functions that programs call: Clang's entry hooks, the sanitizer interface and `rtsan.h`'s.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use rtsan_core::kind::Kind;
use rtsan_core::record::Event;

use crate::arch::{self, with_caller};
use crate::capture::{self, Capture};
use crate::copies::in_charge;
use crate::overrides::SummaryHook;
use crate::scope::{Role, Scope};
use crate::thread::{self, Thread};
use crate::unwind::{Frame, Start};
use crate::violation::{self, Cause};
use crate::{annotated, ending, modules, reporter, runtime};

type WithCaller = extern "C" fn(*const c_char, &Frame);

/// Everything goes through the table of the copy in charge, but for the usual way in and out of a
/// scope: a thread has a block only in that copy.
#[repr(C)]
pub struct Api {
    library_loaded: extern "C" fn(),
    enter: WithCaller,
    exit: WithCaller,
    disable: WithCaller,
    enable: WithCaller,
    blocking_call: WithCaller,
    allocation: WithCaller,
    print_stack: WithCaller,
    capture_begin: unsafe extern "C" fn(*mut Capture),
    capture_end: unsafe extern "C" fn(*mut Capture),
    describe: unsafe extern "C" fn(u32, *mut c_char, usize) -> usize,
    set_death_callback: extern "C" fn(Option<extern "C" fn()>),
    set_report_path: unsafe extern "C" fn(*const c_char),
    print_summary: SummaryHook,
    /// This copy's `__sanitizer_report_error_summary`, to tell it from a program's.
    pub default_summary: SummaryHook,
}

unsafe extern "C" {
    fn __rtsan_default_summary(summary: *const c_char);
}

pub static OWN: Api = Api {
    library_loaded: update_modules,
    enter,
    exit: irregular_exit,
    disable: first_disable,
    enable: irregular_enable,
    blocking_call,
    allocation,
    print_stack,
    capture_begin: capture::begin,
    capture_end: capture::end,
    describe: capture::describe,
    set_death_callback: ending::set_death_callback,
    set_report_path: reporter::set_path,
    print_summary: reporter::print_summary,
    default_summary: __rtsan_default_summary,
};

/// Exports a hook that tries `$quickly` on a known thread, and else calls `$slowly` of the table.
macro_rules! hook {
    // Without the caller's frame it saves a jump. The slow way is a tail call, and so still finds
    // that frame, or in an unoptimized build the hook's own, which does nearly as well.
    ($name:ident, |$thread:ident| $quickly:expr, $slowly:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            hook!(@slowly $slowly);
            with_caller!(slowly_with_caller => slowly);
            if !arch::thread().is_some_and(|$thread| $quickly) {
                slowly_with_caller();
            }
        }
    };
    ($name:ident, $quickly:expr, $slowly:ident) => {
        const _: () = {
            extern "C" fn body(argument: *const c_char, pc: usize, sp: usize, fp: usize) {
                let quickly: fn(&Thread, Frame) -> bool = $quickly;
                if !arch::thread().is_some_and(|thread| quickly(thread, Frame { pc, sp, fp })) {
                    slowly(argument, pc, sp, fp);
                }
            }
            hook!(@slowly $slowly);
            with_caller!(#[unsafe(no_mangle)] $name => body);
        };
    };
    (@slowly $slowly:ident) => {
        #[cold]
        #[inline(never)]
        extern "C" fn slowly(argument: *const c_char, pc: usize, sp: usize, fp: usize) {
            (in_charge().$slowly)(argument, &Frame { pc, sp, fp });
        }
    };
}

hook!(__rtsan_realtime_enter, annotated::enter_again, enter);
hook!(__rtsan_realtime_exit, |thread| thread.scopes.pop(Role::Annotated), exit);
hook!(__rtsan_disable, disable, disable);
hook!(
    __rtsan_enable,
    |thread| !thread.trap.needs_settling() && thread.scopes.pop(Role::Disabled),
    enable
);
hook!(__rtsan_notify_blocking_call, |_, _| !arch::local().is_checking(), blocking_call);
hook!(__rtsan_notify_allocation, |_, _| !arch::local().is_checking(), allocation);
hook!(__sanitizer_print_stack_trace, |_, _| false, print_stack);

#[inline(always)]
fn disable(thread: &Thread, frame: Frame) -> bool {
    thread.scopes.push(Scope::new(Role::Disabled, frame));
    true
}

extern "C" fn enter(_: *const c_char, frame: &Frame) {
    thread::current().inspect(|thread| annotated::enter(thread, *frame));
}

extern "C" fn first_disable(_: *const c_char, frame: &Frame) {
    thread::current().map(|thread| disable(thread, *frame));
}

extern "C" fn irregular_exit(_: *const c_char, frame: &Frame) {
    end(Role::Annotated, b"__rtsan_realtime_exit", *frame);
}

extern "C" fn irregular_enable(_: *const c_char, frame: &Frame) {
    end(Role::Disabled, b"__rtsan_enable", *frame);
}

/// Ends a scope that is not simply the innermost, or reports that there is none.
fn end(role: Role, function: &[u8], caller: Frame) {
    let Some(thread) = thread::current() else { return };
    thread::untrapped(|| {
        thread.scopes.prune(thread, Start::caller(caller), true);
        if !thread.scopes.remove_innermost(role) {
            let cause = Cause {
                event: Event::Unbalanced,
                kind: Kind::Blocking,
                function,
                system_call: "",
                interceptor: None,
            };
            violation::record(thread, &cause, Start::caller(caller), thread.scopes.checked());
        }
    });
    thread.resume();
}

extern "C" fn blocking_call(name: *const c_char, frame: &Frame) {
    notify(Event::BlockingCall, Kind::Blocking, name, None, *frame);
}

extern "C" fn allocation(name: *const c_char, frame: &Frame) {
    notify(Event::LibraryCall, Kind::Alloc, name, Some(allocation as WithCaller as usize), *frame);
}

fn notify(
    event: Event,
    kind: Kind,
    name: *const c_char,
    interceptor: Option<usize>,
    caller: Frame,
) {
    let local = arch::local();
    if let Some(thread) = local.thread.get().filter(|_| local.is_checking()) {
        let function =
        // SAFETY: the program passes a string, which we only use during the call.
            if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } }.to_bytes();
        thread::untrapped(|| {
            violation::check(
                thread,
                &Cause { event, kind, function, system_call: "", interceptor },
                Start::caller(caller),
            )
        });
    }
}

extern "C" fn print_stack(_: *const c_char, frame: &Frame) {
    thread::current().inspect(|thread| reporter::print_stack(thread, Start::caller(*frame)));
}

extern "C" fn update_modules() {
    if runtime::start().is_some() {
        modules::update(|| ());
    }
}

/// Runs as `__gmon_start__`, the profiler's hook, which nearly every library calls between its
/// relocation and its constructors. So we hear of each load without wrapping `dlopen`.
pub extern "C" fn library_loaded() {
    (in_charge().library_loaded)();
}

/// Runs as `__sanitizer_report_error_summary`, unless the program defines that.
///
/// # Safety
/// `summary` is a string.
pub unsafe extern "C" fn print_summary(summary: *const c_char) {
    // SAFETY: the caller's promises are passed on.
    unsafe { (in_charge().print_summary)(summary) }
}

#[unsafe(no_mangle)]
extern "C" fn __rtsan_ensure_initialized() {
    library_loaded();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __rtsan_capture_begin(capture: *mut Capture) {
    // SAFETY: the caller's promises are passed on.
    unsafe { (in_charge().capture_begin)(capture) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __rtsan_capture_end(capture: *mut Capture) {
    // SAFETY: the caller's promises are passed on.
    unsafe { (in_charge().capture_end)(capture) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __rtsan_describe(id: u32, buffer: *mut c_char, size: usize) -> usize {
    // SAFETY: the caller's promises are passed on.
    unsafe { (in_charge().describe)(id, buffer, size) }
}

#[unsafe(no_mangle)]
extern "C" fn __sanitizer_set_death_callback(callback: Option<extern "C" fn()>) {
    (in_charge().set_death_callback)(callback);
    if let Some(other) = modules::hidden_by_ours("__sanitizer_set_death_callback") {
        // SAFETY: every sanitizer gives the function this type.
        unsafe { transmute::<usize, extern "C" fn(Option<extern "C" fn()>)>(other)(callback) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_set_report_path(path: *const c_char) {
    // GCC's other sanitizers call this on themselves, before the libc functions that they replace
    // can be used.
    match modules::hidden_by_ours("__sanitizer_set_report_path") {
        // SAFETY: every sanitizer gives the function this type.
        Some(other) => unsafe { transmute::<usize, extern "C" fn(*const c_char)>(other)(path) },
        // SAFETY: the caller's promises are passed on.
        None => unsafe { (in_charge().set_report_path)(path) },
    }
}
