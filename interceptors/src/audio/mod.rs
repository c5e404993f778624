//! Finds the real-time callbacks of audio APIs in programs that were not built for us.

use crate::modules::EntryPoint;

pub static ENTRY_POINTS: &[&[EntryPoint]] = &[];
