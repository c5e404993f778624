//! One ELF file: its code, its constants, its symbols and the bounds of its functions. All
//! addresses here are the file's own.

use std::cell::OnceCell;
use std::ops::Range;

use gimli::{BaseAddresses, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice, UnwindSection};
use object::read::elf::{ElfFile64, ProgramHeader, Rela, SectionHeader, Sym};
use object::{Architecture, LittleEndian as Little, Object, elf};
use rustc_hash::FxHashMap;

use crate::decode::Processor;

type Bytes<'a> = EndianSlice<'a, gimli::LittleEndian>;
type Fde<'a> = gimli::FrameDescriptionEntry<Bytes<'a>>;

/// Functions are aligned to at most this, so one that starts sooner after another is its neighbour.
const MOST_PADDING: u64 = 64;

pub struct Image<'a> {
    file: ElfFile64<'a, Little>,
    processor: Processor,
    segments: Vec<Segment<'a>>,
    read_only_after_relocation: Range<u64>,
    unwind: Option<Unwind<'a>>,
    relocations: OnceCell<Vec<(u64, Relocation<'a>)>>,
    /// By address.
    functions: OnceCell<Vec<Symbol<'a>>>,
    exports: OnceCell<FxHashMap<&'a [u8], Option<u64>>>,
    debug_symbols: Vec<(u64, u64, String)>,
}

struct Segment<'a> {
    addresses: Range<u64>,
    bytes: &'a [u8],
    is_code: bool,
    is_writable: bool,
}

struct Unwind<'a> {
    header: gimli::ParsedEhFrameHdr<Bytes<'a>>,
    frames: EhFrame<Bytes<'a>>,
    bases: BaseAddresses,
}

#[derive(Clone, Copy)]
struct Symbol<'a> {
    address: u64,
    size: u64,
    /// A zero ends the name.
    name_onward: &'a [u8],
}

/// What the loader puts in a pointer.
#[derive(Clone, Copy)]
pub enum Relocation<'a> {
    /// An address in this file.
    Own(u64),
    Symbol(&'a [u8]),
    /// Whatever a resolver function chooses.
    Chosen,
    /// Not a pointer, but a library's variable of this size, of which an executable has a copy.
    Copy(u64),
    Other,
}

