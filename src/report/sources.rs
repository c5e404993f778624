//! Lines of the user's source files.

use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::finding::{Frame, Source};
use crate::text::{self, printable};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_KEPT_BYTES: usize = 32 << 20;
const MAX_LINE_BYTES: usize = 400;

/// The end of a path, and the file that stands in for it.
static BUILT_IN: OnceLock<(&str, &[u8])> = OnceLock::new();

/// Lines that are safe to show, with tabs as spaces and very long ones cut.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The number, from 1, of the first of `lines`.
    pub first_line: u32,
    pub lines: Vec<String>,
    /// The bytes, in the line asked for, of the name or token at the column.
    pub span: Range<usize>,
    /// The column, from 1, in characters of the file. Debug data counts bytes.
    pub column: Option<u32>,
}

/// Reads source files, each once. Only regular files are read, and only their first 16 MiB.
#[derive(Debug, Default)]
pub struct Sources {
    files: FxHashMap<String, Lines>,
    kept_bytes: usize,
}

#[derive(Debug, Default)]
struct Lines {
    bytes: Vec<u8>,
    /// The start of each line as far as any was asked for, then the end of the last.
    starts: Vec<u32>,
}

impl Sources {
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `bytes` stand in for any file whose path ends in `path`. Only the first call counts.
    pub fn build_in(path: &'static str, bytes: &'static [u8]) {
        let _ = BUILT_IN.set((path, bytes));
    }

    /// The line at `source`, with up to `around` more on each side.
    pub fn excerpt(&mut self, source: &Source, around: u32) -> Option<Excerpt> {
        let number = source.line?;
        if !self.files.contains_key(&source.file) {
            if self.kept_bytes > MAX_KEPT_BYTES {
                *self = Self::default();
            }
            let bytes = read(Path::new(&source.file)).unwrap_or_default();
            self.kept_bytes += bytes.len();
            self.files.insert(source.file.clone(), Lines { bytes, starts: vec![0] });
        }
        let file = self.files.get_mut(&source.file)?;
        let line = file.line(number)?;
        let span = span(line, source.column);
        let before = source.column.and_then(|column| line.get(..column.checked_sub(1)? as usize));
        let column = before.map(|before| text::decode(before).chars().count() as u32 + 1);
        let first_line = number.saturating_sub(around).max(1);
        let numbers = first_line..=number.saturating_add(around);
        let lines = numbers.map_while(|number| Some(show(file.line(number)?))).collect();
        Some(Excerpt { first_line, lines, span, column })
    }
}

/// What to say under an excerpt for which [`is_newer_than_code`] holds. It is still shown, since a
/// fresh checkout is newer than a build that came from another job.
pub const NEWER_SOURCE: &str = "this file is newer than the binary, so the line shown may be wrong";

/// Whether the source file of `frame` was written after its module.
pub fn is_newer_than_code(frame: &Frame) -> bool {
    let written = |path: &str| fs::metadata(path).ok()?.modified().ok();
    let source = frame.source.as_ref().and_then(|source| written(&source.file));
    let code = frame.module.as_ref().and_then(|module| written(&module.path));
    source.zip(code).is_some_and(|(source, code)| source > code)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    if let Some((_, bytes)) = BUILT_IN.get().filter(|(end, _)| path.ends_with(end)) {
        return Some(bytes.to_vec());
    }
    // `-ffile-prefix-map` leaves paths that start at the top of the repository.
    let from_top = || {
        let folder = std::env::current_dir().ok().filter(|_| path.is_relative())?;
        text::open_regular(&folder.ancestors().find(|it| it.join(".git").exists())?.join(path)).ok()
    };
    let (file, metadata) = text::open_regular(path).ok().or_else(from_top)?;
    // Files in /proc have no length, and reading some of them never ends.
    let length = metadata.len().min(MAX_FILE_BYTES);
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(length).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

impl Lines {
    fn line(&mut self, number: u32) -> Option<&[u8]> {
        let index = number.checked_sub(1)? as usize;
        while self.starts.len() <= index + 1 {
            let start = *self.starts.last()?;
            let line =
                self.bytes[start as usize..].split_inclusive(|&byte| byte == b'\n').next()?;
            self.starts.push(start + line.len() as u32);
        }
        let line = &self.bytes[self.starts[index] as usize..self.starts[index + 1] as usize];
        Some(line[..line.len().min(MAX_LINE_BYTES)].trim_ascii_end())
    }
}

fn show(line: &[u8]) -> String {
    printable(&text::decode(line).replace('\t', "    ")).into()
}

/// The name at a column, or before it when that is a call's parenthesis, where GCC points.
fn span(line: &[u8], column: Option<u32>) -> Range<usize> {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_:".contains(byte) || **byte > 127;
    let at = column.and_then(|column| (column as usize).checked_sub(1));
    let bytes = match at.filter(|&at| line.get(at).is_some_and(u8::is_ascii_graphic)) {
        Some(at) if line[at] == b'(' => match line[..at].iter().rev().take_while(in_name).count() {
            0 => at..at + 1,
            length => at - length..at,
        },
        Some(at) => at..at + line[at..].iter().take_while(in_name).count().max(1),
        None => line.len() - line.trim_ascii_start().len()..line.len(),
    };
    show(&line[..bytes.start]).len()..show(&line[..bytes.end]).len()
}

#[test]
fn a_file_that_is_built_in_need_not_exist() {
    Sources::build_in("examples/gone.rs", b"one\ntwo\n");
    let line_of = |file: &str| {
        let source = Source { file: file.into(), line: Some(2), column: None };
        Sources::new().excerpt(&source, 0).map(|excerpt| excerpt.lines)
    };
    assert_eq!(line_of("/nowhere/examples/gone.rs"), Some(vec!["two".into()]));
    assert_eq!(line_of("/nowhere/gone.rs"), None);
}
