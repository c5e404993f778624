//! Keeps a preloaded runtime from looking like a sanitizer that the program was built with.
//!
//! We export the functions that all sanitizers share, for the programs that link us. Others, such
//! as libFuzzer and Abseil, test for those by a weak reference or `dlsym`, and act on the answer.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::registry::with_loader_locked;
use super::{Module, all, redirect};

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

/// Unbinds the weak references to those names in `modules`, whose constructors are yet to run.
pub(super) fn hide_from(modules: &[&'static Module]) {
    let Some(ours) = all().find(|module| module.is_runtime_library()) else { return };
    let addresses = SHARED_INTERFACE.map(|name| ours.symbol(name));
    for module in modules.iter().filter(|module| !module.is_runtime_library()) {
        for (slot, symbol) in module.dynamic.bindings() {
            // SAFETY: the loader wrote an aligned address there.
            let bound = unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.load(Relaxed);
            if addresses.contains(&Some(bound))
                && module.dynamic.is_weak(symbol)
                && is_ours_alone(module.dynamic.name_of(symbol))
            {
                redirect::write(module, slot..slot + size_of::<usize>(), [(slot, 0)].into_iter());
            }
        }
    }
}
