//! Rust's allocator in the runtime. The program's own may be locked by the very call that we report.

use std::alloc::{GlobalAlloc, Layout};

use dlmalloc::Dlmalloc;

use crate::private::privately;
use crate::sync::Lock;

struct State {
    heap: Dlmalloc,
    /// A fork caught the heap half changed. Blocks from before must not be freed into the new one.
    replaced: bool,
}

struct Heap(Lock<State>);

#[global_allocator]
static HEAP: Heap = Heap(Lock::new(State { heap: Dlmalloc::new(), replaced: false }));

impl Heap {
    fn with<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        privately(|| {
            let mut state = self.0.lock();
            if state.torn {
                *state = State { heap: Dlmalloc::new(), replaced: true };
            }
            work(&mut state)
        })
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
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.with(|state| {
            if !state.replaced {
                // SAFETY: the block came from this very heap, with this layout.
                unsafe { state.heap.free(block, layout.size(), layout.align()) }
            }
        });
    }
}
