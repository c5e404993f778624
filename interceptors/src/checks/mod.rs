//! The program's code reaches ours through [`in_runtime`], which keeps the checks on the thread in
//! step: it pauses the clock for our work, and arms the trap again if that had stepped aside.

pub mod annotated;
pub mod callback;
pub mod denormals;
pub mod hangs;
pub mod memory_lock;
pub mod sandbox;
pub mod scan;
pub mod scopes;
mod seccomp_filter;
pub mod timing;
pub mod trap;
mod way_in;

pub use self::way_in::{in_runtime, left_by_jump, paused, privately, resume};
