//! A way out while the summary is printed. A second Ctrl-C must not cost the summary, but a stderr
//! that nobody reads must not make us deaf to signals either.

use std::ffi::c_int;
use std::time::Duration;
use std::{io, iter, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::signals::{self, Set};

/// How long stderr may take no bytes, once we have been asked to end.
const STUCK: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };
const PAUSE: Duration = Duration::from_millis(100);

/// `asked` is a request to end that has come already.
pub fn open(asked: Option<c_int>) {
    let watch = move || {
        let requests = iter::repeat_with(|| Set::REQUESTS_TO_END.take(None)).flatten();
        let Some(signal) = asked.into_iter().chain(requests.map(|it| it.signal())).next() else {
            return;
        };
        while poll(&mut [PollFd::new(&io::stderr(), PollFlags::OUT)], Some(&STUCK)) != Ok(0) {
            thread::sleep(PAUSE);
        }
        signals::die_of(signal);
    };
    let _ = thread::Builder::new().spawn(watch);
    Set::of(&[libc::SIGTSTP]).mask(libc::SIG_UNBLOCK);
}
