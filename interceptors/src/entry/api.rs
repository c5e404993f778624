//! The functions that programs call: Clang's entry hooks, the sanitizer interface and `rtsan.h`'s.

use std::ffi::c_char;
use std::mem::transmute;

use rtsan_core::kind::Kind;
use rtsan_core::record::Event;

use super::{copies, start};
use crate::checks::{self, annotated, in_runtime, privately};
use crate::detect::{self, threads};
use crate::loader;
use crate::report::capture::{self, Capture};
use crate::report::{Cause, ending, policy, reporter};
use crate::state::runtime::{self, SummaryHook};
use crate::state::scope::{Role, Scope};
use crate::state::thread::{self, Thread};
use crate::sys::arch::with_caller;
use crate::sys::{Frame, Start, as_path, local, text};

type WithCaller = extern "C" fn(*const c_char, &Frame);

/// Everything goes through the table of the copy in charge, but for the usual way in and out of a
/// scope: a thread has state only in that copy.
#[repr(C)]
struct Api {
    library_loaded: extern "C" fn(),
    constructed: extern "C" fn(),
    enter: WithCaller,
    exit: WithCaller,
    disable: WithCaller,
    enable: WithCaller,
    blocking_call: WithCaller,
    intercepted_call: WithCaller,
    allocation: WithCaller,
    print_stack: WithCaller,
    capture_begin: unsafe extern "C" fn(*mut Capture),
    capture_end: unsafe extern "C" fn(*mut Capture),
    describe: unsafe extern "C" fn(u32, *mut c_char, usize) -> usize,
    set_death_callback: extern "C" fn(Option<extern "C" fn()>),
    set_report_path: unsafe extern "C" fn(*const c_char),
    print_summary: SummaryHook,
}

static OWN: Api = Api {
    library_loaded: hook_new_modules,
    constructed: start::look_at_main_thread,
    enter,
    exit: irregular_exit,
    disable: first_disable,
    enable: irregular_enable,
    blocking_call,
    intercepted_call,
    allocation,
    print_stack,
    capture_begin,
    capture_end: capture::end,
    describe,
    set_death_callback: ending::set_death_callback,
    set_report_path,
    print_summary: print_summary_line,
};

copies::note!(THIS = OWN);

#[inline]
fn in_charge() -> &'static Api {
    THIS.in_charge()
}

#[ctor::ctor(unsafe)]
fn at_load() {
    library_loaded();
    (in_charge().constructed)();
}

