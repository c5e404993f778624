//! The annotated functions that a thread entered lately, each with a call counter that no other
//! thread writes. Entering one of them again takes no call and no atomic instruction.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, compiler_fence};

use super::context::Context;
use crate::loader;

/// All zeros is an empty one.
pub struct Recent([Entered; 64]);

#[repr(align(32))]
struct Entered {
    /// Stands for the return address of the entry hook. The rest is set if this is not zero.
    key: Cell<usize>,
    context: Cell<Option<&'static Context>>,
    calls: Cell<Option<&'static AtomicU64>>,
}

impl Recent {
    #[inline(always)]
    fn slot(&self, return_address: usize) -> &Entered {
        &self.0[(return_address >> 4) % self.0.len()]
    }

    #[inline(always)]
    pub fn get(&self, return_address: usize) -> Option<(&'static Context, &'static AtomicU64)> {
        let entered = self.slot(return_address);
        // SAFETY: both are set before the key is, and never unset.
        (entered.key.get() == loader::address_key(return_address))
            .then(|| unsafe { entered.context.get().zip(entered.calls.get()).unwrap_unchecked() })
    }

    pub fn insert(
        &self,
        return_address: usize,
        context: &'static Context,
        calls: &'static AtomicU64,
    ) {
        let entered = self.slot(return_address);
        entered.key.set(0);
        compiler_fence(SeqCst);
        entered.context.set(Some(context));
        entered.calls.set(Some(calls));
        compiler_fence(SeqCst);
        entered.key.set(loader::address_key(return_address));
    }

    /// A forked child must not count in its parent's counters.
    pub fn clear(&self) {
        self.0.iter().for_each(|entered| entered.key.set(0));
    }
}
