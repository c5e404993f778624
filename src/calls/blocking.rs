//! Well-known functions that can block without calling libc, or that do so only when contended.

use crate::kind::Kind;
use crate::pattern::plain_path;
use crate::symbolize::demangle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// What a report calls it.
    pub name: &'static str,
    pub kind: Kind,
}

/// The name of the row for Rust's condition variable, which can be a thread's wait for work.
pub const RUST_CONDITION: &str = "std::sync::Condvar::wait";
/// The same for its channel, which takes a mutex on its way to waiting.
pub const RUST_CHANNEL: &str = "std::sync::mpsc::Receiver::recv";

/// C and C++ functions: the kind, the name and the symbols. It is one string, since each more
/// costs a relocation in every checked process.
const BY_SYMBOL: &str = "\
lock,juce::SpinLock::enter,_ZNK4juce8SpinLock5enterEv
lock,std::atomic<std::shared_ptr>,_ZNSt10_Sp_lockerC1EPKv _ZNSt10_Sp_lockerC2EPKv \
    _ZNSt10_Sp_lockerC1EPKvS1_ _ZNSt10_Sp_lockerC2EPKvS1_ _ZNSt3__18__sp_mut4lockEv
lock,omp parallel,GOMP_parallel GOMP_parallel_start GOMP_parallel_loop_static \
    GOMP_parallel_loop_dynamic GOMP_parallel_loop_guided GOMP_parallel_loop_runtime \
    GOMP_parallel_loop_nonmonotonic_dynamic GOMP_parallel_loop_nonmonotonic_guided \
    GOMP_parallel_loop_nonmonotonic_runtime GOMP_parallel_loop_maybe_nonmonotonic_runtime \
    GOMP_parallel_sections GOMP_parallel_reductions __kmpc_fork_call
lock,omp critical,GOMP_critical_start GOMP_critical_name_start __kmpc_critical
lock,omp_set_lock,omp_set_lock omp_set_nest_lock
alloc,tbb::allocate_memory,_ZN3tbb6detail2r115allocate_memoryEm
alloc,tbb::deallocate_memory,_ZN3tbb6detail2r117deallocate_memoryEPv
alloc,tbb::cache_aligned_allocate,_ZN3tbb6detail2r122cache_aligned_allocateEm
alloc,tbb::cache_aligned_deallocate,_ZN3tbb6detail2r124cache_aligned_deallocateEPv";

/// Locks whose symbols hold a hash or a type: the name, how the path starts, the type, and the
/// methods. Modules between the start and the type differ from one release to the next.
const BY_PATH: &str = "\
std::sync::Mutex::lock,std::,Mutex,lock lock_contended
std::sync::RwLock::read,std::,RwLock,read read_contended
std::sync::RwLock::write,std::,RwLock,write write_contended
std::sync::Condvar::wait,std::sys::,Condvar,wait wait_timeout
std::sync::mpsc::Receiver::recv,std::sync::mp,Receiver,recv recv_timeout recv_deadline
std::sync::mpsc::Receiver::recv,std::sync::mpmc::,Channel,recv
parking_lot::Mutex::lock,parking_lot::,RawMutex,lock lock_slow
parking_lot::RwLock::read,parking_lot::,RawRwLock,lock_shared lock_shared_slow lock_upgradable lock_upgradable_slow
parking_lot::RwLock::write,parking_lot::,RawRwLock,lock_exclusive lock_exclusive_slow
std::atomic<std::shared_ptr>,std::_Sp_atomic,_Atomic_count,lock";

/// A symbol that [`BY_PATH`] can match starts in one of these ways, and holds one of these types.
const PATH_STARTS: [&str; 5] =
    ["_ZN3std3sys", "_ZN3std4sync", "_ZN11parking_lot", "_RNv", "_ZNKSt10_Sp_atomic"];
const PATH_TYPES: [&str; 6] =
    ["Receiver", "Channel", "Mutex", "RwLock", "Condvar", "_Atomic_count"];

/// The symbols that can be looked up by name.
pub fn symbols() -> impl Iterator<Item = (&'static str, Row)> {
    BY_SYMBOL.lines().filter_map(fields).flat_map(|[kind, name, symbols]| {
        let row = Row { name, kind: kind.parse().unwrap_or(Kind::Blocking) };
        symbols.split_ascii_whitespace().map(move |symbol| (symbol, row))
    })
}

/// Whether the text that starts with a symbol is worth giving to [`find_by_path`].
#[inline]
pub fn may_have_path(onward: &[u8]) -> bool {
    // The old mangling of a trait's method starts with the length of all of `<Type as Trait>`.
    let is_of_trait = || onward.get(5..).is_some_and(|rest| rest.starts_with(b"_$LT$parking_lot"));
    PATH_STARTS.iter().any(|start| onward.starts_with(start.as_bytes())) || is_of_trait()
}

/// A second test that is far quicker than demangling.
pub fn names_a_lock(symbol: &str) -> bool {
    PATH_TYPES.iter().any(|it| symbol.contains(it))
        && ["lock", "read", "write", "wait", "recv"].iter().any(|it| symbol.contains(it))
}

pub fn find_by_path(symbol: &str) -> Option<Row> {
    if !may_have_path(symbol.as_bytes()) || !names_a_lock(symbol) {
        return None;
    }
    let path = plain_path(&demangle(symbol));
    let mut parts = path.rsplit("::");
    let (method, owner) = (parts.next()?, parts.next()?);
    BY_PATH.lines().filter_map(fields).find_map(|[name, start, own_type, methods]| {
        (path.starts_with(start) && owner == own_type && methods.split(' ').any(|it| it == method))
            .then_some(Row { name, kind: Kind::Lock })
    })
}

pub fn find(symbol: &str) -> Option<Row> {
    let by_symbol = symbols().find(|&(known, _)| known == symbol).map(|(_, row)| row);
    by_symbol.or_else(|| find_by_path(symbol))
}

fn fields<const N: usize>(line: &str) -> Option<[&str; N]> {
    let mut fields = line.split(',');
    let all = std::array::from_fn(|_| fields.next().unwrap_or_default());
    fields.next().is_none().then_some(all)
}