impl<'a> Image<'a> {
    /// The error is a clause that names the cause.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let file = ElfFile64::<Little>::parse(bytes)
            .map_err(|_| "it is not a whole 64-bit ELF file".to_owned())?;
        let processor = match file.architecture() {
            Architecture::X86_64 => Processor::X86_64,
            Architecture::Aarch64 => Processor::Aarch64,
            _ => return Err("it is not code for x86-64 or aarch64".into()),
        };
        let headers = file.elf_program_headers();
        let of_type = |wanted| headers.iter().filter(move |it| it.p_type(Little) == wanted);
        let addresses = |header: &elf::ProgramHeader64<Little>| {
            header.p_vaddr(Little)..header.p_vaddr(Little).saturating_add(header.p_memsz(Little))
        };
        // The loader itself refuses a file with very many.
        let segments = of_type(elf::PT_LOAD).take(64).map(|header| Segment {
            addresses: addresses(header),
            bytes: header.data(Little, bytes).unwrap_or_default(),
            is_code: header.p_flags(Little).contains(elf::PF_X),
            is_writable: header.p_flags(Little).contains(elf::PF_W),
        });
        let mut image = Self {
            processor,
            segments: segments.collect(),
            read_only_after_relocation: of_type(elf::PT_GNU_RELRO).next().map_or(0..0, addresses),
            unwind: None,
            relocations: OnceCell::new(),
            functions: OnceCell::new(),
            exports: OnceCell::new(),
            debug_symbols: Vec::new(),
            file,
        };
        let header = of_type(elf::PT_GNU_EH_FRAME).next();
        image.unwind = header.and_then(|header| image.read_unwind(header.p_vaddr(Little)));
        Ok(image)
    }

    pub fn is_stripped(&self) -> bool {
        self.file.elf_symbol_table().len() <= 1
    }

    /// Adds the address, size and name of functions that only a separate debug file lists.
    pub fn add_debug_symbols(&mut self, symbols: Vec<(u64, u64, String)>) {
        self.debug_symbols = symbols;
        self.debug_symbols.sort_by_key(|&(address, ..)| address);
    }

    pub fn processor(&self) -> Processor {
        self.processor
    }

    fn read_unwind(&self, address: u64) -> Option<Unwind<'a>> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(address);
        let header = EhFrameHdr::new(self.bytes_from(address), gimli::LittleEndian);
        let header = header.parse(&bases, 8).ok()?;
        let start = header.eh_frame_ptr().direct().ok()?;
        let frames = EhFrame::new(self.bytes_from(start), gimli::LittleEndian);
        Some(Unwind { header, frames, bases: bases.set_eh_frame(start) })
    }

    fn segment(&self, address: u64) -> Option<&Segment<'a>> {
        self.segments.iter().find(|segment| segment.addresses.contains(&address))
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        self.segment(address).is_some()
    }

    pub(crate) fn bytes_from(&self, address: u64) -> &'a [u8] {
        let rest = |it: &Segment<'a>| it.bytes.get((address - it.addresses.start) as usize..);
        self.segment(address).and_then(rest).unwrap_or_default()
    }

    /// Empty if `address` is not in code.
    pub(crate) fn code_from(&self, address: u64) -> &'a [u8] {
        let is_code = self.segment(address).is_some_and(|segment| segment.is_code);
        if is_code { self.bytes_from(address) } else { &[] }
    }

    /// Whether the program cannot change what is at `address`.
    pub(crate) fn is_constant(&self, address: u64) -> bool {
        self.read_only_after_relocation.contains(&address)
            || self.segment(address).is_some_and(|segment| !segment.is_writable)
    }

    /// The relocation at `address`, unless the program may store something else there.
    pub(crate) fn relocation(&self, address: u64) -> Option<Relocation<'a>> {
        if !self.segment(address)?.is_writable {
            return None;
        }
        let all = self.relocations.get_or_init(|| self.read_relocations());
        let &(start, nearest) = all[..all.partition_point(|&(at, _)| at <= address)].last()?;
        let bytes = if let Relocation::Copy(bytes) = nearest { bytes } else { 1 };
        (address - start < bytes).then_some(nearest)
    }

    fn read_relocations(&self) -> Vec<(u64, Relocation<'a>)> {
        let (bytes, sections) = (self.file.data(), self.file.elf_section_table());
        let mut all = Vec::new();
        for section in sections.iter().filter(|it| it.sh_flags(Little).contains(elf::SHF_ALLOC)) {
            if let Ok(Some((entries, _))) = section.rela(Little, bytes) {
                all.extend(entries.iter().filter_map(|entry| self.read_relocation(entry)));
            }
            if let Ok(Some(packed)) = section.relr(Little, bytes) {
                all.extend(
                    packed
                        .filter(|&address| self.is_constant(address))
                        .filter_map(|at| {
                            Some((
                                at,
                                Relocation::Own(u64::from_le_bytes(
                                    *self.bytes_from(at).first_chunk()?,
                                )),
                            ))
                        })
                        .take(bytes.len() / 8),
                );
            }
            // Each is a pointer in the file, so only sections that overlap can give more.
            if all.len() > bytes.len() / 8 {
                break;
            }
        }
        all.sort_by_key(|&(address, _)| address);
        all
    }

    fn read_relocation(&self, entry: &elf::Rela64<Little>) -> Option<(u64, Relocation<'a>)> {
        let [relative, chosen, copy, absolute, data, jump] = match self.processor {
            Processor::X86_64 => [
                elf::R_X86_64_RELATIVE,
                elf::R_X86_64_IRELATIVE,
                elf::R_X86_64_COPY,
                elf::R_X86_64_64,
                elf::R_X86_64_GLOB_DAT,
                elf::R_X86_64_JUMP_SLOT,
            ],
            Processor::Aarch64 => [
                elf::R_AARCH64_RELATIVE,
                elf::R_AARCH64_IRELATIVE,
                elf::R_AARCH64_COPY,
                elf::R_AARCH64_ABS64,
                elf::R_AARCH64_GLOB_DAT,
                elf::R_AARCH64_JUMP_SLOT,
            ],
        };
        let (address, addend) = (entry.r_offset(Little), entry.r_addend(Little));
        let kind = entry.r_type(Little, false);
        let is_in_got = [data, jump, chosen].contains(&kind);
        let symbols = self.file.elf_dynamic_symbol_table();
        let symbol = entry.symbol(Little, false).and_then(|index| symbols.symbol(index).ok());
        let relocation = match symbol.and_then(|it| symbols.symbol_name(Little, it).ok()) {
            _ if kind == relative => Relocation::Own(addend.cast_unsigned()),
            _ if kind == chosen => Relocation::Chosen,
            _ if kind == copy => Relocation::Copy(symbol?.st_size(Little)),
            Some(name) if addend == 0 && (is_in_got || kind == absolute) => {
                Relocation::Symbol(name)
            }
            _ => Relocation::Other,
        };
        (is_in_got || self.is_constant(address)).then_some((address, relocation))
    }

    fn functions(&self) -> &[Symbol<'a>] {
        self.functions.get_or_init(|| {
            let table = match self.is_stripped() {
                true => self.file.elf_dynamic_symbol_table(),
                false => self.file.elf_symbol_table(),
            };
            let names = self.file.elf_section_table().section(table.string_section());
            let names = names.and_then(|it| it.data(Little, self.file.data())).unwrap_or_default();
            let defined =
                table.iter().filter(|it| it.st_type() == elf::STT_FUNC && !it.is_undefined(Little));
            let mut all = Vec::from_iter(defined.map(|symbol| Symbol {
                address: symbol.st_value(Little),
                size: symbol.st_size(Little),
                name_onward: names.get(symbol.st_name(Little) as usize..).unwrap_or_default(),
            }));
            all.sort_by_key(|symbol| symbol.address);
            all
        })
    }

    /// The size and name of each symbol of the function that starts at `address`.
    pub(crate) fn symbols_at(&self, address: u64) -> impl Iterator<Item = (u64, &str)> {
        const MOST_ALIASES: usize = 32;
        let own = self.functions();
        let own = own[own.partition_point(|symbol| symbol.address < address)..].iter();
        let own = own.take_while(move |symbol| symbol.address == address).filter_map(|symbol| {
            let name = symbol.name_onward.split(|&byte| byte == 0 || byte == b'@').next()?;
            Some((symbol.size, str::from_utf8(name).ok()?))
        });
        let debug = &self.debug_symbols[self.debug_symbols.partition_point(|it| it.0 < address)..];
        let debug = debug.iter().take_while(move |it| it.0 == address);
        own.chain(debug.map(|(_, size, name)| (*size, name.as_str()))).take(MOST_ALIASES)
    }

    /// Whether the file exports `name`, and its address unless a resolver function chooses that.
    pub(crate) fn export(&self, name: &[u8]) -> Option<Option<u64>> {
        let exports = self.exports.get_or_init(|| {
            let table = self.file.elf_dynamic_symbol_table();
            let defined = table.iter().filter(|symbol| !symbol.is_undefined(Little));
            FxHashMap::from_iter(defined.filter_map(|symbol| {
                let is_plain = symbol.st_type() != elf::STT_GNU_IFUNC;
                let name = table.symbol_name(Little, symbol).ok()?;
                Some((name, is_plain.then(|| symbol.st_value(Little))))
            }))
        });
        exports.get(name).copied()
    }

    fn fde(&self, address: u64) -> Option<Fde<'a>> {
        let Unwind { header, frames, bases } = self.unwind.as_ref()?;
        header.table()?.fde_for_address(frames, bases, address, EhFrame::cie_from_offset).ok()
    }

    /// The function, or the cold part of one, that holds `address`.
    pub(crate) fn bounds(&self, address: u64) -> Option<Range<u64>> {
        let by_symbol = || {
            let all = self.functions();
            let symbol = all[..all.partition_point(|symbol| symbol.address <= address)].last()?;
            Some(symbol.address..symbol.address.saturating_add(symbol.size))
        };
        let by_unwind_data = self.fde(address).map(|fde| fde.initial_address()..fde.end_address());
        by_unwind_data.or_else(by_symbol).filter(|bounds| bounds.contains(&address))
    }

    /// What may be the cold part of the function at `address`. A compiler writes the unwind data of
    /// that right after the function's, and the linker puts its code elsewhere.
    pub(crate) fn cold_part(&self, address: u64) -> Option<Range<u64>> {
        let (Unwind { frames, bases, .. }, hot) = (self.unwind.as_ref()?, self.fde(address)?);
        let next = EhFrameOffset(hot.offset().checked_add(hot.entry_len())?.checked_add(4)?);
        let cold = frames.fde_from_offset(bases, next, EhFrame::cie_from_offset).ok()?;
        let start = cold.initial_address();
        let is_named_otherwise = self.symbols_at(start).any(|(_, name)| !name.contains(".cold"));
        (start.wrapping_sub(hot.end_address()) > MOST_PADDING && !is_named_otherwise)
            .then(|| start..cold.end_address())
    }
}
