//! The functions of allocators that a program can reach without going through libc's `malloc`.

/// C's functions, which any allocator may define.
const STANDARD: &str = "malloc calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc pvalloc \
    free free_sized free_aligned_sized";
/// Every form of C++'s operators that manages memory.
const OPERATORS: &str = "_Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t \
    _Znam _ZnamRKSt9nothrow_t _ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t \
    _ZdlPv _ZdlPvm _ZdlPvRKSt9nothrow_t _ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t _ZdlPvSt11align_val_tRKSt9nothrow_t \
    _ZdaPv _ZdaPvm _ZdaPvRKSt9nothrow_t _ZdaPvSt11align_val_t _ZdaPvmSt11align_val_t _ZdaPvSt11align_val_tRKSt9nothrow_t";
/// The own functions of jemalloc, also as Rust programs embed it, of tcmalloc, mimalloc and TBB.
const NATIVE: &str = "mallocx rallocx xallocx dallocx sdallocx \
    _rjem_malloc _rjem_calloc _rjem_realloc _rjem_free _rjem_mallocx _rjem_rallocx _rjem_sdallocx \
    tc_malloc tc_calloc tc_realloc tc_memalign tc_posix_memalign tc_valloc tc_pvalloc tc_new tc_newarray \
    tc_free tc_free_sized tc_delete tc_deletearray \
    mi_malloc mi_zalloc mi_calloc mi_mallocn mi_realloc mi_reallocn mi_rezalloc mi_malloc_small mi_zalloc_small \
    mi_malloc_aligned mi_zalloc_aligned mi_calloc_aligned mi_realloc_aligned mi_posix_memalign mi_strdup mi_strndup \
    mi_new mi_new_n mi_new_aligned mi_new_nothrow mi_heap_malloc mi_heap_zalloc mi_heap_calloc mi_heap_realloc \
    mi_heap_malloc_aligned mi_free mi_free_size mi_free_aligned mi_free_size_aligned mi_collect \
    scalable_malloc scalable_calloc scalable_realloc scalable_free scalable_posix_memalign \
    scalable_aligned_malloc scalable_aligned_realloc scalable_aligned_free";

/// A library that defines none of these has no allocator.
pub const TELLTALES: [&str; 6] =
    ["malloc", "_Znwm", "mallocx", "tc_malloc", "mi_malloc", "scalable_malloc"];

/// All their symbols. Of several for one function, the earliest is the one to report.
pub fn symbols() -> impl Iterator<Item = &'static str> + Clone {
    [STANDARD, OPERATORS, NATIVE].into_iter().flat_map(str::split_ascii_whitespace)
}

/// The name under which one of the [`symbols`] is reported.
pub fn name(symbol: &'static str) -> &'static str {
    match symbol.get(..4) {
        Some("_Znw") => "operator new",
        Some("_Zna") => "operator new[]",
        Some("_Zdl") => "operator delete",
        Some("_Zda") => "operator delete[]",
        _ => symbol.trim_start_matches("_rjem_"),
    }
}

/// Whether the function of this [`name`] does nothing when its first argument is null.
pub fn ignores_null(name: &str) -> bool {
    name.contains("free") || name.contains("delete")
}
