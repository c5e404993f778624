//! Allocators that a program reaches without going through our `malloc`.

use std::collections::BTreeMap;

use rtsan_core::kind::Kind;

use super::patch::{self, Patch};
use super::redirect::Redirects;
use super::{Module, executable, search};
use crate::call::{Class, Hook, Site};
use crate::table::Symbol;
use crate::{copies, hooks, runtime};

/// C's, which we export as well, and so only need where another comes before us.
const STANDARD: &str = "malloc calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc pvalloc \
    free free_sized free_aligned_sized";
/// Every form of C++'s operators that manages memory.
const OPERATORS: &str = "_Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t \
    _Znam _ZnamRKSt9nothrow_t _ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t \
    _ZdlPv _ZdlPvm _ZdlPvRKSt9nothrow_t _ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t _ZdlPvSt11align_val_tRKSt9nothrow_t \
    _ZdaPv _ZdaPvm _ZdaPvRKSt9nothrow_t _ZdaPvSt11align_val_t _ZdaPvmSt11align_val_t _ZdaPvSt11align_val_tRKSt9nothrow_t";
/// jemalloc's, also as Rust programs embed it, tcmalloc's and mimalloc's own.
const NATIVE: &str = "mallocx rallocx xallocx dallocx sdallocx \
    _rjem_malloc _rjem_calloc _rjem_realloc _rjem_free _rjem_mallocx _rjem_rallocx _rjem_sdallocx \
    tc_malloc tc_calloc tc_realloc tc_memalign tc_posix_memalign tc_valloc tc_pvalloc tc_new tc_newarray \
    tc_free tc_free_sized tc_delete tc_deletearray \
    mi_malloc mi_zalloc mi_calloc mi_mallocn mi_realloc mi_reallocn mi_rezalloc mi_malloc_small mi_zalloc_small \
    mi_malloc_aligned mi_zalloc_aligned mi_calloc_aligned mi_realloc_aligned mi_posix_memalign mi_strdup mi_strndup \
    mi_new mi_new_n mi_new_aligned mi_new_nothrow mi_heap_malloc mi_heap_zalloc mi_heap_calloc mi_heap_realloc \
    mi_heap_malloc_aligned mi_free mi_free_size mi_free_aligned mi_free_size_aligned mi_collect";

fn names(operators: &'static str) -> impl Iterator<Item = &'static str> {
    [STANDARD, operators, NATIVE].into_iter().flat_map(str::split_ascii_whitespace)
}

/// Of several names for one function, the earliest is the one to report.
pub(super) fn all_names() -> impl Iterator<Item = &'static str> {
    names(OPERATORS)
}

pub(super) fn hook(module: &'static Module, redirects: &mut Redirects) {
    if module.is_executable() {
        return patch_executable(module);
    }
    let defines = |name| module.dynamic.definitions(name).next().is_some();
    let replaces_malloc = ["malloc", "mallocx", "tc_malloc", "mi_malloc"].into_iter().any(defines);
    if !(replaces_malloc || defines("_Znwm"))
        || module.is_glibc()
        || search::is_loader(&module.dynamic)
        || copies::is_one(&module.image)
    {
        return;
    }
    let is_the_processes = replaces_malloc && module.precedes_libc();
    // The C++ runtime's operators call `malloc`, which is the name that LLVM reports. So do those
    // of a sanitizer, which replaces both.
    let is_cxx_runtime = ["libstdc++.so.6", "libc++.so.1", "libc++abi.so.1"]
        .into_iter()
        .any(|name| module.dynamic.has_soname(name));
    let operators =
        if is_cxx_runtime || is_the_processes && defines("__cxa_throw") { "" } else { OPERATORS };
    if !is_the_processes {
        patch_self_bound(module, names(operators));
    }
    for name in names(operators) {
        if let Some(symbol) = Symbol::named(name) {
            redirects.add_row(module, symbol);
            continue;
        }
        for definition in module.dynamic.definitions(name) {
            if let Some(stub) = site(name, definition.address()).into_stub() {
                redirects.add(module, name, definition, stub);
            }
        }
    }
}

/// A plugin that is linked with `-Bsymbolic` calls its own allocator directly.
fn patch_self_bound(module: &Module, names: impl Iterator<Item = &'static str>) {
    let is_looked_up = |name: &str| {
        module
            .dynamic
            .bindings()
            .any(|(_, symbol)| module.dynamic.name_of(symbol) == name.as_bytes())
    };
    let own = names.filter_map(|name| {
        let definition =
            module.dynamic.find(name, None).filter(|it| it.is_direct() && !is_looked_up(name))?;
        Some((definition.address(), (name, definition.size)))
    });
    patch_all(module, own);
}

fn patch_executable(module: &Module) {
    let own = executable::functions();
    // A program may well have a `tc_new` or an `mi_free` that is no allocator's.
    let has_its_family = |name: &str| match name.split_once('_') {
        Some((family @ ("tc" | "mi"), _)) => {
            own.iter().any(|other| other.name.starts_with(family) && other.name.contains("_malloc"))
        }
        _ => true,
    };
    let ranked = all_names().flat_map(|name| own.iter().filter(move |it| it.name == name));
    let found = ranked.filter(|it| has_its_family(it.name));
    patch_all(module, found.map(|it| (it.address, (it.name, it.size))));
}

/// Takes each function's address, name and size. Its first name counts.
fn patch_all(module: &Module, functions: impl Iterator<Item = (usize, (&'static str, usize))>) {
    let mut found = BTreeMap::new();
    for (address, function) in functions {
        found.entry(address).or_insert(function);
    }
    let patches =
        found.into_iter().map(|(address, (name, size))| Patch { site: site(name, address), size });
    patch::apply(module, &patches.collect::<Vec<_>>(), |patch, reason| {
        // What is too short to patch does nothing, or jumps to another of these.
        if patch.size > SHORT_BYTES
            && let Some(runtime) = runtime::get()
        {
            runtime.unchecked(format_args!(
                "{} in {} is not checked: {reason}",
                patch.site.name,
                module.file().display()
            ));
        }
    });
}

const SHORT_BYTES: usize = 4;

fn site(symbol: &'static str, target: usize) -> Site {
    let name = match symbol.get(..4) {
        Some("_Znw") => "operator new",
        Some("_Zna") => "operator new[]",
        Some("_Zdl") => "operator delete",
        Some("_Zda") => "operator delete[]",
        _ => symbol.trim_start_matches("_rjem_"),
    };
    let frees = name.contains("free") || name.contains("delete");
    let hook = frees.then_some(hooks::arguments::free as Hook);
    Site {
        target,
        address: target,
        name,
        class: Class::Unsafe(Kind::Alloc),
        hook,
        tail: false,
        gated: true,
        context: None,
    }
}
