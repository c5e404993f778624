//! Where the calls of a context spent their processor time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::add;

/// In the order of their functions, so that those with the same callers are neighbours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile(pub Vec<SampledStack>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampledStack {
    /// Outermost first.
    pub functions: Vec<String>,
    /// From a power of two to the samples in calls of that many nanoseconds, or up to twice as many.
    pub samples: BTreeMap<u64, u64>,
}

impl Profile {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, stack: &SampledStack) {
        match self.0.binary_search_by(|known| known.functions.cmp(&stack.functions)) {
            Ok(at) => {
                for (&ns, &count) in &stack.samples {
                    add(self.0[at].samples.entry(ns).or_default(), count);
                }
            }
            Err(at) => self.0.insert(at, stack.clone()),
        }
    }
}
