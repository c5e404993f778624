//! What follows from a call that was measured: a sample, and perhaps violations.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::hash::mix_bytes;
use rtsan_core::kind::Kind;
use rtsan_core::record::{self, Event};
use rtsan_core::timing::{self, Sample};

use super::meter::Usage;
use super::{End, faults};
use crate::context::Context;
use crate::index::Index;
use crate::private::privately;
use crate::runtime::{self, Runtime};
use crate::scope::{Role, Scope};
use crate::thread::Thread;
use crate::unwind::{Frame, Start};
use crate::violation::{self, Cause};

static MET_BUDGET: AtomicBool = AtomicBool::new(false);
static MET_NO_BUDGET: AtomicBool = AtomicBool::new(false);

pub struct Call<'a> {
    pub thread: &'a Thread,
    pub scope: Scope,
    pub end: End,
    pub usage: Usage,
    pub budget_ns: Option<u64>,
    pub unlocated_faults: u64,
}

impl Call<'_> {
    pub fn judge(&self) {
        let (Some(runtime), Some(context)) = (runtime::get(), self.scope.context) else { return };
        let Usage { ns, faults, voluntary_switches, involuntary_switches } = self.usage;
        let sample = Sample {
            duration_ns: ns,
            budget_ns: self.budget_ns,
            page_faults: faults,
            voluntary_switches,
            involuntary_switches,
        };
        timing::record(context.histograms, &sample);
        if self.unlocated_faults > 0 && runtime.options.policy.fails(Kind::PageFault, true) {
            faults::tell_why_unlocated(runtime);
            self.report(context, Event::PageFault, Kind::PageFault);
        }
        if runtime.options.limit_ns(self.budget_ns).is_some_and(|limit| ns > limit) {
            self.report(context, Event::Deadline, Kind::Deadline);
        }
        if runtime.options.needs_budgets() {
            let met = if self.budget_ns.is_some() { &MET_BUDGET } else { &MET_NO_BUDGET };
            met.store(true, Relaxed);
            if self.budget_ns.is_none() && !matches!(self.end, End::OutOfStep) {
                tell_no_budget(runtime, context);
            }
        }
    }

    /// The whole call is to blame, and its frame may be gone, so the stack is just its function.
    fn report(&self, context: &Context, event: Event, kind: Kind) {
        let only = |pc| Start::caller(Frame { pc, sp: 0, fp: 0 });
        let start = match self.end {
            End::Waits(start) => start,
            _ if self.scope.role == Role::Annotated => only(self.scope.frame.pc),
            _ => only(context.code() + 1),
        };
        let cause = Cause {
            event,
            kind,
            function: <&str>::from(kind).as_bytes(),
            system_call: "",
            interceptor: None,
        };
        violation::record(self.thread, &cause, start, Some(self.scope));
    }
}

/// Called at exit. `rtsan-run` decides this for all its processes together.
pub fn fail_if_no_budget(runtime: &Runtime) {
    if runtime.reader().is_none() && MET_NO_BUDGET.load(Relaxed) && !MET_BUDGET.load(Relaxed) {
        runtime.give_up(timing::NO_BUDGET);
    }
}

/// Once for each named context, and once for all the others of an API.
fn tell_no_budget(runtime: &Runtime, context: &Context) {
    static TOLD: Index<()> = Index::new();
    if TOLD.get(context.identity).is_some() {
        return;
    }
    privately(|| {
        TOLD.insert(context.identity, &());
        let body = context.id.and_then(|id| runtime.channel().get(id).ok()).map(|(_, body)| body);
        let which = match body.as_ref().map(|body| body.record()) {
            Some(Ok(record::Record::Context(record::Context { api, name, .. }))) => match name {
                [] => format!("{api} contexts"),
                name => format!("{} ({api})", String::from_utf8_lossy(name)),
            },
            _ => "some contexts".to_owned(),
        };
        let key = mix_bytes(0, which.as_bytes());
        if TOLD.get(key).is_none() {
            TOLD.insert(key, &());
            runtime.unchecked(format_args!(
                "the deadline is not checked for {which}: the time budget is unknown, so give \
                 the deadline as a time, such as 500us"
            ));
        }
    });
}
