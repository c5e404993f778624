//! A C++ program with over 200 MB of debug data, kept under `target/bench`.
//!
//! One unit is compiled, and linked in many times with its symbols made local. So, as in a real
//! program, every unit has its own code, symbols and DWARF; only their strings are shared.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::repeat_n;
use std::path::{Path, PathBuf};

use rtsan_tests::{Compile, Run, Runtime, repository};

const COPIES: usize = 400;
const LEAST_DEBUG_BYTES: u64 = 200_000_000;

/// `sources` are the unit and the main file, and `compile` starts to build any one file.
pub fn program(
    sources: [PathBuf; 2],
    compile: impl Fn(&Path) -> Compile,
    runtime: Runtime,
) -> PathBuf {
    let mut recipe = DefaultHasher::new();
    (COPIES, sources.each_ref().map(|path| fs::read(path).expect("a source"))).hash(&mut recipe);
    let folder = repository().join("target/bench");
    let path = folder.join(format!("big-{runtime:?}-{:x}", recipe.finish()));
    if path.exists() {
        return path;
    }

    eprintln!("building {}", path.display());
    let [unit, main] = sources;
    let unit = compile(&unit).object("unit.o");
    let local = unit.with_file_name("local.o");
    let merge = Run::tool("ld").args(["-r", "--force-group-allocation", "-o"]);
    merge.args([&local, &unit]).finish().assert_status(0);
    Run::tool("objcopy").arg("--keep-global-symbol=main").arg(&local).finish().assert_status(0);

    // The unit that violates comes last, where a search finds it latest.
    let copies = repeat_n(&local, COPIES - 1);
    let units = copies.fold(compile(&local), Compile::input);
    let unfinished = path.with_extension("unfinished");
    fs::create_dir_all(folder).expect("cannot create target/bench");
    units
        .input(main)
        .runtime(runtime)
        .link(["-fuse-ld=lld-22"])
        .executable(&unfinished.to_string_lossy());
    let bytes = debug_bytes(&unfinished);
    assert!(bytes >= LEAST_DEBUG_BYTES, "{COPIES} copies gave only {bytes} bytes of debug data");
    fs::rename(unfinished, &path).expect("cannot rename the program");
    path
}

fn debug_bytes(program: &Path) -> u64 {
    let sections = Run::tool("size").arg("-A").arg(program).finish();
    let debug = sections.assert_status(0).stdout.lines().filter(|line| line.starts_with(".debug_"));
    debug.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum()
}
