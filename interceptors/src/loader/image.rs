//! A loaded module's segments and notes, and writing to them.

use std::ops::Range;

use libc::{Elf64_Phdr, PF_W, PF_X, PT_GNU_RELRO, PT_LOAD, PT_NOTE};
use object::NativeEndian;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;
use rustix::mm::MprotectFlags;

use crate::sys::Private;

/// A module that stays loaded for `'a`.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    /// What the loader added to the file's addresses.
    pub bias: usize,
    headers: &'a [Elf64_Phdr],
}

impl<'a> Image<'a> {
    /// The kind of the note that each copy of our runtime has, which changes with the layout of what it points at.
    pub const RUNTIME_NOTE: u32 = 2;

    /// # Safety
    /// `info` is from the loader, and the module stays loaded for `'a`.
    pub unsafe fn new(info: &libc::dl_phdr_info) -> Self {
        // SAFETY: the loader gives the address and number of the program headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        Self { bias: info.dlpi_addr as usize, headers }
    }

    fn ranges(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, &Elf64_Phdr)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header)
        })
    }

    fn loaded_at(&self, address: usize) -> Option<(Range<usize>, &Elf64_Phdr)> {
        self.ranges(PT_LOAD).find(|(range, _)| range.contains(&address))
    }

    pub fn extent(&self) -> Range<usize> {
        let loads = self.ranges(PT_LOAD).map(|(range, _)| range);
        loads.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end)).unwrap_or_default()
    }

    pub fn code(&self) -> impl Iterator<Item = Range<usize>> {
        self.ranges(PT_LOAD)
            .filter(|(_, header)| header.p_flags & PF_X != 0)
            .map(|(range, _)| range)
    }

    pub fn header_bytes(&self) -> &'a [u8] {
        // SAFETY: a program header has no padding.
        unsafe {
            std::slice::from_raw_parts(self.headers.as_ptr().cast(), size_of_val(self.headers))
        }
    }

    pub fn build_id(&self) -> &'a [u8] {
        self.note(b"GNU", object::elf::NT_GNU_BUILD_ID.0).unwrap_or_default()
    }

    /// The address that the note of a copy of our runtime points at, if the module holds one.
    pub fn runtime_note(&self) -> Option<usize> {
        self.noted_address(b"rtsan", Self::RUNTIME_NOTE)
    }

    /// The address that a note holds as its distance from there.
    pub fn noted_address(&self, owner: &[u8], kind: u32) -> Option<usize> {
        let note = self.note(owner, kind)?;
        let distance = i32::from_ne_bytes(note.try_into().ok()?);
        Some(note.as_ptr().addr().wrapping_add_signed(distance as isize))
    }

    /// The memory from `address` to the end of its segment, or nothing.
    pub fn bytes_from(&self, address: usize) -> &'a [u8] {
        let readable =
            self.loaded_at(address).filter(|(_, header)| header.p_flags & libc::PF_R != 0);
        // SAFETY: the range is inside a readable segment of a loaded module.
        readable.map_or(&[], |(range, _)| unsafe {
            std::slice::from_raw_parts(address as *const u8, range.end - address)
        })
    }

    fn bytes(&self, range: Range<usize>) -> Option<&'a [u8]> {
        self.bytes_from(range.start).get(..range.len())
    }

    pub fn segment(&self, kind: u32) -> Option<&'a [u8]> {
        self.ranges(kind).next().and_then(|(range, _)| self.bytes(range))
    }

    pub fn note(&self, owner: &[u8], kind: u32) -> Option<&'a [u8]> {
        self.ranges(PT_NOTE).find_map(|(range, header)| {
            let notes = NoteIterator::<FileHeader64<NativeEndian>>::new(
                NativeEndian,
                header.p_align,
                self.bytes(range)?,
            );
            let is_it = |note: &object::read::elf::Note<'_, _>| {
                note.name() == owner && note.n_type(NativeEndian).0 == kind
            };
            notes.ok()?.map_while(Result::ok).find(is_it).map(|note| note.desc())
        })
    }

    /// Whether the loader left the page at `address` without the right to write.
    pub fn is_read_only(&self, address: usize) -> bool {
        let page = rustix::param::page_size();
        let sealed = |relro: Range<usize>| relro.start..relro.end / page * page;
        self.loaded_at(address).is_some_and(|(_, header)| header.p_flags & PF_W == 0)
            || self.ranges(PT_GNU_RELRO).any(|(relro, _)| sealed(relro).contains(&address))
    }

    /// Runs `write` while `range`, which lies in one segment, is writable. The module must be
    /// fully relocated. Returns whether it ran.
    pub fn unprotected(&self, _: &Private, range: Range<usize>, write: impl FnOnce()) -> bool {
        let page = rustix::param::page_size();
        let Some((_, header)) = self.loaded_at(range.start) else { return false };
        if !self.is_read_only(range.start) {
            write();
            return true;
        }
        let start = range.start / page * page;
        let mut usual = MprotectFlags::READ;
        usual.set(MprotectFlags::EXEC, header.p_flags & PF_X != 0);
        let protect = |flags| {
            // SAFETY: the pages keep all the rights that they had, so other threads may go on using them.
            unsafe { rustix::mm::mprotect(start as *mut _, range.end - start, flags) }.is_ok()
        };
        protect(usual | MprotectFlags::WRITE) && {
            write();
            protect(usual);
            true
        }
    }
}
