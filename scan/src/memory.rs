//! The memory of the program, which the scan only ever reads.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

/// Small enough to lie within one page, whatever the page size.
const CHUNK_BYTES: usize = 1024;
/// The cache starts afresh at 64 MiB.
const MOST_CHUNKS: usize = 1 << 16;

pub trait Memory {
    /// Returns whether all of `buffer` could be filled.
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool;
}

/// Reads each part once, so that it stays the same while other threads run.
pub struct Snapshot<'a> {
    memory: &'a dyn Memory,
    chunks: RefCell<FxHashMap<u64, Option<Box<[u8; CHUNK_BYTES]>>>>,
}

impl<'a> Snapshot<'a> {
    pub fn new(memory: &'a dyn Memory) -> Self {
        Self { memory, chunks: RefCell::default() }
    }

    /// Fills as much of `buffer` as can be read, and returns that part.
    pub fn read<'b>(&self, address: u64, buffer: &'b mut [u8]) -> &'b [u8] {
        let mut chunks = self.chunks.borrow_mut();
        if chunks.len() >= MOST_CHUNKS {
            chunks.clear();
        }
        let mut filled = 0;
        while filled < buffer.len() {
            let at = address.wrapping_add(filled as u64);
            let within = at as usize % CHUNK_BYTES;
            let chunk = chunks.entry(at - within as u64).or_insert_with_key(|&start| {
                let mut chunk = Box::new([0; CHUNK_BYTES]);
                self.memory.read(start, &mut *chunk).then_some(chunk)
            });
            let Some(chunk) = chunk else { break };
            let length = (CHUNK_BYTES - within).min(buffer.len() - filled);
            buffer[filled..filled + length].copy_from_slice(&chunk[within..within + length]);
            filled += length;
        }
        &buffer[..filled]
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(self.read(address, &mut [0; 8]).try_into().ok()?))
    }
}
