//! Writing to the user, and never into a file that merely took the place of a closed stderr.

use std::fmt::Display;
use std::io::Write;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::hash::mix;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

use super::{Private, Untrapped, mask, process, sandbox};

/// Which file the program started with as stderr, and which it last made that on purpose.
static ORIGINAL: AtomicU64 = AtomicU64::new(0);
static CHOSEN: AtomicU64 = AtomicU64::new(0);

pub fn descriptor(number: i32) -> BorrowedFd<'static> {
    // SAFETY: we only write to it or ask about it, which fails cleanly if it is closed.
    unsafe { BorrowedFd::borrow_raw(number) }
}

fn identity(_: &Untrapped) -> Result<u64, Errno> {
    rustix::fs::fstat(descriptor(libc::STDERR_FILENO))
        .map(|file| mix(mix(0, file.st_dev), file.st_ino))
}

pub fn remember(private: &Private) {
    ORIGINAL.store(identity(private).unwrap_or_default(), Relaxed);
}

/// Called after the program redirected stderr, as test frameworks do to read reports.
pub fn follow_redirection(untrapped: &Untrapped) {
    if !process::in_vfork_child(untrapped) && !sandbox::forbids_files() {
        CHOSEN.store(identity(untrapped).unwrap_or_default(), Relaxed);
    }
}

pub fn is_terminal(_: &Private) -> bool {
    !sandbox::is_on() && std::io::IsTerminal::is_terminal(&descriptor(libc::STDERR_FILENO))
}

pub fn line(private: &Private, sentence: impl Display) {
    let line = format!("rtsan: {}\n", rtsan_core::text::printable(&sentence.to_string()));
    write(private, line.as_bytes());
}

pub fn write(private: &Private, text: &[u8]) {
    let is_meant = |now| now == ORIGINAL.load(Relaxed) || now == CHOSEN.load(Relaxed);
    // A sandbox may refuse to say which file it is.
    if identity(private).map_or_else(|error| error != Errno::BADF, is_meant) {
        write_to(private, descriptor(libc::STDERR_FILENO), text);
    } else {
        // The folder is shared, so never follow a link that another user put there.
        let path = std::env::temp_dir().join(format!("rtsan.{}.log", process::id(private)));
        let _ = append(private, &path, libc::O_NOFOLLOW, text);
    }
}

pub fn append(_: &Private, path: &Path, flags: i32, text: &[u8]) -> std::io::Result<()> {
    std::fs::File::options()
        .append(true)
        .create(true)
        .mode(0o660)
        .custom_flags(flags)
        .open(path)?
        .write_all(text)
}

pub fn write_to(private: &Private, file: BorrowedFd<'_>, mut text: &[u8]) {
    while !text.is_empty() {
        match rustix::io::write(file, text) {
            Ok(written @ 1..) => text = &text[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN)
                if rustix::event::poll(&mut [PollFd::new(&file, PollFlags::OUT)], None).is_ok() => {
            }
            // The signal that came with it would kill the program once we unblock it.
            Err(Errno::PIPE) => return mask::discard_pending(private, libc::SIGPIPE),
            _ => return,
        }
    }
}
