//! Allocators that a program reaches without going through our `malloc`.

use std::collections::BTreeMap;

use rtsan_core::kind::Kind;

use super::patch::{self, Patch};
use super::redirect::Redirects;
use super::{Module, search};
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

pub(super) fn hook(module: &'static Module, redirects: &mut Redirects) {
    if module.is_executable() {
        return patch_executable(module);
    }
    let defines = |name| module.dynamic.definitions(name).next().is_some();
    let is_allocator =
        ["malloc", "_Znwm", "mallocx", "tc_malloc", "mi_malloc"].into_iter().any(defines);
    if !is_allocator
        || search::is_glibc(&module.dynamic)
        || search::is_loader(&module.dynamic)
        || copies::is_one(&module.image)
    {
        return;
    }
    // The C++ runtime's operators call `malloc`, which is the name that LLVM reports.
    for name in names(if defines("__cxa_throw") { "" } else { OPERATORS }) {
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

/// An executable calls its own functions directly, and need not even export them.
fn patch_executable(module: &Module) {
    if copies::holds_llvms_runtime(module) {
        return;
    }
    // Programs have many symbols, so nearly all are turned down by their first three bytes.
    let key = |name: &[u8]| {
        name.first_chunk()
            .map_or(0, |&[a, b, c]| usize::from(a) * 961 + usize::from(b) * 31 + usize::from(c))
            % 4096
    };
    let mut possible = [false; 4096];
    names(OPERATORS).for_each(|name| possible[key(name.as_bytes())] = true);
    let ranked: BTreeMap<_, _> =
        names(OPERATORS).enumerate().map(|(rank, name)| (name.as_bytes(), (rank, name))).collect();

    // Of several names for one function, the earliest in our lists is the one to report.
    let mut found = BTreeMap::new();
    let mut add = |address, name: &[u8], size: usize| {
        if let Some(&(rank, name)) = ranked.get(name) {
            let best = found.entry(address).or_insert((rank, name, size));
            *best = (rank, name, size).min(*best);
        }
    };
    let holds_our_stubs = copies::is_one(&module.image);
    let listed = module.functions(None, |address, function| {
        let is_stub =
            holds_our_stubs && function.is_weak && !function.name_onward.starts_with(b"_Z");
        if possible[key(function.name_onward)] && !is_stub {
            add(address, function.name(), function.size as usize);
        }
    });
    if listed.is_err() && !holds_our_stubs {
        for name in names(OPERATORS) {
            module
                .dynamic
                .definitions(name)
                .for_each(|found| add(found.address(), name.as_bytes(), found.size));
        }
    }

    let patches = found
        .into_iter()
        .map(|(address, (_, name, size))| Patch { site: site(name, address), size });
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
