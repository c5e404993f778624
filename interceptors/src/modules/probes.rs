//! Keeps a preloaded runtime from looking like a sanitizer that the program was built with.
//!
//! We export the functions that all sanitizers share, for the programs that link us. Others, such
//! as libFuzzer and Abseil, test for those by a weak reference or `dlsym`, and act on the answer.

use super::registry::with_loader_locked;
use super::{Module, all};

const SHARED_INTERFACE: [&str; 4] = [
    "__sanitizer_print_stack_trace",
    "__sanitizer_report_error_summary",
    "__sanitizer_set_death_callback",
    "__sanitizer_set_report_path",
];

/// Whether `name` is only there because we were preloaded.
pub fn is_ours_alone(name: &[u8]) -> bool {
    let brings = |module: &Module, name| {
        module.dynamic.needs(super::SONAME)
            || !module.is_runtime_library() && module.symbol(name).is_some()
    };
    let known = SHARED_INTERFACE.into_iter().find(|known| known.as_bytes() == name);
    let is_alone = |name| with_loader_locked(|_| !all().any(|module| brings(module, name)));
    known.and_then(is_alone).unwrap_or_default()
}

/// Whether a reference to one of our exports is a probe that must find nothing.
pub(super) fn is_probe(module: &Module, symbol: usize) -> bool {
    module.dynamic.is_weak(symbol) && is_ours_alone(module.dynamic.name_of(symbol))
}
