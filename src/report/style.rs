//! How a report looks, as the options ask.

use std::borrow::Cow;
use std::env;

use crate::options::{Color, Options};
use crate::text::printable;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Style {
    pub color: bool,
    /// Whether to show names and lines, which a finding may have for its suppressions' sake.
    pub symbolize: bool,
    pub strip_path_prefix: String,
}

impl Style {
    pub fn new(options: &Options, is_terminal: bool) -> Self {
        let color = match options.color {
            Color::Always => true,
            Color::Never => false,
            Color::Auto => {
                is_terminal
                    && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                    && env::var_os("TERM").is_none_or(|name| name != "dumb")
            }
        };
        let strip_path_prefix = options.strip_path_prefix.clone();
        Self { color, symbolize: options.symbolize, strip_path_prefix }
    }

    /// A path as reports show it. As in LLVM, the prefix may start anywhere in the path.
    pub fn path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        let rest = path.split_once(&self.strip_path_prefix).map_or(path, |(_, rest)| rest);
        printable(rest.trim_prefix("./"))
    }

    /// Each piece resets the colour itself, so that any line can be cut out of a log.
    pub fn paint<'a>(&self, style: anstyle::Style, text: &'a str) -> Cow<'a, str> {
        if self.color { format!("{style}{text}{style:#}").into() } else { text.into() }
    }
}
