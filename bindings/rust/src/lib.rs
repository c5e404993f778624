//! Marks real-time code, so that the rtsan sanitizer reports any call in it that may block.
//!
//! ```
//! #[rtsan::nonblocking]
//! fn process(block: &mut [f32], gain: f32) {
//!     block.iter_mut().for_each(|sample| *sample *= gain);
//! }
//! # process(&mut [1.0], 0.5);
//! ```
//!
//! The marks are dormant, at the cost of a branch, until the program runs under `rtsan-run` or the
//! runtime is linked into it: by the `link` feature, or by `RTSAN_ENABLE=1` in the build's
//! environment. On targets other than x86-64 and aarch64 Linux with glibc, they compile to nothing.
//!
//! | To | Use |
//! |---|---|
//! | check a function or a block | [`macro@nonblocking`], [`NonblockingScope`] |
//! | exempt one | [`macro@no_sanitize_realtime`], [`DisabledScope`], [`scoped_disabler!`] |
//! | forbid a function in real-time code | [`macro@blocking`] |
//! | assert in a test what some code did | [`check`], [`check_with_value`] |
//! | see an allocator that bypasses `malloc` | [`CheckedAllocator`] |

#![no_std]
#![deny(missing_docs)]

#[cfg(feature = "std")]
extern crate std;

mod allocator;
#[cfg(feature = "std")]
mod check;
mod functions;
mod future;
mod hooks;
#[cfg(all(checkable, not(linked)))]
mod lookup;
mod scope;

pub use allocator::CheckedAllocator;
#[cfg(feature = "std")]
pub use check::{Violation, Violations, check, check_with_value};
pub use functions::{
    disable, enable, ensure_initialized, notify_blocking_call, realtime_enter, realtime_exit,
};
pub use rtsan_macros::{blocking, no_sanitize_realtime, nonblocking};
pub use scope::{DisabledScope, NonblockingScope};

/// The name that `rtsan-standalone` has for [`NonblockingScope`].
pub type ScopedSanitizeRealtime = NonblockingScope;
/// The name that `rtsan-standalone` has for [`DisabledScope`].
pub type ScopedDisabler = DisabledScope;

/// Whether the rtsan runtime is in this process, as [`check`] needs.
#[inline]
pub fn is_active() -> bool {
    hooks::capture_begin().is_some()
}

/// What the attributes expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::future::each_poll;

    /// Calling by value makes the closure `FnOnce`, so that it drops what it captured.
    #[inline(always)]
    pub fn call_once<T>(body: impl FnOnce() -> T) -> T {
        body()
    }
}
