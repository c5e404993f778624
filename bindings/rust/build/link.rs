//! Links the runtime as a finished library, not as a crate: it needs a `std` and an allocator of
//! its own.

use std::fs;
use std::mem::offset_of;
use std::path::Path;

use anyhow::{Result, ensure};
use object::elf::Sym64;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use rtsan_build::{Purpose, STATIC_LIBRARY};

type Symbol = Sym64<Endianness>;

pub fn runtime() -> Result<()> {
    let built = rtsan_build::runtime(Purpose::LinkIntoRust)?.join(STATIC_LIBRARY);
    let mut archive = fs::read(&built)?;
    for offset in bindings_of_std_symbols(&archive)? {
        const WEAK: u8 = 2 << 4;
        archive[offset] = WEAK | archive[offset] & 0x0f;
    }
    let folder = rtsan_build::variable("OUT_DIR")?;
    fs::write(Path::new(&folder).join(STATIC_LIBRARY), archive)?;
    println!("cargo::rustc-link-search=native={folder}");
    println!("cargo::rustc-link-lib=static:-bundle=rtsan");
    Ok(())
}

/// Link-time optimization hides all of the runtime's `std` but a few stateless symbols, such as
/// `rust_eh_personality`. The program has them too, so the runtime's must be made weak.
/// `objcopy` could do that, but not for another processor.
fn bindings_of_std_symbols(archive: &[u8]) -> Result<Vec<usize>> {
    let mut offsets = Vec::new();
    for member in ArchiveFile::parse(archive)?.members() {
        let member = member?;
        let file = ElfFile64::<Endianness>::parse(member.data(archive)?)?;
        let Some((table, _)) = file.section_by_name(".symtab").and_then(|it| it.file_range())
        else {
            continue;
        };
        let table = usize::try_from(member.file_range().0 + table)?;
        for symbol in file.symbols().filter(|it| it.is_global() && !it.is_undefined()) {
            let name = symbol.name()?;
            ensure!(
                !name.ends_with("__rust_alloc"),
                "{STATIC_LIBRARY} was built without link-time optimization, so it would share \
                 the program's allocator"
            );
            if ["_R", "_ZN", "rust_"].iter().any(|start| name.starts_with(start)) {
                let entry = table + symbol.index().0 * size_of::<Symbol>();
                offsets.push(entry + offset_of!(Symbol, st_info));
            }
        }
    }
    Ok(offsets)
}
