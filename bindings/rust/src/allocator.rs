//! Makes any global allocator visible to the sanitizer.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::CStr;

use crate::DisabledScope;
use crate::hooks::call;

/// Wraps a global allocator that doesn't call `malloc`, and so would go unseen.
///
/// Its calls are reported as `alloc`, `alloc_zeroed`, `realloc` and `dealloc`.
///
/// ```
/// # use std::alloc::System as MiMalloc;
/// #[global_allocator]
/// static ALLOCATOR: rtsan::CheckedAllocator<MiMalloc> = rtsan::CheckedAllocator(MiMalloc);
/// # fn main() { assert_eq!(*Box::new(1), 1) }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct CheckedAllocator<A>(pub A);

/// Reports the call, and hides whatever the inner allocator does for it.
#[inline(always)]
fn report(function: &'static CStr) -> DisabledScope {
    // SAFETY: the name is a C string.
    unsafe { call!(notify_allocation(function.as_ptr())) }
    DisabledScope::enter()
}

// SAFETY: every call goes unchanged to the inner allocator. The hooks never unwind, and the
// runtime has an allocator of its own.
unsafe impl<A: GlobalAlloc> GlobalAlloc for CheckedAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _scope = report(c"alloc");
        // SAFETY: the caller's promises are those that the inner allocator needs.
        unsafe { self.0.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let _scope = report(c"alloc_zeroed");
        // SAFETY: as in `alloc`.
        unsafe { self.0.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let _scope = report(c"realloc");
        // SAFETY: as in `alloc`.
        unsafe { self.0.realloc(memory, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let _scope = report(c"dealloc");
        // SAFETY: as in `alloc`.
        unsafe { self.0.dealloc(memory, layout) }
    }
}
