//! Reads the channel while the program runs, and makes a [`Run`] of it.

mod clock;
mod counters;
mod handover;
mod hangs;
mod host_frames;
mod intake;
mod processes;
mod status_line;
mod stuck;
mod test_names;
mod violations;

use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use rtsan_core::channel::{Address, Channel, Reader};
use rtsan_core::options::Options;
use rtsan_core::record::{Notice, Record, Topic};

use self::handover::Handover;
use self::host_frames::HostFrames;
use self::intake::{Collected, Intake};
use self::processes::Processes;
use self::status_line::StatusLine;
pub use self::violations::Sighting;
use self::violations::Violations;
use crate::output::{self, Outputs};
use crate::run::{Ending, Launch, Run};
use crate::signals;

/// While violations keep coming we look this often, and the program makes no call to wake us.
const NAP: Duration = Duration::from_millis(10);
/// Bounds the harm of a scribble on the bell, and paces the status line.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// How long a process that outlives the command gets to finish the record that it is writing.
const LAST_WORDS: u32 = 10;
/// How many naps the end of `--duration` waits for a collector that is busy with a report.
const NAPS_AT_TIME_UP: u32 = 100;
/// Reading debug data and demangling recurse deeply.
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Program,
    /// Our own host plays them. The reports wait until their triggers are known.
    Plugins,
}

pub struct Collector {
    subject: Subject,
    shared: &'static Shared,
    path: PathBuf,
    handover: Handover,
    thread: JoinHandle<Collected>,
    command: Vec<String>,
    options: Arc<Options>,
    outputs: Outputs,
}

/// Like the channel's memory, it stays until the process ends.
struct Shared {
    channel: Channel,
    /// What `path` names.
    file: OwnedFd,
    /// Not in the channel, where the program could set it.
    finishing: AtomicBool,
    /// Set until the collector has noted how things stood when the time was up.
    calling_time: AtomicBool,
    /// Set while the collector works through records.
    busy: AtomicBool,
}

impl Collector {
    /// Checks all settings, so call it before the program starts. The calling thread must outlive
    /// the collector. `on_halt` gets the id of a process once the report that halts it is out.
    pub fn start(
        flags: &str,
        command: &[OsString],
        library: &Path,
        subject: Subject,
        arguments: output::Arguments,
        on_halt: impl Fn(u32) + Send + Sync + 'static,
    ) -> Result<Self> {
        let processes = Processes::new(flags, command)?;
        let options = processes.own().options.clone();
        let outputs = arguments.prepare()?;

        let (channel, file) = Channel::create().context("cannot create the shared memory")?;
        channel.append(&Record::Flags(flags), [].into_iter()).context("the flags are too long")?;
        if arguments.keeps_samples() {
            channel.ask_for_samples();
        }
        let path: PathBuf = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into();
        let shared = Shared {
            channel,
            file,
            finishing: false.into(),
            calling_time: false.into(),
            busy: false.into(),
        };
        let shared = &*Box::leak(Box::new(shared));

        let (mut detail, clock) = (outputs.detail, clock::Clock::start());
        detail.quiet |= subject == Subject::Plugins;
        let work = move || {
            stand_back();
            let violations = Violations::new(clock, detail, on_halt);
            let mut intake = Intake::new(&shared.channel, clock, processes, violations);
            intake.hangs.only_deadlines = subject == Subject::Plugins;
            intake.host_frames = (subject == Subject::Plugins).then(HostFrames::new);
            collect(shared, intake, StatusLine::new(detail.quiet))
        };
        let builder = thread::Builder::new().name("rtsan-collect".into()).stack_size(STACK_BYTES);
        signals::block_all();
        let thread = builder.spawn(work).context("cannot start a thread")?;
        let handover = Handover::start(
            &Address { path: path.clone(), library: library.into() },
            shared.file.as_fd(),
        );
        let command = command.iter().map(|word| word.to_string_lossy().into()).collect();
        Ok(Self { subject, shared, path, handover, thread, command, options, outputs })
    }

