//! Starts the command with the runtime in it, and sees it to its end.

mod environment;
mod escape;
mod family;
mod inherited;
mod preloader;
mod sentry;
mod store;
mod supervisor;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, io};

use anyhow::{Context, Result, bail};
use rtsan_core::report::Sources;
use rtsan_core::{executable, options, status};
use rustix::process::Pid;

use self::family::Family;
pub use self::inherited::Inherited;
pub use self::preloader::Preloader;
use self::sentry::Sentry;
use self::store::{Stored, store};
use self::supervisor::Supervisor;
use crate::arguments::Arguments;
use crate::collect::{Collector, Subject};
use crate::embedded::DEMO;
use crate::process_status::ProcessStatus;
use crate::run::Ending;
use crate::signals;

/// A shell gives death by signal N as this plus N.
const SIGNAL_STATUS: i32 = 128;
const MOST_SURVIVORS_NAMED: usize = 5;

fn store_demo() -> Result<Stored> {
    // The checkout that we were built from may be gone, or on another machine.
    Sources::build_in("examples/demo.rs", include_bytes!("../../examples/demo.rs"));
    store(&DEMO)
}

/// Checks the command and returns our exit status, unless we die of the signal that killed it.
pub fn check(arguments: Arguments, inherited: &Inherited) -> Result<i32> {
    let keep_streams = may_use_streams(arguments.command.len());
    // This comes first, because it checks the /proc that storing a file may need.
    let family = Family::found()?;
    let demo = arguments.demo.then(store_demo).transpose()?;
    let command = demo.as_ref().map_or(arguments.command, |demo| vec![demo.path.clone().into()]);
    refuse_if_uncheckable(&command[0])?;
    let preloader = Preloader::new(inherited)?;

    // SAFETY: the collector's thread, our first, is yet to start.
    let sentry = unsafe { Sentry::post(inherited) }.context("cannot start a process")?;
    let started = Collector::start(
        &arguments.flags.0,
        &command,
        preloader.library(),
        Subject::Program,
        arguments.output,
        supervisor::halt,
    )
    .and_then(|collector| Ok((spawn(&command, &preloader, collector.channel_path())?, collector)));
    let (program, collector) = match started {
        Ok(started) => started,
        Err(error) => {
            sentry.dismiss();
            return Err(error);
        }
    };
    if !keep_streams {
        inherited.release_streams();
    }

    let (ending, survivors) = Supervisor::new(program, family, sentry)
        .supervise(arguments.duration, || collector.call_time());
    if !survivors.is_empty() {
        note_survivors(&survivors, &collector);
    }
    Ok(end_as(ending, || collector.finish(ending)))
}

/// Returns the status that `publish` gives, unless that is the signal of which we then die.
pub fn end_as(ending: Ending, publish: impl FnOnce() -> i32) -> i32 {
    let fatal = match ending {
        Ending::Signaled(signal) | Ending::Interrupted(signal) => Some(signal),
        Ending::Exited(_) | Ending::Stopped => None,
    };
    escape::open(fatal.filter(|&signal| signal == libc::SIGTERM));
    let status = publish();
    if let Some(signal) = fatal.filter(|signal| status == SIGNAL_STATUS + signal) {
        signals::die_of(signal);
    }
    status
}

fn find(name: &OsStr) -> Option<PathBuf> {
    executable::find(name, env::var_os("PATH").as_deref())
}

fn refuse_if_uncheckable(name: &OsStr) -> Result<()> {
    if let Some(path) = find(name)
        && let Some(reason) = executable::why_unchecked(&path)
    {
        bail!("cannot check {}: {reason}", path.display());
    }
    Ok(())
}

fn spawn(command: &[OsString], preloader: &Preloader, channel: &Path) -> Result<Pid> {
    let mut program = Command::new(&command[0]);
    preloader.prepare(program.args(&command[1..]), channel, &[])?;
    let child = program.spawn().map_err(|cause| Unstartable { name: command[0].clone(), cause })?;
    Ok(Pid::from_child(&child))
}

/// Whether a setting of ours may name an inherited descriptor, as `--json /dev/stdout` and
/// `--suppressions <(...)` do.
fn may_use_streams(command_words: usize) -> bool {
    let ours = env::args_os().take(env::args_os().len() - command_words);
    ours.skip(1).chain(env::var_os(options::VARIABLE)).any(|setting| {
        let setting = setting.to_string_lossy();
        ["/dev/", "/proc/", "stdout", "=-"].iter().any(|it| setting.contains(it)) || setting == "-"
    })
}

/// Tells the summary that it does not cover the whole of these processes' lives.
fn note_survivors(survivors: &[ProcessStatus], collector: &Collector) {
    let named = survivors.iter().take(MOST_SURVIVORS_NAMED);
    let mut names = Vec::from_iter(named.map(|it| format!("{} (pid {})", it.name, it.pid)));
    if survivors.len() > names.len() {
        names.push(format!("and {} more", survivors.len() - names.len()));
    }
    let text = format!(
        "Still running after the command ended: {}. Later violations go to stderr, not into this \
         result; --duration waits for them.",
        names.join(", ")
    );
    if !collector.note_unchecked(&text) {
        crate::say(text);
    }
}

/// `exec` refused the command.
#[derive(Debug)]
pub struct Unstartable {
    name: OsString,
    cause: io::Error,
}

impl Unstartable {
    pub fn status(&self) -> i32 {
        match self.cause.kind() {
            io::ErrorKind::NotFound => status::NOT_FOUND,
            _ => status::CANNOT_RUN,
        }
    }
}

impl fmt::Display for Unstartable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, here) = (self.name.display(), Path::new(&self.name));
        write!(out, "cannot run `{name}`: {}", self.cause)?;
        let is_not_found = self.status() == status::NOT_FOUND;
        match find(&self.name) {
            Some(file) if is_not_found && file.is_file() => out.write_str(
                "; the file is there, but the interpreter or loader that it names is not",
            ),
            found if found.as_deref().unwrap_or(here).is_dir() => {
                out.write_str("; it is a folder, so put --plugin before it to play its plugins")
            }
            None if is_not_found && here.is_file() => {
                write!(out, "; write `./{name}` for the file in this folder")
            }
            _ => Ok(()),
        }
    }
}

impl std::error::Error for Unstartable {}
