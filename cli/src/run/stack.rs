//! What makes two violations the same one, and how often it happened.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rtsan_core::finding::{Finding, Frame};
use rtsan_core::hash::mix;

use super::plugins::Trigger;
use super::{Contention, add};

/// The first occurrence of a violation. It equals any other with the same call, context and code,
/// in whatever process and thread, and wherever that code was loaded or installed.
#[derive(Clone, Debug)]
pub struct Stack(pub Arc<Finding>);

impl Stack {
    fn places(&self) -> impl Iterator<Item = (Option<&str>, u64)> {
        self.0.stack.iter().map(|frame| place(frame))
    }
}

/// Where the code of `frame` is, in terms that hold across processes and machines.
pub(super) fn place(frame: &Frame) -> (Option<&str>, u64) {
    match &frame.module {
        Some(module) => (Some(module.build_id.as_ref().unwrap_or(&module.path)), frame.offset),
        None => (None, frame.address),
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        (a.event, a.kind, &a.function, &a.context) == (b.event, b.kind, &b.function, &b.context)
            && (&a.system_call, a.allowed) == (&b.system_call, b.allowed)
            && a.circumstance == b.circumstance
            && self.places().eq(other.places())
    }
}

impl Eq for Stack {}

impl Hash for Stack {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let offsets = self.places().fold(0, |hash, (_, offset)| mix(hash, offset));
        (&self.0.function, &self.0.context, offsets).hash(state);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    /// In how many calls of its context it occurred.
    pub callbacks: u64,
    /// The number, from 1, of the latest of those, in the process where that is highest.
    pub last_callback: u64,
    /// How much of `count` occurred in each test, or else under each command line.
    pub tests: BTreeMap<String, u64>,
    /// What set it off in each plugin that we played.
    pub triggers: BTreeMap<String, Trigger>,
    pub contention: Option<Contention>,
}

impl Tally {
    pub fn merge(&mut self, other: Self) {
        add(&mut self.count, other.count);
        add(&mut self.callbacks, other.callbacks);
        self.last_callback = self.last_callback.max(other.last_callback);
        self.triggers.extend(other.triggers);
        if let Some(contention) = other.contention {
            self.contention.get_or_insert_default().merge(contention);
        }
        for (test, count) in other.tests {
            add(self.tests.entry(test).or_default(), count);
        }
    }
}
