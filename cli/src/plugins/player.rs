//! One process that plays one plugin, as `rtsan-run` sees it from outside.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Result;
use rtsan_host::journal::{Listing, Message, Plan, Position, Reader};
use rtsan_host::targets::Source;
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use tempfile::TempDir;

use crate::arguments::plugins::Arguments;
use crate::launch::Preloader;
use crate::signals;

/// What a plugin prints beyond this is lost, so that one that never stops cannot fill the memory.
const OUTPUT_BYTES: u64 = 16 << 20;
/// How long a player that hangs gets to tell where.
const NAPS_FOR_STACK: u32 = 100;
const NAP: Duration = Duration::from_millis(5);
const LAST_WORDS_BYTES: u64 = 2048;
const LAST_WORDS_LINES: usize = 5;

/// A plugin to play, and all that became known of it.
pub struct Play {
    /// Its place in the closing table: that of its file, and its own within the file.
    pub order: (usize, usize),
    /// It has an id only if it needs one.
    pub source: Source,
    pub listing: Option<Listing>,
    pub pid: Option<u32>,
    pub plan: Plan,
    pub position: Position,
    /// When each step began.
    pub times_ns: Vec<u64>,
    pub end: End,
    /// The last lines that it printed.
    pub output: Vec<String>,
    /// The module and offset of each frame where it crashed or hung.
    pub stack: Vec<(PathBuf, u64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    /// We ended it or never started it, since the whole run ended early.
    Stopped,
    Finished,
    Refused(String),
    Signaled(i32),
    Exited(i32),
    Hung,
    /// We could not start or follow it.
    OwnFailure(String),
}

impl Play {
    pub fn new(order: (usize, usize), source: Source, listing: Option<Listing>) -> Self {
        let (plan, position, end) = (Plan::default(), Position::default(), End::Stopped);
        Self {
            order,
            source,
            listing,
            pid: None,
            plan,
            position,
            times_ns: Vec::new(),
            end,
            output: Vec::new(),
            stack: Vec::new(),
        }
    }
}

pub struct Player {
    pub play: Play,
    child: Child,
    journal: Reader,
    output: File,
    /// How long it has made no progress.
    stalled: Duration,
    _temporary: Option<TempDir>,
}

/// A started process, and the files that it writes to.
pub struct Process(Child, Reader, File, Option<TempDir>);

impl Process {
    pub fn start(
        source: &Source,
        arguments: &Arguments,
        preloader: &Preloader,
        channel: &Path,
    ) -> Result<Self> {
        let journal = Reader::create()?;
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let output = File::from(rustix::fs::memfd_create("rtsan-output", flags)?);
        output.set_len(OUTPUT_BYTES)?;
        rustix::fs::fcntl_add_seals(&output, SealFlags::GROW)?;

        // This name holds even if our file is replaced while we run.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("rtsan-run").args(arguments.to_play(source, None));
        command.args(["--in-process", "--journal"]).arg(journal.path());
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        // In a group of its own, Ctrl-C does not look like a crash, and its children end with it.
        command.process_group(0);
        let temporary = tempfile::Builder::new().prefix("rtsan-plugin-").tempdir().ok();
        let folder = temporary.as_ref().map(|it| ("TMPDIR", it.path().as_os_str()));
        // Plugins on Qt abort if they cannot reach a display, which they need only for an editor.
        let variables =
            Vec::from_iter(folder.into_iter().chain([("QT_QPA_PLATFORM", "offscreen".as_ref())]));
        preloader.prepare(&mut command, channel, &variables)?;
        let die_with_us =
            || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
        // SAFETY: that is one system call.
        let child = unsafe { command.pre_exec(die_with_us) }.spawn()?;
        Ok(Self(child, journal, output, temporary))
    }
}

impl Player {
    pub fn new(mut play: Play, Process(child, journal, output, temporary): Process) -> Self {
        play.pid = Some(child.id());
        Self { play, child, journal, output, stalled: Duration::ZERO, _temporary: temporary }
    }

