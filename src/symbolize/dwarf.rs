//! Source lines and inlined functions from DWARF.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use addr2line::gimli::{self, EndianSlice, NativeEndian, Reader as _, RelocateReader, SectionId};
use addr2line::{Context, Location, LookupContinuation, LookupResult};
use rustc_hash::FxHashMap;

use super::elf::{Elf, Store};
use super::split::Split;
use super::{Problem, Symbol};
use crate::finding::Source;

pub(super) type Reader<'a> = RelocateReader<EndianSlice<'a, NativeEndian>, &'a Discarded>;

/// Hides the functions that the linker dropped.
///
/// It leaves their debug data at address 0, where a long one covers real code and would be blamed
/// for it. While set, this makes each 0 read as the address that marks dead code.
#[derive(Debug, Default)]
pub(super) struct Discarded(AtomicBool);

impl gimli::Relocate for &Discarded {
    fn relocate_address(&self, _: usize, address: u64) -> gimli::Result<u64> {
        Ok(if address == 0 && self.0.load(Relaxed) { u64::MAX } else { address })
    }

    fn relocate_offset(&self, _: usize, offset: usize) -> gimli::Result<usize> {
        Ok(offset)
    }
}

/// Reads the section `id`, which is called `name` in this file.
pub(super) fn section<'a>(
    elf: &Elf<'a>,
    id: SectionId,
    name: Option<&str>,
) -> gimli::Result<Reader<'a>> {
    use SectionId::*;
    static NEVER: Discarded = Discarded(AtomicBool::new(false));
    static ALWAYS: Discarded = Discarded(AtomicBool::new(true));
    // These describe variables and macros, and are not worth inflating. A package's index
    // refers to its own, though.
    let unused = [DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes];
    let bytes = name.filter(|name| !unused.contains(&id) || name.ends_with(".dwo"));
    let bytes = bytes.map_or(Ok(&[][..]), |name| elf.section(name));
    let discarded = match id {
        // In the range lists of DWARF 4, 0 is an offset or the end.
        DebugRanges => &NEVER,
        // Set once the units are indexed, since their base addresses may rightly be 0.
        DebugInfo => &elf.store.discarded,
        _ => &ALWAYS,
    };
    Ok(Reader::new(EndianSlice::new(bytes.map_err(|_| gimli::Error::Io)?, NativeEndian), discarded))
}

pub(super) struct Dwarf<'a> {
    context: Context<Reader<'a>>,
    path: PathBuf,
    pub(super) split: Split<'a>,
    /// Source paths, from DWARF's spelling to ours.
    sources: FxHashMap<String, String>,
}

impl<'a> Dwarf<'a> {
    pub(super) fn new(
        debug: &Elf<'a>,
        supplement: Option<&Elf<'a>>,
        binary: &Path,
    ) -> Result<Self, Problem> {
        let index = || {
            let mut sections = gimli::Dwarf::load(|id| section(debug, id, Some(id.name())))?;
            if let Some(supplement) = supplement {
                sections.load_sup(|id| section(supplement, id, Some(id.name())))?;
            }
            // After `dwz` or link-time optimisation, many units share their abbreviations.
            sections.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
            Context::from_dwarf(sections)
        };
        let path = debug.mapping.path().to_owned();
        let Ok(context) = index() else { return Err(Problem::Corrupt(path)) };
        debug.store.discarded.0.store(true, Relaxed);
        Ok(Self { context, path, split: Split::new(binary), sources: FxHashMap::default() })
    }

    /// The functions at `address`, innermost first, with their names still mangled.
    pub(super) fn symbols(
        &mut self,
        address: u64,
        store: &'a Store,
    ) -> Result<Vec<Symbol>, Problem> {
        let mut lookup = self.context.find_frames(address);
        let frames = loop {
            match lookup {
                LookupResult::Output(frames) => break frames,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split.load(&load, store));
                }
            }
        };
        let read = || {
            let (mut frames, mut symbols) = (frames?, Vec::new());
            while let Some(frame) = frames.next()? {
                let name = frame.function.map(|name| name.name.to_string_lossy().map(String::from));
                let source = frame.location.and_then(|place| source(&place, &mut self.sources));
                symbols.push(Symbol { function: name.transpose()?, source });
            }
            gimli::Result::Ok(symbols)
        };
        read().map_err(|_| Problem::Corrupt(self.path.clone()))
    }
}

fn source(place: &Location<'_>, known: &mut FxHashMap<String, String>) -> Option<Source> {
    let spelled = place.file.filter(|file| !file.is_empty())?;
    let file = known.get(spelled).cloned().unwrap_or_else(|| {
        known.entry(spelled.to_owned()).or_insert(tidy(Path::new(spelled))).clone()
    });
    Some(Source { file, line: place.line, column: place.column.filter(|&column| column > 0) })
}

/// One spelling for each file. Only the file system knows where `..` leads after a link.
fn tidy(path: &Path) -> String {
    let climbs = path.is_absolute() && path.components().any(|part| part == Component::ParentDir);
    let real = if climbs { fs::canonicalize(path).ok() } else { None };
    let plain = || path.components().filter(|&part| part != Component::CurDir).collect();
    real.unwrap_or_else(plain).to_string_lossy().into()
}
