//! Reading a stack that may not be where its unwind data says.

use std::cell::Cell;

use syscalls::{Errno, Sysno, syscall};

use crate::thread::untrapped;

/// No system has smaller pages.
const PAGE_BYTES: usize = 4096;

/// The last addresses of pages that the kernel could read. All zeros is an empty set.
pub struct ReadablePages([Cell<usize>; 64]);

impl ReadablePages {
    #[inline(always)]
    pub fn read(&self, address: usize) -> Option<usize> {
        let page = address | (PAGE_BYTES - 1);
        let known = &self.0[address / PAGE_BYTES % self.0.len()];
        if !address.is_multiple_of(size_of::<usize>()) {
            return None;
        }
        if known.get() != page {
            is_readable(address).then(|| known.set(page))?;
        }
        // SAFETY: the address is aligned, and its page was readable when we asked. A stack that
        // this thread is on stays mapped.
        Some(unsafe { (address as *const usize).read_volatile() })
    }
}

/// Has the kernel read the word, by a futex call that wakes and moves nobody. Every sandbox
/// allows futexes.
#[cold]
#[inline(never)]
pub fn is_readable(address: usize) -> bool {
    let (operation, other) = (libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG, 0_u32);
    // SAFETY: the call only compares the word, and fails if it cannot.
    let result = untrapped(|| unsafe {
        syscall!(Sysno::futex, address, operation, 0, 0, &raw const other, u32::MAX)
    });
    result != Err(Errno::EFAULT)
}
