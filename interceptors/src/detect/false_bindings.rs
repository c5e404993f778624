//! Mends the references that found an export of ours but meant something else.
//!
//! A library may have a variable with the name of a function that we export. And we export the
//! functions that all sanitizers share, for the programs that link us. Others, such as libFuzzer and
//! Abseil, test for those by a weak reference or `dlsym`, and act on the answer.

use super::redirect::{self, bound_in};
use super::table::Symbol;
use crate::loader::{self, Loaded, Locked, SONAME, next_definition};
use crate::sys::Untrapped;

const SHARED_INTERFACE: [&str; 4] = [
    "__sanitizer_print_stack_trace",
    "__sanitizer_report_error_summary",
    "__sanitizer_set_death_callback",
    "__sanitizer_set_report_path",
];

/// Whether `name` is only there because we were preloaded.
pub fn is_ours_alone(untrapped: &Untrapped, name: &[u8]) -> bool {
    let is_alone = |name| {
        let brings = |it: Loaded<'_>| {
            it.dynamic.needs(SONAME) || !it.is_runtime_library() && it.dynamic.defines(name)
        };
        loader::locked(untrapped, |locked| !locked.all().any(brings))
    };
    SHARED_INTERFACE.into_iter().find(|known| known.as_bytes() == name).and_then(is_alone)
        == Some(true)
}

/// The constructors of `modules` are yet to run.
pub(super) fn undo(locked: &Locked<'_>, modules: &[Loaded<'_>]) {
    let Some(ours) = loader::all().find(|module| module.is_runtime_library()) else { return };
    for &loaded in modules.iter().filter(|loaded| !loaded.is_runtime_library()) {
        for (slot, symbol, bound) in bound_in(loaded).filter(|&(.., bound)| ours.contains(bound)) {
            let is_probe = || {
                loaded.dynamic.is_weak(symbol)
                    && is_ours_alone(locked, loaded.dynamic.name_of(symbol))
            };
            if let Some(meant) =
                own_variable(loaded, symbol, bound).or_else(|| is_probe().then_some(0))
            {
                redirect::write(locked, loaded, [(slot, meant)]);
            }
        }
        if loaded.is_executable() {
            copy_again(locked, loaded);
        }
    }
}

/// What a reference to a variable that was `bound` to one of our stubs would be without us.
fn own_variable(loaded: Loaded<'_>, symbol: usize, bound: usize) -> Option<usize> {
    let row = loaded.dynamic.is_variable(symbol).then(|| row_named(loaded, symbol))??;
    // The reference may be to a part of the variable.
    Some(next_definition(row.name(), None)?.wrapping_add(bound.wrapping_sub(row.stub())))
}

/// The loader fills the executable's copy of a variable from the first definition that it finds.
fn copy_again(locked: &Locked<'_>, executable: Loaded<'_>) {
    let first_definition =
        |name| locked.all().filter(|it| !it.is_executable()).find_map(|it| it.symbol(name));
    for (copy, symbol, bytes) in executable.dynamic.copies() {
        let is_ours = |row: &Symbol| first_definition(row.name()) == Some(row.stub());
        let Some(row) = row_named(executable, symbol).filter(is_ours) else { continue };
        let Some(own) = next_definition(row.name(), None) else { continue };
        let source = locked.find(own).map_or_default(|library| library.image.bytes_from(own));
        let length = source.len().min(bytes);
        executable.image.unprotected(locked, copy..copy + length, || {
            // SAFETY: the copy has that many bytes, and no constructor has run yet.
            unsafe { (copy as *mut u8).copy_from(source.as_ptr(), length) }
        });
    }
}

fn row_named(loaded: Loaded<'_>, symbol: usize) -> Option<Symbol> {
    Symbol::named(str::from_utf8(loaded.dynamic.name_of(symbol)).ok()?)
}
