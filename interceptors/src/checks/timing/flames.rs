//! Counts the samples of each call under its duration, from which `rtsan-run` draws flame graphs.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::hash::mix;
use rtsan_core::record::{Record, Samples};

use super::profile::Profile;
use super::records::Records;
use crate::report::Located;
use crate::state::context::Context;
use crate::state::runtime::{self, Runtime};
use crate::sys::{Private, Untrapped};

static RECORDS: Records =
    Records::new(2000, "the flame graphs lack some stacks: there were too many");

pub(super) fn are_wanted(runtime: &Runtime) -> bool {
    runtime.options.timing && runtime.reader().is_some_and(|channel| channel.wants_samples())
}

/// Counts what `profile` has had since the meter read `since_ns`, for a call that lasted `ns`.
pub(super) fn count(
    untrapped: &Untrapped,
    context: &Context,
    profile: &Profile,
    since_ns: u64,
    ns: u64,
) {
    profile.each_since(since_ns, |trace, weight| {
        let Some(runtime) = runtime::get().filter(|runtime| are_wanted(runtime)) else { return };
        let append = |private: &Private| {
            let stack = Located::of_addresses(private, trace.addresses());
            let samples = Samples { context: context.id?, frames: Cow::Borrowed(stack.frames()) };
            let entry = runtime.append(private, &Record::Samples(samples), &[0; Samples::COUNTERS]);
            Some(entry?.counters)
        };
        let key = mix(context.identity, trace.function);
        if let Some(counters) = RECORDS.counters(untrapped, key, append) {
            counters[Samples::counter(ns)].fetch_add(weight, Relaxed);
        }
    });
}
