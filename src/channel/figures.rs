//! The timing figures of a context, which all processes with an equal context share. They take
//! 12 KiB, so a copy for each of thousands of test processes would fill the log.
//!
//! The entries form a binary trie, in which each bit of the key picks a child.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::{Channel, word};
use crate::record::{EntryId, Record};
use crate::timing;

/// An entry's counters start with the ids of its children.
const CHILDREN: usize = 2;

impl Channel {
    /// The entry that holds the figures of the contexts with this `key`, made if need be.
    pub fn share_figures(&self, key: u64) -> Option<EntryId> {
        let (mut link, mut made) = (self.control(word::FIGURES), None);
        for bit in 0..u64::BITS {
            if link.load(Acquire) == 0 {
                let zeros = std::iter::repeat_n(0, CHILDREN + timing::COUNTERS);
                made = made.or_else(|| Some(self.append(&Record::Figures(key), zeros).ok()?.id));
                let _ = link.compare_exchange(0, made?.0.get().into(), AcqRel, Acquire);
            }
            let (entry, body) = self.get(EntryId::from_word(link.load(Acquire))?).ok()?;
            if body.record().ok()? == Record::Figures(key) {
                return Some(entry.id);
            }
            link = entry.counters.get((key >> bit & 1) as usize)?;
        }
        None
    }

    /// The counters for [`timing::record`] in an entry from [`Self::share_figures`].
    pub fn figures(&self, id: EntryId) -> Option<&[AtomicU64]> {
        self.get(id).ok()?.0.counters.get(CHILDREN..)
    }
}
