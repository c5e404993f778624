//! Tells whether a program will load the runtime, before it is started.
//!
//! The exec hooks call this, even in a `vfork` child, so it makes only raw system calls, reads
//! only a few headers, and leaves `errno` alone.

use std::ffi::{CStr, OsStr};
use std::fmt;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64};
use object::{NativeEndian as Native, Pod};
use rustix::fs::{self, Access, AtFlags, FileType, Mode, OFlags, Stat, StatVfsMountFlags};
use rustix::process::{getegid, geteuid, getgid, getuid};

const OUR_MACHINE: elf::Machine = cfg_select! {
    target_arch = "x86_64" => elf::EM_X86_64,
    target_arch = "aarch64" => elf::EM_AARCH64,
};

pub const ASAN_OPTIONS: &str = "ASAN_OPTIONS";
/// GCC's AddressSanitizer otherwise refuses to start behind another preloaded library.
pub const ASAN_SETTING: &str = "verify_asan_link_order=0";

/// What `execvp` searches when `PATH` is not set.
const DEFAULT_SEARCH_PATH: &str = "/bin:/usr/bin";
/// The kernel reads this much of a `#!` line, and follows this many of them.
const SCRIPT_LINE_BYTES: usize = 256;
const SCRIPT_DEPTH: usize = 5;
/// No real table of headers or dynamic entries is longer.
const TABLE_BYTES: u64 = 1 << 16;

/// Why a program would run without the runtime. It reads as a clause: "it is statically linked".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub cause: Cause,
    /// The program at fault, if the one asked about is a script.
    pub interpreter: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Cause {
    #[strum(to_string = "is statically linked")]
    Static,
    #[strum(to_string = "is statically linked (static-pie)")]
    StaticPie,
    #[strum(to_string = "is setuid, so the loader ignores LD_PRELOAD")]
    Setuid,
    #[strum(to_string = "is setgid, so the loader ignores LD_PRELOAD")]
    Setgid,
    #[strum(to_string = "has file capabilities, so the loader ignores LD_PRELOAD")]
    Capabilities,
    #[strum(to_string = "inherits a changed effective ID, so the loader ignores LD_PRELOAD")]
    ChangedIdentity,
    #[strum(to_string = "is a 32-bit program")]
    ThirtyTwoBit,
    #[strum(to_string = "is built for another processor")]
    OtherMachine,
    #[strum(to_string = "uses musl, not glibc")]
    Musl,
    #[strum(to_string = "uses a C library other than glibc")]
    OtherLibc,
}

impl Cause {
    /// Whether the program's loader would try to preload the runtime, and fail.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::ThirtyTwoBit | Self::OtherMachine | Self::Musl | Self::OtherLibc)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.interpreter {
            Some(path) => write!(out, "its interpreter {} {}", path.display(), self.cause),
            None => write!(out, "it {}", self.cause),
        }
    }
}

/// The file that `execvp` would run for `name`, given the value of `PATH`. A name with a slash is
/// not searched for.
pub fn find(name: &OsStr, search_path: Option<&OsStr>) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(name.into());
    }
    std::env::split_paths(search_path.unwrap_or(DEFAULT_SEARCH_PATH.as_ref()))
        .map(|folder| if folder.is_empty() { ".".into() } else { folder })
        .map(|folder| folder.join(name))
        .find(|path| runnable(path).is_some())
}

/// Why `path`, if this process ran it, would not be checked. A file that cannot be run at all
/// gives `None`, since `exec` has a better error for it.
pub fn why_unchecked(path: &Path) -> Option<Reason> {
    let mut interpreter: Option<PathBuf> = None;
    for _ in 0..=SCRIPT_DEPTH {
        let path = interpreter.as_deref().unwrap_or(path);
        let status = runnable(path)?;
        // A file may be executable but not readable.
        let image = Image::open(path);
        if let Some(next) = image.as_ref().and_then(Image::script_interpreter) {
            interpreter = Some(next);
            continue;
        }
        let cause = image.and_then(|image| image.fault()).or_else(|| privilege(path, &status))?;
        return Some(Reason { cause, interpreter });
    }
    None
}

fn runnable(path: &Path) -> Option<Stat> {
    let status = fs::stat(path).ok()?;
    let permitted = fs::accessat(fs::CWD, path, Access::EXEC_OK, AtFlags::EACCESS);
    let denied = permitted == Err(rustix::io::Errno::ACCESS);
    (FileType::from_raw_mode(status.st_mode).is_file() && !denied).then_some(status)
}

/// Whether the kernel would start the file in secure-execution mode.
fn privilege(path: &Path, status: &Stat) -> Option<Cause> {
    let mode = Mode::from_raw_mode(status.st_mode);
    let mount_allows =
        || fs::statvfs(path).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOSUID));
    let applies =
        |bits| mode.contains(bits) && mount_allows() && rustix::thread::no_new_privs() != Ok(true);
    let (setuid, setgid) = (applies(Mode::SUID), applies(Mode::SGID | Mode::XGRP));
    if setuid && status.st_uid != getuid().as_raw() {
        Some(Cause::Setuid)
    } else if setgid && status.st_gid != getgid().as_raw() {
        Some(Cause::Setgid)
    } else if geteuid() != getuid() || getegid() != getgid() {
        Some(Cause::ChangedIdentity)
    } else {
        (!getuid().is_root() && grants_capabilities(path) && mount_allows())
            .then_some(Cause::Capabilities)
    }
}

