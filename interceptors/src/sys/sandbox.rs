//! How much the program's seccomp filter leaves us. It may kill for any system call of ours.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// Each includes those before it.
#[derive(Clone, Copy)]
pub enum Strictness {
    Filtered = 1,
    NoFiles,
    NoChecking,
}

static STRICTNESS: AtomicU8 = AtomicU8::new(0);

pub fn tighten(strictness: Strictness) {
    STRICTNESS.fetch_max(strictness as u8, Relaxed);
}

#[inline(always)]
fn is_at_least(strictness: Strictness) -> bool {
    STRICTNESS.load(Relaxed) >= strictness as u8
}

/// Whether we must do without the calls that are only nice to have.
pub fn is_on() -> bool {
    is_at_least(Strictness::Filtered)
}

/// Whether we must not look at files, nor start up in a new program.
pub fn forbids_files() -> bool {
    is_at_least(Strictness::NoFiles)
}

/// Whether we must make no system call at all.
#[inline(always)]
pub fn forbids_checking() -> bool {
    is_at_least(Strictness::NoChecking)
}
