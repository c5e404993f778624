//! Function names from a symbol table.

use object::elf::{STB_LOCAL, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE, Sym64};
use object::read::elf::Sym;
use object::{NativeEndian as Native, StringTable};

use super::elf::Elf;

/// Sorting a large table costs as much as this many scans of it, and one report needs fewer.
const SCANS_BEFORE_SORTING: usize = 24;

type Symbol = Sym64<Native>;

#[derive(Default)]
pub(super) struct Table<'a> {
    symbols: &'a [Symbol],
    names: StringTable<'a>,
    scans: usize,
    /// By address, each with the furthest end of those up to it.
    sorted: Vec<(u64, &'a Symbol)>,
}

impl<'a> Table<'a> {
    /// The first full table in `files`, or else their exported symbols.
    pub(super) fn new(files: &[&Elf<'a>]) -> Self {
        let full = files.iter().map(|elf| elf.file.elf_symbol_table());
        let exported = files.iter().map(|elf| elf.file.elf_dynamic_symbol_table());
        full.chain(exported).find(|table| table.len() > 1).map_or_else(Self::default, |table| {
            Self { symbols: table.symbols(), names: table.strings(), ..Self::default() }
        })
    }

    /// The function whose code holds `address`. In a stripped library that is often none, rather
    /// than the exported function before it.
    pub(super) fn name(&mut self, address: u64) -> Option<&'a [u8]> {
        let holds = |symbol: &&Symbol| {
            address.wrapping_sub(start(symbol)) < symbol.st_size(Native) && is_code(symbol)
        };
        self.scans += 1;
        if self.scans <= SCANS_BEFORE_SORTING {
            return self.best(self.symbols.iter().filter(holds));
        }
        if self.scans == SCANS_BEFORE_SORTING + 1 {
            self.sort();
        }
        let before = &self.sorted[..self.sorted.partition_point(|&(_, s)| start(s) <= address)];
        let reaching = before.iter().rev().take_while(|&&(reach, _)| reach > address);
        self.best(reaching.map(|&(_, symbol)| symbol).filter(holds))
    }

    fn sort(&mut self) {
        self.sorted = self.symbols.iter().filter(|s| is_code(s)).map(|s| (start(s), s)).collect();
        self.sorted.sort_unstable_by_key(|&(start, _)| start);
        let mut furthest = 0;
        for (reach, symbol) in &mut self.sorted {
            furthest = reach.saturating_add(symbol.st_size(Native)).max(furthest);
            *reach = furthest;
        }
    }

    /// The innermost symbol, and among aliases the one that a user would write.
    fn best(&self, symbols: impl Iterator<Item = &'a Symbol>) -> Option<&'a [u8]> {
        let ranked = symbols.filter_map(|symbol| {
            let name = symbol.name(Native, self.names).ok()?.split(|&byte| byte == b'@').next()?;
            let underscores = name.iter().position(|&byte| byte != b'_')?;
            Some((
                symbol.st_size(Native),
                symbol.st_bind() == STB_LOCAL,
                underscores,
                name.len(),
                name,
            ))
        });
        ranked.min().map(|(.., name)| name)
    }
}

fn start(symbol: &Symbol) -> u64 {
    symbol.st_value(Native)
}

fn is_code(symbol: &Symbol) -> bool {
    [STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE].contains(&symbol.st_type())
        && !symbol.is_undefined(Native)
}
