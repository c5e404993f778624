//! Gives a library back its variable, if that has the name of a function that we export.

use super::{Module, next_definition};
use crate::table::Symbol;

/// What a reference to a variable that was `bound` to one of our stubs would be without us.
pub(super) fn own_address(module: &Module, symbol: usize, bound: usize) -> Option<usize> {
    let row = module.dynamic.is_variable(symbol).then(|| row_named(module, symbol))??;
    // The reference may be to a part of the variable.
    Some(next_definition(row.name(), None)?.wrapping_add(bound.wrapping_sub(row.stub())))
}

/// The loader fills the executable's copy of a variable from the first definition that it finds.
pub(super) fn copy_again(executable: &Module) {
    for (copy, symbol, bytes) in executable.dynamic.copies() {
        let is_ours = |row: &Symbol| first_definition(row.name()) == Some(row.stub());
        let Some(row) = row_named(executable, symbol).filter(is_ours) else { continue };
        let Some(own) = next_definition(row.name(), None) else { continue };
        let source = super::find(own).map_or(&[][..], |library| library.image.bytes_from(own));
        let length = source.len().min(bytes);
        executable.image.unprotected(copy..copy + length, || {
            // SAFETY: the copy has that many bytes, and no constructor has run yet.
            unsafe { (copy as *mut u8).copy_from(source.as_ptr(), length) }
        });
    }
}

fn first_definition(name: &str) -> Option<usize> {
    super::all().filter(|module| !module.is_executable()).find_map(|module| module.symbol(name))
}

fn row_named(module: &Module, symbol: usize) -> Option<Symbol> {
    Symbol::named(str::from_utf8(module.dynamic.name_of(symbol)).ok()?)
}
