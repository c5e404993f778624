//! The one search for a module's functions. A module calls its own directly and need not export
//! them, so they come from the symbol table of its file.

use std::path::Path;

use rtsan_core::calls::allocators;
use rtsan_core::calls::blocking::{self, Row};
use rtsan_core::symbolize::{self, Function};

use crate::loader::Loaded;
use crate::report::reporter;
use crate::sys::Private;
use crate::sys::sync::Once;

/// The functions that a program may define to change what we do.
pub const OVERRIDES: [&str; 3] =
    ["__rtsan_default_options", "__rtsan_default_suppressions", "__sanitizer_report_error_summary"];

#[derive(Clone, Copy)]
pub struct Found<T> {
    pub address: usize,
    pub size: usize,
    pub is_weak: bool,
    pub what: T,
}

/// A function that matters to us in any program.
#[derive(Clone, Copy)]
pub struct SpecialFunction {
    /// Empty for one that is known by its path.
    pub symbol: &'static str,
    pub purpose: Purpose,
    /// Its place in the table.
    rank: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Allocator,
    Blocking(Row),
    Override,
}

/// The functions that `pick` wants, and why the search was incomplete if it was.
pub fn search<T>(
    private: &Private,
    loaded: Loaded<'_>,
    debug_folder: Option<&Path>,
    mut pick: impl FnMut(&Function<'_>) -> Option<T>,
) -> (Vec<Found<T>>, Result<(), String>) {
    let mut found = Vec::new();
    let visit = |function: Function<'_>| {
        if let Some(what) = pick(&function) {
            let address = loaded.bias().wrapping_add(function.offset as usize);
            let (size, is_weak) = (function.size as usize, function.is_weak);
            found.push(Found { address, size, is_weak, what });
        }
    };
    let listed = symbolize::functions(&loaded.file(private), debug_folder, visit);
    (found, listed)
}

pub fn holds_llvms_runtime(loaded: Loaded<'_>) -> bool {
    loaded.dynamic.defines("__rtsan_notify_intercepted_call")
        && loaded.image.runtime_note().is_none()
}

/// The special functions of a module. Of several symbols for one, the one to report comes first.
pub fn special(private: &Private, loaded: Loaded<'_>) -> Vec<Found<SpecialFunction>> {
    // Start-up needs the executable's twice.
    static OF_EXECUTABLE: Once<Vec<Found<SpecialFunction>>> = Once::new();
    match loaded.is_executable() {
        true => OF_EXECUTABLE.get_or_init(|| search_special(private, loaded)).clone(),
        false => search_special(private, loaded),
    }
}

fn search_special(private: &Private, loaded: Loaded<'_>) -> Vec<Found<SpecialFunction>> {
    static TABLE: Once<Table> = Once::new();
    if holds_llvms_runtime(loaded) {
        return Vec::new();
    }
    let (table, holds_our_stubs) =
        (TABLE.get_or_init(Table::new), loaded.image.runtime_note().is_some());
    // The system's libraries are many, and stripped of all but their exports.
    let is_systems = loaded.is_system_library(private);
    let is_stub =
        |it: &Function<'_>| holds_our_stubs && it.is_weak && !it.name_onward.starts_with(b"_Z");
    let searched = (!is_systems).then(|| {
        search(private, loaded, None, |it| table.find(private, it).filter(|_| !is_stub(it)))
    });
    let mut found = match searched {
        Some((found, Ok(()))) => found,
        _ if holds_our_stubs => Vec::new(),
        _ => table.exports(loaded),
    };
    found.sort_by_key(|found| found.what.rank);
    found
}

struct Table {
    rows: Vec<SpecialFunction>,
    /// Programs have many symbols, so nearly all are turned down by how they start.
    starts: [bool; Self::STARTS],
}

impl Table {
    const STARTS: usize = 4096;

    fn new() -> Self {
        let allocators = allocators::symbols().map(|symbol| (symbol, Purpose::Allocator));
        let blocking = blocking::symbols().map(|(symbol, row)| (symbol, Purpose::Blocking(row)));
        let all =
            allocators.chain(blocking).chain(OVERRIDES.map(|symbol| (symbol, Purpose::Override)));
        let rows =
            all.zip(0..).map(|((symbol, purpose), rank)| SpecialFunction { symbol, purpose, rank });
        let mut table = Self { rows: rows.collect(), starts: [false; _] };
        for row in &table.rows {
            table.starts[Self::start(row.symbol.as_bytes())] = true;
        }
        table
    }

    #[inline]
    fn start(onward: &[u8]) -> usize {
        let letters = onward.iter().take(11).take_while(|&&letter| letter != 0);
        letters.fold(0_usize, |hash, &letter| hash.wrapping_mul(31).wrapping_add(letter.into()))
            % Self::STARTS
    }

    #[inline]
    fn find(&self, private: &Private, function: &Function<'_>) -> Option<SpecialFunction> {
        if blocking::may_have_path(function.name_onward) {
            let symbol =
                str::from_utf8(function.name()).ok().filter(|it| blocking::names_a_lock(it))?;
            let row = reporter::on_large_stack(private, || blocking::find_by_path(symbol))?;
            return Some(SpecialFunction {
                symbol: "",
                purpose: Purpose::Blocking(row),
                rank: usize::MAX,
            });
        }
        let name = self.starts[Self::start(function.name_onward)].then(|| function.name())?;
        self.rows.iter().copied().find(|row| row.symbol.as_bytes() == name)
    }

    fn exports(&self, loaded: Loaded<'_>) -> Vec<Found<SpecialFunction>> {
        let has_allocator = allocators::TELLTALES.iter().any(|it| loaded.dynamic.defines(it));
        let mut found = Vec::new();
        for &what in
            self.rows.iter().filter(|row| has_allocator || row.purpose != Purpose::Allocator)
        {
            for it in loaded.dynamic.definitions(what.symbol).filter(|it| it.is_direct) {
                found.push(Found { address: it.address(), size: it.size, is_weak: false, what });
            }
        }
        found
    }
}
