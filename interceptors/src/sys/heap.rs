//! Rust's allocator in the runtime. The program's own may be locked by the very call that we report.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::null_mut;

use dlmalloc::Dlmalloc;
use rtsan_core::memory::{self, Source};

use super::sync::Lock;
use super::{Private, untrapped};

struct State {
    heap: Dlmalloc<Pages>,
    /// A fork caught the heap half changed. Memory from before must not be freed into the new one.
    replaced: bool,
}

struct Heap(Lock<State>);

#[global_allocator]
static HEAP: Heap = Heap(Lock::new(State { heap: EMPTY, replaced: false }));
const EMPTY: Dlmalloc<Pages> = Dlmalloc::new_with_allocator(Pages);

impl Heap {
    fn with<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        let locked = |private: &Private| {
            let afresh = || State { heap: EMPTY, replaced: true };
            work(&mut self.0.lock(private).unwrap_or_else(|torn| torn.replace(afresh())))
        };
        untrapped(|untrapped| untrapped.privately(locked))
    }
}

// SAFETY: `Dlmalloc` keeps the contract, and the lock gives it one caller at a time.
unsafe impl GlobalAlloc for Heap {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that `malloc` asks for.
        self.with(|state| unsafe { state.heap.malloc(layout.size(), layout.align()) })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.with(|state| {
            if !state.replaced {
                // SAFETY: the memory came from this very heap, with this layout.
                unsafe { state.heap.free(pointer, layout.size(), layout.align()) }
            }
        });
    }
}

/// Gives the heap memory that `mlockall` leaves out, and never takes any back.
struct Pages;

// SAFETY: each mapping is new, zeroed, as large as was asked, and never unmapped.
unsafe impl dlmalloc::Allocator for Pages {
    fn alloc(&self, bytes: usize) -> (*mut u8, usize, u32) {
        memory::map(Source::Zeros, bytes).map_or((null_mut(), 0, 0), |at| (at.cast(), bytes, 0))
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        4096
    }
}
