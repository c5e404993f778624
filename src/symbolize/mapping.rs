//! A file mapped for reading, so that only the pages looked at are read.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::{self, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{io, slice};

use crate::memory::{self, Source};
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
        let start = memory::map(Source::File(file.as_fd()), length)?;
        Ok(Self { start, length, path: path.to_owned(), metadata })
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
        unsafe { memory::unmap(self.start, self.length) };
    }
}
