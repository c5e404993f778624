//! Takes over functions that we do not, or cannot usefully, export.
//!
//! We change the symbol's value in the module that defines it. Every later lookup then finds our
//! replacement, whether by lazy binding, `dlsym` or `RTLD_DEEPBIND`, and a symbol that is absent
//! stays absent. Bindings that were already made are changed too.

use std::collections::BTreeMap;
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

/// Whose calls go to a replacement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callers {
    All,
    /// Not the module's own: a plugin may pass its own entry point to `dladdr`, to find its files.
    Others,
}

impl<'a> Redirects<'a> {
    /// Redirects each of the module's definitions of `name` for which `replace` gives an address.
    pub fn add(
        &mut self,
        loaded: Loaded<'a>,
        name: &'static str,
        callers: Callers,
        replace: impl Fn(Definition) -> Option<usize>,
    ) {
        let spared = (callers == Callers::Others).then_some(loaded.module);
        for old in loaded.dynamic.definitions(name) {
            if let Some(new) = replace(old).filter(|&new| old.is_direct && old.address() != new) {
                self.symbols.push((loaded, old.value_slot, new.wrapping_sub(loaded.bias())));
                self.bindings.insert((old.address(), name.as_bytes()), (new, spared));
            }
        }
    }

    /// Has the module's definitions of a row of the table intercepted like that row.
    pub fn add_row(&mut self, private: &Private, loaded: Loaded<'a>, symbol: Symbol) {
        self.add(loaded, symbol.name(), Callers::All, |definition| {
            let has_version = loaded.dynamic.has_version(&definition, symbol.version());
            // The row's own stub may lead to another library's version of the function.
            match has_version.then(|| definition.address())? {
                address if symbol.real() == Some(address) => Some(symbol.stub()),
                address if address == symbol.stub() => None,
                address => symbol.site_for(address).into_stub(private),
            }
        });
    }

    /// Makes the changes, and those to the bindings of `users`.
    pub fn apply(self, private: &Private, users: impl Iterator<Item = Loaded<'a>>) {
        for changes in self.symbols.chunk_by(|a, b| std::ptr::eq(a.0.module, b.0.module)) {
            let (loaded, slot, _) = changes[0];
            if write(private, loaded, changes.iter().map(|&(_, slot, value)| (slot, value))) {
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
                    write(private, user, [(slot, replacement)]);
                }
            }
        }
    }
}

/// Stores words of one segment, each given after its address. Returns whether it could.
pub(super) fn write(
    private: &Private,
    loaded: Loaded<'_>,
    words: impl IntoIterator<Item = (usize, usize)> + Clone,
) -> bool {
    let slots = || words.clone().into_iter().map(|(slot, _)| slot);
    let Some((first, last)) = slots().min().zip(slots().max()) else { return true };
    let written = loaded.image.unprotected(private, first..last + size_of::<usize>(), || {
        for (slot, value) in words {
            // SAFETY: each slot is an aligned word in the range, which others only read whole.
            unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.store(value, Release);
        }
    });
    if !written {
        let path = loaded.path(private).display();
        let sentence =
            format_args!("{path} is not fully checked: its memory cannot be made writable");
        notice::unchecked(private, sentence);
    }
    written
}

/// Each binding's place and symbol, and the address that it holds.
pub(super) fn bound_in(loaded: Loaded<'_>) -> impl Iterator<Item = (usize, usize, usize)> {
    loaded.dynamic.bindings().map(|(slot, symbol)| {
        // SAFETY: the loader wrote an aligned address there.
        (slot, symbol, unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.load(Relaxed))
    })
}
