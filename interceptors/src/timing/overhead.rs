//! What we cost the program on the way to pausing the meter, and how that is kept off its bill.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustix::mm::Advice;

use super::ThreadState;
use super::meter::{self, Usage};
use crate::private::privately;
use crate::thread::Thread;
use crate::{arch, call, modules, process, table, trap};

/// The least that the kernel took to deliver a trap and return from it. Zero until it is measured.
static SIGNAL_NS: AtomicU64 = AtomicU64::new(0);

#[cold]
pub fn refund_arrival(state: &ThreadState, sp: usize, by_signal: bool) {
    let ns = if by_signal { SIGNAL_NS.load(Relaxed) } else { 0 };
    state.refund(Usage { ns, faults: state.meter.new_stack_pages(sp), ..Usage::default() });
}

/// Times a few harmless traps, once. Must run untrapped, with a stopwatch running that is about to
/// be reset and no other.
pub fn measure_trap(thread: &Thread) {
    if SIGNAL_NS.load(Relaxed) != 0 || !thread.scopes.traps() {
        return;
    }
    let meter = &thread.timing.meter;
    let one_trap = |_| {
        let before = meter.used();
        meter.resume(thread);
        let was_paused = thread.scopes.pause_trap(false);
        std::hint::black_box(process::id());
        thread.scopes.pause_trap(was_paused);
        meter.pause(thread);
        meter.used().since(before).ns
    };
    let least = (0..8).map(one_trap).min().unwrap_or(0);
    // Another thread that is still measuring has had its traps refunded.
    SIGNAL_NS.fetch_max(least, Relaxed);
}

/// Maps the pages that our code may touch while the meter runs.
pub fn prefault(thread: &Thread) {
    static DONE_IN: AtomicU32 = AtomicU32::new(0);
    privately(|| {
        // The first reading looks for the vDSO.
        meter::now();
        let block = std::ptr::from_ref(thread).addr();
        populate(block..block + size_of::<Thread>(), Advice::LinuxPopulateWrite);
        if DONE_IN.load(Relaxed) != process::generation() {
            prefault_code();
            DONE_IN.store(process::generation(), Relaxed);
        }
    });
}

fn prefault_code() {
    let extent = match modules::all().find(|module| module.is_ours()) {
        Some(library) if library.is_runtime_library() => library.image.extent(),
        // The rest of a module that links us is the program's, whose faults must show.
        _ => {
            let stubs = (&raw const arch::__rtsan_stub_0).addr();
            let slots = table::SLOTS.as_ptr_range();
            populate(
                stubs..stubs + table::SLOTS.len() * arch::STUB_BYTES,
                Advice::LinuxPopulateRead,
            );
            populate(slots.start.addr()..slots.end.addr(), Advice::LinuxPopulateRead);
            let functions = [
                call::intercepted as *const (),
                call::returned as *const (),
                super::pause as *const (),
                trap::release as *const (),
                crate::api::library_loaded as *const (),
            ]
            .map(<*const ()>::addr);
            functions.into_iter().min().unwrap_or(0)..functions.into_iter().max().unwrap_or(0)
        }
    };
    // One page at a time, since a gap between segments would end the call.
    for page in extent.step_by(rustix::param::page_size()) {
        populate(page..page + 1, Advice::LinuxPopulateRead);
    }
}

fn populate(range: Range<usize>, advice: Advice) {
    let start = range.start - range.start % rustix::param::page_size();
    // SAFETY: this advice changes no byte, and fails where nothing is mapped.
    let _ = unsafe { rustix::mm::madvise(start as *mut _, range.end - start, advice) };
}
