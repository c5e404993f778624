//! The settings, from `RTSAN_OPTIONS`, `__rtsan_default_options` and `rtsan-run`'s flags.
//!
//! All three are text in LLVM's syntax, and [`TABLE`] defines every name in it.

mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod value;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::syntax::Source;
pub use self::syntax::quote;
pub use self::table::{Definition, Flag, Form, TABLE, help};
use crate::kind::{Kind, Policy};
use crate::log::Log;
use crate::record::Process;
use crate::text::{self, printable};

/// The environment variable that holds the options.
pub const VARIABLE: &str = "RTSAN_OPTIONS";

const MAX_INCLUDE_BYTES: usize = 1 << 20;
/// Bounds the work on files that include each other.
const MAX_INCLUDES: usize = 16;
/// The least Jaro-Winkler similarity of a suggestion. `halt` and `halt_on_error` have 0.86.
const MIN_SIMILARITY: f64 = 0.85;

/// [`TABLE`] says what each field means.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// If not given, true for the library alone and false under `rtsan-run`.
    pub halt_on_error: Option<bool>,
    pub suppress_equal_stacks: bool,
    pub print_stats_on_exit: bool,
    pub suppressions: Vec<PathBuf>,
    pub exitcode: Option<i32>,
    pub abort_on_error: bool,
    pub symbolize: bool,
    pub color: Color,
    /// See [`Log::new`].
    pub log_path: Option<PathBuf>,
    pub strip_path_prefix: String,
    pub print_summary: bool,
    pub verbosity: u32,
    pub help: bool,
    pub policy: Policy,
    pub third_party: Vec<String>,
    pub allow_third_party: bool,
    pub warmup: Warmup,
    pub scan: bool,
    pub timing: bool,
    pub deadline: Option<Deadline>,
    pub realtime: Vec<String>,
    pub realtime_thread: Vec<String>,
    /// If not given, true under `rtsan-run` and false for the library alone.
    pub realtime_threads: Option<bool>,
    pub blocking: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            halt_on_error: None,
            suppress_equal_stacks: true,
            print_stats_on_exit: false,
            suppressions: Vec::new(),
            exitcode: None,
            abort_on_error: false,
            symbolize: true,
            color: Color::Auto,
            log_path: None,
            strip_path_prefix: String::new(),
            print_summary: true,
            verbosity: 0,
            help: false,
            policy: Policy::default(),
            third_party: Vec::new(),
            allow_third_party: false,
            warmup: Warmup::Calls(0),
            scan: false,
            timing: false,
            deadline: None,
            realtime: Vec::new(),
            realtime_thread: Vec::new(),
            realtime_threads: None,
            blocking: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Auto,
    Always,
    Never,
}

/// What is left unchecked at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warmup {
    /// The first calls of each context.
    Calls(u64),
    /// All calls within this time of the start of the process.
    Time(Duration),
}

/// How long one call of a context may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deadline {
    Time(Duration),
    /// Of the time that the block of audio lasts: 0.8 for `80%`.
    Share(f64),
}

/// A name that neither we nor LLVM know.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown option `{}` is ignored; {}", printable(.name), self.advice())]
pub struct Warning {
    pub name: String,
    /// A known name that is near enough to be the one meant.
    pub nearest: Option<&'static str>,
}

impl Warning {
    fn advice(&self) -> String {
        match self.nearest {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "`help=1` lists the options".into(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("option `{}` has no value: write NAME=VALUE, and quote a value that holds a space, comma or colon", printable(.0))]
    NoValue(String),
    #[error("the value of option `{}` has no closing quote", printable(.0))]
    OpenQuote(String),
    #[error("option `{name}` takes {expected}, not `{}`", printable(.value))]
    BadValue { name: &'static str, value: String, expected: String },
    #[error("cannot read options from {}: {cause}", printable(&.path.to_string_lossy()))]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("options include more than {MAX_INCLUDES} files: does one include itself?")]
    TooManyIncludes,
    #[error(
        "the kind `deadline` is denied, but there is no deadline: set one, such as --deadline 80% or deadline=500us"
    )]
    NoDeadline,
}

impl Options {
    /// Sets what `text` names, over what is set already.
    pub fn apply(&mut self, text: &[u8]) -> Result<Vec<Warning>, Error> {
        let mut layers = Layers::new(self, Path::new(""), Path::new(""), std::process::id());
        layers.apply(text, Source::Line)?;
        Ok(layers.warnings)
    }

