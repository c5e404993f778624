//! While a JACK or PipeWire client renders as fast as it can, its workers are offline too.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// How many of the process's clients are freewheeling.
static CLIENTS: AtomicU32 = AtomicU32::new(0);
static CHANGES: AtomicU32 = AtomicU32::new(0);

#[inline]
pub fn is_freewheeling() -> bool {
    CLIENTS.load(Relaxed) > 0
}

/// How often a client has started or stopped freewheeling.
pub fn changes() -> u32 {
    CHANGES.load(Relaxed)
}

/// Sets one client's `flag`.
#[inline]
pub fn follow_freewheeling(flag: &AtomicBool, is_on: bool) {
    if flag.load(Relaxed) != is_on && flag.swap(is_on, Relaxed) != is_on {
        CHANGES.fetch_add(1, Relaxed);
        CLIENTS.fetch_add(if is_on { 1 } else { u32::MAX }, Relaxed);
    }
}
