//! Prints on a thread of its own, so that a reader who is slow, or gone, holds up nothing else.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use rtsan_core::finding::Finding;
use rtsan_core::options::Options;
use rtsan_core::report::{Log, Renderer, Report, Style, printable};

use super::destination::Patient;

/// How long stderr may take nothing before we end without it.
const PATIENCE: Duration = Duration::from_secs(20);

type Job = Box<dyn FnOnce(&mut Printer) + Send>;

#[derive(Default)]
pub struct Console {
    /// Most runs print nothing until their end, so the thread starts with the first job.
    jobs: Option<Sender<Job>>,
    queued: u64,
    progress: Arc<Progress>,
    abandoned: bool,
}

#[derive(Default)]
struct Progress {
    jobs: AtomicU64,
    writes: AtomicU64,
}

impl Console {
    /// Runs `job` after all earlier ones.
    pub fn queue(&mut self, job: impl FnOnce(&mut Printer) + Send + 'static) {
        let printer = |progress: &Arc<Progress>| Printer {
            renderer: Renderer::without_repeats(),
            stderr_is_terminal: io::stderr().is_terminal(),
            progress: progress.clone(),
        };
        let jobs = self.jobs.get_or_insert_with(|| {
            let (sender, jobs) = mpsc::channel::<Job>();
            let mut printer = printer(&self.progress);
            let work = move || jobs.iter().for_each(|job| printer.work(job));
            let _ = std::thread::Builder::new().name("rtsan-print".into()).spawn(work);
            sender
        });
        self.queued += 1;
        // The program may have used up all the threads that its user is allowed.
        if let Err(mpsc::SendError(job)) = jobs.send(Box::new(job)) {
            printer(&self.progress).work(job);
        }
    }

    pub fn print(&mut self, log: Log, text: String) {
        if !text.is_empty() {
            self.queue(move |printer| printer.print(&log, &text));
        }
    }

    pub fn is_idle(&self) -> bool {
        self.progress.jobs.load(Acquire) == self.queued
    }

    /// Waits until all is printed. Only a person, who may be reading in a pager, is waited for
    /// without limit.
    pub fn flush(&mut self) {
        if self.is_idle() || self.abandoned {
            return;
        }
        let (done, flushed) = mpsc::channel::<()>();
        self.queue(|_| drop(done));
        let mut seen = None;
        while flushed.recv_timeout(PATIENCE / 2) == Err(RecvTimeoutError::Timeout) {
            let writes = Some(self.progress.writes.load(Relaxed));
            if std::mem::replace(&mut seen, writes) == writes && !io::stdin().is_terminal() {
                self.abandoned = true;
                return;
            }
        }
    }
}

pub struct Printer {
    renderer: Renderer,
    stderr_is_terminal: bool,
    progress: Arc<Progress>,
}

impl Printer {
    fn work(&mut self, job: Job) {
        job(self);
        self.progress.jobs.fetch_add(1, Release);
    }

    /// Prints `finding` as the library alone would with `options`, but for the `notes`.
    pub fn report(&mut self, finding: &Finding, notes: &[String], options: &Options, times: u64) {
        let log = Log::new(options.log_path.as_deref(), finding.pid);
        let style = Style::new(options, log == Log::Stderr && self.stderr_is_terminal);
        let Report { mut body, summary } = self.renderer.render(finding, &style);
        notes.iter().for_each(|note| body.extend([&*printable(note), "\n"]));
        if options.print_summary {
            body.extend([&summary, "\n"]);
        }
        (0..times).for_each(|_| self.print(&log, &body));
    }

    /// In one write, so that the program's own output does not land in the middle.
    pub fn print(&mut self, log: &Log, text: &str) {
        let _ = match log {
            Log::Stderr => Patient(io::stderr()).write_all(text.as_bytes()),
            Log::Stdout => Patient(io::stdout()).write_all(text.as_bytes()),
            Log::File(path) => {
                if let Some(folder) = path.parent() {
                    let _ = fs::create_dir_all(folder);
                }
                let file = File::options().create(true).append(true).open(path);
                file.and_then(|mut file| file.write_all(text.as_bytes())).inspect_err(|error| {
                    let path = path.to_string_lossy();
                    let cause = format!("cannot write to {}: {error}", printable(&path));
                    self.print(&Log::Stderr, &format!("rtsan-run: {cause}\n{text}"));
                })
            }
        };
        self.progress.writes.fetch_add(1, Relaxed);
    }
}
