//! A loaded module's dynamic symbols and relocations. Reading them ourselves, unlike `dlsym`,
//! takes no lock and allocates nothing, so it is safe from a signal handler or from `malloc`.

use std::marker::PhantomData;
use std::mem::{offset_of, transmute};

use libc::{Elf64_Rela, Elf64_Sym};
use object::{NativeEndian, elf};

use crate::sys::{arch, text};

/// Addresses of the tables, zero for those that the module lacks.
#[derive(Clone, Copy, Default)]
pub struct Dynamic<'a> {
    memory: PhantomData<&'a [u8]>,
    bias: usize,
    section: usize,
    symbols: usize,
    strings: usize,
    gnu_hash: usize,
    sysv_hash: usize,
    versions: usize,
    version_definitions: usize,
    /// Address and size, of the ordinary ones and of those of the procedure linkage table.
    relocations: [(usize, usize); 2],
    /// How many of the ordinary ones come first and name no symbol.
    relative: usize,
    soname: u32,
}

/// A symbol that a module defines.
#[derive(Clone, Copy)]
pub struct Definition {
    /// Where the symbol table holds its value.
    pub value_slot: usize,
    value: usize,
    /// The table's value is the address itself, and so can be replaced.
    pub is_direct: bool,
    pub size: usize,
    version: u16,
}

impl Definition {
    pub fn address(&self) -> usize {
        type Resolver = extern "C" fn(u64, usize) -> usize;
        if self.is_direct {
            return self.value;
        }
        // SAFETY: the value of an indirect function is its resolver, which the loader calls thus.
        unsafe { transmute::<usize, Resolver>(self.value)(libc::getauxval(libc::AT_HWCAP), 0) }
    }

    pub fn is_default_version(&self) -> bool {
        self.version & HIDDEN == 0
    }
}

const HIDDEN: u16 = 0x8000;
const FIRST_NAMED_VERSION: u16 = 2;

/// # Safety
/// `table` is an array of more than `index` elements that stays loaded.
unsafe fn element<T: Copy>(table: usize, index: usize) -> T {
    // SAFETY: the caller vouches for the table.
    unsafe { (table as *const T).add(index).read() }
}

impl<'a> Dynamic<'a> {
    /// # Safety
    /// `section` is null or the dynamic section of a module that stays loaded for `'a`.
    pub unsafe fn new(bias: usize, section: *const [usize; 2]) -> Self {
        let mut this = Self { bias, section: section.expose_provenance(), ..Self::default() };
        for (tag, value) in this.entries() {
            // The loader adds the bias to some entries, unless the section is read-only.
            let address = if value < bias { value + bias } else { value };
            match tag {
                elf::DT_SYMTAB => this.symbols = address,
                elf::DT_STRTAB => this.strings = address,
                elf::DT_GNU_HASH => this.gnu_hash = address,
                elf::DT_HASH => this.sysv_hash = address,
                elf::DT_VERSYM => this.versions = address,
                elf::DT_VERDEF => this.version_definitions = address,
                elf::DT_RELA => this.relocations[0].0 = address,
                elf::DT_RELASZ => this.relocations[0].1 = value,
                elf::DT_JMPREL => this.relocations[1].0 = address,
                elf::DT_PLTRELSZ => this.relocations[1].1 = value,
                elf::DT_RELACOUNT => this.relative = value,
                elf::DT_SONAME => this.soname = value as u32,
                _ => {}
            }
        }
        this
    }

