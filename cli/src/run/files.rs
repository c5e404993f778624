//! What a run keeps of the user's source files, so that it reads the same on another machine.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rtsan_core::finding::{Finding, Frame, Source};
use rtsan_core::report::{NEWER_SOURCE, Sources, is_newer_than_code};
use serde::{Deserialize, Serialize};

use super::Run;

/// The lines kept on each side of a call site.
const AROUND: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceFile {
    /// Relative to the top of the repository, if the file is in it.
    pub repository_path: Option<String>,
    /// Those near a call site, by number.
    pub lines: BTreeMap<u32, String>,
    /// For a call site after characters of several bytes: by `LINE:COLUMN`, its column in characters.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<String, u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub newer_than_binary: bool,
}

impl SourceFile {
    pub fn merge(&mut self, other: Self) {
        self.repository_path = self.repository_path.take().or(other.repository_path);
        self.newer_than_binary |= other.newer_than_binary;
        self.columns.extend(other.columns);
        for (number, line) in other.lines {
            self.lines.entry(number).or_insert(line);
        }
    }
}

impl Run {
    /// Fills `files` from the disk.
    pub fn read_sources(&mut self) {
        self.read_sources_of(&Vec::from_iter(self.stacks.keys().map(|stack| stack.0.clone())));
    }

    /// Keeps the lines that `files` has already.
    pub(super) fn read_sources_of(&mut self, findings: &[Arc<Finding>]) {
        let (mut sites, mut names) = (BTreeMap::new(), BTreeSet::new());
        for finding in findings {
            sites.extend(finding.call_site().and_then(|it| Some((it.source.as_ref()?, it))));
            let sources = finding.frames_in_context().iter().filter_map(|it| it.source.as_ref());
            names.extend(sources.map(|source| source.file.as_str()));
        }
        let mut sources = Sources::new();
        for (site, frame) in sites {
            let Some(excerpt) = sources.excerpt(site, AROUND) else { continue };
            let column = excerpt.column.filter(|&column| Some(column) != site.column);
            self.files.entry(site.file.clone()).or_default().merge(SourceFile {
                repository_path: None,
                lines: (excerpt.first_line..=u32::MAX).zip(excerpt.lines).collect(),
                columns: position(site).zip(column).into_iter().collect(),
                newer_than_binary: is_newer_than_code(frame),
            });
        }
        let folder = env::current_dir().unwrap_or_default();
        for name in names {
            if let Some(path) = repository_path(Path::new(name), &folder) {
                self.files.entry(name.to_owned()).or_default().repository_path.get_or_insert(path);
            }
        }
    }

    pub fn line_at(&self, source: &Source) -> Option<&str> {
        Some(self.files.get(&source.file)?.lines.get(&source.line?)?)
    }

    /// In characters, which only the line's text can tell.
    pub fn column_at(&self, source: &Source) -> Option<u32> {
        let counted = self.files.get(&source.file)?.columns.get(&position(source)?).copied();
        counted.or(source.column.filter(|_| self.line_at(source).is_some()))
    }

    /// Why the lines at `source` may not be the ones that ran.
    pub fn doubt_about(&self, source: &Source) -> Option<&'static str> {
        self.files.get(&source.file)?.newer_than_binary.then_some(NEWER_SOURCE)
    }

    /// The line at `source` and its neighbours, with their numbers.
    pub fn lines_around(&self, source: &Source) -> impl Iterator<Item = (u32, &str)> {
        let near = |line: u32| line.saturating_sub(AROUND)..=line.saturating_add(AROUND);
        let lines = self.files.get(&source.file).zip(source.line);
        let lines = lines.into_iter().flat_map(move |(file, line)| file.lines.range(near(line)));
        lines.map(|(&number, text)| (number, text.as_str()))
    }

    pub fn is_in_repository(&self, frame: &Frame) -> bool {
        frame.source.as_ref().is_some_and(|source| self.repository_path(source).is_some())
    }

    pub fn repository_path(&self, source: &Source) -> Option<&str> {
        self.files.get(&source.file)?.repository_path.as_deref()
    }
}

fn position(source: &Source) -> Option<String> {
    Some(format!("{}:{}", source.line?, source.column?))
}

/// The repository is the one around `folder`. From a build folder outside any, it is the one around
/// the file, or else `folder` itself.
fn repository_path(file: &Path, folder: &Path) -> Option<String> {
    let top = |path: &Path| Some(path.ancestors().find(|it| it.join(".git").exists())?.to_owned());
    let around_us = top(folder);
    // `-ffile-prefix-map` leaves relative names, but so does every distribution's debug data.
    let bases = [Some(folder), around_us.as_deref()];
    let found = bases.into_iter().flatten().find_map(|base| base.join(file).canonicalize().ok());
    let file = found.or_else(|| file.is_absolute().then(|| without_dots(file)))?;
    let top = around_us.or_else(|| top(&file)).unwrap_or_else(|| folder.to_owned());
    let inside = file.strip_prefix(&top).ok().filter(|_| top.parent().is_some())?;
    Some(inside.to_string_lossy().into())
}

pub fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
        path
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn paths_are_relative_to_the_top_of_the_repository() {
        let scratch = tempfile::tempdir().unwrap();
        let outside = scratch.path().canonicalize().unwrap();
        let at = |path: &str| outside.join(path);
        for folder in ["synth/.git", "synth/src", "synth/build", "elsewhere"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        fs::write(at("synth/src/voice.c"), "").unwrap();
        std::os::unix::fs::symlink(at("synth"), at("link")).unwrap();

        for (file, folder, expected) in [
            (at("synth/build/../src/voice.c"), "synth/build", Some("src/voice.c")),
            (at("link/src/voice.c"), "synth", Some("src/voice.c")),
            (at("synth/src/voice.c"), "elsewhere", Some("src/voice.c")),
            (at("synth/build/../src/deleted.c"), "synth", Some("src/deleted.c")),
            ("./src/voice.c".into(), "synth/build", Some("src/voice.c")),
            ("./malloc/malloc.c".into(), "synth", None),
            (at("elsewhere/library.c"), "synth", None),
            (at("elsewhere/library.c"), "elsewhere", Some("library.c")),
        ] {
            assert_eq!(repository_path(&file, &at(folder)).as_deref(), expected, "{file:?}");
        }
    }
}
