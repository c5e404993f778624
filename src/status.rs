//! Exit statuses that are ours, not the program's.

/// There were violations.
pub const VIOLATIONS: i32 = 43;
/// No real-time context was ever entered.
pub const NOTHING_CHECKED: i32 = 44;
/// A plugin that we played crashed.
pub const PLUGIN_CRASHED: i32 = 45;
/// A call of a plugin that we played did not return.
pub const PLUGIN_HUNG: i32 = 46;
/// A plugin could not be loaded or started.
pub const PLUGIN_REFUSED: i32 = 47;
/// We could not do our job.
pub const OWN_FAILURE: i32 = 125;
/// The command exists but cannot be run.
pub const CANNOT_RUN: i32 = 126;
/// The command was not found.
pub const NOT_FOUND: i32 = 127;
