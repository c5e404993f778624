//! Walks the log as it grows, past writers that are slow or dead and past scribbles.

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::head::Head;
use super::{Body, Channel, Entry, EntryId, WORDS, word};

pub struct Reader<'a> {
    channel: &'a Channel,
    next: usize,
    /// Claimed, but not yet sealed when last seen.
    unsealed: Vec<EntryId>,
    overwritten: bool,
}

/// What could not be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    /// Entries whose writer stopped halfway, as when it is killed.
    pub unfinished: usize,
    /// The program wrote over part of the log.
    pub overwritten: bool,
}

impl<'a> Reader<'a> {
    pub fn new(channel: &'a Channel) -> Self {
        Self { channel, next: word::FIRST_ENTRY, unsealed: Vec::new(), overwritten: false }
    }

    /// Gives `visit` each whole entry that it has not had yet.
    pub fn drain(&mut self, mut visit: impl FnMut(Entry<'a>, Body)) {
        for id in std::mem::take(&mut self.unsealed) {
            self.deliver(id, &mut visit);
        }
        while let Some(room) = self.channel.memory.rest_of_segment(self.next) {
            // Read before the head: the cursor passes an entry only after it is claimed.
            let cursor = self.channel.control(word::CURSOR).load(Acquire) as usize;
            let bits = room[0].load(Acquire);
            let id = NonZeroU32::new(self.next as u32).map(EntryId);
            self.next += match (Head::parse(bits).filter(|head| head.words() <= room.len()), id) {
                (Some(head), Some(id)) => {
                    self.deliver(id, &mut visit);
                    head.words()
                }
                _ if bits == Head::END_OF_SEGMENT => room.len(),
                _ if bits == 0 && !(self.next + 1..=WORDS).contains(&cursor) => break,
                _ => {
                    self.overwritten = true;
                    1
                }
            };
        }
    }

    fn deliver(&mut self, id: EntryId, visit: &mut impl FnMut(Entry<'a>, Body)) {
        let entry = self.channel.memory.rest_of_segment(id.0.get() as usize);
        if entry.and_then(|words| words.get(1)).is_some_and(|seal| seal.load(Acquire) == 0) {
            return self.unsealed.push(id);
        }
        match self.channel.get(id) {
            Ok((entry, body)) => visit(entry, body),
            Err(_) => self.overwritten = true,
        }
    }

    /// Meaningful after the last [`drain`](Self::drain) of a channel that this process created.
    pub fn damage(&self) -> Damage {
        let control = |index| self.channel.control(index).load(Relaxed);
        let intact =
            control(word::FORMAT) == super::FORMAT && control(word::CURSOR) <= WORDS as u64;
        Damage { unfinished: self.unsealed.len(), overwritten: self.overwritten || !intact }
    }
}
