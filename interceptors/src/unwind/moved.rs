//! Instructions that were moved to a trampoline to make room for a patch, and have no unwind data.

use rtsan_core::hash::mix;

use crate::sys::index::Index;
use crate::sys::{Frame, Start, Untrapped};

static ORIGINS: Index<usize> = Index::new();

pub fn note_move(untrapped: &Untrapped, address: usize, origin: usize) {
    ORIGINS.get_or_insert(untrapped, mix(0, address as u64), || Some(origin));
}

/// An interrupted frame, as if its instruction had stayed where it was.
pub fn unmoved(start: Start) -> Start {
    let pc = ORIGINS.get(mix(0, start.frame.pc as u64)).copied().unwrap_or(start.frame.pc);
    Start::interrupted(Frame { pc, ..start.frame }, start.link)
}