    /// The program's defaults, then its environment, then `rtsan-run`'s `flags`, with paths made
    /// absolute.
    pub fn of_process(process: &Process<'_>, flags: &str) -> Result<(Self, Vec<Warning>), Error> {
        let mut options = Self::default();
        let [folder, executable] =
            [process.folder, process.executable].map(|path| Path::new(OsStr::from_bytes(path)));
        let mut layers = Layers::new(&mut options, folder, executable, process.pid);
        for text in [process.default_options, process.options, flags.as_bytes()] {
            layers.apply(text, Source::Line)?;
        }
        let warnings = layers.warnings;
        if options.deadline.is_none() && options.policy.fails(Kind::Deadline, true) {
            return Err(Error::NoDeadline);
        }
        for path in &mut options.suppressions {
            // As in LLVM, a file that is not in the working folder may be beside the program.
            let (here, beside) = (folder.join(&*path), executable.with_file_name(&*path));
            *path = if !here.exists() && beside.exists() { beside } else { here };
        }
        if let Some(path) = options.log_path.as_mut().filter(|path| !Log::is_stream(path)) {
            *path = folder.join(&*path);
        }
        Ok((options, warnings))
    }
}

/// Applies one text after another, and the files that they include.
struct Layers<'a> {
    options: &'a mut Options,
    folder: &'a Path,
    executable: &'a Path,
    pid: u32,
    includes: usize,
    warnings: Vec<Warning>,
}

impl<'a> Layers<'a> {
    fn new(options: &'a mut Options, folder: &'a Path, executable: &'a Path, pid: u32) -> Self {
        Self { options, folder, executable, pid, includes: 0, warnings: Vec::new() }
    }

    fn apply(&mut self, mut text: &[u8], source: Source) -> Result<(), Error> {
        while let Some((name, value)) = syntax::next_assignment(&mut text, source)? {
            match (&*name, TABLE.iter().find(|option| option.name == name)) {
                (_, Some(option)) => option.set(self.options, &value)?,
                ("include", _) => self.include(&value, true)?,
                ("include_if_exists", _) => self.include(&value, false)?,
                _ if table::without_effect().any(|known| known == name) => {}
                _ => self.warnings.push(Warning { nearest: nearest(&name), name: name.into() }),
            }
        }
        Ok(())
    }

    /// Fills in the process id, and the program's name and folder.
    fn expand(&self, path: &str) -> PathBuf {
        let name = self.executable.file_name().unwrap_or_default().to_string_lossy();
        let folder = self.executable.parent().unwrap_or(self.folder).to_string_lossy();
        path.replace("%p", &self.pid.to_string())
            .replace("%b", &name)
            .replace("%d", &(folder + "/"))
            .into()
    }

    fn include(&mut self, path: &[u8], required: bool) -> Result<(), Error> {
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(Error::TooManyIncludes);
        }
        let path = self
            .folder
            .join(str::from_utf8(path).map_or(value::path(path), |path| self.expand(path)));
        match text::read_file(&path, MAX_INCLUDE_BYTES) {
            Ok(bytes) => self.apply(text::decode(&bytes).as_bytes(), Source::File),
            Err(cause) if !required && cause.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(cause) => Err(Error::Unreadable { path, cause }),
        }
    }
}

fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let known = TABLE.iter().map(|option| option.name);
    let known = known.chain(["include", "include_if_exists"]).chain(table::without_effect());
    known
        .map(|known| (known, strsim::jaro_winkler(&name, known)))
        .filter(|&(_, similarity)| similarity >= MIN_SIMILARITY)
        // The first of equals wins, so that a name with an effect comes before one without.
        .min_by(|(_, first), (_, second)| second.total_cmp(first))
        .map(|(known, _)| known)
}
