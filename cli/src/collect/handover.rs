//! Hands the channel's file to a process that cannot open it under `/proc`: one that has another
//! user, fewer capabilities or a namespace of its own.

use std::fs::{self, Permissions};
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;
use std::thread;

use rtsan_core::channel::Address;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, getpid};

use crate::process_status::ProcessStatus;

/// It removes its sockets when it is dropped.
pub struct Handover(Vec<PathBuf>);

impl Handover {
    /// A socket that cannot be made is left out, since most processes need none.
    pub fn start(address: &Address, file: BorrowedFd<'static>) -> Self {
        let mut paths = Vec::new();
        for (socket, listener) in
            address.sockets().filter_map(|it| Some((it.clone(), listen(&it)?)))
        {
            paths.extend(socket.as_pathname().map(PathBuf::from));
            let serve =
                move || listener.incoming().flatten().for_each(|peer| _ = hand_over(&peer, file));
            let _ = thread::Builder::new().name("rtsan-handover".into()).spawn(serve);
        }
        Self(paths)
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| _ = fs::remove_file(path));
    }
}

fn listen(socket: &SocketAddr) -> Option<UnixListener> {
    let Some(path) = socket.as_pathname() else { return UnixListener::bind_addr(socket).ok() };
    // A run that was killed may have left one under the same name.
    if path.exists() && UnixStream::connect_addr(socket).is_err() {
        fs::remove_file(path).ok()?;
    }
    let listener = UnixListener::bind_addr(socket).ok()?;
    let _ = fs::set_permissions(path, Permissions::from_mode(0o777));
    Some(listener)
}

/// Anyone may connect, but only the processes that we started get the file.
fn hand_over(peer: &UnixStream, file: BorrowedFd<'_>) -> Option<usize> {
    let parent = |&pid: &Pid| Pid::from_raw(ProcessStatus::read(pid)?.parent);
    let asker = rustix::net::sockopt::socket_peercred(peer).ok()?.pid;
    std::iter::successors(Some(asker), parent).find(|&ancestor| ancestor == getpid())?;
    let (mut room, files) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [file]);
    let mut control = SendAncillaryBuffer::new(&mut room);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(peer, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL).ok()
}
