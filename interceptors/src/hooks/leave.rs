//! Calls by which code may be left without returning.

use super::signals::uses_mask;
use crate::call::{Call, Class};
use crate::jump_buffer::JumpBuffer;
use crate::unwind::Start;
use crate::{capture, ending};

/// Every unwinder asks the loader where a frame's unwind data is, even one that is linked
/// statically. So this sees C++ exceptions, Rust panics and cancellation.
pub fn unwind(call: &mut Call<'_>) {
    if let Some(thread) = call.thread {
        thread.scopes.watch(thread, Start::caller(call.registers.caller()));
    }
}

pub fn jump(call: &mut Call<'_>) {
    unwind(call);
    uses_mask(call);
}

pub fn set_jump(call: &mut Call<'_>) {
    if let Some(thread) = call.thread {
        let sp = call.registers.caller().sp;
        thread.scopes.mark_jump_target(sp);
        capture::mark_jump_target(thread, sp);
    }
    if call.site.name == "setjmp"
        || (call.site.name != "_setjmp" && call.arguments()[1] as libc::c_int != 0)
    {
        uses_mask(call);
    }
}

pub fn long_jump(call: &mut Call<'_>) {
    let Some(thread) = call.thread else { return };
    // SAFETY: the program passes a buffer that `setjmp` filled.
    let buffer = unsafe { &*(call.arguments()[0] as *const JumpBuffer) };
    if let Some(sp) = buffer.stack_pointer() {
        thread.scopes.jump_within(sp);
        capture::jump_to(thread, sp);
    }
    unwind(call);
    if buffer.restores_mask() {
        uses_mask(call);
    }
    ending::stop_delaying_exit();
    call.leaves_our_code = true;
}

/// A program that aborts has its own story to tell, and its own status.
pub fn abort(call: &mut Call<'_>) {
    call.site.class = Class::Harmless;
}

pub fn exit(call: &mut Call<'_>) {
    ending::await_other_threads();
    let status = &mut call.arguments()[0];
    *status = ending::final_status(*status as libc::c_int) as usize;
}
