//! Tells from a thread's stack that libc has begun to end it.

use std::ops::ControlFlow::{Break, Continue};

use crate::state::thread::Thread;
use crate::sys::sync::Once;
use crate::sys::{Start, Untrapped};
use crate::{loader, unwind};

/// libc's functions that run the program's handlers and destructors.
const FUNCTIONS: [&str; 3] = ["exit", "quick_exit", "__call_tls_dtors"];
/// None of them is longer.
const MOST_BYTES: usize = 512;

/// Whether the call at `start` comes from one of [`FUNCTIONS`], or from libc alone, as when it
/// frees a thread's values after its start routine has returned.
pub fn has_begun(untrapped: &Untrapped, thread: &Thread, start: Start) -> bool {
    static ADDRESSES: Once<[Option<usize>; 3]> = Once::new();
    let find = |_: &_| ADDRESSES.get_or_init(|| FUNCTIONS.map(loader::in_libc));
    let endings = ADDRESSES.get().unwrap_or_else(|| untrapped.privately(find));
    thread.unwinder(untrapped).fold(start, true, |is_ending, step| {
        let is_in = |&ending: &usize| {
            step.address.wrapping_sub(ending) < MOST_BYTES
                && step.function == unwind::function_at(untrapped, ending)
        };
        if endings.iter().flatten().any(is_in) {
            *is_ending = true;
            return Break(());
        }
        *is_ending =
            *is_ending && loader::find(step.address).is_some_and(|it| it.is_beneath_program());
        Continue(())
    })
}
