//! The memory behind a channel, mapped a segment at a time and kept until the process ends.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use rustix::fs::{MemfdFlags, Mode, SealFlags};
use rustix::mm::MremapFlags;

use super::{Address, CAPACITY_BYTES};
use crate::memory::{self, Source};

pub(super) const SEGMENT_WORDS: usize = 1 << 16;
pub(super) const SEGMENTS: usize = 512;
const SEGMENT_BYTES: usize = size_of::<Segment>();

type Segment = [AtomicU64; SEGMENT_WORDS];

enum Backing {
    Private,
    Created(OwnedFd),
    /// Holds no descriptor, which the program could see or close.
    Opened(Address),
}

pub(super) struct Memory {
    backing: Backing,
    first: &'static Segment,
    segments: Box<[AtomicPtr<Segment>]>,
}

impl Memory {
    pub fn private() -> io::Result<Self> {
        Self::new(Backing::Private)
    }

    pub fn create() -> io::Result<(Self, OwnedFd)> {
        let file = File::from(rustix::fs::memfd_create(
            "rtsan",
            MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING,
        )?);
        file.set_len(CAPACITY_BYTES as u64)?;
        rustix::fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        // Touching a page of a file that was cut short would kill every process that maps it.
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok((Self::new(Backing::Created(file.try_clone()?.into()))?, file.into()))
    }

    pub fn open(address: Address) -> io::Result<Self> {
        Self::new(Backing::Opened(address))
    }

    fn new(backing: Backing) -> io::Result<Self> {
        let first = backing.map(0)?;
        let segments = (0..SEGMENTS).map(|index| if index == 0 { first } else { null_mut() });
        Ok(Self {
            backing,
            // SAFETY: the mapping is a whole segment, and is never unmapped.
            first: unsafe { &*first },
            segments: segments.map(AtomicPtr::new).collect(),
        })
    }

    #[inline]
    pub fn first_segment(&self) -> &[AtomicU64] {
        self.first
    }

    /// The words from `index` to the end of its segment, so at least one.
    pub fn rest_of_segment(&self, index: usize) -> Option<&[AtomicU64]> {
        let number = index / SEGMENT_WORDS;
        let slot = self.segments.get(number)?;
        if slot.load(Acquire).is_null() {
            let mapped = self.remap(number).or_else(|| self.backing.map(number).ok())?;
            if slot.compare_exchange(null_mut(), mapped, AcqRel, Acquire).is_err() {
                // SAFETY: another thread mapped the segment first, and nobody saw this mapping.
                unsafe { memory::unmap(mapped.cast(), SEGMENT_BYTES) };
            }
        }
        // SAFETY: the slot now holds a whole segment that is never unmapped.
        let segment = unsafe { &*slot.load(Acquire) };
        Some(&segment[index % SEGMENT_WORDS..])
    }

    /// Maps more of a shared file without its path, which a program that changed its user or its
    /// root can no longer open. Emulators refuse this.
    fn remap(&self, number: usize) -> Option<*mut Segment> {
        let Backing::Opened(_) = self.backing else { return None };
        let (first, skipped) = (self.first.as_ptr().cast_mut().cast(), number * SEGMENT_BYTES);
        // SAFETY: with an old size of zero, the call leaves the old mapping and makes a second,
        // longer one. Nothing refers to the part of that which is unmapped again.
        unsafe {
            let view =
                rustix::mm::mremap(first, 0, skipped + SEGMENT_BYTES, MremapFlags::MAYMOVE).ok()?;
            let _ = rustix::mm::munmap(view, skipped);
            memory::list(view.byte_add(skipped), SEGMENT_BYTES);
            Some(view.byte_add(skipped).cast())
        }
    }
}

impl Backing {
    fn map(&self, number: usize) -> io::Result<*mut Segment> {
        let map = |source: Source<'_>| Ok(memory::map(source, SEGMENT_BYTES)?.cast());
        let offset = (number * SEGMENT_BYTES) as u64;
        match self {
            Self::Private => map(Source::Zeros),
            Self::Created(file) => map(Source::Shared(file.as_fd(), offset)),
            Self::Opened(address) => map(Source::Shared(address.open()?.as_fd(), offset)),
        }
    }
}
