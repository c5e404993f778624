//! How a module reaches other code: the libraries that it links, and its calls through pointers.

use std::path::Path;

use object::read::elf::{Dyn, ProgramHeader};
use object::{NativeEndian, Object, ObjectSegment, elf};

use super::Identity;
use super::elf::{Elf, Store};
use super::locate::Locator;

#[derive(Default)]
pub(crate) struct Linkage {
    /// Its file's name and its `SONAME`. Empty for a program.
    names: Vec<Vec<u8>>,
    /// The file names of the libraries that it links.
    needed: Vec<Vec<u8>>,
}

impl Linkage {
    pub(crate) fn of(module: &Identity) -> Option<Self> {
        with_binary(module, |binary| {
            let (sections, bytes) = (binary.file.elf_section_table(), binary.mapping.bytes());
            let (entries, strings) = sections.dynamic(NativeEndian, bytes).ok()??;
            let strings = sections.strings(NativeEndian, bytes, strings).ok()?;
            let names = |tag| {
                let entries = entries.iter().filter(move |it| it.d_tag(NativeEndian) == tag);
                let paths = entries.filter_map(|entry| entry.string(NativeEndian, strings).ok());
                paths.filter_map(|path| Some(path.rsplit(|&byte| byte == b'/').next()?.to_vec()))
            };
            let mut headers = binary.file.elf_program_headers().iter();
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

    /// Whether the call whose last byte is at `address` has its target in a register or an object.
    pub(crate) fn calls_pointer(module: &Identity, address: u64) -> bool {
        let read = |binary: &Elf<'_>| {
            let start = address.checked_sub(5)?;
            let code = binary.file.segments().find_map(|it| it.data_range(start, 6).ok()?)?;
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
        with_binary(module, read).unwrap_or(false)
    }
}

fn with_binary<T>(module: &Identity, read: impl FnOnce(&Elf<'_>) -> Option<T>) -> Option<T> {
    let store = Store::default();
    let locator = Locator { store: &store, debug_folder: Path::new(""), download: None };
    read(&locator.binary(module).ok()?)
}
