//! Links between things that live for good, which any thread can follow without a lock.

use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::{Untrapped, arena};

/// An `Option<&'static T>` that one thread sets and another reads.
pub struct Link<T: 'static>(AtomicPtr<T>);

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Link<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }
}

impl<T: Sync> Link<T> {
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or came from a static reference.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: Option<&'static T>) {
        self.0.store(pointer(value), Release);
    }

    /// Sets it if it still holds `old`, and returns whether it did.
    pub fn replace(&self, old: Option<&'static T>, new: &'static T) -> bool {
        self.0.compare_exchange(pointer(old), pointer(Some(new)), AcqRel, Acquire).is_ok()
    }
}

fn pointer<T>(value: Option<&T>) -> *mut T {
    value.map_or(null_mut(), |value| ptr::from_ref(value).cast_mut())
}

/// A list that only grows.
pub struct List<T: 'static>(Link<Node<T>>);

struct Node<T: 'static> {
    value: T,
    next: Link<Node<T>>,
}

impl<T: Sync> List<T> {
    pub const fn new() -> Self {
        Self(Link::new())
    }

    pub fn push(&self, untrapped: &Untrapped, value: T) -> Option<&'static T> {
        let node = arena::keep(untrapped, Node { value, next: Link::new() })?;
        while !self.0.replace(node.next.get(), node) {
            node.next.set(self.0.get());
        }
        Some(&node.value)
    }

    /// The newest comes first.
    pub fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        std::iter::successors(self.0.get(), |node| node.next.get()).map(|node| &node.value)
    }
}
