//! Keys for code addresses, which lapse when a module is unloaded, as other code may then be there.

use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sys::Untrapped;
use crate::sys::index::Index;

/// Counts unloads, in the bits that no address uses.
static EPOCH: AtomicUsize = AtomicUsize::new(0);
const STEP: usize = 1 << 48;

pub(super) fn advance() {
    EPOCH.fetch_add(STEP, Relaxed);
}

#[inline(always)]
pub fn address_key(address: usize) -> usize {
    address ^ EPOCH.load(Relaxed)
}

/// The address that `key` was made from, if it still names the same code.
#[inline(always)]
pub fn current_address(key: usize) -> Option<usize> {
    Some(address_key(key)).filter(|&address| address < STEP)
}

/// An index by hashes of addresses. Entries that lapse are overwritten, so that reloading a plugin
/// adds none.
pub struct ByAddress<T: 'static>(Index<AtomicUsize>, PhantomData<&'static T>);

impl<T: Sync> ByAddress<T> {
    pub const fn new() -> Self {
        Self(Index::new(), PhantomData)
    }

    #[inline]
    pub fn get(&self, hash: u64) -> Option<&'static T> {
        let address = current_address(self.0.get(hash)?.load(Acquire))?;
        // SAFETY: it is null or what `insert` was given.
        unsafe { (address as *const T).as_ref() }
    }

    pub fn insert(&self, untrapped: &Untrapped, hash: u64, value: &'static T) -> &'static T {
        if let Some(entry) = self.0.get_or_insert(untrapped, hash, || Some(AtomicUsize::new(0))) {
            entry.store(address_key(std::ptr::from_ref(value).expose_provenance()), Release);
        }
        value
    }
}
