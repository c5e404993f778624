//! A `fork` write-protects every private page of the parent too, even one that is locked.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::circumstance::Circumstance;

use crate::sys::{Private, clock};

/// By then a callback has written to nearly all the pages that it uses.
const AFTERMATH_NS: u64 = 2_000_000_000;

static LATEST_NS: AtomicU64 = AtomicU64::new(0);

pub(super) fn watch(_: &Private) {
    extern "C" fn note() {
        LATEST_NS.store(clock::now(), Relaxed);
    }
    // SAFETY: the handler stays loaded. Faults may begin before `fork` returns.
    unsafe { libc::pthread_atfork(Some(note), Some(note), None) };
}

/// What to say of a fault now. A fork before the thread's first call is part of the set-up.
pub(super) fn circumstance(first_call_ns: u64) -> Option<Circumstance> {
    let latest_ns = LATEST_NS.load(Relaxed);
    (latest_ns > first_call_ns && clock::now().saturating_sub(latest_ns) < AFTERMATH_NS)
        .then_some(Circumstance::AfterFork)
}
