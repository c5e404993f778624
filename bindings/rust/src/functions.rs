//! The two ends of each scope as plain functions, for code that cannot hold a guard.
//!
//! All of this is inlined even in debug builds, so that the runtime sees the user's frame.

use core::ffi::CStr;

use crate::hooks::call;

/// Opens a real-time context, which lasts until [`realtime_exit`] on this thread.
///
/// Prefer [`NonblockingScope`](crate::NonblockingScope), which also ends on `?` and on a panic.
#[inline(always)]
pub fn realtime_enter() {
    // SAFETY: the hook has no preconditions.
    unsafe { call!(realtime_enter()) }
}

/// Ends the context that [`realtime_enter`] opened.
#[inline(always)]
pub fn realtime_exit() {
    // SAFETY: the hook has no preconditions.
    unsafe { call!(realtime_exit()) }
}

/// Switches checking off on this thread, until [`enable`].
///
/// Prefer [`DisabledScope`](crate::DisabledScope), which also ends on `?` and on a panic.
#[inline(always)]
pub fn disable() {
    // SAFETY: the hook has no preconditions.
    unsafe { call!(disable()) }
}

/// Undoes one call of [`disable`].
#[inline(always)]
pub fn enable() {
    // SAFETY: the hook has no preconditions.
    unsafe { call!(enable()) }
}

/// Is a violation, reported as a call of `function_name`, if this thread is being checked.
///
/// The [`blocking`](macro@crate::blocking) attribute puts this on a function's first line.
#[inline(always)]
pub fn notify_blocking_call(function_name: &'static CStr) {
    // SAFETY: the name is a C string.
    unsafe { call!(notify_blocking_call(function_name.as_ptr())) }
}

/// Starts the runtime, if there is one. It starts by itself, so no program needs to call this.
#[inline(always)]
pub fn ensure_initialized() {
    // SAFETY: the hook has no preconditions.
    unsafe { call!(ensure_initialized()) }
}
