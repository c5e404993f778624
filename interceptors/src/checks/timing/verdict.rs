//! What follows from a call that was measured: a sample, and perhaps violations.

use rtsan_core::kind::Kind;
use rtsan_core::record::Event;
use rtsan_core::timing::{self, Sample};

use super::faults;
use super::meter::Usage;
use crate::report::{Cause, policy};
use crate::state::context::Context;
use crate::state::scope::Scope;
use crate::state::thread::Thread;
use crate::state::{notice, runtime};
use crate::sys::{Private, Start, Untrapped};

pub struct Call {
    pub scope: Scope,
    /// The stack to report it with.
    pub start: Start,
    pub usage: Usage,
    pub budget_ns: Option<u64>,
    pub unlocated_faults: u64,
}

impl Call {
    pub fn judge(&self, untrapped: &Untrapped, thread: &Thread) {
        let (Some(runtime), Some(context)) = (runtime::get(), self.scope.context) else { return };
        let Usage { ns, faults, voluntary_switches, involuntary_switches } = self.usage;
        let sample = Sample {
            duration_ns: ns,
            budget_ns: self.budget_ns,
            page_faults: faults,
            voluntary_switches,
            involuntary_switches,
        };
        timing::record(context.figures, &sample);
        let report = |event, kind| {
            policy::report(
                untrapped,
                thread,
                &Cause::of_kind(event, kind, self.start),
                Some(self.scope),
            );
        };
        if self.unlocated_faults > 0 && faults::are_denied() {
            faults::tell_why_unlocated(untrapped);
            report(Event::PageFault, Kind::PageFault);
        }
        if super::limit_ns(&runtime.options, self.budget_ns).is_some_and(|limit| ns > limit) {
            report(Event::Deadline, Kind::Deadline);
        }
        if self.budget_ns.is_none()
            && runtime.options.needs_budgets()
            && notice::is_new(untrapped, context.identity)
        {
            untrapped.privately(|private| tell_no_budget(private, context));
        }
    }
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
