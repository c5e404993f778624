//! An append-only log that any thread of any checked process can write without a lock, an
//! allocation or a wait, and that outlives them all.
//!
//! The log is an array of 64-bit words, mapped a segment at a time so that a program that calls
//! `mlockall` pays only for what is used. After a few control words come the entries:
//!
//! ```text
//! head | seal | counters ... | body ...
//! ```
//!
//! A writer claims its space by swapping in the head, which holds the lengths, so the log can be
//! walked even if that writer is killed at once. It stores the seal, a checksum, last. The checked
//! program can scribble on all of this, so no side indexes or loops on a word that it has not
//! checked.

mod address;
mod bell;
mod figures;
mod head;
mod memory;
mod presence;
mod reader;
#[cfg(test)]
mod tests;

use std::io;
use std::num::NonZeroU32;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

pub use self::address::Address;
use self::head::{Head, Sealer};
use self::memory::{Memory, SEGMENT_WORDS, SEGMENTS};
pub use self::reader::{Damage, Reader};
pub use crate::record::EntryId;
use crate::record::Record;

/// The variable through which `rtsan-run` gives its children the path of the channel.
pub const PATH_VARIABLE: &str = "RTSAN_CHANNEL";
/// The most memory that a run's records can take.
pub const CAPACITY_BYTES: usize = WORDS * size_of::<u64>();

const WORDS: usize = SEGMENTS * SEGMENT_WORDS;
/// Changes with the layout of the log or of a record.
const FORMAT: u64 = u64::from_le_bytes(*b"rtsan\0\0\x02");

/// The control words. Every violation reads the second cache line, which seldom changes.
mod word {
    pub const FORMAT: usize = 0;
    pub const CURSOR: usize = 1;
    pub const DROPPED: usize = 2;
    pub const TIME_UP: usize = 3;
    pub const LOST_CONTEXTS: usize = 4;
    pub const FIGURES: usize = 5;
    pub const WANTS_SAMPLES: usize = 6;
    pub const BELL: usize = 8;
    pub const CLOSED: usize = 9;
    pub const PRESENCE: usize = 10;
    pub const FIRST_ENTRY: usize = 16;
}

impl EntryId {
    /// Where `rtsan-run` puts [`Record::Flags`].
    pub const FIRST: Self = Self(NonZeroU32::new(word::FIRST_ENTRY as u32).unwrap());
}

/// A record's place in the log, and its live counters.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub id: EntryId,
    pub counters: &'a [AtomicU64],
}

/// A checked copy of an entry's body, which the program can no longer change.
pub struct Body(Vec<u8>);

impl Body {
    pub fn record(&self) -> Result<Record<'_>, Corrupt> {
        postcard::from_bytes(&self.0).map_err(|_| Corrupt)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the program overwrote a record in the shared memory")]
pub struct Corrupt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the record does not fit in the {} MiB that hold a run's findings", CAPACITY_BYTES >> 20)]
pub struct Full;

pub struct Channel {
    memory: Memory,
}

impl Channel {
    /// A channel for this process alone. A forked child gets a copy.
    pub fn private() -> io::Result<Self> {
        Ok(Self { memory: Memory::private()? })
    }

    /// A channel that this process reads and that others [`open`](Self::open) through the
    /// descriptor returned. It counts as read until it is closed or this thread ends.
    pub fn create() -> io::Result<(Self, OwnedFd)> {
        let (memory, file) = Memory::create()?;
        let channel = Self { memory };
        channel.control(word::FORMAT).store(FORMAT, Relaxed);
        channel.attend();
        Ok((channel, file))
    }

    /// Maps another process's channel, and keeps no descriptor.
    pub fn open(address: Address) -> io::Result<Self> {
        let channel = Self { memory: Memory::open(address)? };
        if channel.control(word::FORMAT).load(Relaxed) != FORMAT {
            return Err(io::Error::other("it was made by another version of rtsan"));
        }
        Ok(channel)
    }

    /// Adds a record whose counters start as `counters`. The caller then [rings](Self::ring).
    pub fn append(
        &self,
        record: &Record<'_>,
        counters: impl ExactSizeIterator<Item = u64>,
    ) -> Result<Entry<'_>, Full> {
        let body_bytes = postcard::serialized_size(record);
        let head = Head::new(counters.len(), body_bytes.map_err(|_| Full)?).ok_or(Full)?;
        let (id, words) = self.claim(head).ok_or(Full)?;
        let (seal, live, body) = head.split(words);
        live.iter().zip(counters).for_each(|(word, value)| word.store(value, Relaxed));
        let checksum = postcard::serialize_with_flavor(record, Sealer::new(id, head, body));
        seal.store(checksum.map_err(|_| Full)?, Release);
        Ok(Entry { id, counters: live })
    }

    fn claim(&self, head: Head) -> Option<(EntryId, &[AtomicU64])> {
        let cursor = self.control(word::CURSOR);
        // The cursor is only a hint: the heads are the truth.
        let mut at = (cursor.load(Relaxed) as usize).max(word::FIRST_ENTRY);
        loop {
            let room = self.memory.rest_of_segment(at)?;
            let fits = head.words() <= room.len();
            let wanted = if fits { head.bits() } else { Head::END_OF_SEGMENT };
            match room[0].compare_exchange(0, wanted, AcqRel, Acquire) {
                Ok(_) if fits => {
                    cursor.fetch_max((at + head.words()) as u64, Release);
                    return Some((EntryId(NonZeroU32::new(at as u32)?), &room[..head.words()]));
                }
                Ok(_) | Err(Head::END_OF_SEGMENT) => at += room.len(),
                Err(taken) => at += Head::parse(taken).map_or(1, Head::words),
            }
        }
    }

    /// The entry `id`, if it is whole.
    pub fn get(&self, id: EntryId) -> Result<(Entry<'_>, Body), Corrupt> {
        let room = self.memory.rest_of_segment(id.0.get() as usize).ok_or(Corrupt)?;
        let head = Head::parse(room[0].load(Acquire)).ok_or(Corrupt)?;
        let (seal, counters, body) = head.split(room.get(..head.words()).ok_or(Corrupt)?);
        let bytes = head.unseal(id, seal.load(Acquire), body).ok_or(Corrupt)?;
        Ok((Entry { id, counters }, Body(bytes)))
    }

    /// Counts a violation that could not be recorded.
    pub fn count_dropped(&self) {
        self.control(word::DROPPED).fetch_add(1, Relaxed);
    }

    /// Counts a context that could not be recorded, so that its calls go uncounted.
    pub fn count_lost_context(&self) {
        self.control(word::LOST_CONTEXTS).fetch_add(1, Relaxed);
    }

    pub fn lost_contexts(&self) -> u64 {
        self.control(word::LOST_CONTEXTS).load(Relaxed)
    }

    pub fn dropped(&self) -> u64 {
        self.control(word::DROPPED).load(Relaxed)
    }

    #[inline]
    fn control(&self, index: usize) -> &AtomicU64 {
        &self.memory.first_segment()[index]
    }
}
