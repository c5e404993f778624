//! Counts the samples of each call under its duration, from which `rtsan-run` draws flame graphs.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rtsan_core::hash::mix;
use rtsan_core::record::{Record, Samples};

use super::profile::Profile;
use crate::report::Located;
use crate::state::context::Context;
use crate::state::notice;
use crate::state::runtime::{self, Runtime};
use crate::sys::index::Index;
use crate::sys::{Private, Untrapped};

/// They must leave room in the channel for violations.
const MOST_STACKS: u32 = 2000;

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
    static RECORDS: Index<&[AtomicU64]> = Index::new();
    static STACKS: AtomicU32 = AtomicU32::new(0);
    profile.each_since(since_ns, |trace, weight| {
        let Some(runtime) = runtime::get().filter(|runtime| are_wanted(runtime)) else { return };
        let append = |private: &Private| {
            if STACKS.fetch_add(1, Relaxed) + 1 == MOST_STACKS {
                notice::unchecked(
                    private,
                    "the flame graphs lack some stacks: there were too many",
                );
            }
            let stack = Located::of_addresses(private, trace.addresses());
            let samples = Samples { context: context.id?, frames: Cow::Borrowed(stack.frames()) };
            Some(
                runtime
                    .append(private, &Record::Samples(samples), &[0; Samples::COUNTERS])?
                    .counters,
            )
        };
        let make = || (STACKS.load(Relaxed) < MOST_STACKS).then(|| untrapped.privately(append))?;
        if let Some(counters) =
            RECORDS.get_or_insert(untrapped, mix(context.identity, trace.function), make)
        {
            counters[Samples::counter(ns)].fetch_add(weight, Relaxed);
        }
    });
}