fn grants_capabilities(path: &Path) -> bool {
    // `struct vfs_ns_cap_data`: flags, two pairs of permitted and inheritable sets, a user.
    let mut data = [0; 24];
    let found = fs::getxattr(path, "security.capability", &mut data).is_ok();
    let effective = data[0] & 1 != 0;
    found && (effective || data[4..8] != [0; 4] || data[12..16] != [0; 4])
}

struct Image(OwnedFd);

impl Image {
    fn open(path: &Path) -> Option<Self> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        fs::open(path, flags, Mode::empty()).ok().map(Self)
    }

    /// Up to `length` bytes.
    fn bytes(&self, offset: u64, length: u64) -> Vec<u8> {
        let mut bytes = vec![0; length.min(TABLE_BYTES) as usize];
        let filled = rustix::io::pread(&self.0, &mut bytes[..], offset).unwrap_or(0);
        bytes.truncate(filled);
        bytes
    }

    fn table<T: Pod>(&self, offset: u64, count: u64) -> Option<Vec<T>> {
        let bytes = self.bytes(offset, count.saturating_mul(size_of::<T>() as u64));
        Some(object::slice_from_bytes(&bytes, count as usize).ok()?.0.to_vec())
    }

    fn path_at(&self, offset: u64) -> Option<PathBuf> {
        let bytes = self.bytes(offset, libc::PATH_MAX as u64);
        Some(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes()).into())
    }

    fn script_interpreter(&self) -> Option<PathBuf> {
        let start = self.bytes(0, SCRIPT_LINE_BYTES as u64);
        let line = start.strip_prefix(b"#!")?.split(|byte| b"\n\0".contains(byte)).next()?;
        let word = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())?;
        Some(OsStr::from_bytes(word).into())
    }

    fn header(&self) -> Option<FileHeader64<Native>> {
        self.table::<FileHeader64<Native>>(0, 1)?.pop().filter(|it| it.e_ident.magic == elf::ELFMAG)
    }

    fn segments(&self) -> Option<Vec<ProgramHeader64<Native>>> {
        let header = self.header()?;
        self.table(header.e_phoff.get(Native), header.e_phnum.get(Native).into())
    }

    /// What in the file's contents keeps the runtime out.
    fn fault(&self) -> Option<Cause> {
        let header = self.header()?;
        if header.e_ident.class == elf::ELFCLASS32 {
            return Some(Cause::ThirtyTwoBit);
        }
        if header.e_machine.get(Native) != OUR_MACHINE {
            return Some(Cause::OtherMachine);
        }
        if let Some(segment) = first(&self.segments()?, elf::PT_INTERP) {
            // A loader may be installed under another name, so its own name has the last word.
            let loader = self.path_at(segment.p_offset.get(Native))?;
            return match foreign_loader(&loader)? {
                Cause::OtherLibc => match Self::open(&loader)?.soname() {
                    Some(name) => foreign_loader(&name),
                    None => Some(Cause::OtherLibc),
                },
                cause => Some(cause),
            };
        }
        match header.e_type.get(Native) {
            elf::ET_EXEC => Some(Cause::Static),
            // With a soname, it is a loader that is run by hand.
            elf::ET_DYN => self.soname().map_or(Some(Cause::StaticPie), |it| foreign_loader(&it)),
            _ => None,
        }
    }

    fn soname(&self) -> Option<PathBuf> {
        let segments = self.segments()?;
        let dynamic = first(&segments, elf::PT_DYNAMIC)?;
        let count = dynamic.p_filesz.get(Native) / size_of::<Dyn64<Native>>() as u64;
        let entries = self.table::<Dyn64<Native>>(dynamic.p_offset.get(Native), count)?;
        let value = |tag| {
            entries.iter().find(|it| it.d_tag.get(Native) == tag).map(|it| it.d_val.get(Native))
        };
        let address = value(elf::DT_STRTAB)?.checked_add(value(elf::DT_SONAME)?)?;
        self.path_at(segments.iter().find_map(|segment| {
            let within = address.checked_sub(segment.p_vaddr.get(Native))?;
            let offset = segment.p_offset.get(Native).checked_add(within)?;
            (within < segment.p_filesz.get(Native)).then_some(offset)
        })?)
    }
}

fn first(
    segments: &[ProgramHeader64<Native>],
    kind: elf::ProgramType,
) -> Option<&ProgramHeader64<Native>> {
    segments.iter().find(|segment| segment.p_type.get(Native) == kind)
}

fn foreign_loader(path: &Path) -> Option<Cause> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with("ld-linux") {
        None
    } else {
        Some(if name.contains("musl") { Cause::Musl } else { Cause::OtherLibc })
    }
}
