//! Running our heavier work where it cannot disturb the program.

use std::ffi::c_int;

use crate::arch::{self, WideRegisters};
use crate::context::unchecked;
use crate::thread::untrapped;
use crate::trap::mask;

const CANCEL_DISABLE: c_int = 1;

unsafe extern "C-unwind" {
    safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
}

/// Runs `work` with signals and cancellation blocked, nothing intercepted and `errno` kept, and on
/// a stack of our own if the thread has been real-time. No handler can thus see our stack or
/// re-enter our locks.
#[inline]
pub fn privately<R>(work: impl FnOnce() -> R) -> R {
    if arch::local().private.get() { work() } else { erased(work, shielded) }
}

#[inline(never)]
fn shielded(work: &mut dyn FnMut()) {
    let local = arch::local();
    untrapped(|| {
        let (signals, mut cancellation) = (mask::replace(u64::MAX), 0);
        pthread_setcancelstate(CANCEL_DISABLE, &mut cancellation);
        local.private.set(true);
        local.gates.set(0);
        match local.thread.get() {
            // SAFETY: the stack is this thread's, and `private` says that it is not in use.
            Some(thread) => unsafe { on_stack(thread.private_stack(), || keeping_state(work)) },
            None => keeping_state(work),
        }
        local.private.set(false);
        pthread_setcancelstate(cancellation, &mut 0);
        mask::replace(signals);
    });
}

/// Runs a callback of the program's from the light path: on its stack and with its signals, but
/// unchecked.
pub fn as_the_program(mut callback: impl FnMut()) {
    unchecked(|| keeping_state(&mut callback));
}

/// Keeps what the light path's callers rely on, and libc changes.
fn keeping_state(work: &mut dyn FnMut()) {
    WideRegisters::preserve(&mut || {
        let saved = errno::errno();
        work();
        errno::set_errno(saved);
    });
}

/// Runs `work` on the stack that ends at `top`.
///
/// # Safety
/// The stack is aligned to 16 bytes, large enough and not in use.
pub unsafe fn on_stack<R>(top: usize, work: impl FnOnce() -> R) -> R {
    unsafe extern "C" fn run(work: *mut ()) {
        // SAFETY: the pointer is the one made below, whose frame is still there.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() }
    }
    // SAFETY: the caller vouches for the stack.
    erased(work, |mut work| unsafe { arch::switch_stack((&raw mut work).cast(), run, top) })
}

/// Has `runner` call `work` once, without its type.
#[inline]
fn erased<R>(work: impl FnOnce() -> R, runner: impl FnOnce(&mut dyn FnMut())) -> R {
    let (mut work, mut result) = (Some(work), None);
    runner(&mut || result = work.take().map(|work| work()));
    result.expect("the runner calls the work")
}
