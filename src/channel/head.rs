//! The two words that frame an entry: the head with its lengths, and the seal with its checksum.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use postcard::BufferFull;

use super::EntryId;
use super::memory::SEGMENT_WORDS;
use crate::hash::mix;

const WORD_BYTES: usize = size_of::<u64>();
const FRAMING_WORDS: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct Head {
    counters: u16,
    body_bytes: u32,
}

impl Head {
    const TAG: u64 = 0xb7a5 << 48;
    /// Stands in place of a head where the next entry did not fit in the segment.
    pub const END_OF_SEGMENT: u64 = Self::TAG | ((1 << 48) - 1);

    pub fn new(counters: usize, body_bytes: usize) -> Option<Self> {
        let head =
            Self { counters: counters.try_into().ok()?, body_bytes: body_bytes.try_into().ok()? };
        (head.words() <= SEGMENT_WORDS).then_some(head)
    }

    pub fn parse(bits: u64) -> Option<Self> {
        Self::new(usize::from((bits >> 32) as u16), bits as u32 as usize)
            .filter(|head| head.bits() == bits)
    }

    pub fn bits(self) -> u64 {
        Self::TAG | u64::from(self.counters) << 32 | u64::from(self.body_bytes)
    }

    /// The length of the whole entry.
    pub fn words(self) -> usize {
        FRAMING_WORDS + usize::from(self.counters) + (self.body_bytes as usize).div_ceil(WORD_BYTES)
    }

    /// The seal, counters and body of a whole entry.
    pub fn split(self, entry: &[AtomicU64]) -> (&AtomicU64, &[AtomicU64], &[AtomicU64]) {
        let (counters, body) = entry[FRAMING_WORDS..].split_at(self.counters.into());
        (&entry[1], counters, body)
    }

    /// Copies out the body, if it matches its seal.
    pub fn unseal(self, id: EntryId, seal: u64, body: &[AtomicU64]) -> Option<Vec<u8>> {
        let mut checksum = self.seed(id);
        let mut bytes = Vec::with_capacity(size_of_val(body));
        for word in body.iter().map(|word| word.load(Relaxed)) {
            checksum = mix(checksum, word);
            bytes.extend(word.to_le_bytes());
        }
        bytes.truncate(self.body_bytes as usize);
        (seal == never_zero(checksum)).then_some(bytes)
    }

    fn seed(self, id: EntryId) -> u64 {
        mix(id.0.get().into(), self.bits())
    }
}

/// A zero seal means that the writer has not finished.
fn never_zero(checksum: u64) -> u64 {
    checksum | 1
}

/// Serializes straight into the log, with no buffer between, and gives the seal.
pub(super) struct Sealer<'a> {
    body: std::slice::Iter<'a, AtomicU64>,
    word: u64,
    filled: usize,
    checksum: u64,
}

impl<'a> Sealer<'a> {
    pub fn new(id: EntryId, head: Head, body: &'a [AtomicU64]) -> Self {
        Self { body: body.iter(), word: 0, filled: 0, checksum: head.seed(id) }
    }

    fn flush(&mut self) -> Result<(), BufferFull> {
        self.body.next().ok_or(BufferFull)?.store(self.word, Relaxed);
        self.checksum = mix(self.checksum, self.word);
        (self.word, self.filled) = (0, 0);
        Ok(())
    }
}

impl postcard::ser_flavors::Flavor for Sealer<'_> {
    type Output = u64;
    type PushError = BufferFull;
    type FinalizeError = BufferFull;

    fn try_push(&mut self, byte: u8) -> Result<(), BufferFull> {
        self.word |= u64::from(byte) << (8 * self.filled);
        self.filled += 1;
        if self.filled == WORD_BYTES { self.flush() } else { Ok(()) }
    }

    fn finalize(mut self) -> Result<u64, BufferFull> {
        if self.filled > 0 {
            self.flush()?;
        }
        Ok(never_zero(self.checksum))
    }
}
