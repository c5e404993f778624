//! Gives each context the stacks that were sampled in it.

use std::sync::atomic::AtomicU64;

use rtsan_core::finding::Frame;
use rtsan_core::pattern::short_name;
use rtsan_core::record::{EntryId, Samples};

use super::Intake;
use crate::run::SampledStack;

pub(super) struct LiveSamples {
    context: EntryId,
    functions: Vec<String>,
    counters: &'static [AtomicU64],
}

impl Intake {
    pub(super) fn add_samples(&mut self, samples: &Samples<'_>, counters: &'static [AtomicU64]) {
        let stack = self.resolver.stack(self.channel, &samples.frames, true);
        let functions = stack.iter().rev().map(|frame| name(frame)).collect();
        self.samples.push(LiveSamples { context: samples.context, functions, counters });
    }

    /// Called once the contexts are in the run.
    pub(super) fn add_profiles(&mut self) {
        for LiveSamples { context, functions, counters } in std::mem::take(&mut self.samples) {
            let counts = counters.iter().map(|counter| self.counters.read(counter, 0));
            let samples = (0..Samples::COUNTERS).map(|octave| 1 << octave).zip(counts);
            let samples = samples.filter(|&(_, count)| count > 0).collect();
            let live = self.contexts.get(&context);
            if let Some(activity) = live.and_then(|it| self.run.contexts.get_mut(&it.context)) {
                activity.profile.add(&SampledStack { functions, samples });
            }
        }
    }
}

fn name(frame: &Frame) -> String {
    match (&frame.function, &frame.module) {
        (Some(function), _) => short_name(function).into(),
        (None, Some(module)) => module.file_name().into(),
        (None, None) => "(generated code)".into(),
    }
}
