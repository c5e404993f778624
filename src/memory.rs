//! Mappings that a checked program does not pay for when it locks its memory.
//!
//! Real-time programs call `mlockall`, usually under a limit of 8 MiB. So our mappings are listed,
//! for that call to leave out, and those that come after it are made unlocked.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rustix::io::Result;
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

static PROGRAM_LOCKS_MEMORY: AtomicBool = AtomicBool::new(false);
/// The start and length of each mapping. Any more than fit here are locked like the program's.
static LISTED: [[AtomicUsize; 2]; 1024] = [const { [const { AtomicUsize::new(0) }; 2] }; _];

/// What a mapping holds.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Zeros,
    /// A file that is only read.
    File(BorrowedFd<'a>),
    /// A file that other processes write too, from this offset.
    Shared(BorrowedFd<'a>, u64),
}

pub fn expect_locking() {
    PROGRAM_LOCKS_MEMORY.store(true, Relaxed);
}

pub fn map(source: Source<'_>, bytes: usize) -> Result<*mut c_void> {
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let map = |bytes| unsafe {
        match source {
            Source::Zeros => mm::mmap_anonymous(null_mut(), bytes, READ_WRITE, MapFlags::PRIVATE),
            Source::File(file) => {
                mm::mmap(null_mut(), bytes, ProtFlags::READ, MapFlags::PRIVATE, file, 0)
            }
            Source::Shared(file, offset) => {
                mm::mmap(null_mut(), bytes, READ_WRITE, MapFlags::SHARED, file, offset)
            }
        }
    };
    // A new mapping would be read in whole or refused, but one that grows keeps its own flags.
    let grow_unlocked = || {
        let page = map(1)?;
        // SAFETY: the page is ours, and nothing refers to it yet.
        unsafe {
            let _ = mm::munlock(page, 1);
            let grown = mm::mremap(page, 1, bytes, MremapFlags::MAYMOVE);
            if grown.is_err() {
                let _ = mm::munmap(page, 1);
            }
            grown
        }
    };
    // The program may have locked its memory unseen, and a file can be too large to risk that.
    let start = if PROGRAM_LOCKS_MEMORY.load(Relaxed) || matches!(source, Source::File(_)) {
        grow_unlocked()
    } else {
        map(bytes).or_else(|_| grow_unlocked())
    }?;
    list(start, bytes);
    Ok(start)
}

/// Adds a mapping that was made in another way to [`ours`].
pub fn list(start: *mut c_void, bytes: usize) {
    let claims = |[first, _]: &&[AtomicUsize; 2]| {
        first.load(Relaxed) == 0
            && first.compare_exchange(0, start.addr(), Relaxed, Relaxed).is_ok()
    };
    if let Some([_, length]) = LISTED.iter().find(claims) {
        length.store(bytes, Relaxed);
    }
}

/// # Safety
/// The range is one whole mapping of ours, to which nothing refers any more.
pub unsafe fn unmap(start: *mut c_void, bytes: usize) {
    let listed = LISTED.iter().find(|[first, _]| first.load(Relaxed) == start.addr());
    if let Some([first, length]) = listed {
        length.store(0, Relaxed);
        first.store(0, Relaxed);
    }
    // SAFETY: the caller's promise.
    let _ = unsafe { mm::munmap(start, bytes) };
}

/// Our mappings, in whole pages.
pub fn ours() -> impl Iterator<Item = Range<usize>> {
    let ranges = LISTED.iter().map(|[start, length]| {
        let (start, length) = (start.load(Relaxed), length.load(Relaxed));
        start..start + length.next_multiple_of(rustix::param::page_size())
    });
    ranges.filter(|range| range.start != 0 && !range.is_empty())
}
