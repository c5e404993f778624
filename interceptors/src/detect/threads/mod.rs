//! Whole threads as contexts.
//!
//! A thread is real-time if it feeds a sound device, has asked for real-time priority, or has a
//! name that the user gave. It then has a scope of [`Role::Thread`](crate::state::scope::Role)
//! under all its others. Other threads stay on the fast path, since only the calls that can make a
//! thread real-time are always watched.
//!
//! - `choice` decides which threads are checked, and `requests` follows the calls that change that.
//! - `meaning` says what a call means to such a thread, and `devices` lists the audio libraries'.
//! - `pacing` tells the thread's own wait from the others, and `cycle` acts on that.
//! - `left` notices the threads that look real-time and are not checked.

mod choice;
mod cycle;
mod devices;
mod left;
mod meaning;
mod pacing;
mod requests;

pub use self::choice::{
    are_checked, configure, detach, leave_to_callbacks, look_at_self, opens_annotated_context,
};
pub use self::cycle::{
    After, Call, Step, before_call, follow_freewheeling, is_freewheeling, is_in_cycle,
};
pub(super) use self::devices::hook_devices;
pub use self::requests::{Request, start_routine, started};
