//! Runs the program's signal handlers as the kernel would have, had the thread not been armed.
//!
//! Each handler is entered through a guard. That makes its frame tell the truth, so whether or not
//! the trap outlasts the handler, its return restores the mask and stack that the program believes
//! in. And if the frame landed on our stack, the guard moves it to where it belongs.

use std::ffi::{c_int, c_void};

use libc::{SA_ONSTACK, siginfo_t, ucontext_t};

use super::signal_stack;
use crate::checks::timing;
use crate::sys::thunk::{self, Word};
use crate::sys::{self, Private, arch, local};

pub type Handler = extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);

/// The kernel puts the context just above a handler's frames. Code that passes a signal on to an
/// older handler may give it anything.
const OUR_FRAMES_BYTES: usize = 1024;

/// What the kernel should have in place of `handler`.
pub(super) fn guard(private: &Private, handler: usize) -> Option<usize> {
    thunk::new(private, guarded as *const () as usize, handler)
}

/// The program's own handler, given the one that the kernel has.
pub fn unguarded(handler: usize) -> usize {
    match thunk::content(handler) {
        Some([entry, own]) if entry == guarded as *const () as usize => own,
        _ => handler,
    }
}

extern "C-unwind" fn guarded(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
    _: Word,
    _: Word,
    _: Word,
    handler: Word,
) {
    // SAFETY: it is the program's handler. One that takes only the signal ignores the rest.
    let handler = unsafe { std::mem::transmute::<usize, Handler>(handler.get()) };
    if super::is_on() && context.addr().wrapping_sub(arch::current_frame().sp) < OUR_FRAMES_BYTES {
        // SAFETY: the context is the kernel's. Only a handler that asks for it lands on our stack.
        unsafe { prepare(signal, info, context, handler, SA_ONSTACK as u64) };
    }
    handler(signal, info, context);
}

/// Gets ready for `handler`, whose action has these `flags`. If its frame must move, this runs it
/// there and does not return.
///
/// # Safety
/// The pointers are as the kernel gave them to our running handler, which holds no destructor.
#[inline(never)]
pub(super) unsafe fn prepare(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
    handler: Handler,
    flags: u64,
) {
    // SAFETY: the caller's promise.
    let resumed = unsafe { &mut *context.cast::<ucontext_t>() };
    let was_armed = signal_stack::is_ours(&resumed.uc_stack);
    super::reveal(resumed);
    // The handler may leave by a jump, and nothing would see what it does with the trap lifted.
    if !local().is_safely_trapping() {
        local().stop_trapping();
        // The program's alternate stack may have no room for a sample on top of the handler.
        if timing::is_on() {
            sys::untrapped(timing::stop_events);
        }
        if was_armed {
            sys::untrapped(super::step_aside);
        }
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(ours) = signal_stack::ours().filter(|ours| ours.contains(&context.addr())) {
        let sp = resumed.uc_mcontext.gregs[libc::REG_RSP as usize] as usize;
        if !ours.contains(&sp) {
            let top = signal_stack::place_of_frame(sp, flags & SA_ONSTACK as u64 != 0);
            // SAFETY: the frame ends where our stack does, and the kernel would have used that place.
            unsafe {
                arch::trap::run_in_moved_frame(
                    signal,
                    info,
                    resumed,
                    handler as usize,
                    ours.end,
                    top,
                )
            }
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (signal, info, handler, flags, signal_stack::ours());
}
