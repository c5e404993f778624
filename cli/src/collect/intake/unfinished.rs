//! Violations in calls that never ended, which only the end of the run can tell.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;

use rtsan_core::kind::Kind;
use rtsan_core::record::{Event, Record, Violation};

use super::Intake;
use crate::output::words;

impl Intake {
    /// Judges what threads did in a cycle of their warm-up that never reached a periodic wait.
    pub(super) fn judge_held(&mut self) {
        let mut judged = HashSet::new();
        for id in std::mem::take(&mut self.held) {
            let Ok((entry, body)) = self.channel.get(id) else { continue };
            let (Ok(Record::Violation(violation)), Some(counters)) =
                (body.record(), entry.counters.first_chunk())
            else {
                continue;
            };
            let count = self.counters.read(&counters[Violation::COUNT], 0);
            if count > 0 {
                self.run.unchecked.insert(violation.unfinished_warm_up());
            }
            if Violation::stands(count, self.processes.get(violation.process).options.warmup) {
                self.judge(&violation, counters);
                // That cycle was checked after all.
                let live = violation.context.and_then(|id| self.contexts.get_mut(&id));
                if let Some(activity) = live.and_then(|live| live.activity.as_mut())
                    && judged.insert((violation.context, violation.thread_id))
                {
                    activity.warmup_calls = activity.warmup_calls.saturating_sub(1);
                }
            }
        }
    }

    /// Reports the overruns that their threads could not, since the calls never ended.
    pub(super) fn judge_hangs(&mut self) {
        for hang in self.hangs.take() {
            let Some(live) = self.contexts.get(&hang.context) else { continue };
            self.run.unchecked.insert(format!(
                "a call of {} was past its deadline and had not ended when the run did, so the \
                 figures lack it",
                words::context(&live.context)
            ));
            let violation = Violation {
                event: Event::Deadline,
                kind: Kind::Deadline,
                function: <&str>::from(Kind::Deadline).as_bytes(),
                system_call: "",
                process: hang.progress.process,
                pid: hang.progress.pid,
                thread_id: hang.thread_id,
                thread_name: hang.thread_name.as_bytes(),
                context: Some(hang.context),
                time_ns: hang.due_ns,
                captured: false,
                frames: vec![live.code].into(),
                signal_frame: None,
            };
            let mut counters = [0; Violation::COUNTERS];
            (counters[Violation::COUNT], counters[Violation::CALLS]) = (1, 1);
            counters[Violation::LAST_CALL] = hang.call;
            self.judge(&violation, Box::leak(Box::new(counters.map(AtomicU64::new))));
        }
    }
}
