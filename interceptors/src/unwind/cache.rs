//! The rules of the addresses seen lately, shared by all threads.
//!
//! Writers do not coordinate. Each entry has a checksum, so a reader takes a torn one for a miss.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rtsan_core::hash::mix;

use super::rule::Rule;
use crate::loader;

const ENTRIES: usize = 1 << 13;
const PROBES: usize = 8;

#[repr(align(32))]
struct Entry {
    key: AtomicUsize,
    rule: [AtomicU64; 2],
    checksum: AtomicU64,
}

static CACHE: [Entry; ENTRIES] = [const {
    Entry {
        key: AtomicUsize::new(0),
        rule: [const { AtomicU64::new(0) }; 2],
        checksum: AtomicU64::new(0),
    }
}; ENTRIES];

/// Nearby code gets nearby entries, so that a first walk touches few new pages.
#[inline(always)]
fn probe(address: usize, attempt: usize) -> usize {
    ((address >> 3) + attempt) % ENTRIES
}

#[inline(always)]
fn checksum(key: usize, [low, high]: [u64; 2]) -> u64 {
    !(key as u64 ^ low ^ high.rotate_left(23))
}

impl Entry {
    #[inline(always)]
    fn rule(&self, key: usize) -> Option<Rule> {
        let words = [self.rule[0].load(Relaxed), self.rule[1].load(Relaxed)];
        // SAFETY: the only field with invalid values is in the first word, which is zero or some rule's.
        (self.checksum.load(Relaxed) == checksum(key, words))
            .then(|| unsafe { std::mem::transmute(words) })
    }
}

#[inline(always)]
fn position(address: usize, key: usize) -> Option<usize> {
    (0..PROBES)
        .map(|attempt| probe(address, attempt))
        .find(|&at| CACHE[at].key.load(Relaxed) == key)
}

pub fn get(address: usize) -> Option<Rule> {
    let key = loader::address_key(address);
    CACHE[position(address, key)?].rule(key)
}

/// Which entry each frame of a thread's latest walks used. All zeros will do.
///
/// With a right hint, the processor has a frame's rule before it has the frame's address, and so
/// works on many frames at once.
pub struct Hints([Cell<u16>; 1024]);

impl Hints {
    /// The rule of `address`, which is `depth` frames above the address `innermost`.
    #[inline(always)]
    pub fn get(&self, innermost: usize, depth: usize, address: usize) -> Option<Rule> {
        let hint = &self.0[(mix(0, innermost as u64) as usize).wrapping_add(depth) % self.0.len()];
        let (key, mut entry) =
            (loader::address_key(address), &CACHE[usize::from(hint.get()) % ENTRIES]);
        if entry.key.load(Relaxed) != key {
            let found = position(address, key)?;
            hint.set(found as u16);
            entry = &CACHE[found];
        }
        entry.rule(key)
    }
}

pub fn insert(address: usize, rule: Rule) {
    static VICTIM: AtomicUsize = AtomicUsize::new(0);
    let key = loader::address_key(address);
    let is_free = |entry: &&Entry| {
        let old = entry.key.load(Relaxed);
        old == 0 || old == key || loader::current_address(old).is_none()
    };
    let entry = (0..PROBES).map(|attempt| &CACHE[probe(address, attempt)]).find(is_free);
    let entry =
        entry.unwrap_or_else(|| &CACHE[probe(address, VICTIM.fetch_add(1, Relaxed) % PROBES)]);
    // SAFETY: a rule is two words with no padding.
    let words: [u64; 2] = unsafe { std::mem::transmute(rule) };
    entry.rule[0].store(words[0], Relaxed);
    entry.rule[1].store(words[1], Relaxed);
    entry.checksum.store(checksum(key, words), Relaxed);
    entry.key.store(key, Relaxed);
}
