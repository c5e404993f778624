//! An allocator that calls `malloc` only for large blocks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

const BLOCK: usize = 64;
const BLOCKS: usize = 1 << 16;

#[repr(align(64))]
struct Pool([u8; BLOCK * BLOCKS]);
static mut POOL: Pool = Pool([0; BLOCK * BLOCKS]);

struct Pooled(AtomicUsize);

// SAFETY: each block of the pool is handed out once, and fits any layout that it is given for.
unsafe impl GlobalAlloc for Pooled {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.pad_to_align().size() > BLOCK {
            return System.alloc(layout);
        }
        match self.0.fetch_add(1, Ordering::Relaxed) {
            index @ ..BLOCKS => (&raw mut POOL.0).cast::<u8>().add(index * BLOCK),
            _ => std::ptr::null_mut(),
        }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        if layout.pad_to_align().size() > BLOCK {
            System.dealloc(memory, layout);
        }
    }
}

#[global_allocator]
static ALLOCATOR: rtsan::CheckedAllocator<Pooled> =
    rtsan::CheckedAllocator(Pooled(AtomicUsize::new(0)));

#[test]
fn each_call_is_reported_once() {
    for size in [8, 4096] {
        let found = rtsan::check(|| {
            let mut block = black_box(vec![0u8; size]);
            block.push(1);
            drop(black_box(block));
            Box::new(1)
        });
        let calls = Vec::from_iter(found.iter().map(|each| (each.function, each.kind)));
        assert_eq!(calls, ["alloc_zeroed", "realloc", "dealloc", "alloc"].map(|f| (f, "alloc")));
    }
}

#[test]
fn the_runtime_never_uses_it() {
    let found = rtsan::check(|| Box::new(1));
    assert!(found.to_string().contains("allocator.rs:"), "{found}");
    // Symbolizing takes thousands of small blocks.
    assert!(ALLOCATOR.0 .0.load(Ordering::Relaxed) < 1000);
}
