//! What a program did, and assertions that show all of it when they fail.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use regex_lite::Regex;

pub struct Outcome {
    command: String,
    /// As a shell gives it: death by signal N is 128 + N.
    pub status: i32,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub(crate) fn new(command: String, exit: ExitStatus, stdout: String, stderr: String) -> Self {
        let signal = exit.signal();
        let status = exit.code().or(signal.map(|signal| 128 + signal)).expect("it has ended");
        Self { command, status, signal, stdout, stderr }
    }

    /// The function or system call that each report on stderr names, in order.
    pub fn reported(&self) -> Vec<&str> {
        regex("(?:function|system call) `(.+)` in real-time context!")
            .captures_iter(&self.stderr)
            .filter_map(|headline| Some(headline.get(1)?.as_str()))
            .collect()
    }

    /// Fails with `expectation` and the whole outcome, unless it `holds`.
    #[track_caller]
    pub fn assert(&self, holds: bool, expectation: impl fmt::Display) -> &Self {
        assert!(holds, "expected {expectation}\n{self}");
        self
    }

    #[track_caller]
    pub fn assert_status(&self, status: i32) -> &Self {
        self.assert(self.status == status, format_args!("status {status}"))
    }

    /// These reports and no others, in this order.
    #[track_caller]
    pub fn assert_reported<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> &Self {
        let (wanted, got) = (Vec::from_iter(names), self.reported());
        self.assert(got == wanted, format_args!("reports of {wanted:?}, not {got:?}"))
    }

    /// A report of `name`, perhaps among others.
    #[track_caller]
    pub fn assert_reports(&self, name: &str) -> &Self {
        self.assert(self.reported().contains(&name), format_args!("a report of `{name}`"))
    }

    /// No report, and status 0.
    #[track_caller]
    pub fn assert_clean(&self) -> &Self {
        self.assert_reported([]).assert_status(0)
    }

    #[track_caller]
    pub fn assert_stdout(&self, text: &str) -> &Self {
        self.assert(self.stdout == text, format_args!("stdout to be {text:?}"))
    }

    #[track_caller]
    pub fn assert_stdout_has(&self, text: &str) -> &Self {
        self.assert(self.stdout.contains(text), format_args!("{text:?} on stdout"))
    }

    #[track_caller]
    pub fn assert_stderr_has(&self, text: &str) -> &Self {
        self.assert(self.stderr.contains(text), format_args!("{text:?} on stderr"))
    }

    #[track_caller]
    pub fn assert_stderr_lacks(&self, text: &str) -> &Self {
        self.assert(!self.stderr.contains(text), format_args!("no {text:?} on stderr"))
    }

    /// `pattern` is a regular expression, to be found anywhere.
    #[track_caller]
    pub fn assert_stderr_matches(&self, pattern: &str) -> &Self {
        self.assert(regex(pattern).is_match(&self.stderr), format_args!("/{pattern}/ on stderr"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr, .. } = self;
        write!(f, "$ {command}\n--- status {status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap_or_else(|error| panic!("bad pattern /{pattern}/: {error}"))
}
