//! Violations in calls that never ended, which only the end of the run can tell.

use std::sync::atomic::AtomicU64;

use rtsan_core::circumstance::Circumstance;
use rtsan_core::kind::Kind;
use rtsan_core::record::{EntryId, Event, Record, Verdict, Violation};

use super::Intake;
use crate::output::words;

impl Intake {
    /// Judges what threads did that no later wait confirmed, and that stands all the same.
    pub(super) fn judge_held(&mut self) {
        for id in std::mem::take(&mut self.held) {
            self.judge_entry(id, |counters| {
                Verdict::stands(counters) || Verdict::of(counters) == Verdict::Pending
            });
        }
    }

    pub(super) fn judge_entry(
        &mut self,
        id: EntryId,
        is_due: impl Fn(&[AtomicU64; Violation::COUNTERS]) -> bool,
    ) {
        if let Ok((entry, body)) = self.channel.get(id)
            && let Ok(Record::Violation(violation)) = body.record()
            && let Some(counters) = entry.counters.first_chunk().filter(|it| is_due(it))
        {
            self.judge(&violation, counters);
        }
    }

    /// Reports the overruns that their threads could not, since the calls never ended.
    pub(super) fn judge_hangs(&mut self) {
        for hang in self.hangs.take() {
            let Some(live) = self.contexts.get(&hang.context) else { continue };
            let context = words::context(&live.context);
            if hang.was_timed {
                self.run.unchecked.insert(format!(
                    "a call of {context} was past its deadline and had not ended when the run did, \
                     so the figures lack it"
                ));
            }
            if hang.stack.is_none() {
                self.run.unchecked.insert(format!(
                    "the report of the call of {context} that never returned shows only its \
                     function: the thread could not be traced before it ended"
                ));
            }
            let violation = Violation {
                event: Event::Deadline,
                kind: Kind::Deadline,
                function: <&str>::from(Kind::Deadline).as_bytes(),
                system_call: "",
                circumstance: Some(Circumstance::NeverReturned),
                process: hang.progress.process,
                pid: hang.progress.pid,
                thread_id: hang.thread_id,
                thread_name: hang.thread_name.as_bytes(),
                context: Some(hang.context),
                time_ns: hang.due_ns,
                captured: false,
                frames: hang.stack.unwrap_or_else(|| vec![live.code]).into(),
                signal_frame: None,
            };
            let mut counters = [0; Violation::COUNTERS];
            (counters[Violation::COUNT.own], counters[Violation::CALLS.own]) = (1, 1);
            counters[Violation::LAST_CALL] = hang.call;
            self.judge(&violation, Box::leak(Box::new(counters.map(AtomicU64::new))));
        }
    }
}
