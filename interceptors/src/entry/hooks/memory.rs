//! `mlockall`, which must not fail for the sake of our memory.

use std::ffi::c_int;

use rtsan_core::memory;

use crate::checks::{memory_lock, privately};
use crate::entry::call::Call;
use crate::sys::Untrapped;

pub fn lock_all(_: &Untrapped, call: &mut Call<'_>) {
    memory::expect_locking();
    call.replacement = Some(|call| {
        let (before, result) = (errno::errno(), call.forward());
        let (flags, error) =
            (call.arguments()[0] as c_int, (result as c_int != 0).then(|| errno::errno().0));
        if privately(|private| memory_lock::after_call(private, flags, error)) {
            errno::set_errno(before);
            return 0;
        }
        result
    });
}
