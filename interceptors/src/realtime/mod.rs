//! Code that the options name as real-time.

pub mod threads;
