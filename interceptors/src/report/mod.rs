//! From a call to its verdict: [`policy`] decides whether it is a violation, `stacks` records it,
//! and [`reporter`] has it printed.

pub mod capture;
pub mod ending;
pub mod held;
pub mod policy;
pub mod reporter;
mod stacks;
mod summary;

pub use self::stacks::{Cause, Located, hash_stack, take_latest_lock};
