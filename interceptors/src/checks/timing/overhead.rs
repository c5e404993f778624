//! What we cost the program on the way to pausing the meter, and how that is kept off its bill.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustix::mm::Advice;

use super::meter::Usage;
use super::{State, own};
use crate::checks::trap::{self, signal_stack};
use crate::state::thread::Thread;
use crate::sys::{Private, Untrapped, local, mask, process};

/// What a signal's frame and our handler use of a stack before the meter is paused.
const HANDLER_BYTES: usize = 16 << 10;

/// The least that the kernel took to deliver a trap and return from it. Zero until it is measured.
static SIGNAL_NS: AtomicU64 = AtomicU64::new(0);
static OWN_MEMORY: OnceLock<Vec<Range<usize>>> = OnceLock::new();

pub(super) fn configure(_: &Private, own_memory: Vec<Range<usize>>) {
    let _ = OWN_MEMORY.set(own_memory);
}

#[cold]
pub(super) fn refund_arrival(state: &State, sp: usize, by_signal: bool) {
    let ns = if by_signal { SIGNAL_NS.load(Relaxed) } else { 0 };
    state.refund(Usage { ns, faults: state.meter.new_stack_pages(sp), ..Usage::default() });
}

/// Times a few harmless traps, once. One stopwatch is running, which is about to be reset.
pub(super) fn measure_trap(untrapped: &Untrapped, state: &State) {
    let local = local();
    let traps = || trap::is_on() && local.trap_is_safe.load(Relaxed) && local.is_checking();
    // The trap's own handler may be what starts the stopwatch.
    if SIGNAL_NS.load(Relaxed) != 0 || !traps() || mask::block(untrapped, 0) & mask::SIGSYS != 0 {
        return;
    }
    let one_trap = |_| {
        let before = state.meter.used();
        state.meter.resume(untrapped);
        own().is_paused.set(false);
        local.trapping.store(traps(), Relaxed);
        std::hint::black_box(process::id(untrapped));
        local.trapping.store(false, Relaxed);
        own().is_paused.set(true);
        state.meter.pause(untrapped);
        state.meter.used().since(before).ns
    };
    // Another thread that is still measuring has had its traps refunded.
    SIGNAL_NS.fetch_max((0..8).take_while(|_| traps()).map(one_trap).min().unwrap_or(0), Relaxed);
}

/// Maps the pages that our code may touch while the meter runs.
pub(super) fn prefault(private: &Private, thread: &Thread, state: &State) {
    static DONE_IN: AtomicU32 = AtomicU32::new(0);
    let handler_stack = signal_stack::ours().map(|stack| stack.end - HANDLER_BYTES..stack.end);
    for range in [memory_of(thread), memory_of(state)].into_iter().chain(handler_stack) {
        populate(private, range, Advice::LinuxPopulateWrite);
    }
    if DONE_IN.load(Relaxed) != process::generation() {
        // One page at a time, since a gap between segments would end the call.
        let page = rustix::param::page_size();
        for range in OWN_MEMORY.get().into_iter().flatten() {
            for start in (range.start / page * page..range.end).step_by(page) {
                populate(private, start..start + 1, Advice::LinuxPopulateRead);
            }
        }
        DONE_IN.store(process::generation(), Relaxed);
    }
}

fn memory_of<T>(value: &T) -> Range<usize> {
    let start = std::ptr::from_ref(value).addr();
    start..start + size_of::<T>()
}

fn populate(_: &Private, range: Range<usize>, advice: Advice) {
    let start = range.start - range.start % rustix::param::page_size();
    // SAFETY: this advice changes no byte, and fails where nothing is mapped.
    let _ = unsafe { rustix::mm::madvise(start as *mut _, range.end - start, advice) };
}
