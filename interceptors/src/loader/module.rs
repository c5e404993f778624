//! What we keep of a module, and the view of its memory while it is loaded.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::{Deref, Range};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::hash::mix_bytes;
use rtsan_core::record::FileStamp;
use rtsan_core::symbolize::Identity;

use super::dynamic::Dynamic;
use super::image::Image;
use super::search;
use crate::sys::list::Link;
use crate::sys::sync::{Lock, Once, Torn};
use crate::sys::{Private, Untrapped, arch, as_path, probe, text};

pub const SONAME: &str = "librtsan.so";

/// One file at one address. It is never freed.
pub struct Module {
    /// These two point into the module, and leave this file only inside a [`Loaded`].
    image: Image<'static>,
    dynamic: Dynamic<'static>,
    /// A copy of the program headers, which tells whether the module is still there.
    headers: Vec<u8>,
    extent: Range<usize>,
    code: Vec<Range<usize>>,
    origin: Origin,
    /// As the loader has it: empty for the executable.
    name: Vec<u8>,
    path: Once<Vec<u8>>,
    build_id: Vec<u8>,
    stamp: Once<Option<FileStamp>>,
    /// The same for every load of the file.
    pub identity: u64,
    hooked: AtomicBool,
    /// Bytes that we changed, and to what. If they change back, the file was loaded again.
    mark: Lock<Option<(usize, [u8; 4])>>,
    pub(super) next: Link<Module>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Glibc,
    Loader,
    Vdso,
    RuntimeLibrary,
    /// It holds the runtime of another sanitizer.
    Sanitizer,
    Other,
}

/// A module whose memory stays mapped for `'a`.
#[derive(Clone, Copy)]
pub struct Loaded<'a> {
    pub module: &'static Module,
    pub image: Image<'a>,
    pub dynamic: &'a Dynamic<'a>,
}

impl Deref for Loaded<'_> {
    type Target = Module;

    fn deref(&self) -> &Module {
        self.module
    }
}

impl Loaded<'_> {
    /// The address of a symbol that the module exports.
    pub fn symbol(&self, name: &str) -> Option<usize> {
        self.dynamic.find(name, None).map(|found| found.address())
    }

    /// Whether it is one of the system's shared libraries, as opposed to a program or a plugin.
    pub fn is_system_library(&self, private: &Private) -> bool {
        let folders = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
        self.dynamic.has_any_soname() && folders.iter().any(|it| self.path(private).starts_with(it))
    }

    /// Remembers bytes that we have just changed.
    pub fn mark_at(&self, private: &Private, address: usize) {
        let bytes = self.image.bytes_from(address).first_chunk();
        *self.mark.lock(private).unwrap_or_else(Torn::keep) = bytes.map(|&it| (address, it));
    }
}

impl Module {
    pub(super) fn new(image: Image<'_>, name: &[u8]) -> Self {
        // SAFETY: `assume_loaded` gives it a true lifetime again.
        let image = unsafe { std::mem::transmute::<Image<'_>, Image<'static>>(image) };
        let section = image.segment(libc::PT_DYNAMIC).map_or(std::ptr::null(), <[u8]>::as_ptr);
        // SAFETY: as above.
        let dynamic = unsafe { Dynamic::new(image.bias, section.cast()) };
        let build_id = image.build_id().to_vec();
        let module = Self {
            image,
            dynamic,
            headers: image.header_bytes().to_vec(),
            extent: image.extent(),
            code: image.code().collect(),
            origin: Origin::of(&dynamic),
            name: name.to_vec(),
            path: Once::new(),
            identity: mix_bytes(mix_bytes(0, name), &build_id),
            build_id,
            stamp: Once::new(),
            hooked: false.into(),
            mark: Lock::new(None),
            next: Link::new(),
        };
        // Later the program may be in another folder, and the file may have been rebuilt.
        if !module.is_executable() {
            module.stamp();
        }
        module
    }

