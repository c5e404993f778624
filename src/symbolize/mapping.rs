//! A file mapped for reading, so that only the pages looked at are read.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{io, ptr, slice};

use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};

use crate::record::FileStamp;
use crate::text::open_regular;

/// Keeps no descriptor, which the program could close or reuse.
pub(super) struct Mapping {
    start: *mut c_void,
    length: usize,
    path: PathBuf,
    metadata: Metadata,
}

// SAFETY: the mapping is read-only and belongs to no thread.
unsafe impl Send for Mapping {}
// SAFETY: shared references only read it.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let (file, metadata) = open_regular(path)?;
        let length = usize::try_from(metadata.len()).map_err(io::Error::other)?;
        // Real-time programs call `mlockall`, under which a new mapping is read whole or refused.
        // So we map one page and unlock it before it grows.
        // SAFETY: the kernel picks an unused address.
        let start =
            unsafe { mm::mmap(ptr::null_mut(), 1, ProtFlags::READ, MapFlags::PRIVATE, &file, 0)? };
        let mut mapping = Self { start, length: 1, path: path.to_owned(), metadata };
        // SAFETY: the page is ours, and nothing refers to it yet.
        mapping.start = unsafe {
            let _ = mm::munlock(start, 1);
            mm::mremap(start, 1, length, MremapFlags::MAYMOVE)?
        };
        mapping.length = length;
        Ok(mapping)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped until `self` is dropped. The file could be rewritten in
        // place, which is why users of these bytes check `is_intact` before each lookup.
        unsafe { slice::from_raw_parts(self.start.cast(), self.length) }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn stamp(&self) -> FileStamp {
        (&self.metadata).into()
    }

    /// False once the file is overwritten, as by `cp`, after which reading it may raise `SIGBUS`.
    /// Deleting or replacing it does no harm.
    pub(super) fn is_intact(&self) -> bool {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        !fs::metadata(&self.path).is_ok_and(|now| {
            identity(&now) == identity(&self.metadata) && FileStamp::from(&now) != self.stamp()
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and every borrow of it has ended.
        let _ = unsafe { mm::munmap(self.start, self.length) };
    }
}
