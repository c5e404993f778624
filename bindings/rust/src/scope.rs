//! Guards that open a scope and close it when dropped.
//!
//! All of this is inlined even in debug builds, so that the runtime sees the user's frame.

use core::ffi::CStr;
use core::marker::PhantomData;

use crate::hooks::call;

/// While this lives, its thread must not allocate, lock, sleep or do I/O.
///
/// ```
/// # let mut block = [1.0f32; 4];
/// let _scope = rtsan::NonblockingScope::enter();
/// block.fill(0.0);
/// ```
///
/// Keep it in a local variable of the function that enters it. It belongs to its thread:
///
/// ```compile_fail,E0277
/// let scope = rtsan::NonblockingScope::enter();
/// std::thread::spawn(move || drop(scope));
/// ```
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct NonblockingScope(PhantomData<*const ()>);

impl NonblockingScope {
    /// Opens a real-time context. Contexts nest.
    #[inline(always)]
    pub fn enter() -> Self {
        // SAFETY: the hook has no preconditions.
        unsafe { call!(realtime_enter()) }
        Self(PhantomData)
    }
}

impl Drop for NonblockingScope {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the hook has no preconditions.
        unsafe { call!(realtime_exit()) }
    }
}

/// While this lives, its thread is not checked, even in a context that it opens later.
///
/// Keep it in a local variable of the function that enters it. It belongs to its thread:
///
/// ```compile_fail,E0277
/// let scope = rtsan::DisabledScope::enter();
/// std::thread::spawn(move || drop(scope));
/// ```
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct DisabledScope(PhantomData<*const ()>);

impl DisabledScope {
    /// Switches checking off. These scopes nest.
    #[inline(always)]
    pub fn enter() -> Self {
        // SAFETY: the hook has no preconditions.
        unsafe { call!(disable()) }
        Self(PhantomData)
    }
}

impl Drop for DisabledScope {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the hook has no preconditions.
        unsafe { call!(enable()) }
    }
}

/// A violation, if this thread is being checked.
#[inline(always)]
pub fn notify_blocking_call(name: &'static CStr) {
    // SAFETY: the name is a C string.
    unsafe { call!(notify_blocking_call(name.as_ptr())) }
}
