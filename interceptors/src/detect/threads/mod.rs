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
//! - `ending` and `freewheeling` tell when its work is not real-time after all.
//! - `candidates` notices the threads that look real-time and are not checked.
//! - `calls` is the way in for every intercepted call, in the terms of `step`.

mod calls;
mod candidates;
mod choice;
mod cycle;
mod devices;
mod ending;
mod freewheeling;
mod meaning;
mod pacing;
mod requests;
mod sleeps;
mod step;

pub use self::calls::before_call;
pub use self::choice::{
    are_checked, configure, detach, leave_to_callbacks, look_at_self, opens_annotated_context,
};
pub use self::cycle::is_in_cycle;
pub(super) use self::devices::hook_devices;
pub use self::freewheeling::{follow_freewheeling, is_freewheeling};
pub use self::requests::{Request, start_routine, started};
pub use self::step::{After, Call, Step};
