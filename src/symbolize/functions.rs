//! Lists a module's functions, static ones too, for the runtime to patch.

use std::path::Path;

use object::NativeEndian as Native;
use object::elf::{STB_WEAK, STT_FUNC};
use object::read::elf::Sym;

use super::elf::Store;
use super::locate::Locator;
use super::{Identity, unless_corrupt};

pub struct Function<'a> {
    /// The address in the module's file.
    pub offset: u64,
    pub size: u64,
    pub is_weak: bool,
    /// Starts with the mangled name, which a zero ends. Most callers need only the first bytes.
    pub name_onward: &'a [u8],
}

impl<'a> Function<'a> {
    pub fn name(&self) -> &'a [u8] {
        self.name_onward.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// Gives `visit` each function in the best symbol table there is: the module's full one, else that
/// of its debug file if there is a `debug_folder` to look in, else its exports. A debug file that
/// cannot be used is an error, once the exports have been given.
pub fn functions(
    module: &Identity,
    debug_folder: Option<&Path>,
    mut visit: impl FnMut(Function<'_>),
) -> Result<(), String> {
    let store = Store::default();
    let locator = Locator {
        store: &store,
        debug_folder: debug_folder.unwrap_or(Path::new("")),
        download: None,
    };
    let binary = locator.binary(module).map_err(|problem| problem.to_string())?;
    let is_stripped = binary.file.elf_symbol_table().len() <= 1;
    let debug = match debug_folder.filter(|_| is_stripped) {
        Some(_) => locator.debug_file(module, Some(&binary)),
        None => Ok(None),
    };
    let full = debug.iter().flatten().next().unwrap_or(&binary);
    let (elf, table) = match full.file.elf_symbol_table() {
        table if table.len() > 1 => (full, table),
        _ => (&binary, binary.file.elf_dynamic_symbol_table()),
    };
    let names = elf.file.elf_section_table().section(table.string_section()).and_then(|section| {
        object::read::elf::SectionHeader::data(section, Native, elf.mapping.bytes())
    });
    let names = names.unwrap_or_default();
    let list = || {
        for symbol in table
            .iter()
            .filter(|symbol| symbol.st_type() == STT_FUNC && !symbol.is_undefined(Native))
        {
            visit(Function {
                offset: symbol.st_value(Native),
                size: symbol.st_size(Native),
                is_weak: symbol.st_bind() == STB_WEAK,
                name_onward: names.get(symbol.st_name(Native) as usize..).unwrap_or_default(),
            });
        }
    };
    unless_corrupt(list).ok_or_else(|| "its symbol table is corrupt".to_owned())?;
    debug.map(drop).map_err(|problem| problem.to_string())
}

/// The bytes of the file that was loaded. They stay mapped until the process ends.
pub fn map_for_good(module: &Identity) -> Result<&'static [u8], String> {
    let store = Box::leak(Box::default());
    let locator = Locator { store, debug_folder: Path::new(""), download: None };
    Ok(locator.binary(module).map_err(|problem| problem.to_string())?.mapping.bytes())
}
