//! What we know about the program's objects, found by address with no lock.

use rtsan_core::hash::mix;

use crate::checks::privately;
use crate::state::notice;
use crate::sys::index::Index;

/// An object's address, and a word that tells apart several entries for it.
pub type Key = (usize, usize);

/// Entries are never removed, so a reader needs no protection. A new object at a dead one's
/// address takes over its entry, and must set all of it afresh.
pub struct Registry<T: 'static>(Index<T>);

impl<T: Sync> Registry<T> {
    pub const fn new() -> Self {
        Self(Index::new())
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&'static T> {
        self.0.get(hash(key))
    }

    /// Returns the value that the key has now, which is another if that came first.
    pub fn insert(&self, key: Key, value: T) -> &'static T {
        privately(|private| {
            let kept = self.0.get_or_insert(private, hash(key), || Some(value));
            kept.unwrap_or_else(|| {
                notice::fail(private, "there is no memory left to follow an audio API")
            })
        })
    }

    /// Finds or adds an entry.
    pub fn entry(&self, key: Key) -> &'static T
    where
        T: Default,
    {
        self.get(key).unwrap_or_else(|| self.insert(key, T::default()))
    }
}

#[inline]
fn hash((object, word): Key) -> u64 {
    mix(mix(0, object as u64), word as u64)
}
