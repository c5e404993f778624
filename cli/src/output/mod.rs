//! Turns a [`Run`] into what the user asked for. One more format is a file here, a flag in
//! [`Arguments`] and a row in its table.

mod console;
mod destination;
mod html;
mod json;
mod sarif;
mod summary;
mod suppressions;
pub mod words;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::ValueHint::FilePath;
use rtsan_core::options::Options;
use rtsan_core::report::{Log, Style, printable};

pub use self::console::Console;
use self::destination::Destination;
use crate::own_options::own_options;
use crate::run::Run;

#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Save the whole run as JSON; for any of these files, - is stdout
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    json: Option<PathBuf>,

    /// Write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    sarif: Option<PathBuf>,

    /// Write a self-contained page about the run
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    html: Option<PathBuf>,

    /// Write the narrowest rules that silence this run's findings
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    write_suppressions: Option<PathBuf>,

    /// Run nothing, but report these saved JSON files as one run
    #[arg(long, value_name = "FILE", value_hint = FilePath, num_args = 1..)]
    from: Vec<PathBuf>,

    /// Print only the closing summary
    #[arg(long, short)]
    quiet: bool,

    /// Accept a run that enters no real-time context
    #[arg(long)]
    allow_empty: bool,
}

const BASELINE: &str = "--write-suppressions";

type Format = fn(&Run, &mut dyn Write) -> io::Result<()>;

impl Arguments {
    fn formats(&self) -> [(&'static str, &Option<PathBuf>, Format); 4] {
        [
            ("--json", &self.json, json::write),
            ("--sarif", &self.sarif, sarif::write),
            ("--html", &self.html, html::write),
            (BASELINE, &self.write_suppressions, suppressions::write),
        ]
    }

    /// Does all that `--from` asks, if it was given, and returns the exit status.
    pub fn replay(&self, flags: &str) -> Option<Result<i32>> {
        (!self.from.is_empty()).then(|| {
            let mut console = Console::default();
            let options = looks(flags)?;
            let outputs = self.prepare()?;
            let run = self.load()?;
            for stack in run.stacks.keys().filter(|_| !self.quiet) {
                let (finding, options) = (stack.0.clone(), options.clone());
                console.queue(move |printer| printer.report(&finding, &options, 1));
            }
            Ok(outputs.publish(run, console, &options))
        })
    }

    fn load(&self) -> Result<Run> {
        let (mut run, mut empty) = (None::<Run>, Vec::new());
        for path in &self.from {
            let mut shard =
                json::load(path).with_context(|| format!("cannot read {}", path.display()))?;
            shard.launches.iter_mut().for_each(|launch| launch.allow_empty |= self.allow_empty);
            if shard.checked_calls() == 0 && !shard.allows_empty() {
                empty.push(format!("The run in {} checked nothing.", path.display()));
            }
            match &mut run {
                Some(run) => run.merge(shard),
                None => run = Some(shard),
            }
        }
        let mut run = run.unwrap_or_default();
        if run.checked_calls() > 0 {
            run.unchecked.extend(empty);
        }
        Ok(run)
    }

    /// Makes sure, before any work is done, that each file can be written.
    pub fn prepare(&self) -> Result<Outputs> {
        let mut files: Vec<File> = Vec::new();
        for (flag, path, format) in self.formats() {
            let Some(path) = path else { continue };
            let name = format!("{flag} {}", path.display());
            let destination =
                Destination::prepare(path).with_context(|| format!("cannot write {name}"))?;
            if let Some(other) = files.iter().find(|it| it.destination.collides_with(&destination))
            {
                bail!("{} and {name} are the same file", other.name);
            }
            files.push(File { name, destination, format, is_baseline: flag == BASELINE });
        }
        Ok(Outputs { files, quiet: self.quiet, allow_empty: self.allow_empty })
    }
}

/// The options that say how a saved run is shown. What was found is past changing.
fn looks(flags: &str) -> Result<Options> {
    let [options, inherited] = [own_options(flags, None)?.0, own_options("", None)?.0];
    let Options { color, strip_path_prefix, print_summary, symbolize, .. } = options.clone();
    if options != (Options { color, strip_path_prefix, print_summary, symbolize, ..inherited }) {
        bail!("--from shows a run as it was: give the flags that change the checking to that run");
    }
    Ok(Options { log_path: None, ..options })
}

pub struct Outputs {
    files: Vec<File>,
    pub quiet: bool,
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
        console.print(Log::Stderr, summary::render(&run, &style, self.quiet));
        if let Some(File { name, .. }) = kept {
            let why = "is left as it was, since the check failed or checked nothing";
            console.print(Log::Stderr, format!("rtsan-run: {} {why}\n", printable(&name)));
        }
        console.flush();
        let status = run.status();
        // Freeing a large run takes longer than the exit that follows.
        std::mem::forget(run);
        status
    }
}
