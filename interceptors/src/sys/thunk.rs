//! Function pointers that carry a word of data.
//!
//! Thunks come a page at a time. All on a page have the same code, which reads the two words at the
//! same place on the next page, so no code is written after it has become executable.

use std::ops::Range;

use rtsan_core::hash::mix;
use rustix::mm::MprotectFlags;

use super::arch::{self, THUNK_BYTES};
use super::index::Index;
use super::sync::{Guard, Lock};
use super::{Private, arena};

static UNUSED: Lock<Range<usize>> = Lock::new(0..0);
/// The entry and the word of each thunk from [`new`], by its address.
static MADE: Index<&[usize; 2]> = Index::new();

/// The type of the four parameters that an entry has after its own. The last one holds the word.
///
/// A thunk puts its word in several floating-point registers, so that it arrives there whether the
/// entry has no floating-point parameters of its own or up to three. A thread-local slot would not
/// do, since a signal handler may run another thunk before the entry has read it.
#[repr(transparent)]
pub struct Word(f64);

impl Word {
    #[inline(always)]
    pub fn get(self) -> usize {
        self.0.to_bits() as usize
    }
}

/// Code that jumps to `entry` with its arguments intact, and with `word` as a [`Word`]. Equal ones
/// are shared.
pub fn new(private: &Private, entry: usize, word: usize) -> Option<usize> {
    static BY_CONTENT: Index<usize> = Index::new();
    let make = || {
        let content = arena::keep(private, [entry, word])?;
        let thunk = pushing(private, content.as_ptr().addr(), &arch::__rtsan_closure_entry)?;
        MADE.get_or_insert(private, mix(0, thunk as u64), || Some(content))?;
        Some(thunk)
    };
    BY_CONTENT.get_or_insert(private, mix(mix(0, entry as u64), word as u64), make).copied()
}

/// The entry and the word that the code at `address` was made with, if [`new`] made it.
pub fn content(address: usize) -> Option<[usize; 2]> {
    MADE.get(mix(0, address as u64)).map(|&&content| content)
}

/// Code that hands `word` to one of the entries in [`arch`].
pub fn pushing(private: &Private, word: usize, entry: &'static u8) -> Option<usize> {
    let page_bytes = rustix::param::page_size();
    let mut unused = reserve(private)?;
    let code = unused.start;
    unused.start += THUNK_BYTES;
    let words = [word, std::ptr::from_ref(entry).addr()];
    // SAFETY: these are this thunk's own two words, on a writable page.
    unsafe { ((code + page_bytes) as *mut [usize; 2]).write(words) };
    Some(code)
}

/// Has room for one more ready.
pub fn reserve(private: &Private) -> Option<Guard<'_, Range<usize>>> {
    let mut unused = UNUSED.lock(private).unwrap_or_else(|torn| torn.replace(0..0));
    if unused.is_empty() {
        *unused = new_page(private, rustix::param::page_size())?;
    }
    Some(unused)
}

fn new_page(private: &Private, page_bytes: usize) -> Option<Range<usize>> {
    let page = arena::map(private, 2 * page_bytes)?;
    // SAFETY: the page is new, and nothing else refers to it.
    unsafe {
        std::slice::from_raw_parts_mut(page as *mut [u8; THUNK_BYTES], page_bytes / THUNK_BYTES)
            .fill(arch::thunk_code(page_bytes));
        // Whoever reserves the page takes its fault, and not the real-time thread that first uses it.
        ((page + page_bytes) as *mut u8).write_volatile(0);
        rustix::mm::mprotect(page as *mut _, page_bytes, MprotectFlags::READ | MprotectFlags::EXEC)
            .ok()?;
    }
    arch::flush_code(page..page + page_bytes);
    Some(page..page + page_bytes)
}
