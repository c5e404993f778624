//! Calls by which a program may redirect stderr on purpose.

use crate::checks::in_runtime;
use crate::entry::call::Call;
use crate::sys::Untrapped;
use crate::sys::stderr::follow_redirection;

pub fn duplicate_onto(_: &Untrapped, call: &mut Call<'_>) {
    if call.arguments()[1] as libc::c_int == libc::STDERR_FILENO {
        call.replacement = Some(redirect);
    }
}

pub fn reopen(_: &Untrapped, call: &mut Call<'_>) {
    unsafe extern "C" {
        static stderr: usize;
    }
    // SAFETY: this only copies libc's pointer.
    if call.arguments()[2] == unsafe { stderr } {
        call.replacement = Some(redirect);
    }
}

fn redirect(call: &mut Call<'_>) -> usize {
    let result = call.forward();
    in_runtime(follow_redirection);
    result
}
