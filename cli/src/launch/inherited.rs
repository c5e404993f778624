//! What we were started with, which the program must get as if we were not there.

use std::ffi::c_int;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileTypeExt;

use rustix::fs::{Mode, OFlags};

use crate::signals::{Action, RESERVED, Set};

pub struct Inherited {
    pub signals: SignalState,
    /// The pipes and sockets, other than stderr.
    streams: Vec<RawFd>,
}

#[derive(Clone, Copy)]
pub struct SignalState {
    mask: Set,
    /// Those that we or glibc change.
    actions: [(c_int, Action); 5],
}

impl Inherited {
    /// Notes the state of this process, then makes it fit for our own work.
    pub fn capture() -> io::Result<Self> {
        let changes = [
            // A closed pipe or a file size limit is an error to handle, not a reason to die.
            (libc::SIGPIPE, Some(Action::IGNORE)),
            (libc::SIGXFSZ, Some(Action::IGNORE)),
            // Were this ignored, the program's status would be thrown away.
            (libc::SIGCHLD, Some(Action::DEFAULT)),
            (RESERVED[0], None),
            (RESERVED[1], None),
        ];
        let actions = changes.map(|(signal, new)| (signal, Action::swap(signal, new)));
        let signals = SignalState { mask: Set::default().mask(libc::SIG_BLOCK), actions };

        // Nothing of ours may become stdin, stdout or stderr. The program finds them closed again.
        loop {
            let filler = null()?;
            if filler.as_raw_fd() > libc::STDERR_FILENO {
                break;
            }
            let _ = filler.into_raw_fd();
        }
        Ok(Self { signals, streams: streams().unwrap_or_default() })
    }

    /// Lets go of the program's pipes and sockets, so that their other ends see it close them.
    pub fn release_streams(&self) {
        let Ok(null) = null() else { return };
        for &stream in &self.streams {
            // SAFETY: nothing of ours owns an inherited descriptor, and its number stays taken.
            unsafe { libc::dup3(null.as_raw_fd(), stream, libc::O_CLOEXEC) };
        }
    }
}

impl SignalState {
    /// Safe between `fork` and `exec`.
    pub fn restore(&self) {
        for (signal, action) in self.actions {
            Action::swap(signal, Some(action));
        }
        self.mask.mask(libc::SIG_SETMASK);
    }
}

fn null() -> io::Result<OwnedFd> {
    Ok(rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?)
}

fn streams() -> io::Result<Vec<RawFd>> {
    let streams = fs::read_dir("/proc/self/fd")?.flatten().filter_map(|entry| {
        let kind = fs::metadata(entry.path()).ok()?.file_type();
        let number = entry.file_name().to_str()?.parse().ok()?;
        (number != libc::STDERR_FILENO && (kind.is_fifo() || kind.is_socket())).then_some(number)
    });
    Ok(streams.collect())
}
