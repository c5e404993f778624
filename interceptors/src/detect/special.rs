//! Allocators and locks that a program reaches without going through libc.

use rtsan_core::calls::{Class, allocators};
use rtsan_core::kind::Kind;

use super::functions::{self, Found, Purpose, SpecialFunction};
use super::patch::Patch;
use super::redirect::{Callers, Redirects};
use super::site::Site;
use super::table::Symbol;
use crate::loader::{Loaded, Locked};

/// Redirects those that the module exports, and returns patches for those that it calls directly.
pub(super) fn hook<'a>(
    locked: &'a Locked<'_>,
    loaded: Loaded<'a>,
    redirects: &mut Redirects<'a>,
) -> Vec<Patch> {
    let found = functions::special(locked, loaded);
    let mut patches = Vec::new();
    for function in found.iter().filter(|it| is_wanted(loaded, &found, it.what)) {
        let (SpecialFunction { symbol, purpose, .. }, size) = (function.what, function.size);
        let Some(site) = site(function.what, function.address) else { continue };
        let is_exported =
            !symbol.is_empty() && !loaded.is_executable() && loaded.dynamic.defines(symbol);
        if !is_exported || calls_directly(locked, loaded, symbol, purpose) {
            patches.push(Patch { site, size, flag: None });
        }
        match Symbol::named(symbol) {
            _ if !is_exported => {}
            Some(row) => redirects.add_row(locked, loaded, row),
            None => redirects.add(loaded, symbol, Callers::All, |definition| {
                (definition.address() == function.address).then(|| site.into_stub(locked))?
            }),
        }
    }
    patches
}

fn is_wanted(
    loaded: Loaded<'_>,
    all: &[Found<SpecialFunction>],
    SpecialFunction { symbol, purpose, .. }: SpecialFunction,
) -> bool {
    let has = |is_it: &dyn Fn(&str) -> bool| all.iter().any(|other| is_it(other.what.symbol));
    match (purpose, symbol.split_once('_')) {
        (Purpose::Override, _) => false,
        (Purpose::Blocking(_), _) => true,
        // A program may well have a `tc_new` or an `mi_free` that is no allocator's.
        (_, Some((family @ ("tc" | "mi"), _))) => {
            has(&|it| it.starts_with(family) && it.contains("_malloc"))
        }
        // The C++ runtime's operators call `malloc`, which is the name that LLVM reports.
        _ if symbol.starts_with("_Z") => !["libstdc++.so.6", "libc++.so.1", "libc++abi.so.1"]
            .iter()
            .any(|it| loaded.dynamic.has_soname(it)),
        _ => loaded.is_executable() || has(&|it| allocators::TELLTALES.contains(&it)),
    }
}

/// A plugin that is linked with `-Bsymbolic` calls the functions that it exports without looking
/// them up. So does a library that only offers them, but then its own calls are its own business.
fn calls_directly(locked: &Locked<'_>, loaded: Loaded<'_>, symbol: &str, purpose: Purpose) -> bool {
    const MALLOCS: [&str; 4] = ["malloc", "mallocx", "tc_malloc", "mi_malloc"];
    let mut before_libc = locked.all().take_while(|other| !other.dynamic.is_libc());
    let is_offered = match purpose {
        Purpose::Allocator => {
            MALLOCS.iter().any(|it| loaded.dynamic.defines(it))
                && before_libc.any(|other| std::ptr::eq(other.module, loaded.module))
        }
        _ => loaded.is_system_library(locked),
    };
    !is_offered
        && !loaded.dynamic.bindings().any(|(_, it)| loaded.dynamic.name_of(it) == symbol.as_bytes())
}

fn site(special: SpecialFunction, target: usize) -> Option<Site> {
    match special.purpose {
        Purpose::Allocator => {
            let name = allocators::name(special.symbol);
            let free = Symbol::named("free").filter(|_| allocators::ignores_null(name));
            let hook = free.and_then(|free| free.site_for(target).hook);
            Some(Site { hook, ..Site::checking(name, Class::Unsafe(Kind::Alloc), target) })
        }
        Purpose::Blocking(row) => Some(Site::checking(row.name, Class::Unsafe(row.kind), target)),
        Purpose::Override => None,
    }
}
