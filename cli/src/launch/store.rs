//! Gives an embedded file a path that the loader can use, and that no other user can tamper with.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, Mode, SealFlags, StatVfsMountFlags};
use rustix::process::geteuid;

use crate::embedded::{Embedded, write_whole};

/// `LD_PRELOAD` has no way to quote its separators, or the loader's `$ORIGIN`.
const SPECIAL_TO_THE_LOADER: &[u8] = b" :$";
const OTHERS_WRITE: u32 = Mode::WGRP.union(Mode::WOTH).bits();

pub struct Stored {
    pub path: PathBuf,
    /// What `path` refers to, if it is not on a disk.
    _memory: Option<File>,
}

/// A cached file outlives us, for children that do, and later runs copy nothing.
pub fn store(file: &Embedded) -> Result<Stored> {
    match cached(file) {
        Some(path) => Ok(Stored { path, _memory: None }),
        None => in_memory(file).with_context(|| {
            format!("cannot put {} in the temporary folder or in memory", file.name)
        }),
    }
}

fn cached(file: &Embedded) -> Option<PathBuf> {
    let temporary = std::env::temp_dir().canonicalize().ok()?;
    let plain =
        !temporary.as_os_str().as_bytes().iter().any(|it| SPECIAL_TO_THE_LOADER.contains(it));
    if !plain || !temporary.ancestors().all(keeps_our_entries) {
        return None;
    }
    let ours = own_folder(temporary.join(format!("rtsan-{}", geteuid().as_raw())))?;
    if rustix::fs::statvfs(&ours).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return None;
    }
    let path = own_folder(ours.join(file.digest))?.join(file.name);
    let whole =
        |it: Metadata| it.is_file() && only_ours(&it) && it.len() == file.bytes.len() as u64;
    if !path.symlink_metadata().is_ok_and(whole) {
        write_whole(&path, file.bytes, 0o555).ok()?;
    }
    Some(path)
}

/// Whether no other user can rename or remove what we have in `folder`.
fn keeps_our_entries(folder: &Path) -> bool {
    fs::metadata(folder).is_ok_and(|it| {
        let sticky = it.mode() & Mode::SVTX.bits() != 0;
        [0, geteuid().as_raw()].contains(&it.uid()) && (sticky || it.mode() & OTHERS_WRITE == 0)
    })
}

fn own_folder(path: PathBuf) -> Option<PathBuf> {
    // Readable by all, for a child that drops its privileges. Whoever made it, it is then checked.
    if DirBuilder::new().mode(0o755).create(&path).is_ok() {
        fs::set_permissions(&path, Permissions::from_mode(0o755)).ok()?;
    }
    path.symlink_metadata().is_ok_and(|it| it.is_dir() && only_ours(&it)).then_some(path)
}

fn only_ours(file: &Metadata) -> bool {
    file.uid() == geteuid().as_raw() && file.mode() & OTHERS_WRITE == 0
}

fn in_memory(file: &Embedded) -> io::Result<Stored> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let create = |flags| rustix::fs::memfd_create(file.name, flags);
    // Linux before 6.3 does not know this flag.
    let mut memory = File::from(create(flags | MemfdFlags::EXEC).or_else(|_| create(flags))?);
    memory.write_all(file.bytes)?;
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    rustix::fs::fcntl_add_seals(&memory, seals)?;
    let path = PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), memory.as_raw_fd()));
    fs::metadata(&path)?;
    Ok(Stored { path, _memory: Some(memory) })
}
