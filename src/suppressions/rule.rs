//! One line of a suppression file, and reading a file of them.

use std::fmt;
use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::pattern::Pattern;
use crate::text::{self, printable};

/// The largest suppression file.
pub const MAX_FILE_BYTES: usize = 8 << 20;

/// What a rule's pattern is matched against.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Target {
    /// The function that was called.
    FunctionNameMatches,
    /// Any function on the stack, inlined or not.
    CallStackContains,
    /// The path or file name of any module on the stack, as far out as the context.
    ModuleMatches,
    /// The function that was called and the user's function or module that called it, as
    /// `malloc in render`.
    CallSiteMatches,
    /// The same, for a finding that has none of the user's code between the context and the call.
    ThirdPartyMatches,
    /// No pattern, but one call on one line, as `malloc in render: voice = malloc(size);`.
    Line,
}

/// Displays as its line in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rule {
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
    pub target: Target,
    /// The pattern, as written.
    pub text: String,
    pub(super) pattern: Pattern,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the suppression file {}: {cause}", printable(.file))]
    Unreadable { file: String, cause: io::Error },
    #[error("{}:{line}: {fault}", printable(.file))]
    BadLine { file: String, line: u32, fault: Fault },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("this is not UTF-8 text; save the suppression file as UTF-8")]
    NotText,
    #[error(
        "`{}` is not a suppression rule, which starts with function-name-matches:, call-stack-contains:, module-matches:, call-site-matches:, third-party-matches: or line:",
        printable(.0)
    )]
    NoTarget(String),
    #[error("the rule has no pattern after `{0}:`; write `*` to suppress everything")]
    NoPattern(Target),
}

impl Rule {
    /// A rule that is in no file yet.
    pub fn new(target: Target, text: &str) -> Self {
        Self::at("".into(), 0, target, text)
    }

    fn at(file: Arc<str>, line: u32, target: Target, text: &str) -> Self {
        let pattern = match target {
            Target::FunctionNameMatches | Target::CallStackContains => Pattern::new(text),
            _ => Pattern::for_paths(text),
        };
        Self { file, line, target, text: text.to_owned(), pattern }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.target, self.text)
    }
}

/// The rules in a file or pipe.
pub fn load(path: &Path) -> Result<Vec<Rule>, Error> {
    let file = path.to_string_lossy();
    match text::read_file(path, MAX_FILE_BYTES) {
        Ok(bytes) => parse(&bytes, &file),
        Err(cause) => Err(Error::Unreadable { file: file.into(), cause }),
    }
}

/// The rules in `bytes`, which errors and rules say came from `file`.
pub fn parse(bytes: &[u8], file: &str) -> Result<Vec<Rule>, Error> {
    let shared: Arc<str> = file.into();
    let text = text::decode(bytes);
    let lines = (1..).zip(text.lines().flat_map(|line| line.trim_end().split('\r')));
    let rules = lines.filter_map(|(line, text)| match parse_line(text) {
        Ok(rule) => rule.map(|(target, text)| Ok(Rule::at(shared.clone(), line, target, text))),
        Err(fault) => Some(Err(Error::BadLine { file: file.into(), line, fault })),
    });
    rules.collect()
}

fn parse_line(line: &str) -> Result<Option<(Target, &str)>, Fault> {
    // Joining files leaves byte order marks in the middle.
    let line = line.trim_start_matches('\u{feff}').trim();
    // A `#` inside a name, as in Rust's `{closure#0}`, follows no space.
    let starts_comment = |&at: &usize| at == 0 || line[..at].ends_with(char::is_whitespace);
    let comment = line.match_indices('#').map(|(at, _)| at).find(starts_comment);
    let rule = line[..comment.unwrap_or(line.len())].trim_end();
    if rule.is_empty() {
        return Ok(None);
    }
    if rule.contains('\0') {
        return Err(Fault::NotText);
    }
    let no_target = || Fault::NoTarget(rule.chars().take(60).collect());
    let (target, pattern) = rule.split_once(':').ok_or_else(no_target)?;
    let target = target.trim_end().parse().map_err(|_| no_target())?;
    match pattern.trim_start() {
        "" => Err(Fault::NoPattern(target)),
        pattern => Ok(Some((target, pattern))),
    }
}
