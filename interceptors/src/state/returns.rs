//! Where a caller's return address waits while the function that it called returns to us.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicUsize, compiler_fence};

use crate::sys::arch::Registers;

/// The stubs and their unwind data know the order of the fields.
#[repr(C)]
pub struct Return {
    /// Zero while this is free.
    address: AtomicUsize,
    preserved: AtomicUsize,
}

impl Return {
    #[inline]
    pub fn is_free(&self) -> bool {
        self.address.load(Acquire) == 0
    }

    /// Any thread may do this, since a fiber can return on another than it was called on.
    #[inline]
    pub fn release(&self) {
        self.address.store(0, Release);
    }
}

/// One thread claims them. They outlive it, for the fibers that it leaves suspended.
pub struct Returns([Return; 32]);

impl Returns {
    #[inline]
    pub fn claim(&self, registers: &mut Registers) -> Option<&Return> {
        let free = self.0.iter().find(|slot| slot.is_free())?;
        free.address.store(registers.return_address, Relaxed);
        // A signal handler must find the slot taken before anything else goes in.
        compiler_fence(SeqCst);
        free.preserved.store(registers.preserved, Relaxed);
        registers.preserved = std::ptr::from_ref(free).expose_provenance();
        Some(free)
    }

    /// Whether enough are free for another thread to use them.
    pub fn are_mostly_free(&self) -> bool {
        self.0.iter().filter(|slot| slot.is_free()).count() > self.0.len() / 2
    }
}
