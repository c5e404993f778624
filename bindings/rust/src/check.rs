//! Runs a closure as real-time code and returns what it did wrong.

use core::ffi::{CStr, c_char};
use core::hint::black_box;
use core::marker::PhantomData;
use core::ops::Deref;
use core::{fmt, ptr, slice};
use std::string::String;
use std::vec::Vec;

use crate::hooks::{self, Capture, RawViolation, call};
use crate::{DisabledScope, NonblockingScope};

/// How many distinct stacks one check lists. Any more are only counted.
const MAX_VIOLATIONS: usize = 1024;

/// Runs `code` as a real-time context, and returns its violations instead of reporting them.
///
/// Only this thread is watched, so tests may run in parallel. What `code` returns is kept from
/// the optimizer, and dropped after the context has ended.
///
/// ```no_run
/// let mut block = [1.0f32; 64];
/// rtsan::check(|| block.fill(0.0)).assert_none();
/// assert_eq!(rtsan::check(|| block.to_vec()).count("malloc"), 1);
/// ```
///
/// # Panics
///
/// If the runtime is absent (see [`is_active`](crate::is_active)), or if `code` panics.
#[inline(always)]
#[track_caller]
pub fn check<T>(code: impl FnOnce() -> T) -> Violations {
    check_with_value(code).1
}

/// Like [`check`], but also hands back what `code` returns.
///
/// ```no_run
/// let (peak, found) = rtsan::check_with_value(|| 0.5f32.max(0.25));
/// found.assert_none();
/// assert_eq!(peak, 0.5);
/// ```
///
/// # Panics
///
/// As [`check`] does.
#[inline(always)]
#[track_caller]
#[must_use = "nothing fails unless the violations are examined"]
pub fn check_with_value<T>(code: impl FnOnce() -> T) -> (T, Violations) {
    let mut recorder = Recorder::new();
    let value = {
        let _capturing = recorder.start();
        let _scope = NonblockingScope::enter();
        black_box(code())
    };
    (value, recorder.violations())
}

/// Its own memory is never charged to an enclosing context.
struct Recorder {
    capture: Capture,
    room: Vec<RawViolation>,
}

struct Capturing<'a>(*mut Capture, PhantomData<&'a mut Recorder>);

impl Recorder {
    #[track_caller]
    fn new() -> Self {
        assert!(
            crate::is_active(),
            "rtsan::check needs the rtsan runtime: run `RTSAN_ENABLE=1 cargo test`, enable the \
             `link` feature of the rtsan crate, or run under rtsan-run. It works on x86-64 and \
             aarch64 Linux with glibc"
        );
        let _scope = DisabledScope::enter();
        let mut room = Vec::with_capacity(MAX_VIOLATIONS);
        let capture = Capture {
            violations: room.as_mut_ptr(),
            capacity: MAX_VIOLATIONS,
            length: 0,
            total: 0,
            for_the_runtime: [0; 2],
        };
        Self { capture, room }
    }

    #[inline(always)]
    fn start(&mut self) -> Capturing<'_> {
        let capture = &raw mut self.capture;
        // SAFETY: the guard borrows the capture and its room until it has ended the capture.
        unsafe { call!(capture_begin(capture)) }
        Capturing(capture, PhantomData)
    }

    fn violations(&self) -> Violations {
        let _scope = DisabledScope::enter();
        // SAFETY: the runtime has filled `length` elements.
        let filled = unsafe { slice::from_raw_parts(self.room.as_ptr(), self.capture.length) };
        Violations { list: filled.iter().map(Violation::new).collect(), total: self.capture.total }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _scope = DisabledScope::enter();
        self.room = Vec::new();
    }
}

impl Drop for Capturing<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this is the thread's innermost capture, as guards never leave `check`.
        unsafe { call!(capture_end(self.0)) }
    }
}

/// One distinct stack that violated. It prints as its full report, with `{}` and with `{:?}`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Violation {
    /// What was called, such as `malloc`.
    pub function: &'static str,
    /// As `rtsan-run --allow` names it: `alloc`, `lock`, `wake`, `io`, `sleep`, `blocking`...
    pub kind: &'static str,
    /// How often.
    pub count: usize,
    id: u32,
}

impl Violation {
    fn new(raw: &RawViolation) -> Self {
        let text = |text: *const c_char| {
            // SAFETY: the runtime's strings live until the process ends.
            unsafe { CStr::from_ptr(text) }.to_str().unwrap_or("(not UTF-8)")
        };
        Self { function: text(raw.function), kind: text(raw.kind), count: raw.count, id: raw.id }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = hooks::describe().ok_or(fmt::Error)?;
        let _scope = DisabledScope::enter();
        // SAFETY: like `snprintf`, it writes no more than the size given.
        let length = unsafe { describe(self.id, ptr::null_mut(), 0) };
        let mut report = std::vec![0; length + 1];
        // SAFETY: as above.
        let written = unsafe { describe(self.id, report.as_mut_ptr().cast(), report.len()) };
        f.write_str(&String::from_utf8_lossy(&report[..written.min(length)]))
    }
}

impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

/// What [`check`] found: a slice of [`Violation`] in order of first occurrence.
///
/// It prints as the full reports, with `{}` and with `{:?}`.
#[derive(Clone, PartialEq, Eq)]
#[must_use = "nothing fails unless the violations are examined; try `.assert_none()`"]
pub struct Violations {
    list: Vec<Violation>,
    total: usize,
}

impl Violations {
    /// Panics with the full reports, if there are any.
    #[track_caller]
    pub fn assert_none(&self) {
        assert!(self.total == 0, "{self}");
    }

    /// How often a function (`"malloc"`) or a kind (`"alloc"`) occurs in the list.
    pub fn count(&self, function_or_kind: &str) -> usize {
        self.iter()
            .filter(|each| [each.function, each.kind].contains(&function_or_kind))
            .map(|each| each.count)
            .sum()
    }

    /// Every occurrence, even of stacks beyond the 1,024 that the list holds.
    pub fn total(&self) -> usize {
        self.total
    }
}

impl Deref for Violations {
    type Target = [Violation];

    fn deref(&self) -> &[Violation] {
        &self.list
    }
}

impl<'a> IntoIterator for &'a Violations {
    type Item = &'a Violation;
    type IntoIter = slice::Iter<'a, Violation>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.total == 1 { "" } else { "s" };
        write!(f, "{} real-time violation{plural}", self.total)?;
        self.iter().try_for_each(|each| write!(f, "\n{each}"))
    }
}

impl fmt::Debug for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
