//! Runs a program in a process group of its own, which never outlives the test.

use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, kill_process_group, pidfd_open};
use tempfile::NamedTempFile;

use crate::{Outcome, rtsan_run, shared_library};

/// Only a hang takes this long, however busy the machine is.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// What a desktop or Cargo sets, and would change a result. Cargo's `LD_LIBRARY_PATH` would put a
/// debug build of the runtime before the one under test.
const NOT_INHERITED: &str = "ASAN_OPTIONS CLICOLOR_FORCE DEBUGINFOD_URLS DISPLAY GITHUB_ACTIONS \
    JAVA_TOOL_OPTIONS \
    LANGUAGE LD_LIBRARY_PATH LD_PRELOAD NO_COLOR PIPEWIRE_LATENCY PIPEWIRE_QUANTUM PIPEWIRE_REMOTE \
    RTSAN_CHANNEL RTSAN_ENABLE RTSAN_OPTIONS TMUX WAYLAND_DISPLAY";

#[must_use]
pub struct Run {
    command: Command,
    timeout: Duration,
}

impl Run {
    /// A program of this machine, such as a compiler or a server.
    pub fn tool(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.stdin(Stdio::null()).process_group(0).env("LC_ALL", "C.UTF-8");
        for name in NOT_INHERITED.split(' ').filter(|name| std::env::var_os(name).is_some()) {
            command.env_remove(name);
        }
        Self { command, timeout: DEFAULT_TIMEOUT }
    }

    /// Cargo, with `arguments` split at spaces, leaving its products in the folder `target`. The
    /// folders beside that one share its compiled dependencies.
    pub fn cargo(target: &Path, arguments: &str) -> Self {
        Self::tool(env!("CARGO"))
            .args(arguments.split(' '))
            .env("CARGO_TARGET_DIR", target)
            .env("CARGO_BUILD_BUILD_DIR", target.with_file_name("cargo-build"))
            .env("CARGO_PROFILE_DEV_DEBUG", "limited")
            .env("CARGO_PROFILE_TEST_DEBUG", "limited")
            .env("CARGO_TERM_COLOR", "never")
            .timeout(Duration::from_secs(1800))
    }

    /// The program as it is, with whatever runtime it links.
    pub fn plain(program: impl AsRef<OsStr>) -> Self {
        Self::tool(program)
    }

    /// The program with `librtsan.so` in `LD_PRELOAD`.
    pub fn preloaded(program: impl AsRef<OsStr>) -> Self {
        Self::plain(program).env("LD_PRELOAD", shared_library())
    }

    /// `rtsan-run`, with no arguments yet.
    pub fn rtsan_run() -> Self {
        Self::plain(rtsan_run())
    }

    /// `rtsan-run FLAGS -- PROGRAM`.
    pub fn wrapped<'a>(
        flags: impl IntoIterator<Item = &'a str>,
        program: impl AsRef<OsStr>,
    ) -> Self {
        Self::rtsan_run().args(flags).arg("--").arg(program)
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets `RTSAN_OPTIONS`.
    pub fn options(self, options: impl AsRef<OsStr>) -> Self {
        self.env("RTSAN_OPTIONS", options)
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// What the program reads from stdin; by default, nothing.
    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().expect("cannot create a file for stdin");
        file.write_all(input.as_ref()).and_then(|()| file.rewind()).expect("cannot write stdin");
        self.command.stdin(file);
        self
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Starts the program and leaves it running.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        // Files, unlike pipes, never fill up and need not be closed by every descendant.
        let capture = || NamedTempFile::new().expect("cannot create a file for output");
        let (stdout, stderr) = (capture(), capture());
        let append = |file| fs::File::options().append(true).open(file).expect("cannot open it");
        self.command.stdout(append(&stdout)).stderr(append(&stderr));
        let command = format!("{:?}", self.command);
        match self.command.spawn() {
            Ok(child) => {
                Running { command, child, stdout, stderr, timeout: self.timeout, status: None }
            }
            Err(error) => panic!("cannot start {command}: {error}"),
        }
    }

    /// Runs the program to its end. A timeout fails the test.
    #[track_caller]
    pub fn finish(self) -> Outcome {
        self.spawn().finish()
    }
}

/// A started program. Dropping it kills its process group.
pub struct Running {
    command: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    timeout: Duration,
    status: Option<ExitStatus>,
}

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Signals the process alone, as `kill` does.
    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).expect("cannot signal the process");
    }

    /// Signals its whole group, as a terminal does.
    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(self.pid(), signal).expect("cannot signal the process group");
    }

    /// Waits until stdout or stderr holds `text`.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        let start = Instant::now();
        loop {
            let over = self.ends_within(Duration::ZERO) || start.elapsed() > self.timeout;
            if contents(&self.stdout).contains(text) || contents(&self.stderr).contains(text) {
                return;
            }
            assert!(!over, "never printed {text:?}\n{}", self.outcome());
            sleep(Duration::from_millis(10));
        }
    }

    /// Waits for the program's end. A timeout fails the test.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let ended = self.ends_within(self.timeout);
        let outcome = self.outcome();
        assert!(ended, "still running after {:?}\n{outcome}", self.timeout);
        outcome
    }

    fn ends_within(&self, time: Duration) -> bool {
        let process = pidfd_open(self.pid(), PidfdFlags::empty()).expect("cannot watch it");
        let time = Timespec::try_from(time).expect("the timeout is too long");
        retry_on_intr(|| poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&time))) == Ok(1)
    }

    fn outcome(&mut self) -> Outcome {
        let status = self.end();
        Outcome::new(self.command.clone(), status, contents(&self.stdout), contents(&self.stderr))
    }

    fn end(&mut self) -> ExitStatus {
        let group = self.pid();
        *self.status.get_or_insert_with(|| {
            // Until the leader is reaped its id cannot be reused, so this group is still ours.
            let _ = kill_process_group(group, Signal::KILL);
            self.child.wait().expect("cannot wait for the process")
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end();
    }
}

fn contents(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).expect("cannot read the output")).into_owned()
}