    fn entries(&self) -> impl Iterator<Item = (elf::DynamicTag, usize)> + use<'a> {
        let section = self.section;
        // SAFETY: the entries are read up to the null one that ends the section.
        (0..)
            .map_while(move |index| (section != 0).then(|| unsafe { element(section, index) }))
            .map(|[tag, value]: [usize; 2]| (elf::DynamicTag(tag as i64), value))
            .take_while(|&(tag, _)| tag != elf::DT_NULL)
    }

    pub fn needs(&self, library: &str) -> bool {
        self.entries()
            .any(|(tag, name)| tag == elf::DT_NEEDED && self.string_is(name as u32, library))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.definitions(name).next().is_some()
    }

    pub fn is_libc(&self) -> bool {
        self.defines("gnu_get_libc_version")
    }

    pub fn has_any_soname(&self) -> bool {
        self.soname != 0
    }

    pub fn has_soname(&self, name: &str) -> bool {
        self.soname != 0 && self.string_is(self.soname, name)
    }

    /// The definition that a reference to `name` in `version` would bind to.
    pub fn find(&self, name: &str, version: Option<&str>) -> Option<Definition> {
        match version {
            Some(_) => self.definitions(name).find(|found| self.has_version(found, version)),
            None => self.definitions(name).max_by_key(Definition::is_default_version),
        }
    }

    /// Whether a reference that asks for `version` accepts the definition.
    pub fn has_version(&self, definition: &Definition, version: Option<&str>) -> bool {
        let index = definition.version & !HIDDEN;
        version
            .is_none_or(|version| index < FIRST_NAMED_VERSION || self.names_version(index, version))
    }

    /// Every version of `name` that the module defines.
    pub fn definitions(&self, name: &str) -> impl Iterator<Item = Definition> {
        self.candidates(name).filter_map(move |index| {
            let (symbol, place) = (self.symbol(index), index * size_of::<Elf64_Sym>());
            // SAFETY: the table has a version for each symbol.
            let version = || unsafe { element(self.versions, index) };
            (symbol.st_shndx != 0 && self.string_is(symbol.st_name, name)).then(|| Definition {
                value_slot: self.symbols + place + offset_of!(Elf64_Sym, st_value),
                value: self.bias.wrapping_add(symbol.st_value as usize),
                is_direct: symbol.st_info & 0xf != elf::STT_GNU_IFUNC.0,
                size: symbol.st_size as usize,
                version: if self.versions == 0 { 0 } else { version() },
            })
        })
    }

    /// Whether the module gives another's function an address of its own: a canonical PLT entry.
    pub fn stands_in_for(&self, name: &str) -> bool {
        let mut symbols = self.candidates(name).map(|index| self.symbol(index));
        symbols.any(|it| it.st_shndx == 0 && it.st_value != 0 && self.string_is(it.st_name, name))
    }

    /// The indices of the symbols in the hash bucket of `name`.
    fn candidates(&self, name: &str) -> impl Iterator<Item = usize> {
        // SAFETY: every index follows the layout of the table, which the loader relies on too.
        let word = |table, index| unsafe { element::<u32>(table, index) } as usize;
        let (gnu, sysv) = (self.gnu_hash, self.sysv_hash);
        let (first, chains) = if gnu != 0 && word(gnu, 0) != 0 {
            let (buckets, first_hashed, filter_words) = (word(gnu, 0), word(gnu, 1), word(gnu, 2));
            let table = 4 + 2 * filter_words;
            let first = word(gnu, table + elf::gnu_hash(name.as_bytes()) as usize % buckets);
            (first, (table + buckets).wrapping_sub(first_hashed))
        } else if sysv != 0 && word(sysv, 0) != 0 {
            (word(sysv, 2 + elf::hash(name.as_bytes()) as usize % word(sysv, 0)), 2 + word(sysv, 0))
        } else {
            (0, 0)
        };
        let next = move |&index: &usize| match gnu {
            0 => Some(word(sysv, chains + index)).filter(|&next| next != 0),
            _ => (word(gnu, chains.wrapping_add(index)) & 1 == 0).then_some(index + 1),
        };
        std::iter::successors(Some(first).filter(|&first| first != 0), next)
    }

    fn names_version(&self, index: u16, version: &str) -> bool {
        type Header = elf::Verdef<NativeEndian>;
        // SAFETY: each address comes from the chain of version definitions.
        let header = |address: usize| unsafe { element::<Header>(address, 0) };
        let next = |&address: &usize| match header(address).vd_next.get(NativeEndian) {
            0 => None,
            distance => Some(address + distance as usize),
        };
        let first = Some(self.version_definitions).filter(|&first| first != 0);
        std::iter::successors(first, next).any(|address| {
            let Header { vd_ndx, vd_aux, .. } = header(address);
            // SAFETY: the auxiliary entry starts with the offset of the version's name.
            let name = || unsafe { element(address + vd_aux.get(NativeEndian) as usize, 0) };
            vd_ndx.get(NativeEndian).0 == index && self.string_is(name(), version)
        })
    }

    fn string_is(&self, offset: u32, text: &str) -> bool {
        // SAFETY: the comparison stops at the string's terminator at the latest.
        text.bytes()
            .chain([0])
            .zip(offset as usize..)
            .all(|(byte, at)| byte == unsafe { element(self.strings, at) })
    }

    /// The place, symbol index and type of each relocation that may name a symbol.
    fn relocations(&self) -> impl Iterator<Item = (usize, usize, u32)> {
        let tables = self.relocations.into_iter().zip([self.relative, 0]);
        let all = tables.flat_map(|((table, bytes), skipped)| {
            // SAFETY: the index is below the table's length.
            (skipped..bytes / size_of::<Elf64_Rela>()).map(move |at| unsafe { element(table, at) })
        });
        all.map(|Elf64_Rela { r_offset, r_info, .. }| {
            (self.bias.wrapping_add(r_offset as usize), (r_info >> 32) as usize, r_info as u32)
        })
    }

    /// Each place that holds the address of a named symbol, with the symbol's index.
    pub fn bindings(&self) -> impl Iterator<Item = (usize, usize)> {
        self.relocations().filter_map(|(slot, symbol, kind)| {
            (arch::ADDRESS_RELOCATIONS.contains(&kind) && slot.is_multiple_of(size_of::<usize>()))
                .then_some((slot, symbol))
        })
    }

    /// The place, symbol index and size of each library variable that an executable holds.
    pub fn copies(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let copies = self.relocations().filter(|&(.., kind)| kind == arch::COPY_RELOCATION);
        copies.map(|(place, symbol, _)| (place, symbol, self.symbol(symbol).st_size as usize))
    }

    /// A symbol whose index came from a relocation or from the hash table.
    fn symbol(&self, index: usize) -> Elf64_Sym {
        // SAFETY: those name only symbols of the table.
        unsafe { element(self.symbols, index) }
    }

    /// Whether a symbol that [`bindings`](Self::bindings) gave may be absent.
    pub fn is_weak(&self, symbol: usize) -> bool {
        self.symbol(symbol).st_info >> 4 == elf::STB_WEAK.0
    }

    pub fn is_variable(&self, symbol: usize) -> bool {
        self.symbol(symbol).st_info & 0xf == elf::STT_OBJECT.0
    }

    /// The name of a symbol that [`bindings`](Self::bindings) gave.
    pub fn name_of(&self, symbol: usize) -> &[u8] {
        // SAFETY: a symbol's name is in the string table.
        unsafe { text((self.strings + self.symbol(symbol).st_name as usize) as *const _) }
    }
}
