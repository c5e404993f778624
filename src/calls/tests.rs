use super::*;

#[test]
fn a_function_has_the_name_and_class_of_its_row() {
    let (alloc, lock) = (Class::Unsafe(Kind::Alloc), Class::Unsafe(Kind::Lock));
    assert_eq!(function("__libc_malloc"), Some(("malloc", alloc)));
    assert_eq!(function("_ZdlPvm"), Some(("operator delete", alloc)));
    assert_eq!(function("sem_post"), Some(("sem_post", Class::Harmless)));
    assert_eq!(function("sigprocmask"), Some(("sigprocmask", Class::Watched)));
    assert_eq!(function("GOMP_parallel_sections"), Some(("omp parallel", lock)));
    assert_eq!(function("memcpy"), None);
}

#[test]
fn a_lock_is_known_in_every_mangling() {
    let name = |symbol| blocking::find(symbol).map(|row| row.name);
    for symbol in [
        "_ZN3std4sync6poison5mutex14Mutex$LT$T$GT$4lock17hbf0debb9c69f23f5E",
        "_ZN3std4sync5mutex14Mutex$LT$T$GT$4lock17hbf0debb9c69f23f5E.llvm.123",
        "_RNvMNtNtNtNtCsjrHSEGnQ3l9_3std3sys4sync5mutex5futexNtB2_5Mutex14lock_contended",
        "_RNvMs5_NtNtNtCsjrHSEGnQ3l9_3std4sync6poison5mutexINtB5_5MutexINtNtCslNYArtu3iFV_5alloc3vec3VechEE4lockBb_",
    ] {
        assert_eq!(name(symbol), Some("std::sync::Mutex::lock"), "{symbol}");
    }
    assert_eq!(
        name(
            "_ZN78_$LT$parking_lot..raw_mutex..RawMutex$u20$as$u20$lock_api..mutex..RawMutex$GT$4lock17h0123456789abcdefE"
        ),
        Some("parking_lot::Mutex::lock")
    );
    assert_eq!(
        name("_ZNKSt10_Sp_atomicISt10shared_ptrIiEE13_Atomic_count4lockESt12memory_order"),
        Some("std::atomic<std::shared_ptr>")
    );
    for symbol in [
        "_ZN3std4sync6poison5mutex14Mutex$LT$T$GT$8try_lock17hbf0debb9c69f23f5E",
        "_ZN3std4sync6poison6rwlock15RwLock$LT$T$GT$3new17he9d89ed9d94ceb61E",
        "_RNvMNtNtNtNtCsjrHSEGnQ3l9_3std3sys4sync6rwlock5futexNtB2_6RwLock22wake_writer_or_readers",
        "_ZN5synth5Mutex4lock17hbf0debb9c69f23f5E",
    ] {
        assert_eq!(name(symbol), None, "{symbol}");
    }
}

#[test]
fn a_futex_call_is_a_lock_unless_it_only_wakes() {
    let futex = |operation: Option<i32>| system::kind("futex", |_| operation.map(|it| it as u64));
    assert_eq!(futex(Some(libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG)), Some(Kind::Wake));
    assert_eq!(futex(Some(libc::FUTEX_WAIT_BITSET)), Some(Kind::Lock));
    assert_eq!(futex(None), Some(Kind::Lock));
    assert_eq!(system::kind("getpid", |_| None), None);
    assert_eq!(system::kind("openat", |_| None), Some(Kind::Syscall));
}
