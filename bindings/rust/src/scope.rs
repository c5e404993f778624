//! Guards that open a scope and close it when dropped.
//!
//! All of this is inlined even in debug builds, so that the runtime sees the user's frame.

use core::marker::PhantomData;

use crate::functions::{disable, enable, realtime_enter, realtime_exit};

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
        realtime_enter();
        Self(PhantomData)
    }
}

impl Default for NonblockingScope {
    /// The same as [`enter`](Self::enter).
    #[inline(always)]
    fn default() -> Self {
        Self::enter()
    }
}

impl Drop for NonblockingScope {
    #[inline(always)]
    fn drop(&mut self) {
        realtime_exit();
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
        disable();
        Self(PhantomData)
    }
}

impl Default for DisabledScope {
    /// The same as [`enter`](Self::enter).
    #[inline(always)]
    fn default() -> Self {
        Self::enter()
    }
}

impl Drop for DisabledScope {
    #[inline(always)]
    fn drop(&mut self) {
        enable();
    }
}

/// Runs the statements as a block with checking switched off, and gives the block's value.
///
/// ```
/// let length = rtsan::scoped_disabler! {
///     let block = vec![0.0; 16];
///     block.len()
/// };
/// # assert_eq!(length, 16);
/// ```
#[macro_export]
macro_rules! scoped_disabler {
    ($($body:tt)*) => {{
        let _scope = $crate::DisabledScope::enter();
        // Unlike a block, a match arm drops its temporaries in every edition.
        #[allow(unused_braces)]
        match () {
            () => { $($body)* }
        }
    }};
}
