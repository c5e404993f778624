//! Function pointers that carry a word of data.
//!
//! Thunks come a page at a time. All on a page have the same code, which reads the two words at the
//! same place on the next page, so no code is written after it has become executable.

use std::ops::Range;

use rustix::mm::MprotectFlags;

use crate::arch::{self, THUNK_BYTES};
use crate::private::privately;
use crate::sync::Lock;
use crate::{arena, runtime};

static UNUSED: Lock<Range<usize>> = Lock::new(0..0);

/// Code that jumps to `target` with its arguments intact. There, [`data`] gives `data`.
pub fn new(target: usize, data: usize) -> Option<usize> {
    pushing(std::ptr::from_ref(arena::keep([target, data])?).addr(), &arch::__rtsan_closure_entry)
}

/// The data of the thunk that this thread went through last.
#[inline(always)]
pub fn data() -> usize {
    arch::local().thunk_data.get()
}

/// Code that hands `word` to one of the entries in [`arch`].
pub fn pushing(word: usize, entry: &'static u8) -> Option<usize> {
    privately(|| {
        let page_bytes = rustix::param::page_size();
        let mut unused = UNUSED.lock();
        if unused.is_empty() || unused.torn {
            *unused = new_page(page_bytes).or_else(|| {
                runtime::start()?.give_up("cannot make executable memory to hook a function");
                None
            })?;
        }
        let code = unused.start;
        unused.start += THUNK_BYTES;
        // SAFETY: these are this thunk's own two words, on a writable page.
        unsafe {
            ((code + page_bytes) as *mut [usize; 2]).write([word, std::ptr::from_ref(entry).addr()])
        };
        Some(code)
    })
}

fn new_page(page_bytes: usize) -> Option<Range<usize>> {
    let page = arena::map(2 * page_bytes)?;
    // SAFETY: the page is new, and nothing else refers to it.
    unsafe {
        std::slice::from_raw_parts_mut(page as *mut [u8; THUNK_BYTES], page_bytes / THUNK_BYTES)
            .fill(arch::thunk_code(page_bytes));
        rustix::mm::mprotect(page as *mut _, page_bytes, MprotectFlags::READ | MprotectFlags::EXEC)
            .ok()?;
    }
    arch::flush_code(page..page + page_bytes);
    Some(page..page + page_bytes)
}
