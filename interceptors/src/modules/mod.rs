//! The executable and its libraries: which are loaded, and which of their functions we take over.

mod allocators;
mod dynamic;
pub mod executable;
mod image;
mod overwrite;
pub mod patch;
pub mod probes;
mod realtime;
mod redirect;
mod registry;
mod search;
mod variables;

use std::ffi::CStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rtsan_core::channel::EntryId;
use rtsan_core::hash::{mix, mix_bytes};
use rtsan_core::record::{self, FileStamp, Location, Record};
use rtsan_core::symbolize::{self, Function, Identity};

use self::dynamic::Dynamic;
pub use self::image::Image;
pub use self::overwrite::overwrite;
pub use self::redirect::{EntryPoint, take_over_libc};
pub use self::registry::{
    address_key, all, current_address, each_loaded, find, find_or_discover, of_handle, update,
};
pub use self::search::{
    hidden_by_ours, in_libc, is_static_program, next_definition, we_precede_libc,
};
use crate::sync::{Lock, Once};
use crate::{arch, runtime};

const SONAME: &str = "librtsan.so";

/// One file at one address. It is never freed, but its image is only good while it is loaded.
pub struct Module {
    pub image: Image,
    dynamic: Dynamic,
    extent: Range<usize>,
    /// As the loader has it: empty for the executable.
    name: Vec<u8>,
    path: Once<Vec<u8>>,
    build_id: Vec<u8>,
    stamp: Once<Option<FileStamp>>,
    /// The same for every load of the file.
    identity: u64,
    entry: Once<Option<EntryId>>,
    hooked: AtomicBool,
    /// Bytes that we changed, and to what. If they change back, the file was loaded again.
    mark: Lock<Option<(usize, [u8; 4])>>,
    next: AtomicPtr<Module>,
}

impl Module {
    fn new(image: Image, name: &[u8]) -> Self {
        let section =
            image.segment(libc::PT_DYNAMIC).map_or(std::ptr::null(), |bytes| bytes.as_ptr().cast());
        let build_id = build_id(&image).to_vec();
        let module = Self {
            image,
            // SAFETY: the registry drops a module when it is unloaded.
            dynamic: unsafe { Dynamic::new(image.bias, section) },
            extent: image.extent(),
            name: name.to_vec(),
            path: Once::new(),
            identity: mix_bytes(mix_bytes(0, name), &build_id),
            build_id,
            stamp: Once::new(),
            entry: Once::new(),
            hooked: false.into(),
            mark: Lock::new(None),
            next: AtomicPtr::default(),
        };
        // Later the program may be in another folder, and the file may have been rebuilt.
        if !module.is_executable() {
            module.path();
            module.stamp();
        }
        module
    }

    /// The same for a load that differs from this one in nothing that we keep.
    fn load_key(&self) -> u64 {
        let load = (self.identity, self.image.bias, self.path.get(), self.stamp.get());
        BuildHasherDefault::<DefaultHasher>::new().hash_one(load)
    }

    pub fn is_hooked(&self) -> bool {
        self.hooked.load(Relaxed)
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
        self.dynamic.has_soname(SONAME)
    }

    pub fn is_glibc(&self) -> bool {
        search::is_glibc(&self.dynamic)
    }

    /// Whether the loader finds its symbols before libc's.
    fn precedes_libc(&self) -> bool {
        let mut earlier = all().take_while(|module| !search::is_libc(&module.dynamic));
        earlier.any(|module| std::ptr::eq(module, self))
    }

    pub fn contains(&self, address: usize) -> bool {
        self.extent.contains(&address)
    }

    pub fn path(&self) -> &[u8] {
        self.path.get_or_init(|| {
            let found = match self.name.as_slice() {
                [] => program_path(),
                name if name.contains(&b'/') => std::path::absolute(as_path(name)).ok(),
                // The vDSO, unless an empty entry in a search path stood for the working folder.
                name => std::path::absolute(as_path(name)).ok().filter(|path| path.exists()),
            };
            found.map_or_else(|| self.name.clone(), |path| path.into_os_string().into_vec())
        })
    }

    pub fn file(&self) -> &Path {
        as_path(self.path())
    }

    fn stamp(&self) -> Option<FileStamp> {
        let read = || self.file().metadata().ok().as_ref().map(FileStamp::from);
        *self.stamp.get_or_init(|| self.build_id.is_empty().then(read).flatten())
    }

    /// The address of a symbol that the module exports.
    pub fn symbol(&self, name: &str) -> Option<usize> {
        self.dynamic.find(name, None).map(|found| found.address())
    }

    /// Gives `visit` the address of each function in the module's file.
    pub fn functions(
        &self,
        debug_folder: Option<&Path>,
        mut visit: impl FnMut(usize, Function<'_>),
    ) -> Result<(), String> {
        let identity = Identity {
            path: self.file().into(),
            build_id: self.build_id.clone(),
            stamp: self.stamp(),
        };
        symbolize::functions(&identity, debug_folder, |function| {
            visit(self.image.bias.wrapping_add(function.offset as usize), function)
        })
    }

    /// Keeps it loaded for good, as the linker's `-z nodelete` does.
    pub fn pin(&self) {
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

    /// Remembers bytes that we have just changed.
    fn mark_at(&self, address: usize) {
        *self.mark.lock() = self.image.bytes_from(address).first_chunk().map(|&it| (address, it));
    }

    /// Its record in the channel. Must run privately.
    pub fn entry(&self) -> Option<EntryId> {
        *self.entry.get_or_init(|| {
            let path = if self.is_runtime_library() {
                record::Module::RUNTIME.as_bytes()
            } else {
                self.path()
            };
            let build_id = self.build_id.as_slice();
            let record = record::Module {
                path,
                bias: self.image.bias as u64,
                build_id,
                stamp: self.stamp(),
            };
            runtime::get()?
                .append(&Record::Module(record), std::iter::empty())
                .map(|entry| entry.id)
        })
    }
}

fn build_id(image: &Image) -> &'static [u8] {
    image.note(b"GNU", object::elf::NT_GNU_BUILD_ID.0).unwrap_or_default()
}

pub fn as_path(bytes: &[u8]) -> &Path {
    std::ffi::OsStr::from_bytes(bytes).as_ref()
}

/// Where `address` is, and a hash of that which stays the same if its module is loaded again.
/// Must run privately.
pub fn locate(address: usize) -> (Location, u64) {
    let Some((module, entry)) =
        find_or_discover(address).and_then(|module| Some((module, module.entry()?)))
    else {
        return (Location { module: None, offset: address as u64 }, address as u64);
    };
    let offset = (address - module.image.bias) as u64;
    (Location { module: Some(entry), offset }, mix(module.identity, offset))
}

/// The kernel's link is no use if the program was run from memory, or by the loader as a command.
fn program_path() -> Option<PathBuf> {
    // SAFETY: `AT_EXECFN` is null or a string that lives for good.
    let (has_own_loader, started_as) = unsafe {
        let name = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        (libc::getauxval(libc::AT_BASE) != 0, (!name.is_null()).then(|| CStr::from_ptr(name)))
    };
    let linked = std::env::current_exe().ok();
    if has_own_loader && linked.as_deref().is_some_and(Path::exists) {
        return linked;
    }
    let started_as = started_as.and_then(|name| std::path::absolute(as_path(name.to_bytes())).ok());
    // These would name the reader's own descriptors.
    let is_ours_only = |path: &Path| path.starts_with("/proc/self") || path.starts_with("/dev/fd");
    started_as.filter(|path| path.exists() && !is_ours_only(path)).or(linked)
}
