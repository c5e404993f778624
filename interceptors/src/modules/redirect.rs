//! Takes over functions that we do not, or cannot usefully, export.
//!
//! We change the symbol's value in the module that defines it. Every later lookup then finds our
//! replacement, whether by lazy binding, `dlsym` or `RTLD_DEEPBIND`, and a symbol that is absent
//! stays absent. Bindings that were already made are changed too.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::dynamic::Definition;
use super::{Module, allocators, probes, realtime, registry, variables};
use crate::private::privately;
use crate::realtime::threads;
use crate::table::Symbol;
use crate::{audio, copies, runtime};

/// A function or variable through which a host reaches real-time callbacks.
#[derive(Clone, Copy)]
pub struct EntryPoint {
    pub symbol: &'static str,
    /// Gives the address to use in place of `original`. It runs under the loader's lock, maybe
    /// before the library's constructors, so it must not call into the library or read its data.
    pub wrap: unsafe fn(library: &'static Module, original: usize) -> usize,
}

/// Changes to make together.
#[derive(Default)]
pub(super) struct Redirects {
    symbols: Vec<(&'static Module, usize, usize)>,
    /// By original address and name.
    bindings: BTreeMap<(usize, &'static [u8]), Rebinding>,
}

/// The new address, and a module whose own bindings stay as they are.
type Rebinding = (usize, Option<&'static Module>);

impl Redirects {
    pub fn add(
        &mut self,
        module: &'static Module,
        name: &'static str,
        definition: Definition,
        replacement: usize,
    ) {
        self.add_sparing(module, name, definition, replacement, None);
    }

    fn add_sparing(
        &mut self,
        module: &'static Module,
        name: &'static str,
        definition: Definition,
        replacement: usize,
        spared: Option<&'static Module>,
    ) {
        if definition.is_direct() && definition.address() != replacement {
            self.symbols.push((
                module,
                definition.value_slot,
                replacement.wrapping_sub(module.image.bias),
            ));
            self.bindings.insert((definition.address(), name.as_bytes()), (replacement, spared));
        }
    }

    /// Has `module`'s definitions of a row of the table intercepted like that row.
    pub fn add_row(&mut self, module: &'static Module, symbol: Symbol) {
        let definitions = module.dynamic.definitions(symbol.name());
        for definition in
            definitions.filter(|found| module.dynamic.has_version(found, symbol.version()))
        {
            // The row's own stub may lead to another library's version of the function.
            let stub = match definition.address() {
                address if symbol.real() == Some(address) => Some(symbol.stub()),
                address if address == symbol.stub() => None,
                address => symbol.site_for(address).into_stub(),
            };
            stub.inspect(|&stub| self.add(module, symbol.name(), definition, stub));
        }
    }

    /// Makes the changes, and those to the bindings of `users`.
    fn apply(self, users: impl Iterator<Item = &'static Module>) {
        for changes in self.symbols.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
            let (module, slot, _) = changes[0];
            let slots = || changes.iter().map(|&(_, slot, _)| slot);
            let range =
                slots().min().unwrap_or(slot)..slots().max().unwrap_or(slot) + size_of::<usize>();
            if write(module, range, changes.iter().map(|&(_, slot, value)| (slot, value))) {
                module.mark_at(slot);
            }
        }
        for user in users.filter(|user| !self.bindings.is_empty() && !user.is_runtime_library()) {
            for (slot, symbol, bound) in bound_in(user) {
                let mut same_address =
                    self.bindings.range((bound, &[][..])..).take_while(|(key, _)| key.0 == bound);
                if let Some((_, &(replacement, spared))) =
                    same_address.find(|(key, _)| key.1 == user.dynamic.name_of(symbol))
                    && !spared.is_some_and(|spared| std::ptr::eq(spared, user))
                {
                    write_one(user, slot, replacement);
                }
            }
        }
    }
}

fn write(
    module: &Module,
    range: std::ops::Range<usize>,
    words: impl Iterator<Item = (usize, usize)>,
) -> bool {
    let written = module.image.unprotected(range, || {
        words.for_each(|(slot, value)| {
            // SAFETY: each slot is an aligned word in the range, which others only read whole.
            unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.store(value, Release)
        });
    });
    if !written && let Some(runtime) = runtime::get() {
        runtime.unchecked(format_args!(
            "{} is not fully checked: its memory cannot be made writable",
            module.file().display()
        ));
    }
    written
}

/// Takes over what `modules`, which were loaded together, define.
pub(super) fn hook_new(modules: &[&'static Module]) {
    let mut redirects = Redirects::default();
    for &module in modules {
        for entry in
            audio::ENTRY_POINTS.iter().copied().flatten().copied().chain(threads::entry_points())
        {
            for definition in module.dynamic.definitions(entry.symbol) {
                // SAFETY: the module defines the entry point, and the loader's lock is held.
                let replacement = unsafe { (entry.wrap)(module, definition.address()) };
                // A plugin may pass its own entry point to `dladdr`, to find its files.
                redirects.add_sparing(module, entry.symbol, definition, replacement, Some(module));
            }
        }
        allocators::hook(module, &mut redirects);
        realtime::hook(module);
        copies::notice_neighbour(module);
    }
    undo_false_bindings(modules);
    redirects.apply(modules.iter().copied());
}

/// Mends the references that found an export of ours but meant something else, in `modules`, whose
/// constructors are yet to run.
fn undo_false_bindings(modules: &[&'static Module]) {
    let Some(ours) = registry::all().find(|module| module.is_runtime_library()) else { return };
    for module in modules.iter().filter(|module| !module.is_runtime_library()) {
        for (slot, symbol, bound) in bound_in(module).filter(|&(.., bound)| ours.contains(bound)) {
            let meant = variables::own_address(module, symbol, bound)
                .or_else(|| probes::is_probe(module, symbol).then_some(0));
            meant.map(|meant| write_one(module, slot, meant));
        }
        if module.is_executable() {
            variables::copy_again(module);
        }
    }
}

/// Each binding's place and symbol, and the address that it holds.
fn bound_in(module: &Module) -> impl Iterator<Item = (usize, usize, usize)> {
    module.dynamic.bindings().map(|(slot, symbol)| {
        // SAFETY: the loader wrote an aligned address there.
        (slot, symbol, unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.load(Relaxed))
    })
}

pub(super) fn write_one(module: &Module, slot: usize, value: usize) -> bool {
    write(module, slot..slot + size_of::<usize>(), [(slot, value)].into_iter())
}

/// Points libc's own symbols at our stubs, for the code that does not find our exports first.
/// If it may have been bound already, that is changed too.
pub fn take_over_libc(already_bound: bool) {
    static DONE: AtomicBool = AtomicBool::new(false);
    if DONE.load(Relaxed) {
        return;
    }
    registry::update(|| {
        if DONE.swap(true, Relaxed) {
            return;
        }
        privately(|| {
            let mut redirects = Redirects::default();
            for module in registry::all().filter(|module| module.is_glibc()) {
                Symbol::all().for_each(|symbol| redirects.add_row(module, symbol));
            }
            redirects.apply(registry::all().filter(|_| already_bound));
        });
    });
}
