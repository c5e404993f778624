//! Records of which a program could make any number, and which must leave room in the channel.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::state::notice;
use crate::sys::index::Index;
use crate::sys::{Private, Untrapped};

type Counters = &'static [AtomicU64];

pub struct Records {
    by_key: Index<Counters>,
    count: AtomicU32,
    most: u32,
    /// What the user is told when there are that many.
    notice: &'static str,
}

impl Records {
    pub const fn new(most: u32, notice: &'static str) -> Self {
        Self { by_key: Index::new(), count: AtomicU32::new(0), most, notice }
    }

    /// The counters of the record that has `key`, which `append` writes if it is new.
    pub fn counters(
        &self,
        untrapped: &Untrapped,
        key: u64,
        append: impl FnOnce(&Private) -> Option<Counters>,
    ) -> Option<Counters> {
        let make = || {
            let next = |count| (count < self.most).then_some(count + 1);
            if self.count.try_update(Relaxed, Relaxed, next).ok()? + 1 == self.most {
                notice::unchecked(untrapped, self.notice);
            }
            untrapped.privately(append)
        };
        self.by_key.get_or_insert(untrapped, key, make).copied()
    }
}
