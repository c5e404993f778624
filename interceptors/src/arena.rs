//! Memory that is never freed, which a real-time thread can take without a lock.

use std::ptr::null_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::mm::{MapFlags, ProtFlags};

use crate::thread::untrapped;

/// No larger than a page on any system, so that the end of a chunk shows in the address.
const CHUNK_BYTES: usize = 4096;

/// The next free byte. At the end of a chunk, a new one is needed.
static NEXT: AtomicUsize = AtomicUsize::new(0);

/// Zeroed pages that are never unmapped.
pub fn map(bytes: usize) -> Option<usize> {
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let pages = untrapped(|| unsafe {
        rustix::mm::mmap_anonymous(
            null_mut(),
            bytes,
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::PRIVATE,
        )
    });
    pages.ok().map(<*mut _>::expose_provenance)
}

/// Moves `value` to memory that lasts as long as the process.
pub fn keep<T>(value: T) -> Option<&'static T> {
    const { assert!(align_of::<T>() <= 8 && size_of::<T>() > 0 && size_of::<T>() < CHUNK_BYTES) };
    let bytes = size_of::<T>().next_multiple_of(8);
    let fitting =
        |next: usize| (next + bytes <= next.next_multiple_of(CHUNK_BYTES)).then_some(next + bytes);
    let address = NEXT
        .fetch_update(Relaxed, Relaxed, fitting)
        .ok()
        .or_else(|| map(CHUNK_BYTES).inspect(|chunk| NEXT.store(chunk + bytes, Relaxed)))?;
    let place = address as *mut T;
    // SAFETY: the bytes are aligned, mapped for good and given to nobody else.
    unsafe {
        place.write(value);
        Some(&*place)
    }
}
