//! Calls by which code may be left without returning.

use rtsan_core::calls::Class;

use super::signals::uses_mask;
use crate::checks::hangs;
use crate::entry::call::Call;
use crate::entry::jump_buffer::JumpBuffer;
use crate::report::{capture, ending};
use crate::state::thread;
use crate::sys::Untrapped;

/// Every unwinder asks the loader where a frame's unwind data is, even one that is linked
/// statically. So this sees C++ exceptions, Rust panics and cancellation.
pub fn unwind(untrapped: &Untrapped, call: &mut Call<'_>) {
    hangs::withdraw(untrapped);
    if let Some(thread) = thread::get() {
        thread.scopes.watch(thread.unwinder(untrapped), call.start());
    }
}

pub fn jump(untrapped: &Untrapped, call: &mut Call<'_>) {
    unwind(untrapped, call);
    uses_mask(untrapped, call);
}

pub fn set_jump(untrapped: &Untrapped, call: &mut Call<'_>) {
    if let Some(thread) = thread::get() {
        let sp = call.registers.caller().sp;
        thread.scopes.mark_jump_target(sp);
        capture::mark_jump_target(sp);
    }
    if call.site.name == "setjmp"
        || (call.site.name != "_setjmp" && call.arguments()[1] as libc::c_int != 0)
    {
        uses_mask(untrapped, call);
    }
}

pub fn long_jump(untrapped: &Untrapped, call: &mut Call<'_>) {
    let Some(thread) = thread::get() else { return };
    // SAFETY: the program passes a buffer that `setjmp` filled.
    let buffer = unsafe { &*(call.arguments()[0] as *const JumpBuffer) };
    if let Some(sp) = buffer.stack_pointer() {
        thread.scopes.jump_within(sp);
        capture::jump_to(sp);
    }
    unwind(untrapped, call);
    if buffer.restores_mask() {
        uses_mask(untrapped, call);
    }
    ending::stop_delaying_exit();
    call.leaves_our_code = true;
}

/// A program that aborts has its own story to tell, and its own status.
pub fn abort(_: &Untrapped, call: &mut Call<'_>) {
    call.site.class = Class::Harmless;
}

pub fn exit(untrapped: &Untrapped, call: &mut Call<'_>) {
    hangs::withdraw(untrapped);
    ending::await_other_threads(untrapped);
    let status = &mut call.arguments()[0];
    *status = ending::final_status(untrapped, *status as libc::c_int) as usize;
}
