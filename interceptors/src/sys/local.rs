//! Thread-local variables, and the one that the stubs and the kernel read.
//!
//! `thread_local!` may call `malloc`, so ours use the initial-exec model, which needs no call. They
//! must stay tiny: a plugin that links us needs room for them in the loader's static reserve.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use super::Private;

/// # Safety
/// All zeros is a valid value of the type.
pub unsafe trait Zeroed {}

// SAFETY: zero is a number.
unsafe impl Zeroed for usize {}
// SAFETY: zero is false.
unsafe impl Zeroed for bool {}
// SAFETY: zero is the null pointer.
unsafe impl<T> Zeroed for *mut T {}
// SAFETY: a cell has the layout of its content.
unsafe impl<T: Zeroed> Zeroed for Cell<T> {}

/// Defines a function that gives this thread's variable, which starts as all zeros.
macro_rules! per_thread {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident() -> $type:ty = $symbol:literal) => {
        std::arch::global_asm!(
            concat!(".pushsection .tbss.", $symbol, ", \"awT\", @nobits"),
            ".balign 8",
            concat!(".type ", $symbol, ", @tls_object"),
            concat!(".globl ", $symbol),
            concat!(".hidden ", $symbol),
            concat!($symbol, ": .zero {bytes}"),
            ".popsection",
            bytes = const size_of::<$type>(),
        );

        $(#[$attribute])*
        #[inline(always)]
        $visibility fn $name() -> &'static $type {
            const fn fits<T: $crate::sys::local::Zeroed>() {
                assert!(align_of::<T>() <= 8);
            }
            const { fits::<$type>() };
            // SAFETY: the variable is a valid value from the start, and outlives its thread's code.
            unsafe { &*($crate::sys::arch::thread_address!($symbol) as *const $type) }
        }
    };
}
pub(crate) use per_thread;

per_thread!(pub fn local() -> Local = "__rtsan_local");

/// The stubs know the offsets of these, and test the first two together.
#[repr(C)]
pub struct Local {
    /// The thread is in a context, so its calls take the slow path.
    pub checking: Cell<bool>,
    /// The thread's next call takes the slow path anyway, to learn that it has become real-time.
    pub attention: AtomicBool,
    /// The kernel's selector: while it is set, a system call raises `SIGSYS` on an armed thread.
    pub trapping: AtomicBool,
    /// Nothing can have blocked `SIGSYS` since the thread was last armed.
    pub trap_is_safe: AtomicBool,
    /// Whether there is a `thread`, as a byte for the stubs.
    pub known: Cell<bool>,
    /// The thread is in [`Untrapped::privately`](super::Untrapped::privately).
    pub private: Cell<bool>,
    /// The thread is in [`untrapped`](super::untrapped), or in a signal handler on top of it.
    pub untrapped: Cell<bool>,
    /// The state of a thread that has been real-time.
    pub thread: Cell<*const ()>,
}

// SAFETY: it holds only flags and a raw pointer.
unsafe impl Zeroed for Local {}

impl Local {
    #[inline(always)]
    pub fn is_checking(&self) -> bool {
        self.checking.get() && !self.private.get()
    }

    #[inline(always)]
    pub fn is_trapping(&self) -> bool {
        self.trapping.load(Relaxed)
    }

    #[inline]
    pub fn is_safely_trapping(&self) -> bool {
        self.is_trapping() && self.trap_is_safe.load(Relaxed)
    }

    /// Sets the byte again, if that is safe. A signal handler may make it unsafe at any instruction.
    #[inline(always)]
    pub fn resume_trapping(&self) {
        if self.trap_is_safe.load(Relaxed) {
            self.trapping.store(true, Relaxed);
            compiler_fence(SeqCst);
            if !self.trap_is_safe.load(Relaxed) {
                self.trapping.store(false, Relaxed);
            }
        }
    }

    /// Lets the program's system calls through until the thread is armed again.
    pub fn stop_trapping(&self) {
        self.trap_is_safe.store(false, Relaxed);
        self.trapping.store(false, Relaxed);
    }
}

/// Another thread's copy of one of this thread's variables, at the same distance from its handle.
///
/// # Safety
/// `own` is in a [`per_thread`] variable, and `thread` is not joined while the result is used.
pub unsafe fn of_thread<T: Sync>(own: &T, thread: libc::pthread_t) -> &T {
    // SAFETY: the function only reads the thread pointer. All threads have one layout.
    unsafe {
        let distance = (thread as usize).wrapping_sub(libc::pthread_self() as usize);
        &*(std::ptr::from_ref(own).expose_provenance().wrapping_add(distance) as *const T)
    }
}

/// A thread's value that is too large for a [`per_thread`] variable, and lives on our heap.
pub struct Owned<T>(Cell<*mut T>);

// SAFETY: the null pointer stands for no value.
unsafe impl<T> Zeroed for Owned<T> {}

impl<T> Owned<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: the pointer is null or from a box, which `clear` frees only when it is unused.
        unsafe { self.0.get().as_ref() }
    }

    pub fn get_or_insert(&self, _: &Private, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            self.0.set(Box::into_raw(Box::new(make())));
            // SAFETY: the pointer has just been made from a box.
            unsafe { &*self.0.get() }
        })
    }

    /// # Safety
    /// No reference to the value is used afterwards, as at the end of the thread.
    pub unsafe fn clear(&self, _: &Private) {
        let value = self.0.replace(std::ptr::null_mut());
        if !value.is_null() {
            // SAFETY: the pointer is from a box, and the caller vouches that it is unused.
            drop(unsafe { Box::from_raw(value) });
        }
    }
}
