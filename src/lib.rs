//! What the runtime and `rtsan-run` share.
//!
//! The runtime writes a [`record::Record`] of raw addresses to a [`channel::Channel`]. Whoever
//! reads it, the violating thread itself or `rtsan-run`, resolves it to a [`finding::Finding`],
//! matches the suppressions and renders the report.

// Elsewhere the crate is empty, so that no error hides the build scripts' message.
#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#![deny(unsafe_code)]

pub mod blame;
pub mod calls;
pub mod channel;
pub mod circumstance;
pub mod executable;
pub mod finding;
pub mod hash;
pub mod kind;
mod log;
pub mod memory;
pub mod options;
pub mod pattern;
#[cfg(test)]
mod property;
pub mod record;
pub mod report;
pub mod resolve;
#[cfg(test)]
mod sample;
pub mod split_counter;
pub mod status;
pub mod suppressions;
pub mod symbolize;
pub mod text;
pub mod timing;
