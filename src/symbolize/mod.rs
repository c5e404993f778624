//! From addresses in a module to functions and source lines.
//!
//! Nothing here trusts a file: one that is missing, corrupt or made for other code gives a
//! [`Problem`], and its frames keep their module and offset.

mod declaration;
mod demangle;
mod dwarf;
mod elf;
mod functions;
mod linkage;
mod locate;
mod mapping;
mod split;
mod table;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

pub use self::demangle::demangle;
use self::demangle::is_mangled;
use self::dwarf::Dwarf;
use self::elf::{Elf, Store};
pub use self::functions::{Function, functions, map_for_good};
pub(crate) use self::linkage::{Binary, Linkage};
use self::locate::Locator;
use self::mapping::Mapping;
use self::table::Table;
use crate::finding::Source;
use crate::record::FileStamp;

/// Where the system installs separate debug files.
pub const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// Where to look for the debug data that a module does not hold itself.
pub struct DebugFiles {
    /// Where separate debug files are installed.
    pub folder: PathBuf,
    /// The last resort.
    pub download: Option<Download>,
}

/// Gets the debug file with a build id, for the module at a path, and returns where it is.
pub type Download = Box<dyn Fn(&[u8], &Path) -> Option<PathBuf> + Send>;

impl Default for DebugFiles {
    fn default() -> Self {
        Self { folder: DEBUG_FOLDER.into(), download: None }
    }
}

/// Tells a module from any other build of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub path: PathBuf,
    pub build_id: Vec<u8>,
    pub stamp: Option<FileStamp>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Symbol {
    pub function: Option<String>,
    pub source: Option<Source>,
    pub implicit: bool,
}

/// Why a module's frames lack names or lines.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("the file cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("the file does not match the code that ran, as it has changed since it was loaded")]
    Changed,
    #[error("the file has no build id and was gone or replaced when the violation was recorded")]
    Unidentified,
    #[error("the debug file {} does not match the code that ran", .0.display())]
    DebugFileDiffers(PathBuf),
    #[error("the debug file {} is missing", .0.display())]
    DebugFileMissing(PathBuf),
    #[error("the debug data in {} is corrupt or unreadable", .0.display())]
    Corrupt(PathBuf),
}

/// How much to read of a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Names,
    /// Lines too, if their debug data is on this machine.
    LocalLines,
    Lines,
}

/// What is at one address.
#[derive(Default)]
pub(crate) struct Lookup {
    /// Innermost first: all but the last are inlined.
    pub symbols: Vec<Symbol>,
    pub problem: Option<String>,
}

self_cell::self_cell! {
    /// The symbols of one module.
    pub(crate) struct Symbols {
        owner: Store,
        #[not_covariant]
        dependent: Loaded,
    }
}

impl Symbols {
    pub(crate) fn open(module: &Identity, detail: Detail, debug_files: &DebugFiles) -> Self {
        Self::new(Store::default(), |store| {
            let download = debug_files.download.as_ref().filter(|_| detail == Detail::Lines);
            let locator = Locator { store, debug_folder: &debug_files.folder, download };
            let load = || Loaded::new(module, detail, &locator);
            unless_corrupt(load)
                .unwrap_or_else(|| Loaded::failed(Problem::Corrupt(module.path.clone())))
        })
    }

    pub(crate) fn look_up(&mut self, address: u64) -> Lookup {
        self.with_dependent_mut(|store, loaded| {
            unless_corrupt(|| loaded.look_up(address, store)).unwrap_or_else(|| {
                let path = loaded.files.last().map(|file| file.path().to_owned());
                *loaded = Loaded::failed(Problem::Corrupt(path.unwrap_or_default()));
                loaded.look_up(address, store)
            })
        })
    }
}

/// A parser's panic on a corrupt file must not cost the report.
fn unless_corrupt<T>(parse: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(parse)).ok()
}

#[derive(Default)]
struct Loaded<'a> {
    files: Vec<&'a Mapping>,
    table: Table<'a>,
    dwarf: Option<Dwarf<'a>>,
    problem: Option<String>,
}

impl<'a> Loaded<'a> {
    fn new(module: &Identity, detail: Detail, locator: &Locator<'a, '_>) -> Self {
        let mut problems = Vec::new();
        let binary = locator.binary(module).map_err(|problem| problems.push(problem)).ok();
        let separate = match &binary {
            Some(binary) if binary.has_dwarf() => None,
            _ => locator.debug_file(module, binary.as_ref()).unwrap_or_else(|problem| {
                problems.push(problem);
                None
            }),
        };
        if separate.is_some() {
            // It makes up for a binary that has changed.
            problems.clear();
        }
        let files: Vec<&Elf<'a>> = binary.iter().chain(&separate).collect();
        let mut loaded = Self {
            table: Table::new(&files),
            files: files.iter().map(|elf| elf.mapping).collect(),
            ..Self::default()
        };
        if let Some(debug) = files.iter().find(|elf| detail != Detail::Names && elf.has_dwarf()) {
            let dwarf = locator.supplement(module, debug).and_then(|supplement| {
                loaded.files.extend(supplement.iter().map(|elf| elf.mapping));
                Dwarf::new(debug, supplement.as_ref(), &module.path)
            });
            loaded.dwarf = dwarf.map_err(|problem| problems.push(problem)).ok();
        }
        Self { problem: problems.first().map(Problem::to_string), ..loaded }
    }

    fn failed(problem: Problem) -> Self {
        Self { problem: Some(problem.to_string()), ..Self::default() }
    }

    fn look_up(&mut self, address: u64, store: &'a Store) -> Lookup {
        let split_files = self.dwarf.iter().flat_map(|dwarf| &dwarf.split.files);
        if !self.files.iter().chain(split_files).all(|file| file.is_intact()) {
            *self = Self::failed(Problem::Changed);
        }
        let mut lookup = Lookup { symbols: Vec::new(), problem: self.problem.clone() };
        // The last address marks dead code.
        if let Some(dwarf) = self.dwarf.as_mut().filter(|_| address != u64::MAX) {
            let found = dwarf.symbols(address, store).map(|symbols| lookup.symbols = symbols);
            let nameless = lookup.symbols.iter().any(|symbol| symbol.function.is_none());
            let of_split = dwarf.split.problem.as_ref().filter(|_| nameless);
            let problem = found.as_ref().err().or(of_split).map(Problem::to_string);
            lookup.problem = problem.or(lookup.problem);
        }
        let mut outermost = lookup.symbols.pop().unwrap_or_default();
        // DWARF may give a C++ function's name without its scope, as GCC's does for a lambda.
        if !outermost.function.as_deref().is_some_and(is_mangled) {
            let listed = self.table.name(address).map(String::from_utf8_lossy);
            let better = listed.filter(|name| outermost.function.is_none() || is_mangled(name));
            outermost.function = better.map(String::from).or(outermost.function);
        }
        lookup.symbols.push(outermost);
        for name in lookup.symbols.iter_mut().filter_map(|symbol| symbol.function.as_mut()) {
            *name = demangle(name).into();
        }
        lookup
    }
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