    /// # Safety
    /// The module stays loaded for `'a`.
    pub(super) unsafe fn assume_loaded<'a>(&'static self) -> Loaded<'a> {
        Loaded { module: self, image: self.image, dynamic: &self.dynamic }
    }

    /// glibc unloads modules of its own, such as those of `iconv`, without our hearing of it.
    pub(super) fn is_still_mapped(&self, untrapped: &Untrapped) -> bool {
        let headers = self.image.header_bytes().as_ptr_range();
        let ends = [headers.start.addr(), headers.end.addr() - 1];
        self.origin != Origin::Other
            || self.is_executable()
            || (ends.into_iter().all(|end| probe::is_readable(untrapped, end))
                && self.image.header_bytes() == self.headers)
    }

    /// Whether `image`, which the loader lists under `name`, is still this load of this module.
    pub(super) fn is_same(&self, private: &Private, image: Image<'_>, name: &[u8]) -> bool {
        let is_marked = |(at, bytes): (usize, [u8; 4])| image.bytes_from(at).starts_with(&bytes);
        self.bias() == image.bias
            && self.name == name
            && self.build_id == image.build_id()
            && self.headers == image.header_bytes()
            && self.mark.lock(private).unwrap_or_else(Torn::keep).is_none_or(is_marked)
    }

    pub(super) fn start_afresh(&self, private: &Private) {
        *self.mark.lock(private).unwrap_or_else(Torn::keep) = None;
        self.hooked.store(false, Relaxed);
        self.next.set(None);
    }

    /// The same for a load that differs from this one in nothing that we keep.
    pub fn load_key(&self) -> u64 {
        let place = (self.bias(), self.image.header_bytes().as_ptr());
        let load = (self.identity, place, self.path.get(), self.stamp.get());
        BuildHasherDefault::<DefaultHasher>::new().hash_one(load)
    }

    /// What the loader added to the file's addresses.
    pub fn bias(&self) -> usize {
        self.image.bias
    }

    pub fn extent(&self) -> Range<usize> {
        self.extent.clone()
    }

    pub fn contains(&self, address: usize) -> bool {
        self.extent.contains(&address)
    }

    pub fn code(&self) -> &[Range<usize>] {
        &self.code
    }

    pub fn is_code(&self, address: usize) -> bool {
        self.code.iter().any(|code| code.contains(&address))
    }

    pub fn is_hooked(&self) -> bool {
        self.hooked.load(Relaxed)
    }

    /// Whether the caller is the first to hook this load of the module.
    pub fn claim_hooking(&self) -> bool {
        !self.is_hooked() && !self.hooked.swap(true, Relaxed)
    }

    pub fn is_executable(&self) -> bool {
        self.name.is_empty()
    }

    /// Whether this very code is in it.
    pub fn is_ours(&self) -> bool {
        self.contains((&raw const arch::__rtsan_stub_0).addr())
    }

    /// Whether it is a `librtsan.so`, as opposed to a program or plugin that links `librtsan.a`.
    pub fn is_runtime_library(&self) -> bool {
        self.origin == Origin::RuntimeLibrary
    }

    pub fn is_glibc(&self) -> bool {
        self.origin == Origin::Glibc
    }

    /// Whether it is glibc, the loader, the vDSO or a `librtsan.so`, and so holds none of the program's code.
    pub fn is_beneath_program(&self) -> bool {
        matches!(
            self.origin,
            Origin::Glibc | Origin::Loader | Origin::Vdso | Origin::RuntimeLibrary
        )
    }

    pub fn holds_other_sanitizer(&self) -> bool {
        self.origin == Origin::Sanitizer
    }

    /// The last part of the name under which it was loaded.
    pub fn file_name(&self) -> &[u8] {
        self.name.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    pub fn path(&self, _: &Private) -> &Path {
        as_path(self.path_bytes())
    }

    fn path_bytes(&self) -> &[u8] {
        self.path.get_or_init(|| {
            let found = match self.name.as_slice() {
                [] => program_path(),
                _ if self.origin == Origin::Vdso => None,
                name => std::path::absolute(as_path(name)).ok(),
            };
            found.map_or_else(|| self.name.clone(), |path| path.into_os_string().into_vec())
        })
    }

    fn stamp(&self) -> Option<FileStamp> {
        let path = as_path(self.path_bytes());
        let read = || path.metadata().ok().as_ref().map(FileStamp::from);
        *self.stamp.get_or_init(|| self.build_id.is_empty().then(read).flatten())
    }

    /// What tells its file from any other.
    pub fn file(&self, private: &Private) -> Identity {
        let (path, build_id) = (self.path(private).into(), self.build_id.clone());
        Identity { path, build_id, stamp: self.stamp() }
    }

    /// Keeps it loaded for good, as the linker's `-z nodelete` does.
    pub fn pin(&self, _: &Private) {
        let name = [self.name.as_slice(), b"\0"].concat();
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: the name is terminated, and with these flags nothing new is loaded.
        if unsafe { libc::dlopen(name.as_ptr().cast(), flags) }.is_null() {
            // Before glibc 2.34, this call also keeps `--as-needed` from dropping libdl, all of whose
            // other functions the static library defines.
            // SAFETY: it only takes away an error that is not the program's.
            unsafe { libc::dlerror() };
        }
    }
}

impl Origin {
    fn of(symbols: &Dynamic<'_>) -> Self {
        if symbols.has_soname(SONAME) {
            Self::RuntimeLibrary
        } else if search::is_glibc(symbols) {
            Self::Glibc
        } else if symbols.defines("_rtld_global") {
            Self::Loader
        } else if symbols.defines(arch::VDSO_SYMBOL) {
            Self::Vdso
        } else if ["__asan_init", "__tsan_init", "__msan_init"].iter().any(|it| symbols.defines(it))
        {
            Self::Sanitizer
        } else {
            Self::Other
        }
    }
}

/// The kernel's link is no use if the program was run from memory, or by the loader as a command.
fn program_path() -> Option<PathBuf> {
    // SAFETY: `AT_EXECFN` is null or a string that lives for good.
    let (has_own_loader, started_as) = unsafe {
        (libc::getauxval(libc::AT_BASE) != 0, text(libc::getauxval(libc::AT_EXECFN) as *const _))
    };
    let linked = std::env::current_exe().ok();
    if has_own_loader && linked.as_deref().is_some_and(Path::exists) {
        return linked;
    }
    let started_as = std::path::absolute(as_path(started_as)).ok();
    // These would name the reader's own descriptors.
    let is_ours_only = |path: &Path| path.starts_with("/proc/self") || path.starts_with("/dev/fd");
    started_as.filter(|path| path.exists() && !is_ours_only(path)).or(linked)
}
