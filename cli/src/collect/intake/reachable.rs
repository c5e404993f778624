//! The scan's part of a run.

use rtsan_core::record::{Context, Pause};
use rtsan_core::status;

use super::Intake;
use crate::run::{Coverage, Stack, Tally, add, first_failure};
use crate::scan::Scans;

impl Intake {
    pub(super) fn scan(&mut self, pause: &Pause<'_>) {
        if let Some(counters) = self.host_threads.get(&pause.context) {
            return Scans::decline(&counters[Context::NEXT_PAUSE]);
        }
        let Some(live) = self.contexts.get(&pause.context) else { return self.undecodable = true };
        let options = &self.processes.get(pause.process).options;
        self.scans.take(pause, &live.context, options, &live.counters[Context::NEXT_PAUSE]);
        // This opens its file now, since a test's executable may be gone by the end.
        self.resolver.stack(self.channel, &[live.code], true);
    }

    /// Adds what the scan has found and no rule suppresses, and raises `status` if that fails.
    pub(super) fn add_reachable(&mut self, status: &mut Option<i32>) {
        let options_of = |process| &*self.processes.get(process).options;
        let findings = self.scans.finish(&mut self.run, &mut self.resolver, options_of);
        for activity in self.run.contexts.values_mut().filter(|_| self.processes.own().options.scan)
        {
            let cause =
                if activity.calls == 0 { "it never ran" } else { "its thread did not pause" };
            activity.scan.get_or_insert_with(|| Coverage::not_scanned(cause));
        }
        for (finding, process) in findings {
            let settings = self.processes.get(process);
            let rules = settings.suppressions.all_matching(&finding);
            for rule in &rules {
                add(&mut self.run.rules.entry(rule.to_string()).or_default().count, 1);
            }
            if !rules.is_empty() {
                add(&mut self.run.suppressed, 1);
                continue;
            }
            if !finding.allowed {
                let asked = settings.options.exitcode.unwrap_or(status::VIOLATIONS);
                *status = Some(first_failure(status.unwrap_or(0), asked));
            }
            self.run.stacks.insert(Stack(finding.into()), Tally { count: 1, ..Tally::default() });
        }
    }
}
