//! The plugin formats. One more is a module here, and a row in [`FORMATS`].

mod clap;
mod ladspa;
mod library;
pub mod lv2;
mod vst2;
pub mod vst3;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;

use crate::plugin::Module;

#[derive(Clone, Copy)]
pub struct Format {
    name: &'static str,
    /// A library of this format exports one of these.
    pub(crate) symbols: &'static [&'static str],
    open: fn(&Path) -> Result<Box<dyn Module>>,
}

/// A library that has several formats is played in the first, unless its name says otherwise.
pub const FORMATS: [Format; 5] =
    [clap::FORMAT, vst3::FORMAT, lv2::FORMAT, ladspa::FORMAT, vst2::FORMAT];

impl Format {
    pub fn name(self) -> &'static str {
        self.name
    }

    pub(crate) fn open(self, path: &Path) -> Result<Box<dyn Module>> {
        (self.open)(path)
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_named = |format: &Self| format.name.eq_ignore_ascii_case(name);
        FORMATS.into_iter().find(is_named).ok_or("no such plugin format")
    }
}
