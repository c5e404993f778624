//! Makes the stubs, their rows and the linker's export lists from `libc.table`.

mod table;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use table::Symbol;

fn main() {
    println!("cargo::rerun-if-changed=libc.table");
    let target = ["OS", "ENV", "ARCH", "POINTER_WIDTH"]
        .map(|part| variable(&format!("CARGO_CFG_TARGET_{part}")));
    let first_version = match target.each_ref().map(String::as_str) {
        ["linux", "gnu", "x86_64", "64"] => "2.2.5",
        ["linux", "gnu", "aarch64", "64"] => "2.17",
        _ => {
            let target = variable("TARGET");
            return println!(
                "cargo::error=rtsan needs Linux with glibc on x86-64 or aarch64, not {target}"
            );
        }
    };
    let text = fs::read_to_string("libc.table").expect("libc.table is readable");
    let symbols = table::parse(&text, first_version);
    write("stubs.s", &stubs(&symbols));
    let mut hooks = Vec::from_iter(symbols.iter().filter_map(hook));
    hooks.sort_unstable();
    hooks.dedup();
    write(
        "hooks.rs",
        &format!("pub static HOOKS: [Hook; {}] = [{}];", hooks.len(), hooks.join(", ")),
    );
    write("rows.rs", &rows(&symbols, &hooks));
    link(&symbols);
}

fn hook<'a>(symbol: &Symbol<'a>) -> Option<&'a str> {
    symbol.words.iter().copied().find(|word| word.contains("::"))
}

fn stubs(symbols: &[Symbol<'_>]) -> String {
    let line = |(index, symbol): (usize, &Symbol<'_>)| {
        let gate =
            ["always", "known", "direct"].into_iter().find(|gate| symbol.words.contains(gate));
        let gate = gate.unwrap_or("checking");
        // Versioned names are made by the linker, as an object that held them could not be
        // linked into a library without a version script.
        let name = if symbol.version.is_none() { symbol.name } else { "" };
        format!("rtsan_stub {index}, {gate}, {name}\n")
    };
    symbols.iter().enumerate().map(line).collect()
}

/// Rows hold offsets, not pointers, which the loader would have to relocate at every start.
fn rows(symbols: &[Symbol<'_>], hooks: &[&str]) -> String {
    let (mut text, mut rows) = (String::new(), String::new());
    for symbol in symbols {
        let [name, version, reported_as] =
            [symbol.name, symbol.version.as_deref().unwrap_or(""), symbol.reported_as].map(
                |word| {
                    let start = text.find(word).unwrap_or_else(|| {
                        text.push_str(word);
                        text.len() - word.len()
                    });
                    format!("Word({start}, {})", word.len())
                },
            );
        let class = match symbol.section {
            "harmless" => "Class::Harmless".to_owned(),
            "watched" => "Class::Watched".to_owned(),
            kind => format!("Class::Unsafe(Kind::{}{})", kind[..1].to_uppercase(), &kind[1..]),
        };
        let hook = hook(symbol).and_then(|own| hooks.iter().position(|&hook| hook == own));
        let [tail, direct] = ["tail", "direct"].map(|word| symbol.words.contains(&word));
        let gated = !symbol.words.iter().any(|word| ["always", "known"].contains(word));
        let _ = writeln!(
            rows,
            "Row {{ name: {name}, version: {version}, reported_as: {reported_as}, class: {class}, \
             hook: {hook:?}, tail: {tail}, gated: {gated}, direct: {direct} }},"
        );
    }
    let mut by_name = Vec::from_iter(0..symbols.len());
    by_name.sort_by_key(|&index| symbols[index].name);
    format!(
        "static BY_NAME: [u16; COUNT] = {by_name:?};\n\
         const COUNT: usize = {};\nconst TEXT: &str = {text:?};\n\
         static ROWS: [Row; COUNT] = [{rows}];\n",
        symbols.len()
    )
}

fn link(symbols: &[Symbol<'_>]) {
    let mut plain = String::from("__gmon_start__; __sanitizer_report_error_summary;\n");
    let mut aliases = String::new();
    let mut versions = BTreeMap::<&str, String>::new();
    for (index, Symbol { name, version, .. }) in symbols.iter().enumerate() {
        let list = version.as_deref().map_or(&mut plain, |version| {
            let _ = writeln!(aliases, "\"{name}@{version}\" = __rtsan_stub_{index};");
            versions.entry(version).or_default()
        });
        let _ = writeln!(list, "{name};");
    }
    // The loader binds references that name no version to a library's first one, so ours is empty.
    let nodes =
        versions.iter().map(|(version, names)| format!("{version} {{ global: {names} }};\n"));
    let nodes: String = std::iter::once("RTSAN {};\n".to_owned()).chain(nodes).collect();

    // Only lld accepts version scripts beside the one that rustc passes. Rust ships a copy.
    let sysroot =
        Command::new(variable("RUSTC")).args(["--print", "sysroot"]).output().expect("rustc runs");
    let tools = Path::new(String::from_utf8_lossy(&sysroot.stdout).trim_end())
        .join(format!("lib/rustlib/{}/bin/gcc-ld", variable("HOST")));
    write("libgcc_s.so", "INPUT(-lgcc_eh -lgcc)");
    // Debian's Rust names its copy `ld`, which the compiler finds there unasked.
    if !tools.join("ld").exists() {
        println!("cargo::rustc-link-arg-cdylib=-fuse-ld=lld");
    }
    for argument in [
        format!("-B{}", tools.display()),
        write("aliases.ld", &aliases).display().to_string(),
        // The unwinder is linked in, or ours would be loaded before the one that a program brings.
        format!("-L{}", variable("OUT_DIR")),
        "-Wl,--wrap=_Unwind_GetLanguageSpecificData".to_owned(),
        "-Xlinker".to_owned(),
        format!(
            "--version-script={}",
            write("plain.map", &format!("{{ global: {plain} }};")).display()
        ),
        "-Xlinker".to_owned(),
        format!("--version-script={}", write("versions.map", &nodes).display()),
        // Before glibc 2.34, a linker that finds their functions in us would leave these out.
        "-Wl,--push-state,--no-as-needed,-lpthread,-ldl,-lrt,-lutil,--pop-state".to_owned(),
        // Other modules keep pointers into us, so we stay when the plugin that loaded us goes.
        "-Wl,-z,nodelete,-soname,librtsan.so".to_owned(),
    ] {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
}

fn write(name: &str, contents: &str) -> PathBuf {
    let path = Path::new(&variable("OUT_DIR")).join(name);
    fs::write(&path, contents).expect("the build folder is writable");
    path
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
