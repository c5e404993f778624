//! A map from hashes to things that live for good, which never locks and grows with its contents.
//!
//! It is a trie: two bits of the hash pick the child at each level. Equal hashes count as equal
//! keys; among a million keys, the chance that two collide is about one in 40 million.

use super::list::Link;
use super::{Untrapped, arena};

pub struct Index<T: 'static> {
    root: Link<Node<T>>,
}

struct Node<T: 'static> {
    hash: u64,
    children: [Link<Node<T>>; 4],
    value: T,
}

impl<T: Sync> Index<T> {
    pub const fn new() -> Self {
        Self { root: Link::new() }
    }

    #[inline]
    pub fn get(&self, hash: u64) -> Option<&'static T> {
        self.find(hash).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.root.get().is_none()
    }

    /// The value of the hash, which `make` gives if there is none yet. Threads that race each make
    /// one, and all get the first. None if `make` fails or memory runs out.
    #[inline]
    pub fn get_or_insert(
        &self,
        untrapped: &Untrapped,
        hash: u64,
        make: impl FnOnce() -> Option<T>,
    ) -> Option<&'static T> {
        self.get(hash).or_else(|| self.insert(untrapped, hash, make()?))
    }

    #[cold]
    fn insert(&self, untrapped: &Untrapped, hash: u64, value: T) -> Option<&'static T> {
        let node = arena::keep(untrapped, Node { hash, value, children: Default::default() })?;
        loop {
            match self.find(hash) {
                Ok(value) => return Some(value),
                Err(link) => _ = link.replace(None, node),
            }
        }
    }

    /// The value, or the empty link where it belongs.
    #[inline]
    fn find(&self, hash: u64) -> Result<&'static T, &Link<Node<T>>> {
        let (mut link, mut path) = (&self.root, hash);
        while let Some(node) = link.get() {
            if node.hash == hash {
                return Ok(&node.value);
            }
            link = &node.children[(path % 4) as usize];
            path /= 4;
        }
        Err(link)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::sys::untrapped;

    #[test]
    fn it_behaves_as_a_map_in_which_the_first_value_stays() {
        for seed in 0..20 {
            let (mut random, index, mut model) =
                (fastrand::Rng::with_seed(seed), Index::new(), HashMap::new());
            for value in 0..2000 {
                // Hashes that differ only in their last bits make the longest paths.
                let hash = random.u64(..600).rotate_right(random.u32(..3) * 5);
                assert_eq!(index.get(hash), model.get(&hash), "seed {seed}");
                let kept = untrapped(|it| index.get_or_insert(it, hash, || Some(value)));
                assert_eq!(kept, Some(&*model.entry(hash).or_insert(value)), "seed {seed}");
            }
        }
    }

    #[test]
    fn threads_that_race_agree_on_every_value() {
        static INDEX: Index<u64> = Index::new();
        let insert_all = |own| {
            let insert =
                |hash| *untrapped(|it| INDEX.get_or_insert(it, hash, || Some(own))).unwrap();
            Vec::from_iter((0..20_000).map(insert))
        };
        let threads = [1, 2, 3, 4].map(|own| std::thread::spawn(move || insert_all(own)));
        let seen = threads.map(|thread| thread.join().unwrap());
        assert!(seen.iter().all(|values| *values == seen[0]));
    }
}
