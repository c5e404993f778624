//! Turns a [`Run`] into what the user asked for. One more format is a file here, a flag in
//! [`Arguments`] and a row in its table.

mod console;
pub mod debuginfod;
mod destination;
mod github;
mod html;
mod json;
mod junit;
mod lock_words;
mod plugins;
mod replay;
mod sarif;
mod scan_words;
mod selection;
mod summary;
mod suppressions;
pub mod words;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::ValueHint::FilePath;
use rtsan_core::options::Options;
use rtsan_core::report::{Log, Style, printable};

pub use self::console::Console;
use self::destination::Destination;
pub use self::selection::Selection;
use crate::run::Run;

#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Save the whole run as JSON; in any of these names, %p is the process id and - is stdout
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    json: Option<PathBuf>,

    /// Write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    sarif: Option<PathBuf>,

    /// Write JUnit XML, with a failure for each test that had a violation
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    junit: Option<PathBuf>,

    /// Write a self-contained page about the run
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    html: Option<PathBuf>,

    /// Write a rule for each line, to silence this run's findings
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    write_suppressions: Option<PathBuf>,

    /// Run nothing, but report these saved JSON files as one run
    #[arg(long, value_name = "FILE", value_hint = FilePath, num_args = 1..)]
    from: Vec<PathBuf>,

    /// Print only the closing summary
    #[arg(long, short)]
    quiet: bool,

    /// Print a report for every distinct stack, and the whole summary
    #[arg(long)]
    show_all: bool,

    /// Accept a run that enters no real-time context
    #[arg(long)]
    allow_empty: bool,
}

const BASELINE: &str = "--write-suppressions";

type Format = fn(&Run, &mut dyn Write) -> io::Result<()>;

impl Arguments {
    fn formats(&self) -> [(&'static str, &Option<PathBuf>, Format); 5] {
        [
            ("--json", &self.json, json::write),
            ("--sarif", &self.sarif, sarif::write),
            ("--junit", &self.junit, junit::write),
            ("--html", &self.html, html::write),
            (BASELINE, &self.write_suppressions, suppressions::write),
        ]
    }

    /// Whether a file keeps the samples of `--timing`.
    pub fn keeps_samples(&self) -> bool {
        self.html.is_some() || self.json.is_some()
    }

    /// Makes sure, before any work is done, that each file can be written.
    pub fn prepare(&self) -> Result<Outputs> {
        let mut files: Vec<File> = Vec::new();
        for (flag, path, format) in self.formats() {
            let Some(path) = path else { continue };
            let path = &with_process_id(path);
            let name = format!("{flag} {}", path.display());
            let destination =
                Destination::prepare(path).with_context(|| format!("cannot write {name}"))?;
            if let Some(other) = files.iter().find(|it| it.destination.collides_with(&destination))
            {
                bail!("{} and {name} are the same file", other.name);
            }
            files.push(File { name, destination, format, is_baseline: flag == BASELINE });
        }
        let detail = Detail { quiet: self.quiet, all: self.show_all };
        Ok(Outputs { files, detail, allow_empty: self.allow_empty })
    }
}

/// Fills in `%p`, so that a runner that starts us for each test keeps the files of all.
fn with_process_id(path: &Path) -> PathBuf {
    let (mut rest, mut whole) = (path.as_os_str().as_bytes(), Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"%p") {
        whole.extend([&rest[..at], std::process::id().to_string().as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    OsString::from_vec([&whole, rest].concat()).into()
}

/// How much is printed.
#[derive(Clone, Copy)]
pub struct Detail {
    /// No reports.
    pub quiet: bool,
    /// Every stack and every entry of the summary.
    pub all: bool,
}

pub struct Outputs {
    files: Vec<File>,
    pub detail: Detail,
    pub allow_empty: bool,
}

struct File {
    /// The flag and its value.
    name: String,
    destination: Destination,
    format: Format,
    is_baseline: bool,
}

impl Outputs {
    /// Prints the reports that were not printed as they came. A log file has had its own.
    pub fn print_reports(&self, run: &Run, console: &mut Console, options: &Options) {
        let is_logged = matches!(Log::new(options.log_path.as_deref(), 0), Log::File(_));
        let (mut selection, options) = (Selection::default(), Arc::new(options.clone()));
        let is_wanted = !self.detail.quiet && !is_logged;
        let made = run.stacks.iter().filter(|(it, _)| !it.0.allowed && !it.0.is_reachable());
        for (stack, tally) in made.filter(|_| is_wanted) {
            let times = if options.suppress_equal_stacks { 1 } else { tally.count };
            if self.detail.all || times > 1 || selection.admits(&stack.0) {
                let (finding, options) = (stack.0.clone(), options.clone());
                let notes = plugins::stack_triggers(run, tally);
                console.queue(move |printer| printer.report(&finding, &notes, &options, times));
            }
        }
    }

    /// Writes the files, prints the summary, and returns the exit status.
    pub fn publish(mut self, mut run: Run, mut console: Console, options: &Options) -> i32 {
        // Such a run cannot tell which rules are still needed.
        let is_blind =
            !run.failures.is_empty() || (run.checked_calls() == 0 && run.stacks.is_empty());
        let is_kept =
            |file: &mut File| is_blind && file.is_baseline && file.destination.would_replace();
        let kept = self.files.extract_if(.., is_kept).next();
        // Files come first, in case stderr is stuck. A stream may be the one that has the reports.
        let (files, streams) = self.files.iter().partition(|file| file.destination.is_file());
        for batch in [files, streams] {
            let failures = Vec::from_iter(Vec::into_iter(batch).filter_map(|file: &File| {
                let error = file.destination.write(|out| (file.format)(&run, out)).err()?;
                Some(format!("cannot write {}: {error}", file.name))
            }));
            run.failures.extend(failures);
            console.flush();
        }
        let style = Style::new(options, io::stderr().is_terminal());
        let sites = run.sites();
        console.print(Log::Stderr, github::publish(&run, &sites));
        console.print(Log::Stderr, summary::render(&run, &sites, &style, self.detail));
        if let Some(File { name, .. }) = kept {
            let why = "is left as it was, since the check failed or checked nothing";
            console.print(Log::Stderr, format!("rtsan-run: {} {why}\n", printable(&name)));
        }
        console.flush();
        let status = run.status();
        // Freeing a large run takes longer than the exit that follows.
        std::mem::forget(sites);
        std::mem::forget(run);
        status
    }
}
