//! Tells each `lock` finding who else took its mutex.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rtsan_core::finding::{Finding, Frame};
use rtsan_core::record::{self, Event, Lock, Taker};

use super::Intake;
use crate::run::{Contention, Holder};

#[derive(Default)]
pub(super) struct Locks {
    locks: Vec<(Lock, &'static [AtomicU64])>,
    /// By their mutex.
    holders: HashMap<u64, Vec<LiveHolder>>,
}

struct LiveHolder {
    taker: Taker,
    thread_name: String,
    stack: Vec<Arc<Frame>>,
    worst_hold_ns: &'static AtomicU64,
}

impl Intake {
    /// There must be [`Lock::COUNTERS`].
    pub(super) fn add_lock(&mut self, lock: Lock, counters: &'static [AtomicU64]) {
        self.locks.locks.push((lock, counters));
    }

    pub(super) fn add_holder(
        &mut self,
        holder: &record::Holder<'_>,
        worst_hold_ns: &'static AtomicU64,
    ) {
        self.locks.holders.entry(holder.taker.mutex).or_default().push(LiveHolder {
            taker: holder.taker,
            thread_name: String::from_utf8_lossy(holder.thread_name).into(),
            stack: self.resolver.stack(self.channel, &holder.frames, true),
            worst_hold_ns,
        });
    }

    /// Called once the findings are in the run.
    pub(super) fn explain_locks(&mut self) {
        let stacks = self.violations.stacks_by_counters();
        for &(lock, counters) in &self.locks.locks {
            let Ok((violation, _)) = self.channel.get(lock.violation) else { continue };
            let stack = stacks.get(&violation.counters.as_ptr());
            let Some((stack, tally)) = stack.and_then(|&it| self.run.stacks.get_index_mut(it))
            else {
                continue;
            };
            let holders = self.locks.holders.get(&lock.taker.mutex).into_iter().flatten();
            let others = holders.filter(|it| it.taker.thread_id != lock.taker.thread_id);
            let holders = others.map(|it| Holder {
                thread_name: it.thread_name.clone(),
                site: call_site(&stack.0, &it.stack),
                worst_hold_ns: self.counters.read(it.worst_hold_ns, 0),
                is_inversion: !lock.lends_priority && rank(it.taker) < rank(lock.taker),
            });
            tally.contention.get_or_insert_default().merge(Contention {
                waits: self.counters.read(&counters[Lock::WAITS], 0),
                worst_wait_ns: self.counters.read(&counters[Lock::WORST_WAIT_NS], 0),
                holders: holders.collect(),
            });
        }
    }
}

/// Tests often run without real-time priority, which a context would have in earnest.
fn rank(taker: Taker) -> (u32, bool) {
    (taker.priority, taker.priority == 0 && taker.is_in_context)
}

/// The frame that would be blamed if the call of `finding` were made with `stack`.
fn call_site(finding: &Finding, stack: &[Arc<Frame>]) -> Option<Arc<Frame>> {
    let (event, stack) = (Event::SystemCall, stack.to_vec());
    Finding { event, stack, context: None, ..finding.clone() }.call_site().cloned()
}
