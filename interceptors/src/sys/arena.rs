//! Memory that is never freed, which a real-time thread can take without a lock.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::memory::{self, Source};
use rustix::mm::{MapFlags, ProtFlags};

use super::Untrapped;

/// No larger than a page on any system, so that the end of a chunk shows in the address.
const CHUNK_BYTES: usize = 4096;

/// The next free byte. At the end of a chunk, a new one is needed.
static NEXT: AtomicUsize = AtomicUsize::new(0);

/// Zeroed pages that are never unmapped.
pub fn map(_: &Untrapped, bytes: usize) -> Option<usize> {
    memory::map(Source::Zeros, bytes).ok().map(<*mut _>::expose_provenance)
}

/// The same, above a guard page, so that an overflow of our stack harms nothing else.
pub fn map_stack(untrapped: &Untrapped, bytes: usize) -> Option<usize> {
    let page = rustix::param::page_size();
    let guard = map(untrapped, page + bytes)?;
    let flags = MapFlags::PRIVATE | MapFlags::FIXED;
    // SAFETY: the page is ours and unused. More sandboxes allow this call than `mprotect`.
    let _ = unsafe { rustix::mm::mmap_anonymous(guard as *mut _, page, ProtFlags::empty(), flags) };
    Some(guard + page)
}

/// Moves `value` to memory that lasts as long as the process.
pub fn keep<T>(untrapped: &Untrapped, value: T) -> Option<&'static T> {
    const { assert!(align_of::<T>() <= 8 && size_of::<T>() > 0 && size_of::<T>() < CHUNK_BYTES) };
    let bytes = size_of::<T>().next_multiple_of(8);
    let fitting =
        |next: usize| (next + bytes <= next.next_multiple_of(CHUNK_BYTES)).then_some(next + bytes);
    let address = NEXT.try_update(Relaxed, Relaxed, fitting).ok().or_else(|| {
        let chunk = map(untrapped, CHUNK_BYTES)?;
        NEXT.store(chunk + bytes, Relaxed);
        Some(chunk)
    })?;
    let place = address as *mut T;
    // SAFETY: the bytes are aligned, mapped for good and given to nobody else.
    unsafe {
        place.write(value);
        Some(&*place)
    }
}
