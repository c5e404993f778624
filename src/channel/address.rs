//! How a process finds the file of a channel.
//!
//! It opens the reader's own descriptor under `/proc`. A process that has another user, fewer
//! capabilities or a namespace of its own cannot, and asks for the file at a socket instead.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};

use super::CAPACITY_BYTES;

/// A reader that was stopped alone must not stop the program with it.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Address {
    /// `/proc/PID/fd/N`
    pub path: PathBuf,
    /// The runtime that `rtsan-run` preloads.
    pub library: PathBuf,
}

impl Address {
    /// The reader's sockets. The first lies beside the library, so that whoever can load that can
    /// reach it. The second is abstract, for a program that links the runtime and has its own root.
    pub fn sockets(&self) -> impl Iterator<Item = SocketAddr> {
        let name = format!("rtsan{}", self.path.to_string_lossy().replace('/', "-"));
        let beside = SocketAddr::from_pathname(self.library.with_file_name(&name));
        beside.into_iter().chain(SocketAddr::from_abstract_name(name))
    }

    pub(super) fn open(&self) -> io::Result<OwnedFd> {
        let by_socket = || self.sockets().find_map(|socket| of_right_size(ask(&socket)).ok());
        of_right_size(open(&self.path)).or_else(|error| by_socket().ok_or(error))
    }
}

fn open(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    Ok(rustix::fs::open(path, flags, Mode::empty())?)
}

fn ask(socket: &SocketAddr) -> io::Result<OwnedFd> {
    let stream = UnixStream::connect_addr(socket)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut room);
    let flags = RecvFlags::CMSG_CLOEXEC;
    rustix::net::recvmsg(&stream, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    file.ok_or_else(|| io::ErrorKind::PermissionDenied.into())
}

/// The path holds a process id, which may be another process's by now or in this namespace.
fn of_right_size(file: io::Result<OwnedFd>) -> io::Result<OwnedFd> {
    let file = file?;
    let is_right = rustix::fs::fstat(&file)?.st_size == CAPACITY_BYTES as i64;
    is_right.then_some(file).ok_or_else(|| io::ErrorKind::InvalidData.into())
}
