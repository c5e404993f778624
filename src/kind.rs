//! The kinds of violation, which `--allow` and `--deny` select.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Alloc,
    Lock,
    /// Never waits, but may wake another thread.
    Wake,
    Io,
    Sleep,
    /// Processes, threads, scheduling and the loader.
    Process,
    /// A system call that no intercepted function explains.
    Syscall,
    /// A function that its author marked as blocking.
    Blocking,
    PageFault,
    Deadline,
    /// Output of a plugin that we play which is NaN or infinite.
    Nan,
    /// Arithmetic on a subnormal number.
    Denormal,
    /// A call that the scan found in code that did not run.
    Reachable,
}

/// Which kinds fail a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    allowed: u16,
    denied: u16,
}

impl Policy {
    pub fn allow(&mut self, kind: Kind) {
        self.allowed |= bit(kind);
        self.denied &= !bit(kind);
    }

    pub fn deny(&mut self, kind: Kind) {
        self.denied |= bit(kind);
        self.allowed &= !bit(kind);
    }

    /// Whether the user has accepted `kind` by name.
    pub fn allows(self, kind: Kind) -> bool {
        self.allowed & bit(kind) != 0
    }

    /// Whether `kind` is a violation. `annotated` code promised not to block; the other contexts
    /// are callbacks that we detected, where audio APIs wake threads by design.
    pub fn fails(self, kind: Kind, annotated: bool) -> bool {
        let by_default = match kind {
            Kind::PageFault | Kind::Deadline | Kind::Nan | Kind::Denormal | Kind::Reachable => {
                false
            }
            Kind::Wake => annotated,
            _ => true,
        };
        self.denied & bit(kind) != 0 || (by_default && !self.allows(kind))
    }
}

const fn bit(kind: Kind) -> u16 {
    1 << kind as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_fail_on_blocking_but_not_on_timing() {
        let policy = Policy::default();
        assert!(policy.fails(Kind::Alloc, false));
        assert!(policy.fails(Kind::Wake, true));
        assert!(!policy.fails(Kind::Wake, false));
        assert!(!policy.fails(Kind::PageFault, true));
        assert!(!policy.fails(Kind::Deadline, true));
    }

    #[test]
    fn the_last_word_on_a_kind_holds() {
        let mut policy = Policy::default();
        policy.deny(Kind::Wake);
        assert!(policy.fails(Kind::Wake, false));
        policy.allow(Kind::Wake);
        assert!(!policy.fails(Kind::Wake, true));
    }
}
