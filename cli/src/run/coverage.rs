//! How far the scan got in one context.

use std::sync::Arc;

use indexmap::IndexMap;
use rtsan_core::finding::Frame;
use serde::{Deserialize, Serialize};

use super::stack::place;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// Whether any blocking call is reachable, or was made. It may have been suppressed.
    pub blocks: bool,
    /// The indirect calls that were followed to the targets that they had in the run.
    pub followed: u64,
    /// The paths that were left out since they end in an abort, a panic or a throw.
    pub fatal_paths: u64,
    pub gaps: Vec<Gap>,
}

/// Where the scan could not go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// None for an indirect call whose target was not found.
    pub cause: Option<String>,
    /// None if the context was not scanned at all.
    pub place: Option<Arc<Frame>>,
}

impl Coverage {
    pub fn not_scanned(cause: &str) -> Self {
        Self { gaps: vec![Gap { cause: Some(cause.into()), place: None }], ..Self::default() }
    }

    /// Why the context was not scanned, if that is all there is to say.
    pub fn why_not_scanned(&self) -> Option<&str> {
        match &self.gaps[..] {
            [Gap { cause, place: None }] => cause.as_deref(),
            _ => None,
        }
    }

    /// Both are scans of the same code, so their counts do not add up.
    pub fn merge(&mut self, other: &Self) {
        self.blocks |= other.blocks;
        self.followed = self.followed.max(other.followed);
        self.fatal_paths = self.fatal_paths.max(other.fatal_paths);
        let gaps = self.gaps.iter().chain(&other.gaps);
        let distinct = IndexMap::<_, _>::from_iter(
            gaps.map(|gap| ((&gap.cause, gap.place.as_deref().map(place)), gap)),
        );
        self.gaps = distinct.into_values().cloned().collect();
    }
}
