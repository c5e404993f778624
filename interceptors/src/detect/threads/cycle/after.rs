//! What is done when a whole thread's allowed call has returned.

use rtsan_core::record;

use super::{After, Cycles, INDEX, Source, is_freewheeling, own};
use crate::checks::scan::{self, Pause};
use crate::checks::timing::{self, AudioBlock};
use crate::state::thread::{self, Thread};
use crate::sys::Untrapped;

impl After {
    /// In the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Nothing, Self::NextCycle, Self::SameCycle];

    #[inline]
    pub fn has_work(self) -> bool {
        self != Self::Nothing && (timing::is_on() || scan::is_on())
    }

    pub fn act(self, untrapped: &Untrapped) {
        let (Some(cycles), Some(thread)) = (own().cycles.get(), thread::get()) else { return };
        match self {
            Self::NextCycle if cycles.context.get().is_some() && !is_freewheeling() => {
                // A signal handler may have begun one while the thread waited.
                timing::end_cycle(untrapped, thread, INDEX, None);
                cycles.offer_to_scan(untrapped, thread);
                timing::start(untrapped, thread, INDEX, || AudioBlock::UNKNOWN);
                timing::set_budget(thread, INDEX, cycles.period_ns.get());
            }
            Self::SameCycle => timing::set_unmeasured(untrapped, false),
            _ => {}
        }
    }
}

impl Cycles {
    fn offer_to_scan(&self, untrapped: &Untrapped, thread: &Thread) {
        let Some((context, frame)) = self.context.get().zip(self.waiting_frame.take()) else {
            return;
        };
        let wait = match (self.own_lock.get(), self.source.get()) {
            (Some(_), _) => record::Wait::WithLock,
            (None, Source::Ready | Source::Packet) => record::Wait::WithTransfer,
            _ => record::Wait::Plain,
        };
        let (call, frame, wait) = (self.count.get(), Some(frame), Some(wait));
        Pause { untrapped, thread, context, call, frame, wait }.make_if_due();
    }
}
