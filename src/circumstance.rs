//! What is known of a violation that its stack does not show.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Circumstance {
    /// The processor's flag told of a denormal, and nothing told of the instruction.
    Unlocated,
    /// A call was long overdue, and still open when the run ended.
    NeverReturned,
    /// How a call that overran spent most of its time.
    Computing,
    Blocked,
    Preempted,
    WokenLate,
    /// A page fault came soon after its process had forked.
    AfterFork,
}

impl Circumstance {
    /// A few words that follow the name of what happened.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unlocated => "somewhere in the call",
            Self::NeverReturned => "never returned",
            Self::Computing => "computing",
            Self::Blocked => "blocked",
            Self::Preempted => "preempted",
            Self::WokenLate => "woken late",
            Self::AfterFork => "after a fork",
        }
    }

    /// The note in a report.
    pub fn note(self) -> &'static str {
        match self {
            Self::Unlocated => "the stack shows the call in which it happened, not the instruction",
            Self::NeverReturned => "the call never returned: it was still stuck when the run ended",
            Self::Computing => "the thread was computing for too long",
            Self::Blocked => "the thread was blocked for most of the call",
            Self::Preempted => "the thread was preempted for most of the call",
            Self::WokenLate => "the thread was woken late, which took longer than its work",
            Self::AfterFork => {
                "the process had just called fork, after which the first write to any page faults"
            }
        }
    }
}
