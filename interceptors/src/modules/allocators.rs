//! Allocators that a program reaches without going through our `malloc`.

use rtsan_core::kind::Kind;

use super::redirect::Redirects;
use super::{Module, search};
use crate::call::{Class, Hook, Site};
use crate::{copies, hooks};

/// C's, which we export as well, and so only need where another comes before us.
const STANDARD: &str = "malloc calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc pvalloc \
    free free_sized free_aligned_sized";
/// jemalloc's, tcmalloc's and mimalloc's own.
const NATIVE: &str = "mallocx rallocx xallocx dallocx sdallocx \
    tc_malloc tc_calloc tc_realloc tc_memalign tc_posix_memalign tc_valloc tc_pvalloc tc_new tc_newarray \
    tc_free tc_free_sized tc_delete tc_deletearray \
    mi_malloc mi_zalloc mi_calloc mi_mallocn mi_realloc mi_reallocn mi_rezalloc mi_malloc_small mi_zalloc_small \
    mi_malloc_aligned mi_zalloc_aligned mi_calloc_aligned mi_realloc_aligned mi_posix_memalign mi_strdup mi_strndup \
    mi_new mi_new_n mi_new_aligned mi_new_nothrow mi_heap_malloc mi_heap_zalloc mi_heap_calloc mi_heap_realloc \
    mi_heap_malloc_aligned mi_free mi_free_size mi_free_aligned mi_free_size_aligned mi_collect";
/// Every form of C++'s operators that manages memory.
const OPERATORS: &str = "_Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t \
    _Znam _ZnamRKSt9nothrow_t _ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t \
    _ZdlPv _ZdlPvm _ZdlPvRKSt9nothrow_t _ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t _ZdlPvSt11align_val_tRKSt9nothrow_t \
    _ZdaPv _ZdaPvm _ZdaPvRKSt9nothrow_t _ZdaPvSt11align_val_t _ZdaPvmSt11align_val_t _ZdaPvSt11align_val_tRKSt9nothrow_t";

pub(super) fn hook(module: &'static Module, redirects: &mut Redirects) {
    let defines = |name| module.dynamic.definitions(name).next().is_some();
    let is_allocator =
        ["malloc", "_Znwm", "mallocx", "tc_malloc", "mi_malloc"].into_iter().any(defines);
    if !is_allocator || search::is_glibc(&module.dynamic) || copies::is_one(&module.image) {
        return;
    }
    // The C++ runtime's operators call `malloc`, which is the name that LLVM reports.
    let operators = if defines("__cxa_throw") { "" } else { OPERATORS };
    for name in [STANDARD, NATIVE, operators].into_iter().flat_map(str::split_whitespace) {
        if let Some(symbol) = crate::table::Symbol::named(name) {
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

fn site(symbol: &'static str, target: usize) -> Site {
    let name = match symbol.get(..4) {
        Some("_Znw") => "operator new",
        Some("_Zna") => "operator new[]",
        Some("_Zdl") => "operator delete",
        Some("_Zda") => "operator delete[]",
        _ => symbol,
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
