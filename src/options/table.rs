//! Every option, with its help and its `rtsan-run` flag.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};

use super::value::{self, Parsed};
use super::{Error, Options, VARIABLE, quote};
use crate::kind::Kind;
use crate::log::Log;

#[derive(Clone, Copy)]
pub struct Definition {
    /// As in `RTSAN_OPTIONS`.
    pub name: &'static str,
    pub flag: Option<Flag>,
    /// One line about the option.
    pub help: &'static str,
    setter: fn(&mut Options, &[u8]) -> Parsed<()>,
}

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// Without the dashes.
    pub long: &'static str,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Takes no value, and turns the option on, or off if the flag starts with `no-`.
    Switch,
    /// A switch that may be on by default, and that this other flag turns off.
    Toggle(&'static str),
    /// Takes a value, which the help calls this.
    Value(&'static str),
    /// The same, and may be given more than once.
    Repeated(&'static str),
}

/// The name of a value that is a path.
const FILE: &str = "FILE";

impl Definition {
    /// The option text that this option's flag stands for, given its `value` if it takes one.
    /// Paths become absolute, since a checked process may start in another folder.
    pub fn flag_text(&self, value: Option<&OsStr>) -> io::Result<String> {
        let takes_path =
            matches!(self.flag, Some(Flag { form: Form::Value(FILE) | Form::Repeated(FILE), .. }));
        let is_stream = |path| self.name == "log_path" && Log::is_stream(Path::new(path));
        let value = match value {
            Some(path) if takes_path && !is_stream(path) => {
                quote(path::absolute(path)?.as_os_str().as_bytes())
            }
            Some(value) => quote(value.as_bytes()),
            None => self.flag.is_none_or(|flag| !flag.long.starts_with("no-")).to_string(),
        };
        Ok(format!("{}={value}", self.name))
    }

    /// The flag that turns a [`Form::Toggle`] off, as an option of its own.
    pub fn negated(&self) -> Option<Self> {
        let Some(Flag { form: Form::Toggle(long), .. }) = self.flag else { return None };
        Some(Self { flag: Some(Flag { long, form: Form::Switch }), ..*self })
    }

    /// One line about the flag.
    pub fn flag_help(&self) -> String {
        match self.flag {
            Some(flag) if flag.long.starts_with("no-") => {
                let (first, rest) = self.help.split_at(1);
                format!("Don't {}{rest}", first.to_ascii_lowercase())
            }
            _ => self.help.to_owned(),
        }
    }

    pub(super) fn set(&self, options: &mut Options, value: &[u8]) -> Result<(), Error> {
        (self.setter)(options, value).map_err(|expected| Error::BadValue {
            name: self.name,
            value: String::from_utf8_lossy(value).into(),
            expected,
        })
    }
}

macro_rules! table {
    ($($name:literal $(, $long:literal $form:expr)?; $help:literal;
       |$options:ident, $value:ident| $set:expr;)*) => {
        &[$(Definition {
            name: $name,
            flag: table!(@flag $($long $form)?),
            help: $help,
            setter: |$options, $value| {
                $set;
                Ok(())
            },
        }),*]
    };
    (@flag) => { None };
    (@flag $long:literal $form:expr) => { Some(Flag { long: $long, form: $form }) };
}

pub static TABLE: &[Definition] = table! {
    "halt_on_error", "halt" Form::Switch;
    "Stop the program at its first violation";
    |options, text| options.halt_on_error = Some(value::boolean(text)?);

    "suppressions";
    "Read suppression rules from this file, instead of those named before";
    |options, text| options.suppressions = Vec::from_iter(value::optional_path(text));

    "add_suppressions", "suppressions" Form::Repeated(FILE);
    "Read suppression rules from this file, besides any others";
    |options, text| options.suppressions.extend(value::optional_path(text));

    "allow", "allow" Form::Repeated("KIND");
    "Accept a kind of call: alloc, lock, wake, io, sleep, process, syscall, blocking, page-fault, deadline, denormal or nan";
    |options, text| value::kinds(text)?.into_iter().for_each(|kind| options.policy.allow(kind));

    "deny", "deny" Form::Repeated("KIND");
    "Fail on a kind that is accepted by default: page-fault, denormal, nan, reachable, or wake in a detected callback";
    |options, text| value::kinds(text)?.into_iter().for_each(|kind| options.policy.deny(kind));

    "third_party", "third-party" Form::Repeated("PATTERN");
    "Count the source files, libraries and functions that match this pattern as other people's code";
    |options, text| options.third_party.push(value::name(text)?);

    "allow_third_party", "allow-third-party" Form::Switch;
    "Accept violations that have none of your own code between the context and the call";
    |options, text| options.allow_third_party = value::boolean(text)?;

    "warmup", "warmup" Form::Value("LENGTH");
    "Leave the first calls of each context unchecked (3), or all calls for a time after the start (2s)";
    |options, text| options.warmup = value::warmup(text)?;

    "realtime", "realtime" Form::Repeated("SYMBOL");
    "Check every function that matches this pattern as a real-time context";
    |options, text| options.realtime.push(value::name(text)?);

    "blocking", "blocking" Form::Repeated("SYMBOL");
    "Report a call of any function that matches this pattern as a violation";
    |options, text| options.blocking.push(value::name(text)?);

    "realtime_thread", "realtime-thread" Form::Repeated("NAME");
    "Check the whole of every thread with this name";
    |options, text| options.realtime_thread.push(value::name(text)?);

    "realtime_threads", "realtime-threads" Form::Toggle("no-realtime-threads");
    "Check the whole of every thread that feeds a sound device or asks for real-time priority";
    |options, text| options.realtime_threads = Some(value::boolean(text)?);

    "scan", "scan" Form::Toggle("no-scan");
    "Scan real-time code that did not run for blocking calls, as --plugin does by default";
    |options, text| options.scan = value::boolean(text)?;

    "timing", "timing" Form::Switch;
    "Measure each context's durations, page faults and context switches";
    |options, text| options.timing = value::boolean(text)?;

    "deadline", "deadline" Form::Value("LIMIT");
    "Fail when one call of a context takes longer than a time (500us) or a share of its block (80%)";
    |options, text| {
        options.deadline = Some(value::deadline(text)?);
        options.policy.deny(Kind::Deadline)
    };

    "exitcode", "exitcode" Form::Value("N");
    "Exit with this status for violations, instead of 43";
    |options, text| options.exitcode = Some(value::status(text)?);

    "abort_on_error", "abort-on-error" Form::Switch;
    "Stop the program with SIGABRT rather than an exit status when halting";
    |options, text| options.abort_on_error = value::boolean(text)?;

    "suppress_equal_stacks", "no-suppress-equal-stacks" Form::Switch;
    "Limit reports to one for each distinct stack";
    |options, text| options.suppress_equal_stacks = value::boolean(text)?;

    "print_stats_on_exit", "print-stats-on-exit" Form::Switch;
    "Print the counts of all, distinct and suppressed violations at exit";
    |options, text| options.print_stats_on_exit = value::boolean(text)?;

    "print_summary", "no-print-summary" Form::Switch;
    "End each report with a SUMMARY line";
    |options, text| options.print_summary = value::boolean(text)?;

    "symbolize", "no-symbolize" Form::Switch;
    "Look up function names and source lines for reports";
    |options, text| options.symbolize = value::boolean(text)?;

    "strip_path_prefix", "strip-path-prefix" Form::Value("PREFIX");
    "Shorten the paths in reports by all up to the end of this text";
    |options, text| options.strip_path_prefix = String::from_utf8_lossy(text).into();

    "color", "color" Form::Value("WHEN");
    "Colour the reports: always, never, or auto, which follows the terminal and NO_COLOR";
    |options, text| options.color = value::color(text)?;

    "log_path", "log-path" Form::Value(FILE);
    "Write reports to FILE.PID, or to stdout or stderr if it is one of those words";
    |options, text| options.log_path = value::optional_path(text);

    "verbosity", "verbosity" Form::Value("N");
    "Say more about the checking itself if this is 1 or more";
    |options, text| options.verbosity = value::integer(text)?.try_into().unwrap_or(0);

    "help";
    "Print this list at start-up";
    |options, text| options.help = value::boolean(text)?;
};

/// The other options of LLVM 22's runtime. One string, since each more costs a relocation in every
/// checked process.
pub(super) fn without_effect() -> impl Iterator<Item = &'static str> {
    include_str!("without_effect.txt").split_ascii_whitespace()
}

/// What `help=1` prints.
pub fn help() -> String {
    let mut text = String::from("Available flags for RealtimeSanitizer:\n");
    text.extend(TABLE.iter().map(|option| format!("\t{}\n\t\t- {}\n", option.name, option.help)));
    text + "\tinclude\n\t\t- Read more options from this file\n"
        + "\tinclude_if_exists\n\t\t- The same, but a missing file is no error\n"
        + &format!("Set them as {VARIABLE}=NAME=VALUE:NAME=VALUE. ")
        + "LLVM's other options are accepted and have no effect.\n"
}
