//! Knows the code that every program runs on: libc, the languages' libraries, allocators and
//! sanitizers. No finding is theirs.

use crate::finding::{Frame, Module, Owner, Source};
use crate::pattern::bare_name;
use crate::record;

// The lists are single strings, since each more costs a relocation in every checked process.
const GLIBC: &str = "libc libm libmvec libpthread libdl librt libutil libanl libresolv";
const LANGUAGE_LIBRARIES: &str = "libstdc++ libc++ libc++abi libgcc_s libunwind libatomic libasan \
    libtsan liblsan libhwasan libubsan libjemalloc libtcmalloc libtcmalloc_minimal libmimalloc linux-vdso";
/// Parts of the paths of system and compiler headers, and of the standard libraries' sources.
const SYSTEM_SOURCES: &str = "/usr/include/ /usr/local/include/ /include/c++/ /lib/gcc/ \
    /lib/clang/ /libstdc++-v3/ /libcxx/ /libcxxabi/ /libsanitizer/ /compiler-rt/ /rustlib/src/ /rust/deps/ /usr/src/rustc-";
/// Code that generic or generated functions run on the user's behalf, wherever its lines are.
const ALLOCATOR_ENTRIES: &str =
    "operator new,operator delete,__rust_,__rustc::,__rdl_,__rg_,__clang_call_terminate";
const CPP_NAMESPACES: &str = "std:: __gnu_cxx:: __cxxabiv1:: __cxa_ __gthread_ _Unwind_";
const SANITIZER_NAMES: &str = "__interceptor_ ___interceptor_ __asan __tsan __msan __lsan \
    __hwasan __ubsan __sanitizer";
const RUST_CRATES: &str = "std:: core:: alloc:: hashbrown::";

impl Module {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// `libc` for `libc.so.6` and for `libc-2.28.so`.
    fn library(&self) -> &str {
        let Some((stem, _)) = self.file_name().split_once(".so") else { return "" };
        stem.split_once("-2.").map_or(stem, |(name, _)| name)
    }

    pub fn is_glibc(&self) -> bool {
        let library = self.library();
        library == "ld" || library.starts_with("ld-linux") || has(GLIBC, library)
    }

    pub(crate) fn is_runtime(&self) -> bool {
        self.path == record::Module::RUNTIME
    }

    /// `libfftw3f.so` for `libfftw3f.so.3.6.10`.
    pub(crate) fn unversioned_name(&self) -> &str {
        let name = self.file_name();
        name.find(".so.").map_or(name, |at| &name[..at + ".so".len()])
    }

    /// Whether this is our runtime, libc, a language's library, an allocator or a sanitizer.
    pub fn is_system(&self) -> bool {
        let library = self.library();
        self.is_runtime()
            || self.is_glibc()
            || has(LANGUAGE_LIBRARIES, library)
            || library.starts_with("libclang_rt.")
    }
}

impl Source {
    pub(crate) fn is_system(&self) -> bool {
        self.file.starts_with("/rustc/")
            || SYSTEM_SOURCES.split(' ').any(|part| self.file.contains(part))
    }
}

impl Frame {
    /// Whether this is the sanitizer's own code: the runtime, the Rust crate or the header.
    pub fn is_ours(&self) -> bool {
        if self.owner == Some(Owner::User) {
            return false;
        }
        let ours = |name: &str| {
            name.trim_start_matches('<').starts_with("rtsan::") || name.starts_with("__rtsan")
        };
        let header =
            |file: &str| matches!(file.rsplit('/').next(), Some("rtsan.h" | "rtsan_interface.h"));
        self.module.as_ref().is_some_and(|module| module.is_runtime())
            || self.function.as_deref().is_some_and(ours)
            || self.source.as_ref().is_some_and(|source| header(&source.file))
    }

    /// Whether this is ours, or belongs to libc, a language's standard library, an allocator
    /// or another sanitizer.
    pub fn is_system(&self) -> bool {
        // Only a frame that failed the searches below can have this owner.
        if self.owner == Some(Owner::User) {
            return false;
        }
        let name = self.function.as_deref().unwrap_or_default();
        // Users have namespaces called `core` too, so the name decides only if the path cannot.
        let by_origin =
            || self.source.as_ref().map_or_else(|| is_standard_name(name), Source::is_system);
        self.module.as_deref().is_some_and(Module::is_system)
            || self.is_sanitizers()
            || self.is_ours()
            || ALLOCATOR_ENTRIES.split(',').any(|start| name.starts_with(start))
            || by_origin()
    }

    /// Whether the name is one from a sanitizer's runtime, which Clang links into the program.
    pub(super) fn is_sanitizers(&self) -> bool {
        let name = self.function.as_deref().unwrap_or_default();
        name.starts_with("__") && SANITIZER_NAMES.split(' ').any(|start| name.starts_with(start))
    }

    pub(crate) fn is_in(&self, file: Option<&str>) -> bool {
        file.is_some() && self.module.as_ref().map(|module| module.path.as_str()) == file
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_standard_name(name: &str) -> bool {
    let starts = |name: &str, list: &str| list.split(' ').any(|start| name.starts_with(start));
    let bare = bare_name(name);
    if bare.len() < name.len() && name.contains('(') {
        return starts(bare, CPP_NAMESPACES);
    }
    let is_standard = |path| starts(path, RUST_CRATES) || starts(path, CPP_NAMESPACES);
    // Only Rust's library can give a slice or a `str` methods of its own.
    let is_built_in = |path| starts(path, "<[ str::");
    let Some((own_type, of_trait)) = name.strip_prefix('<').and_then(|it| it.split_once(" as "))
    else {
        return is_built_in(name) || is_standard(name.trim_start_matches(['<', '&']));
    };
    // In `<T as Trait>::method`, a type without a path is the trait's own crate's. The v0 mangling
    // fills in `T`, even for the traits that `alloc` implements for every type.
    let is_for_any_type = is_built_in(of_trait)
        || (of_trait.starts_with("alloc::") && !of_trait.starts_with("alloc::task::"));
    let own_type = own_type.trim_start_matches(['<', '&']);
    is_for_any_type || is_standard(if own_type.contains("::") { own_type } else { of_trait })
}
