//! Which findings get a report on the terminal. A DAW has thousands of stacks.

use std::collections::HashSet;

use rtsan_core::finding::Finding;

use crate::run::call_identity;

/// So that other people's code does not bury the user's own.
pub const MOST_THIRD_PARTY_REPORTS: usize = 10;

#[derive(Default)]
pub struct Selection {
    calls: HashSet<u64>,
    third_party: usize,
}

impl Selection {
    /// Whether `finding` is the first in which its site calls its function, and there is room.
    pub fn admits(&mut self, finding: &Finding) -> bool {
        let is_new = self.calls.insert(call_identity(finding));
        let is_third_party = is_new && finding.blame().third_party.is_some();
        self.third_party += usize::from(is_third_party);
        is_new && (!is_third_party || self.third_party <= MOST_THIRD_PARTY_REPORTS)
    }
}
