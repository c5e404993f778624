//! Finds the module that does the work, on a stack with no frame that is surely the user's.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use super::Blame;
use super::origins::mentions_framework;
use crate::finding::{Frame, Module};
use crate::pattern::{abridged, bare_name};

/// How the names start of libraries that only carry other code's threads, locks and audio.
const CARRIERS: &str = "libglib libgobject libgio libgthread libsigc libQt libboost_ libtbb libgomp \
    libomp. libiomp libffi libasound libpulse libjack. libjackserver libpipewire libspa- \
    libportaudio librtaudio libSDL";
/// Words in the names of functions that only wrap a lock or an allocation.
const WRAPPER_WORDS: &str = "lock unlock locker mutex critical spinlock rwlock semaphore guard \
    alloc allocate allocator deallocate malloc calloc realloc free heap";

impl Module {
    /// Whether it is where the system's packages are installed.
    pub fn is_installed(&self) -> bool {
        let path = self.path.strip_prefix("/usr").unwrap_or(&self.path);
        let folders = ["/lib/", "/lib64/", "/libexec/", "/bin/", "/sbin/", "/games/"];
        folders.iter().any(|folder| path.starts_with(folder))
    }

    pub(super) fn is_third_party(&self) -> bool {
        self.is_installed() || self.is_carrier()
    }

    pub(super) fn is_carrier(&self) -> bool {
        CARRIERS.split(' ').any(|start| self.file_name().starts_with(start))
    }

    /// Whether it is a library in the folder that all programs share.
    fn is_shared(&self) -> bool {
        let folder = Path::new(&self.path).parent().and_then(|it| it.file_name()?.to_str());
        let is_common = |name: &str| ["lib", "lib64"].contains(&name) || name.contains("-linux-");
        self.is_installed() && folder.is_some_and(is_common)
    }
}

/// What a frame is a part of. Of these, the first that is on the stack is blamed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// Code that is not installed, and so may be the user's.
    Unknown,
    /// A framework, an installed program, or a library in that program's own folder.
    Program,
    SharedLibrary,
    Carrier,
}

fn part(frame: &Frame) -> Option<Part> {
    let is_marked = frame.third_party().is_some();
    match frame.module.as_deref() {
        _ if frame.is_system() && !is_marked && !may_hold_users_lambda(frame) => None,
        Some(module) if module.is_carrier() => Some(Part::Carrier),
        Some(module) if module.is_shared() => Some(Part::SharedLibrary),
        Some(module) if module.is_installed() => Some(Part::Program),
        _ if is_marked => Some(Part::Program),
        _ => Some(Part::Unknown),
    }
}

/// Without -g, a lambda that was inlined into `std::function` shows only in that template's name.
fn may_hold_users_lambda(frame: &Frame) -> bool {
    let name = frame.function.as_deref().unwrap_or_default();
    frame.source.is_none()
        && (name.contains("lambda") || name.contains("$_"))
        && !mentions_framework(name)
        && frame.module.as_deref().is_some_and(|it| !it.is_system() && !it.is_third_party())
}

/// None if all `frames` are the system's.
pub(super) fn worker(frames: &[Arc<Frame>]) -> Option<Blame<'_>> {
    let mut parts = Vec::from_iter(frames.iter().filter_map(|it| Some((it, part(it)?))));
    // A library where the callback or thread starts, such as an audio back end, has no more claim
    // than those that it calls.
    let start = parts.iter().rfind(|(_, part)| *part != Part::Carrier).map(|&(frame, _)| frame);
    let is_library =
        |it: &&Arc<Frame>| it.module.as_ref().is_some_and(|it| it.path.contains(".so"));
    let start = start.filter(is_library).filter(|frame| frame.third_party().is_none());
    for (frame, part) in &mut parts {
        if *part == Part::Program && start.is_some_and(|start| frame.shares_module_with(start)) {
            *part = Part::SharedLibrary;
        }
    }
    let best = parts.iter().map(|&(_, part)| part).min()?;
    let rivals = Vec::from_iter(parts.iter().filter(|it| it.1 == best).map(|it| it.0));
    // A trampoline has a frame or two, and so has a helper. The work has many.
    let depth = |frame: &Frame| {
        let is_start = start.is_some_and(|start| frame.shares_module_with(start));
        let own = rivals.iter().filter(|it| !it.inlined && it.shares_module_with(frame));
        own.count().saturating_sub(usize::from(is_start))
    };
    let runs = rivals.chunk_by(|one, other| one.shares_module_with(other));
    let deepest = runs.map(|run| run[0]).min_by_key(|frame| Reverse(depth(frame)))?;
    // A module's own code comes before the templates that it uses.
    let own = rivals.iter().filter(|it| Arc::ptr_eq(it, deepest) || it.shares_module_with(deepest));
    let frame = *own.min_by_key(|it| (it.third_party().is_some(), is_wrapper(it)))?;
    let library = frame.module.as_deref().filter(|module| module.is_third_party());
    let third_party = library.map(Module::unversioned_name).or(frame.third_party());
    Some(Blame { frame: Some(frame), third_party })
}

/// Every lock of a library goes through the same wrapper, which thus tells none from another.
fn is_wrapper(frame: &Frame) -> bool {
    let name = abridged(bare_name(frame.function.as_deref().unwrap_or_default()), "");
    let mut spaced = String::new();
    for letter in name.chars() {
        spaced.extend(letter.is_ascii_uppercase().then_some(' '));
        spaced.push(letter.to_ascii_lowercase());
    }
    let mut words = spaced.split(|letter: char| !letter.is_ascii_alphabetic());
    words.any(|word| WRAPPER_WORDS.split(' ').any(|listed| listed == word))
}
