//! A map from hashes to things that live for good, which never locks and grows with its contents.
//!
//! It is a trie: two bits of the hash pick the child at each level. Equal hashes count as equal
//! keys; among a million keys, the chance that two collide is about one in 40 million.

use std::marker::PhantomData;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::{arena, modules};

pub struct Index<T: 'static> {
    root: AtomicPtr<Node<T>>,
}

struct Node<T: 'static> {
    hash: u64,
    value: &'static T,
    children: [AtomicPtr<Node<T>>; 4],
}

impl<T: Sync> Index<T> {
    pub const fn new() -> Self {
        Self { root: AtomicPtr::new(null_mut()) }
    }

    #[inline]
    pub fn get(&self, hash: u64) -> Option<&'static T> {
        self.find(hash).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.root.load(Acquire).is_null()
    }

    /// Returns the value that the hash has now, which is another's if that came first.
    pub fn insert(&self, hash: u64, value: &'static T) -> &'static T {
        let Some(node) = arena::keep(Node { hash, value, children: Default::default() }) else {
            return value;
        };
        loop {
            let Err(link) = self.find(hash) else { return self.get(hash).unwrap_or(value) };
            let _ =
                link.compare_exchange(null_mut(), ptr::from_ref(node).cast_mut(), AcqRel, Acquire);
        }
    }

    /// The value, or the empty link where it belongs.
    #[inline]
    fn find(&self, hash: u64) -> Result<&'static T, &AtomicPtr<Node<T>>> {
        let (mut link, mut path) = (&self.root, hash);
        // SAFETY: links point only at nodes that the arena keeps for good.
        while let Some(node) = unsafe { link.load(Acquire).as_ref() } {
            if node.hash == hash {
                return Ok(node.value);
            }
            link = &node.children[(path % 4) as usize];
            path /= 4;
        }
        Err(link)
    }
}

/// An index by hashes of addresses, whose entries lapse when a module is unloaded. They are then
/// overwritten, so reloading a plugin adds none.
pub struct ByAddress<T: 'static>(Index<AtomicUsize>, PhantomData<&'static T>);

impl<T: Sync> ByAddress<T> {
    pub const fn new() -> Self {
        Self(Index::new(), PhantomData)
    }

    #[inline]
    pub fn get(&self, hash: u64) -> Option<&'static T> {
        let address = modules::current_address(self.0.get(hash)?.load(Acquire))?;
        // SAFETY: it is null or what `insert` was given.
        unsafe { (address as *const T).as_ref() }
    }

    pub fn insert(&self, hash: u64, value: &'static T) -> &'static T {
        let new = || Some(self.0.insert(hash, arena::keep(AtomicUsize::new(0))?));
        if let Some(entry) = self.0.get(hash).or_else(new) {
            entry.store(modules::address_key(ptr::from_ref(value).expose_provenance()), Release);
        }
        value
    }
}
