//! What `--timing` learned of the mutexes that a finding locks.

use std::sync::Arc;

use rtsan_core::finding::Frame;
use serde::{Deserialize, Serialize};

use super::add;
use super::stack::place;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contention {
    /// How often the real-time thread found the mutex taken.
    pub waits: u64,
    pub worst_wait_ns: u64,
    /// The other threads that took it, the longest hold first.
    pub holders: Vec<Holder>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub thread_name: String,
    /// Where it locks the mutex.
    pub site: Option<Arc<Frame>>,
    pub worst_hold_ns: u64,
    /// It has a lower priority, and the mutex does not raise that.
    pub is_inversion: bool,
}

impl Holder {
    fn is_same(&self, other: &Self) -> bool {
        (&self.thread_name, self.is_inversion) == (&other.thread_name, other.is_inversion)
            && self.site.as_deref().map(place) == other.site.as_deref().map(place)
    }
}

impl Contention {
    pub fn merge(&mut self, other: Self) {
        add(&mut self.waits, other.waits);
        self.worst_wait_ns = self.worst_wait_ns.max(other.worst_wait_ns);
        for holder in other.holders {
            match self.holders.iter_mut().find(|known| known.is_same(&holder)) {
                Some(known) => known.worst_hold_ns = known.worst_hold_ns.max(holder.worst_hold_ns),
                None => self.holders.push(holder),
            }
        }
        self.holders.sort_by_key(|holder| std::cmp::Reverse(holder.worst_hold_ns));
    }
}
