//! A second, idle process in our process group, for two things that we cannot do alone.
//!
//! - A signal does not say whether it was sent to us or to our whole group, as by `kill %1`. If
//!   the sentry has it too, so has the program, and to forward it would deliver it twice.
//! - When the program stops we stop too, for the shell to see. If the program alone is then
//!   continued, the sentry wakes us.

use std::ffi::{c_char, c_int};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::process::{self, DumpableBehavior, Pid, WaitOptions};

use super::Inherited;
use crate::process_status::ProcessStatus;
use crate::signals::{self, Set};

/// How often a stopped program is looked at, and how long an answer may take before a nudge.
const TICK: Duration = Duration::from_millis(100);

/// The first word of a request. Two more follow.
mod request {
    /// A signal number. The answer is one byte.
    pub const TAKE_SIGNAL: u64 = 0;
    /// A process, and the most milliseconds to leave us stopped. It holds until the next request.
    pub const WATCH: u64 = 1;
    pub const REST: u64 = 2;
}

pub struct Sentry {
    pub pid: Pid,
    line: UnixStream,
}

impl Sentry {
    /// # Safety
    /// This process must have only one thread.
    pub unsafe fn post(inherited: &Inherited) -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        line.set_read_timeout(Some(TICK))?;
        let parent = process::getpid();
        let mask = Set::ALL.mask(libc::SIG_BLOCK);
        // SAFETY: with no other thread, the child may do anything.
        let pid = unsafe { libc::fork() };
        if pid != 0 {
            mask.mask(libc::SIG_SETMASK);
        }
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        if let Some(pid) = Pid::from_raw(pid) {
            return Ok(Self { pid, line });
        }
        drop(line);
        inherited.release_streams();
        take_another_name();
        let _ = serve(far_end, parent);
        // SAFETY: this ends the process without running the parent's exit handlers.
        unsafe { libc::_exit(0) }
    }

    /// Whether the sentry got `signal` too. It forgets it on answering.
    pub fn also_got(&mut self, signal: c_int) -> bool {
        self.ask([request::TAKE_SIGNAL, signal as u64, 0]);
        let mut answer = [0];
        // It may have been stopped with the group, and we alone continued.
        while self.line.read(&mut answer).is_err_and(|error| unfinished(&error)) {
            if ProcessStatus::read(self.pid).is_some_and(|sentry| sentry.stopped) {
                signals::send(self.pid.as_raw_pid(), libc::SIGCONT);
            }
        }
        answer == [1]
    }

    /// Stops us with `signal` until we or `program` are continued, or until `deadline`.
    pub fn stop_with(&mut self, program: Pid, signal: c_int, deadline: Option<Instant>) {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let limit = left.and_then(|left| left.as_millis().try_into().ok()).unwrap_or(u64::MAX);
        self.ask([request::WATCH, program.as_raw_pid() as u64, limit]);
        signals::raise_with_default_action(signal);
        self.ask([request::REST, 0, 0]);
    }

    /// Ends the sentry, which must not have been waited for yet.
    pub fn dismiss(self) {
        signals::send(self.pid.as_raw_pid(), libc::SIGKILL);
        let _ = process::waitpid(Some(self.pid), WaitOptions::empty());
    }

    fn ask(&mut self, request: [u64; 3]) {
        let _ = self.line.write_all(request.map(u64::to_ne_bytes).as_flattened());
    }
}

/// Runs until `rtsan-run` is gone.
fn serve(mut line: UnixStream, parent: Pid) -> io::Result<()> {
    let mut watched: Option<(Pid, Instant, Duration)> = None;
    loop {
        line.set_read_timeout(watched.map(|_| TICK))?;
        let mut words = [[0; 8]; 3];
        match line.read_exact(words.as_flattened_mut()) {
            Err(error) if unfinished(&error) => {
                let due = watched.is_some_and(|(program, since, limit)| {
                    since.elapsed() > limit
                        || !ProcessStatus::read(program).is_some_and(|it| it.stopped)
                });
                if due {
                    signals::send(parent.as_raw_pid(), libc::SIGCONT);
                }
                continue;
            }
            result => result?,
        }
        watched = match words.map(u64::from_ne_bytes) {
            [request::WATCH, program, limit] => Pid::from_raw(program as i32)
                .map(|program| (program, Instant::now(), Duration::from_millis(limit))),
            [request::TAKE_SIGNAL, signal, _] => {
                let got = Set::of(&[signal as c_int]).take(Some(Duration::ZERO));
                // The parent's own nudge does not count.
                line.write_all(&[got.is_some_and(|it| it.sender() != Some(parent)).into()])?;
                None
            }
            _ => None,
        };
    }
}

fn unfinished(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// `pkill -f rtsan-run` must not find the sentry, or its signal would look like the group's.
fn take_another_name() {
    unsafe extern "C" {
        /// glibc's copy of `argv[0]`.
        static program_invocation_name: *mut c_char;
    }
    let _ = rustix::thread::set_name(c"signal-sentry");
    // This hides `/proc/PID/exe`, by which `pidof` goes.
    let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    let length = std::env::args_os().map(|argument| argument.len() + 1).sum();
    // SAFETY: the kernel lays the arguments end to end in writable memory, from `argv[0]`, and
    // this process never reads them again.
    unsafe { program_invocation_name.write_bytes(0, length) };
}