    /// The value of `RTSAN_CHANNEL`.
    pub fn channel_path(&self) -> &Path {
        &self.path
    }

    /// Adds a sentence to what the summary says was not checked. Returns whether there was room.
    pub fn note_unchecked(&self, text: &str) -> bool {
        let notice = Notice { topic: Topic::Unchecked, pid: std::process::id(), text };
        self.shared.channel.append(&Record::Notice(notice), [].into_iter()).is_ok()
    }

    /// Whether a thread of the program may be waiting for us, as for a scan.
    pub fn is_busy(&self) -> bool {
        self.shared.busy.load(SeqCst)
    }

    pub fn is_quiet(&self) -> bool {
        self.outputs.detail.quiet
    }

    /// Ends the checking, before we ask the program to close down.
    pub fn call_time(&self) {
        let Shared { channel, calling_time, .. } = self.shared;
        channel.call_time();
        calling_time.store(true, SeqCst);
        channel.wake_reader();
        let naps = (0..NAPS_AT_TIME_UP).take_while(|_| calling_time.load(SeqCst));
        naps.for_each(|_| thread::sleep(NAP));
    }

    /// Reads what is left, writes the files, prints the summary, and returns the exit status.
    pub fn finish(self, ending: Ending) -> i32 {
        self.finish_with(ending, |_, _, _| {})
    }

    /// As [`finish`](Self::finish), but `complete` first adds what only the caller knows.
    pub fn finish_with(
        self,
        ending: Ending,
        complete: impl FnOnce(&mut Run, &[Sighting], &Options),
    ) -> i32 {
        self.shared.finishing.store(true, SeqCst);
        self.shared.channel.wake_reader();
        let Collected { mut run, mut console, sightings, duration_ms, violation_status } =
            self.thread.join().unwrap_or_else(|_| {
                let failures = ["a bug in rtsan-run lost this run's findings".into()].into();
                Collected { run: Run { failures, ..Run::default() }, ..Collected::default() }
            });
        drop(self.handover);
        let (command, allow_empty) = (self.command, self.outputs.allow_empty);
        run.launches.push(Launch { command, duration_ms, ending, allow_empty, violation_status });
        complete(&mut run, &sightings, &self.options);
        if self.subject == Subject::Plugins {
            self.outputs.print_reports(&run, &mut console, &self.options);
        }
        self.outputs.publish(run, console, &self.options)
    }
}

/// Closes the channel even in a panic, or a process that waits for a verdict would wait for good.
struct Closing<'a>(&'a Channel);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn collect(shared: &'static Shared, mut intake: Intake, mut status_line: StatusLine) -> Collected {
    let channel = &shared.channel;
    let closing = Closing(channel);
    let mut reader = Reader::new(channel);
    let mut active = false;
    while !shared.finishing.load(SeqCst) {
        let was_active = active;
        let longest = intake.hangs.pace().unwrap_or(LONGEST_SLEEP);
        active = if active { channel.nap(NAP) } else { channel.sleep(longest) };
        let is_time_up = shared.calling_time.load(SeqCst);
        if !was_active {
            intake.violations.skip_to_now();
        }
        shared.busy.store(true, SeqCst);
        reader.drain(|entry, body| intake.take(entry, &body));
        shared.busy.store(false, SeqCst);
        if active || was_active {
            intake.sample(!active);
        }
        if is_time_up {
            intake.call_time();
            shared.calling_time.store(false, SeqCst);
        }
        intake.hangs.look();
        status_line.tick(&mut intake);
    }
    drop(closing);
    for _ in 0..LAST_WORDS {
        reader.drain(|entry, body| intake.take(entry, &body));
        if reader.damage().unfinished == 0 {
            break;
        }
        thread::sleep(NAP);
    }
    intake.finish(reader.damage())
}

/// A batch thread that wakes does not preempt the running one, which may be the audio thread.
fn stand_back() {
    // SAFETY: the parameters are a plain structure, for which zeros are valid.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed()) };
}
