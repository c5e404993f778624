//! Tells the user's own frames from the code around them.

use std::sync::Arc;

use crate::finding::{Context, Finding, Frame, Module, Source};
use crate::pattern::{bare_name, thunk_target};
use crate::record::{self, Event};

// The lists are single strings, since each more costs a relocation in every checked process.
const GLIBC: &str = "libc libm libmvec libpthread libdl librt libutil libanl libresolv";
const LANGUAGE_LIBRARIES: &str = "libstdc++ libc++ libc++abi libgcc_s libunwind libatomic libasan \
    libtsan libubsan libjemalloc libtcmalloc libtcmalloc_minimal libmimalloc linux-vdso";
/// Parts of the paths of system and compiler headers, and of the standard libraries' sources.
const SYSTEM_SOURCES: &str = "/usr/include/ /usr/local/include/ /include/c++/ /lib/gcc/ \
    /lib/clang/ /libstdc++-v3/ /libcxx/ /libcxxabi/ /rustlib/src/ /rust/deps/ /usr/src/rustc-";
/// Code that generic or generated functions run on the user's behalf, wherever its lines are.
const ALLOCATOR_ENTRIES: &str =
    "operator new,operator delete,__rust_,__rustc::,__rdl_,__rg_,__clang_call_terminate";
const CPP_NAMESPACES: &str = "std:: __gnu_cxx:: __cxxabiv1:: __cxa_ __gthread_ _Unwind_";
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

    pub(crate) fn is_glibc(&self) -> bool {
        let library = self.library();
        library == "ld" || library.starts_with("ld-linux") || has(GLIBC, library)
    }

    pub(crate) fn is_runtime(&self) -> bool {
        self.path == record::Module::RUNTIME
    }

    fn is_installed(&self) -> bool {
        let path = self.path.strip_prefix("/usr").unwrap_or(&self.path);
        path.starts_with("/lib/") || path.starts_with("/lib64/")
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
        let ours = |name: &str| {
            name.trim_start_matches('<').starts_with("rtsan::") || name.starts_with("__rtsan")
        };
        let header =
            |file: &str| matches!(file.rsplit('/').next(), Some("rtsan.h" | "rtsan_interface.h"));
        self.module.as_ref().is_some_and(|module| module.is_runtime())
            || self.function.as_deref().is_some_and(ours)
            || self.source.as_ref().is_some_and(|source| header(&source.file))
    }

    /// Whether this is ours, or belongs to libc, a language's standard library or an allocator.
    pub fn is_system(&self) -> bool {
        let name = self.function.as_deref().unwrap_or_default();
        let in_library = self
            .module
            .as_ref()
            .is_some_and(|module| module.is_glibc() || has(LANGUAGE_LIBRARIES, module.library()));
        // Users have namespaces called `core` too, so the name decides only if the path cannot.
        let by_origin =
            || self.source.as_ref().map_or_else(|| is_standard_name(name), Source::is_system);
        in_library
            || self.is_ours()
            || ALLOCATOR_ENTRIES.split(',').any(|start| name.starts_with(start))
            || by_origin()
    }

    fn is_named(&self, name: &str) -> bool {
        self.function.as_deref().is_some_and(|own| own == name || thunk_target(own) == Some(name))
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
    // In `<T as alloc::Trait>::method`, a type without a path is the trait's own crate's.
    let owner = match name.trim_start_matches(['<', '&']).split_once(" as ") {
        Some((own_type, of_trait)) if !own_type.contains("::") => of_trait,
        _ => name.trim_start_matches(['<', '&']),
    };
    starts(owner, RUST_CRATES) || starts(owner, CPP_NAMESPACES)
}

impl Finding {
    /// The frames from the caller of the intercepted function out to the context's own function,
    /// as far as the stack shows where that is.
    pub fn frames_in_context(&self) -> &[Arc<Frame>] {
        let frames = self.stack.get(usize::from(self.event == Event::LibraryCall)..);
        let frames = frames.unwrap_or_default();
        let first = frames.iter().position(|frame| !frame.is_system()).unwrap_or(frames.len());
        // We are what calls a callback that we detected.
        let wrapper = frames[first..].iter().position(|frame| frame.is_ours());
        let frames = &frames[..wrapper.map_or(frames.len(), |at| first + at)];
        let Some(context) = &self.context else { return frames };
        let in_file = |frame: &Arc<Frame>| frame.is_in(context.file.as_deref());
        let named = |frame: &Arc<Frame>| frame.is_named(&context.name);
        let last = frames.iter().rposition(named).or_else(|| frames.iter().rposition(in_file));
        &frames[..last.map_or(frames.len(), |at| at + 1)]
    }

    /// The frames that surely stay the same throughout one call of the context.
    pub fn frames_outside_context(&self) -> &[Arc<Frame>] {
        let context = self.context.as_ref().filter(|context| context.api != Context::THREAD);
        let Some(context) = context else { return &[] };
        let named = |frame: &Arc<Frame>| frame.is_named(&context.name);
        // An annotated context may outlast the function that entered it.
        let is_callback = context.api != record::Context::ANNOTATED;
        let in_file = |frame: &Arc<Frame>| is_callback && frame.is_in(context.file.as_deref());
        let last = self.stack.iter().rposition(named);
        let last = last.or_else(|| self.stack.iter().rposition(in_file));
        let frames = last.map_or(&[][..], |at| &self.stack[at..]);
        // A function has the same address as those that it was inlined into.
        frames.iter().position(|frame| !frame.inlined).map_or(&[], |at| &frames[at + 1..])
    }

    /// The innermost frame that the user can change, which `SUMMARY` names.
    pub fn user_frame(&self) -> Option<&Arc<Frame>> {
        let frames = self.frames_in_context();
        self.user_frames()
            .next()
            .or_else(|| frames.iter().find(|frame| !frame.is_system()))
            .or_else(|| {
                frames.iter().rfind(|frame| !frame.is_ours()).filter(|_| self.context.is_some())
            })
            .or_else(|| frames.iter().find(|frame| !frame.is_ours()))
            .or(self.stack.first())
    }

    /// The frame with the mistake in it. That is the user's frame, unless that is a marked function:
    /// its stack starts inside it, but the mistake is the call.
    pub fn call_site(&self) -> Option<&Arc<Frame>> {
        let in_marked =
            |frame| self.event == Event::BlockingCall && self.stack.first() == Some(frame);
        self.user_frames().find(|&frame| !in_marked(frame)).or_else(|| self.user_frame())
    }

    /// Frames with the user's source, or in the context's own file, innermost first.
    pub(crate) fn user_frames(&self) -> impl Iterator<Item = &Arc<Frame>> {
        let file = self.context.as_ref().and_then(|context| context.file.as_deref());
        self.frames_in_context().iter().filter(move |frame| {
            let installed = frame.module.as_ref().is_none_or(|module| module.is_installed());
            let own = match &frame.source {
                Some(source) if source.file.contains("/registry/src/") => false,
                Some(_) => !installed || frame.is_in(file),
                None => frame.is_in(file),
            };
            // An allocator in the executable has a frame of its own under ours.
            let intercepted =
                self.event == Event::LibraryCall && frame.function.as_ref() == Some(&self.function);
            own && !intercepted && !frame.implicit && !frame.is_system()
        })
    }
}

#[cfg(test)]
mod tests;
