//! Source lines and inlined functions from DWARF.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use addr2line::gimli::{self, EndianSlice, NativeEndian, Reader as _, RelocateReader, SectionId};
use addr2line::{Context, Location, LookupContinuation, LookupResult};
use rustc_hash::FxHashMap;

use super::declaration::{Cache, Declaration};
use super::demangle::is_mangled;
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
    cache: Cache<'a>,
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
        let (split, cache) = (Split::new(binary), Cache::default());
        Ok(Self { context, path, split, cache, sources: FxHashMap::default() })
    }

    /// The functions at `address`, innermost first, with their names still mangled.
    pub(super) fn symbols(
        &mut self,
        address: u64,
        store: &'a Store,
    ) -> Result<Vec<Symbol>, Problem> {
        let frames = complete(self.context.find_frames(address), &mut self.split, store);
        let unit = complete(self.context.find_dwarf_and_unit(address), &mut self.split, store);
        let unit = unit.filter(|unit| is_cpp(unit));
        let read = || {
            let (mut frames, mut symbols) = (frames?, Vec::new());
            while let Some(frame) = frames.next()? {
                let name = frame.function.map(|name| name.name.to_string_lossy().map(String::from));
                let source = frame.location.and_then(|place| source(&place, &mut self.sources));
                let mut symbol = Symbol { function: name.transpose()?, source, implicit: false };
                if let Some((unit, offset)) = unit.zip(frame.dw_die_offset)
                    && let Some(declaration) = Declaration::at(unit, offset, &mut self.cache)
                {
                    improve(&mut symbol, &declaration, &mut self.cache, &mut self.sources);
                }
                symbols.push(symbol);
            }
            gimli::Result::Ok(symbols)
        };
        read().map_err(|_| Problem::Corrupt(self.path.clone()))
    }
}

/// Loads the split units that `lookup` asks for.
fn complete<'a, Lookup: LookupContinuation<Buf = Reader<'a>>>(
    mut lookup: LookupResult<Lookup>,
    split: &mut Split<'a>,
    store: &'a Store,
) -> Lookup::Output {
    loop {
        match lookup {
            LookupResult::Output(output) => return output,
            LookupResult::Load { load, continuation } => {
                lookup = continuation.resume(split.load(&load, store));
            }
        }
    }
}

/// `addr2line` would ask a split unit's skeleton, which does not say.
fn is_cpp(unit: &gimli::Unit<Reader<'_>>) -> bool {
    let root = unit.entry(unit.header.root_offset()).ok();
    let language = root.and_then(|root| root.attr_value(gimli::DW_AT_language));
    let Some(gimli::AttributeValue::Language(language)) = language else { return false };
    language.static_string().is_some_and(|name| name.starts_with("DW_LANG_C_plus_plus"))
}

/// Adds what the declaration knows and the line table does not.
fn improve<'a>(
    symbol: &mut Symbol,
    declaration: &Declaration<'_, 'a>,
    cache: &mut Cache<'a>,
    sources: &mut FxHashMap<String, String>,
) {
    symbol.implicit = declaration.is_implicit();
    if let Some(name) = symbol.function.as_mut().filter(|name| !is_mangled(name))
        && let Some(scoped) = declaration.scoped_name(cache)
    {
        *name = scoped;
    }
    // Where GCC merges copies of inlined code, it keeps their line but no record of the inlining.
    if symbol.source.as_ref().is_some_and(Source::is_system)
        && let Some((file, line)) = declaration.place()
        && let place = (Location { file: file.to_str(), line: Some(line), column: None })
        && let Some(own) = source(&place, sources).filter(|own| !own.is_system())
    {
        symbol.source = Some(own);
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
