//! Seals the static library, so that it links beside other Rust code.
//!
//! The archive that rustc writes holds a `std`, an allocator and compiler built-ins under global
//! names. Those clash with the program's own, or replace them. The sealed archive is one object,
//! whose only global symbols are the ones that the shared library exports.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};

use crate::{SHARED_LIBRARY, STATIC_LIBRARY, run, variable};

/// Writes into the empty folder `sealed` a sealed copy of the archive in `built`.
pub fn seal(built: &Path, sealed: &Path) -> Result<()> {
    let [object, exports] = ["rtsan.o", "exports.txt"].map(|name| sealed.join(name));
    fs::write(&exports, exported_names(&built.join(SHARED_LIBRARY))?)?;
    let toolchain = Toolchain::find()?;
    run(toolchain
        .command(&["gcc-ld/ld.lld", "gcc-ld/ld"], "ld.lld")
        .args(["--relocatable", "--whole-archive"])
        .arg(built.join(STATIC_LIBRARY))
        .arg("-o")
        .arg(&object))?;
    // A linker keeps one section group of each name, and ours may not be the one. Bitcode makes
    // the LLVM plugin of GNU's tools fail when it is older than rustc's LLVM.
    let unwanted = [".group", ".llvmbc", ".llvmcmd"].map(|it| format!("--remove-section={it}"));
    run(toolchain
        .command(&["rust-objcopy"], "objcopy")
        .args(unwanted)
        .args(["--strip-debug", "--keep-global-symbols"])
        .args([&exports, &object]))?;
    run(Command::new("ar").arg("crsD").arg(sealed.join(STATIC_LIBRARY)).arg(&object))
}

/// One name a line.
fn exported_names(library: &Path) -> Result<String> {
    let bytes = fs::read(library)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes)
        .with_context(|| format!("{} is not a library", library.display()))?;
    let mut names = String::new();
    for symbol in file.dynamic_symbols().filter(|symbol| !symbol.is_undefined()) {
        let name = symbol.name()?;
        // lld 14 makes the version a part of the name, and calls of that function would go unseen.
        ensure!(
            !name.contains('@'),
            "{SHARED_LIBRARY} exports `{name}`, so the lld that linked it is too old: install \
             the lld of your Rust's own LLVM"
        );
        names += name;
        names.push('\n');
    }
    Ok(names)
}

/// The tools that Rust ships, which work on the objects of every processor.
struct Toolchain {
    sysroot: PathBuf,
    tools: PathBuf,
}

impl Toolchain {
    fn find() -> Result<Self> {
        let printed = Command::new(variable("RUSTC")?).args(["--print", "sysroot"]).output()?;
        let sysroot = PathBuf::from(String::from_utf8(printed.stdout)?.trim_end());
        let tools = sysroot.join(format!("lib/rustlib/{}/bin", variable("HOST")?));
        Ok(Self { sysroot, tools })
    }

    /// A distribution's Rust may rename the tool, or leave it out in favour of the system's.
    fn command(&self, names: &[&str], system: &str) -> Command {
        let Some(shipped) = names.iter().map(|name| self.tools.join(name)).find(|it| it.exists())
        else {
            return Command::new(system);
        };
        let mut command = Command::new(shipped);
        // `rust-objcopy` does not find Rust's own LLVM by itself.
        command.env("LD_LIBRARY_PATH", self.sysroot.join("lib"));
        command
    }
}
