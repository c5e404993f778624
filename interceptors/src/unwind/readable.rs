//! Reading a stack that may not be where its unwind data says.

use std::cell::Cell;

use crate::sys::Untrapped;
use crate::sys::probe::is_readable;

/// No system has smaller pages.
const PAGE_BYTES: usize = 4096;

/// The last addresses of pages that the kernel could read. All zeros is an empty set.
pub struct ReadablePages([Cell<usize>; 64]);

impl ReadablePages {
    #[inline(always)]
    pub fn read(&self, untrapped: &Untrapped, address: usize) -> Option<usize> {
        let page = address | (PAGE_BYTES - 1);
        let known = &self.0[address / PAGE_BYTES % self.0.len()];
        if !address.is_multiple_of(size_of::<usize>()) {
            return None;
        }
        if known.get() != page {
            is_readable(untrapped, address).then(|| known.set(page))?;
        }
        // SAFETY: the address is aligned, and its page was readable when we asked. A stack that
        // this thread is on stays mapped.
        Some(unsafe { (address as *const usize).read_volatile() })
    }
}
