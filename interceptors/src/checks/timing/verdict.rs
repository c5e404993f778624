//! What follows from a call that was measured: a sample, and perhaps violations.

use rtsan_core::circumstance::Circumstance;
use rtsan_core::kind::Kind;
use rtsan_core::record::Event;
use rtsan_core::timing::{self, Sample};

use super::meter::Usage;
use super::{State, Stopwatch, flames, forks, sampler};
use crate::report::{Cause, policy};
use crate::state::context::Context;
use crate::state::thread::Thread;
use crate::state::{notice, runtime};
use crate::sys::{Private, Start, Untrapped};

pub(super) struct Measured<'a> {
    pub stopwatch: &'a Stopwatch,
    /// The stack to report it with, if none from inside it is known.
    pub start: Start,
    pub usage: Usage,
    pub unlocated_faults: u64,
}

impl Measured<'_> {
    pub fn judge(&self, untrapped: &Untrapped, thread: &Thread, state: &State) {
        let &Stopwatch { scope, budget_ns, lateness_ns, start: began, .. } = self.stopwatch;
        let (Some(runtime), Some(context)) = (runtime::get(), scope.context) else { return };
        let Usage { ns, faults, voluntary_switches, involuntary_switches, .. } = self.usage;
        let sample = Sample {
            duration_ns: ns,
            budget_ns,
            lateness_ns,
            page_faults: faults,
            voluntary_switches,
            involuntary_switches,
        };
        timing::record(context.figures, &sample);
        flames::count(untrapped, context, &state.profile, began.ns, ns);
        let report = |event, kind, circumstance, saved: &[usize]| {
            let cause = Cause { circumstance, saved, ..Cause::of_kind(event, kind, self.start) };
            policy::report(untrapped, thread, &cause, Some(scope));
        };
        if self.unlocated_faults > 0 && sampler::denies_faults() {
            tell_why_unlocated(untrapped);
            let circumstance = forks::circumstance(state.first_call_ns.get());
            report(Event::PageFault, Kind::PageFault, circumstance, &[]);
        }
        let lateness_ns = lateness_ns.unwrap_or(0);
        let limit_ns = super::limit_ns(&runtime.options, budget_ns);
        if let Some(limit_ns) = limit_ns.filter(|&limit_ns| ns + lateness_ns > limit_ns) {
            let reason = why_late(self.usage, lateness_ns, limit_ns);
            let report =
                |saved: &[usize]| report(Event::Deadline, Kind::Deadline, Some(reason), saved);
            match reason {
                Circumstance::Computing => {
                    tell_why_unsampled(untrapped);
                    state.profile.with_busiest(untrapped, began.ns, report);
                }
                Circumstance::Blocked => state.profile.with_longest_wait(began.ns, report),
                _ => report(&[]),
            }
        }
        if budget_ns.is_none()
            && runtime.options.needs_budgets()
            && notice::is_new(untrapped, context.identity)
        {
            untrapped.privately(|private| tell_no_budget(private, context));
        }
    }
}

/// Work that alone is over the limit is to blame, whatever else held the thread up.
fn why_late(usage: Usage, lateness_ns: u64, limit_ns: u64) -> Circumstance {
    let has_switched = usage.voluntary_switches + usage.involuntary_switches > 0;
    let running_ns = if has_switched { usage.running_ns.min(usage.ns) } else { usage.ns };
    let waiting_ns = usage.ns - running_ns;
    if running_ns > limit_ns || running_ns >= waiting_ns.max(lateness_ns) {
        Circumstance::Computing
    } else if lateness_ns > waiting_ns {
        Circumstance::WokenLate
    } else if usage.voluntary_switches > 0 {
        Circumstance::Blocked
    } else {
        Circumstance::Preempted
    }
}

fn tell_why_unsampled(untrapped: &Untrapped) {
    if let Some(reason) = sampler::obstacle()
        && notice::is_new(untrapped, reason.as_ptr().addr() as u64)
    {
        let sentence =
            format_args!("overruns show the context but not where in it the time went: {reason}");
        notice::unchecked(untrapped, sentence);
    }
}

/// Says why a report has no faulting stack.
fn tell_why_unlocated(untrapped: &Untrapped) {
    let reason = sampler::obstacle()
        .unwrap_or("they were in a system call, or the context used its signal mask");
    let sentence = format_args!(
        "page faults were counted, so their reports show the context but not the faulting stack: {reason}"
    );
    notice::unchecked(untrapped, sentence);
}

/// A named context has a sentence of its own, and all the others of an API share one.
fn tell_no_budget(private: &Private, Context { api, name, .. }: &Context) {
    let which = match name {
        [] => format!("{api} contexts"),
        name => format!("{} ({api})", String::from_utf8_lossy(name)),
    };
    let sentence = format_args!(
        "the deadline is not checked for {which}: the time budget is unknown, so give the deadline \
         as a time, such as 500us"
    );
    notice::unchecked(private, sentence);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overrun_is_put_down_to_its_largest_part() {
        let why =
            |ns, running_ns, [voluntary_switches, involuntary_switches]: [u64; 2], late_ns| {
                let usage =
                    Usage { ns, running_ns, faults: 0, voluntary_switches, involuntary_switches };
                why_late(usage, late_ns, 100)
            };
        assert_eq!(why(120, 0, [0, 0], 0), Circumstance::Computing);
        assert_eq!(why(900, 150, [1, 1], 0), Circumstance::Computing);
        assert_eq!(why(900, 50, [1, 1], 0), Circumstance::Blocked);
        assert_eq!(why(900, 50, [0, 1], 20), Circumstance::Preempted);
        assert_eq!(why(50, 50, [0, 0], 60), Circumstance::WokenLate);
    }
}