/// Exports a hook that tries `$quickly` on a known thread, and else calls `$slowly` of the table.
macro_rules! hook {
    // Without the caller's frame it saves a jump. The slow way is a tail call, and so still finds
    // that frame, or in an unoptimized build the hook's own, which does nearly as well.
    ($name:ident, |$thread:ident| $quickly:expr, $slowly:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            hook!(@slowly $slowly);
            with_caller!(slowly_with_caller => slowly);
            if !thread::get().is_some_and(|$thread| $quickly) {
                slowly_with_caller();
            }
        }
    };
    ($name:ident, $quickly:expr, $slowly:ident) => {
        const _: () = {
            extern "C" fn body(argument: *const c_char, pc: usize, sp: usize, fp: usize) {
                let quickly: fn(&Thread, Frame) -> bool = $quickly;
                if !thread::get().is_some_and(|thread| quickly(thread, Frame { pc, sp, fp })) {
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
    |thread| {
        let has_ended = thread.scopes.pop(Role::Disabled);
        if has_ended {
            checks::resume();
        }
        has_ended
    },
    enable
);
hook!(__rtsan_notify_blocking_call, |_, _| !local().is_checking(), blocking_call);
hook!(__rtsan_notify_intercepted_call, |_, _| !local().is_checking(), intercepted_call);
hook!(__rtsan_notify_allocation, |_, _| !local().is_checking(), allocation);
hook!(__sanitizer_print_stack_trace, |_, _| false, print_stack);

#[inline(always)]
fn disable(thread: &Thread, frame: Frame) -> bool {
    thread.scopes.push(Scope::new(Role::Disabled, frame));
    true
}

/// This thread's state. A constructor of the program's may get here before ours has run.
fn this_thread() -> Option<&'static Thread> {
    thread::get().or_else(|| start::runtime().and_then(|_| in_runtime(thread::get_or_attach)))
}

extern "C" fn enter(_: *const c_char, frame: &Frame) {
    if start::runtime().is_some() {
        threads::opens_annotated_context(Start::caller(*frame));
        annotated::enter(*frame);
    }
}

extern "C" fn first_disable(_: *const c_char, frame: &Frame) {
    if let Some(thread) = this_thread() {
        disable(thread, *frame);
    }
}

extern "C" fn irregular_exit(_: *const c_char, frame: &Frame) {
    end(Role::Annotated, b"__rtsan_realtime_exit", *frame);
}

extern "C" fn irregular_enable(_: *const c_char, frame: &Frame) {
    end(Role::Disabled, b"__rtsan_enable", *frame);
}

/// Ends a scope that is not simply the innermost, or reports that there is none.
fn end(role: Role, function: &[u8], caller: Frame) {
    let (Some(thread), start) = (this_thread(), Start::caller(caller)) else { return };
    in_runtime(|untrapped| {
        thread.scopes.prune(thread.unwinder(untrapped), start, true);
        if !thread.scopes.remove_innermost(role) {
            let cause = Cause::new(Event::Unbalanced, Kind::Blocking, function, start);
            let scope = Some(thread.scopes.innermost())
                .filter(|it| it.context.is_some() && it.role != Role::Thread);
            policy::report(untrapped, thread, &cause, scope);
        }
    });
}

extern "C" fn blocking_call(name: *const c_char, frame: &Frame) {
    notify(Event::BlockingCall, Kind::Blocking, name, None, *frame);
}

/// A call that the program's own interceptor has caught.
extern "C" fn intercepted_call(name: *const c_char, frame: &Frame) {
    let interceptor = Some(intercepted_call as WithCaller as usize);
    notify(Event::LibraryCall, Kind::Blocking, name, interceptor, *frame);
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
    if let Some(thread) = thread::get().filter(|_| local().is_checking()) {
        // SAFETY: the program passes a string, which we only use during the call.
        let cause = Cause::new(event, kind, unsafe { text(name) }, Start::caller(caller));
        in_runtime(|untrapped| policy::check(untrapped, thread, &Cause { interceptor, ..cause }));
    }
}

extern "C" fn print_stack(_: *const c_char, frame: &Frame) {
    if let Some((thread, runtime)) = this_thread().zip(runtime::get()) {
        privately(|private| reporter::print_stack(private, runtime, thread, Start::caller(*frame)));
    }
}

unsafe extern "C" fn capture_begin(capture: *mut Capture) {
    // A thread without state would not notice a `longjmp` out of the capture.
    this_thread();
    // SAFETY: the caller's promises are passed on.
    unsafe { capture::begin(capture) }
}

unsafe extern "C" fn describe(id: u32, buffer: *mut c_char, size: usize) -> usize {
    // SAFETY: the caller's promises are passed on.
    privately(|private| unsafe { capture::describe(private, id, buffer, size) })
}

unsafe extern "C" fn set_report_path(path: *const c_char) {
    if let Some(runtime) = start::runtime().filter(|_| !path.is_null()) {
        // SAFETY: the program passes a string.
        privately(|private| reporter::set_path(private, runtime, as_path(unsafe { text(path) })));
    }
}

unsafe extern "C" fn print_summary_line(summary: *const c_char) {
    // SAFETY: the program passes a string.
    let summary = unsafe { text(summary) };
    privately(|private| {
        reporter::print(private, &format!("{}\n", String::from_utf8_lossy(summary)))
    });
}

extern "C" fn hook_new_modules() {
    if runtime::get().is_some() {
        in_runtime(detect::hook_new_modules);
    } else {
        start::runtime();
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
    if let Some(other) = loader::hidden_by_ours("__sanitizer_set_death_callback") {
        // SAFETY: every sanitizer gives the function this type.
        unsafe { transmute::<usize, extern "C" fn(Option<extern "C" fn()>)>(other)(callback) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __sanitizer_set_report_path(path: *const c_char) {
    // GCC's other sanitizers call this on themselves, before the libc functions that they replace
    // can be used.
    match loader::hidden_by_ours("__sanitizer_set_report_path") {
        // SAFETY: every sanitizer gives the function this type.
        Some(other) => unsafe { transmute::<usize, extern "C" fn(*const c_char)>(other)(path) },
        // SAFETY: the caller's promises are passed on.
        None => unsafe { (in_charge().set_report_path)(path) },
    }
}
