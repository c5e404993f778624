//! How a module reaches other code: the libraries that it links, and its calls through pointers.

use std::path::Path;

use object::read::elf::{Dyn, ElfFile64, ProgramHeader};
use object::{NativeEndian, Object, ObjectSegment, elf};

use super::Identity;
use super::elf::Store;
use super::locate::Locator;
use super::mapping::Mapping;

#[derive(Default)]
pub(crate) struct Linkage {
    /// Its file's name and its `SONAME`. Empty for a program.
    names: Vec<Vec<u8>>,
    /// The file names of the libraries that it links.
    needed: Vec<Vec<u8>>,
}

impl Linkage {
    pub(crate) fn of(binary: &Binary, module: &Identity) -> Option<Self> {
        binary.read(|binary| {
            let (sections, bytes) = (binary.elf_section_table(), binary.data());
            let (entries, strings) = sections.dynamic(NativeEndian, bytes).ok()??;
            let strings = sections.strings(NativeEndian, bytes, strings).ok()?;
            let names = |tag| {
                let entries = entries.iter().filter(move |it| it.d_tag(NativeEndian) == tag);
                let paths = entries.filter_map(|entry| entry.string(NativeEndian, strings).ok());
                paths.filter_map(|path| Some(path.rsplit(|&byte| byte == b'/').next()?.to_vec()))
            };
            let mut headers = binary.elf_program_headers().iter();
            let is_program = headers.any(|header| header.p_type(NativeEndian) == elf::PT_INTERP);
            let file_name = module.path.file_name()?.as_encoded_bytes().to_vec();
            let own = names(elf::DT_SONAME).chain([file_name]).filter(|_| !is_program);
            Some(Self { names: own.collect(), needed: names(elf::DT_NEEDED).collect() })
        })
    }

    /// Whether `caller` has loaded this by itself, and not as a library, which has a version.
    pub(crate) fn is_plugin_of(&self, caller: &Self) -> bool {
        let is_versioned = |name: &Vec<u8>| name.windows(4).any(|part| part == b".so.");
        !self.names.is_empty()
            && !self.names.iter().any(|name| is_versioned(name) || caller.needed.contains(name))
    }
}

type OpenFile<'a> = Option<(&'a Mapping, ElfFile64<'a, NativeEndian>)>;

self_cell::self_cell! {
    /// The file that a module was loaded from, if that is still there.
    pub(crate) struct Binary {
        owner: Store,
        #[not_covariant]
        dependent: OpenFile,
    }
}

impl Binary {
    pub(crate) fn open(module: &Identity) -> Self {
        Self::new(Store::default(), |store| {
            let locator = Locator { store, debug_folder: Path::new(""), download: None };
            locator.binary(module).ok().map(|binary| (binary.mapping, binary.file))
        })
    }

    /// Whether the call whose last byte is at `address` has its target in a register or an object.
    pub(crate) fn calls_pointer(&self, address: u64) -> bool {
        let read = |binary: &ElfFile64<'_, NativeEndian>| {
            let start = address.checked_sub(5)?;
            let code = binary.segments().find_map(|it| it.data_range(start, 6).ok()?)?;
            Some(match *code {
                // BLR
                [_, _, low, middle, 0x3f, 0xd6] if cfg!(target_arch = "aarch64") => {
                    low & 0x1f == 0 && middle & 0xfc == 0
                }
                // A direct call, and a call through the global offset table.
                [_, 0xe8, ..] | [0xff, 0x15, ..] => false,
                _ => cfg!(target_arch = "x86_64"),
            })
        };
        self.read(read).unwrap_or(false)
    }

    fn read<T>(&self, read: impl FnOnce(&ElfFile64<'_, NativeEndian>) -> Option<T>) -> Option<T> {
        self.with_dependent(|_, open| read(&open.as_ref().filter(|it| it.0.is_intact())?.1))
    }
}
