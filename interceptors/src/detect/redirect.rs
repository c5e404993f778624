//! Takes over functions that we do not, or cannot usefully, export.
//!
//! We change the symbol's value in the module that defines it. Every later lookup then finds our
//! replacement, whether by lazy binding, `dlsym` or `RTLD_DEEPBIND`, and a symbol that is absent
//! stays absent. Bindings that were already made are changed too.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::table::Symbol;
use crate::loader::{Definition, Loaded, Module};
use crate::state::notice;
use crate::sys::Private;

/// A function or variable through which a host reaches real-time callbacks.
#[derive(Clone, Copy)]
pub struct EntryPoint {
    pub symbol: &'static str,
    /// Gives the address to use in place of `original`. It runs under the loader's lock, maybe
    /// before the library's constructors, so it must not call into the library or read its data.
    pub wrap: unsafe fn(library: &Loaded<'_>, original: usize) -> usize,
}

/// Changes to make together.
#[derive(Default)]
pub struct Redirects<'a> {
    symbols: Vec<(Loaded<'a>, usize, usize)>,
    /// By original address and name.
    bindings: BTreeMap<(usize, &'a [u8]), Rebinding>,
}

/// The new address, and a module whose own bindings stay as they are.
type Rebinding = (usize, Option<&'static Module>);

impl<'a> Redirects<'a> {
    pub fn add(
        &mut self,
        loaded: Loaded<'a>,
        name: &'static str,
        definition: Definition,
        replacement: usize,
    ) {
        self.insert(loaded, name, definition, (replacement, None));
    }

    /// Leaves the module's own bindings alone: a plugin may pass its own entry point to `dladdr`,
    /// to find its files.
    pub fn add_for_others(
        &mut self,
        loaded: Loaded<'a>,
        name: &'static str,
        definition: Definition,
        replacement: usize,
    ) {
        self.insert(loaded, name, definition, (replacement, Some(loaded.module)));
    }

    fn insert(
        &mut self,
        loaded: Loaded<'a>,
        name: &'static str,
        definition: Definition,
        rebinding: Rebinding,
    ) {
        if definition.is_direct() && definition.address() != rebinding.0 {
            self.symbols.push((
                loaded,
                definition.value_slot,
                rebinding.0.wrapping_sub(loaded.bias()),
            ));
            self.bindings.insert((definition.address(), name.as_bytes()), rebinding);
        }
    }

    /// Has the module's definitions of a row of the table intercepted like that row.
    pub fn add_row(&mut self, private: &Private, loaded: Loaded<'a>, symbol: Symbol) {
        let definitions = loaded.dynamic.definitions(symbol.name());
        for definition in definitions.filter(|it| loaded.dynamic.has_version(it, symbol.version()))
        {
            // The row's own stub may lead to another library's version of the function.
            let stub = match definition.address() {
                address if symbol.real() == Some(address) => Some(symbol.stub()),
                address if address == symbol.stub() => None,
                address => symbol.site_for(address).into_stub(private),
            };
            if let Some(stub) = stub {
                self.add(loaded, symbol.name(), definition, stub);
            }
        }
    }

    /// Makes the changes, and those to the bindings of `users`.
    pub fn apply(self, private: &Private, users: impl Iterator<Item = Loaded<'a>>) {
        for changes in self.symbols.chunk_by(|a, b| std::ptr::eq(a.0.module, b.0.module)) {
            let (loaded, slot, _) = changes[0];
            let slots = || changes.iter().map(|&(_, slot, _)| slot);
            let range =
                slots().min().unwrap_or(slot)..slots().max().unwrap_or(slot) + size_of::<usize>();
            if write(private, loaded, range, changes.iter().map(|&(_, slot, value)| (slot, value)))
            {
                loaded.mark_at(private, slot);
            }
        }
        for user in users.filter(|user| !self.bindings.is_empty() && !user.is_runtime_library()) {
            for (slot, symbol, bound) in bound_in(user) {
                let mut same_address =
                    self.bindings.range((bound, &[][..])..).take_while(|(key, _)| key.0 == bound);
                if let Some((_, &(replacement, spared))) =
                    same_address.find(|(key, _)| key.1 == user.dynamic.name_of(symbol))
                    && !spared.is_some_and(|spared| std::ptr::eq(spared, user.module))
                {
                    write_one(private, user, slot, replacement);
                }
            }
        }
    }
}

fn write(
    private: &Private,
    loaded: Loaded<'_>,
    range: Range<usize>,
    words: impl Iterator<Item = (usize, usize)>,
) -> bool {
    let written = loaded.image.unprotected(private, range, || {
        for (slot, value) in words {
            // SAFETY: each slot is an aligned word in the range, which others only read whole.
            unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.store(value, Release);
        }
    });
    if !written {
        let path = loaded.path(private).display();
        notice::unchecked(
            private,
            format_args!("{path} is not fully checked: its memory cannot be made writable"),
        );
    }
    written
}

pub(super) fn write_one(private: &Private, loaded: Loaded<'_>, slot: usize, value: usize) {
    write(private, loaded, slot..slot + size_of::<usize>(), [(slot, value)].into_iter());
}

/// Each binding's place and symbol, and the address that it holds.
pub(super) fn bound_in(loaded: Loaded<'_>) -> impl Iterator<Item = (usize, usize, usize)> {
    loaded.dynamic.bindings().map(|(slot, symbol)| {
        // SAFETY: the loader wrote an aligned address there.
        (slot, symbol, unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.load(Relaxed))
    })
}
