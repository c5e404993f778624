//! Takes over what newly loaded modules define.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::redirect::{Callers, Redirects};
use super::table::Symbol;
use super::{audio, false_bindings, named, patch, special, threads};
use crate::loader::{self, Definition, Loaded, Locked};
use crate::state::notice;
use crate::sys::Untrapped;

pub fn hook_new_modules(untrapped: &Untrapped) {
    loader::after_loads(untrapped, false, hook_new);
}

fn hook_new(locked: &Locked<'_>) {
    let modules = Vec::from_iter(locked.all().filter(|loaded| loaded.claim_hooking()));
    let mut redirects = Redirects::default();
    for &loaded in modules.iter().filter(|loaded| !loaded.is_beneath_program()) {
        for entry in audio::ENTRY_POINTS.iter().copied().flatten() {
            // SAFETY: the module defines the entry point, and the loader's lock is held.
            let wrap = |it: Definition| Some(unsafe { (entry.wrap)(&loaded, it.address()) });
            redirects.add(loaded, entry.symbol, Callers::Others, wrap);
        }
        threads::hook_devices(locked, loaded, &mut redirects);
        let mut patches = named::patches(locked, loaded);
        patches.extend(special::hook(locked, loaded, &mut redirects));
        patch::apply(locked, loaded, patches);
        tell_of_llvms_runtime(locked, loaded);
    }
    false_bindings::undo(locked, &modules);
    redirects.apply(locked, modules.iter().copied());
}

fn tell_of_llvms_runtime(locked: &Locked<'_>, loaded: Loaded<'_>) {
    if super::functions::holds_llvms_runtime(loaded) {
        let sentence = format_args!(
            "{} holds LLVM's runtime, which checks its annotated code in our place; link it with -fno-sanitize-link-runtime",
            loaded.path(locked).display()
        );
        notice::unchecked(locked, sentence);
    }
}

/// Points libc's own symbols at our stubs, for the code that does not find our exports first.
/// If it may have been bound already, that is changed too.
pub fn take_over_libc(untrapped: &Untrapped, already_bound: bool) {
    static DONE: AtomicBool = AtomicBool::new(false);
    if DONE.load(Relaxed) {
        return;
    }
    loader::after_loads(untrapped, true, |locked| {
        hook_new(locked);
        if !DONE.swap(true, Relaxed) {
            let mut redirects = Redirects::default();
            for loaded in locked.all().filter(|loaded| loaded.is_glibc()) {
                Symbol::all().for_each(|symbol| redirects.add_row(locked, loaded, symbol));
            }
            redirects.apply(locked, locked.all().filter(|_| already_bound));
        }
    });
}
