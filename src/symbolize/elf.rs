//! ELF files, and the store that keeps their bytes.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSection};
use typed_arena::Arena;

use super::dwarf::Discarded;
use super::mapping::Mapping;

/// Owns all that is read for one module.
#[derive(Default)]
pub(super) struct Store {
    mappings: Arena<Mapping>,
    inflated: Arena<Vec<u8>>,
    pub(super) discarded: Discarded,
}

pub(super) struct Elf<'a> {
    pub(super) mapping: &'a Mapping,
    pub(super) file: ElfFile64<'a, NativeEndian>,
    pub(super) store: &'a Store,
}

impl<'a> Elf<'a> {
    pub(super) fn open(path: &Path, store: &'a Store) -> io::Result<Self> {
        let mapping = &*store.mappings.alloc(Mapping::open(path)?);
        let file = ElfFile64::parse(mapping.bytes());
        let file = file.map_err(|_| io::Error::other("it is not a whole 64-bit ELF file"))?;
        Ok(Self { mapping, file, store })
    }

    /// Empty if it has none.
    pub(super) fn build_id(&self) -> &'a [u8] {
        self.file.build_id().ok().flatten().unwrap_or_default()
    }

    pub(super) fn has_dwarf(&self) -> bool {
        self.file
            .section_by_name(".debug_info")
            .is_some_and(|section| section.file_range().is_some())
    }

    /// The contents of a section, inflated. A missing one is empty.
    pub(super) fn section(&self, name: &str) -> object::Result<&'a [u8]> {
        let Some(section) = self.file.section_by_name(name) else { return Ok(&[]) };
        Ok(match section.uncompressed_data()? {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.store.inflated.alloc(bytes),
        })
    }
}