    /// Signals the player and all that it started.
    pub fn signal(&self, signal: i32) {
        signals::send(-self.child.id().cast_signed(), signal);
    }

    /// It is left unreaped, so that its id and its group's stay its own.
    pub fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let id = WaitId::Pid(Pid::from_child(&self.child));
        !matches!(rustix::process::waitid(id, options), Ok(None))
    }

    /// Reads the journal, and returns the other plugins in the file once they are known.
    pub fn follow(&mut self, elapsed: Duration) -> io::Result<Vec<Play>> {
        let position = self.journal.position()?;
        let messages = self.journal.messages()?;
        let has_moved = position != self.play.position || !messages.is_empty();
        self.stalled = if has_moved { Duration::ZERO } else { self.stalled + elapsed };
        self.play.position = position;
        let mut others = Vec::new();
        for message in messages {
            match message {
                Message::Listed(listed) => others = self.take_list(listed),
                Message::Planned(plan) => self.play.plan = plan,
                Message::Declined(what) => self.play.plan.not_exercised.push(what),
                Message::Refused(why) => self.play.end = End::Refused(why),
                Message::Frame { module, offset } => {
                    self.play.stack.push(((*module).into(), offset))
                }
                Message::Finished => self.play.end = End::Finished,
            }
        }
        Ok(others)
    }

    fn take_list(&mut self, listed: Vec<Listing>) -> Vec<Play> {
        let Play { order, source, listing, .. } = &mut self.play;
        if let Some(id) = &source.id {
            *listing = listed.into_iter().find(|it| it.id == *id);
            return Vec::new();
        }
        *listing = listed.first().cloned();
        if listed.len() > 1 {
            source.id = Some(listed[0].id.clone());
        }
        Vec::from_iter(listed.into_iter().enumerate().skip(1).map(|(place, listing)| {
            let source = Source { id: Some(listing.id.clone()), ..source.clone() };
            Play::new((order.0, place), source, Some(listing))
        }))
    }

    pub fn has_stalled_for(&self, limit: Duration) -> bool {
        self.stalled >= limit
    }

    /// Ends the process if it still runs. Unless the journal tells how the plugin ended, `cause`
    /// does, or else the process's status.
    pub fn finish(mut self, cause: Option<End>) -> Play {
        if cause == Some(End::Hung) {
            signals::send(self.child.id().cast_signed(), rtsan_host::HANG_SIGNAL);
            for _ in (0..NAPS_FOR_STACK).take_while(|_| !self.has_exited()) {
                std::thread::sleep(NAP);
            }
        }
        self.signal(libc::SIGKILL);
        let by_status = |status: ExitStatus| match status.signal() {
            Some(signal) => End::Signaled(signal),
            None => End::Exited(status.code().unwrap_or(0)),
        };
        let mut read = || {
            let status = self.child.wait()?;
            self.follow(Duration::ZERO)?;
            self.play.times_ns = self.journal.times_ns()?;
            self.play.output = self.last_words()?;
            io::Result::Ok(status)
        };
        match read() {
            Err(error) => self.play.end = End::OwnFailure(error.to_string()),
            Ok(status) if self.play.end == End::Stopped => {
                self.play.end = cause.unwrap_or(by_status(status));
            }
            Ok(_) => {}
        }
        self.play
    }

    fn last_words(&mut self) -> io::Result<Vec<String>> {
        let end = self.output.stream_position()?.min(OUTPUT_BYTES);
        let mut bytes = vec![0; end.min(LAST_WORDS_BYTES) as usize];
        self.output.read_exact_at(&mut bytes, end - end.min(LAST_WORDS_BYTES))?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let mut lines = Vec::from_iter(lines.map(String::from));
        lines.dedup();
        Ok(lines.split_off(lines.len().saturating_sub(LAST_WORDS_LINES)))
    }
}
