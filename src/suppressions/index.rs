//! Finds the few patterns that could match a name, however many there are.
//!
//! Each pattern is filed under four bytes that a matching name must hold. Unlike an automaton,
//! this is quick to build, which matters because every checked process builds it as it starts.

use crate::hash::mix;
use crate::pattern::Pattern;

type Key = [u8; 4];

#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    /// A power of two of them, or none.
    buckets: Vec<Vec<(Key, usize)>>,
    /// Patterns too short to have a key.
    unfiled: Vec<usize>,
}

impl Index {
    /// Files each pattern with its number.
    pub(super) fn new<'a>(patterns: impl Iterator<Item = (usize, &'a Pattern)> + Clone) -> Self {
        let mut index = Self::default();
        for (number, pattern) in patterns.clone() {
            if index.buckets.is_empty() {
                index
                    .buckets
                    .resize((2 * patterns.clone().count()).next_power_of_two(), Vec::new());
            }
            // The emptiest bucket, so that patterns with a common prefix spread out. The last of
            // equals, since a name's end says more than its namespace.
            let candidates = pattern.words().flat_map(keys).rev();
            match candidates.min_by_key(|&key| index.buckets[index.slot(key)].len()) {
                Some(key) => {
                    let slot = index.slot(key);
                    index.buckets[slot].push((key, number));
                }
                None => index.unfiled.push(number),
            }
        }
        index
    }

    pub(super) fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    /// The number of every pattern that matches a part of `name`, among others and with repeats.
    pub(super) fn candidates<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> {
        let filed = keys(if self.is_empty() { "" } else { name }).flat_map(move |key| {
            let bucket = self.buckets[self.slot(key)].iter();
            bucket.filter(move |(filed, _)| *filed == key).map(|&(_, number)| number)
        });
        filed.chain(self.unfiled.iter().copied())
    }

    fn slot(&self, key: Key) -> usize {
        mix(0, u32::from_ne_bytes(key).into()) as usize & (self.buckets.len() - 1)
    }
}

fn keys(text: &str) -> impl DoubleEndedIterator<Item = Key> {
    text.as_bytes().array_windows().copied()
}
