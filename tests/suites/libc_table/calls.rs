//! Calls every version of every symbol, by way of the programs in `tests/fixtures/libc-calls/`.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex_lite::Regex;
use rtsan_tests::{Compile, Compiler, Run, Runtime, Scratch, fixture};

use crate::symbols::{Libc, Symbol, table};

struct Call {
    symbol: &'static Symbol,
    version: Option<&'static str>,
}

impl Call {
    fn all() -> Vec<Self> {
        let mut calls = Vec::new();
        for symbol in table() {
            let present = Libc::installed().versions(symbol.name);
            let versions = match (symbol.versions.last(), present) {
                (None, _) => vec![None],
                (Some(&later), []) => vec![Some(later)],
                _ => present.iter().map(|version| Some(version.number.as_str())).collect(),
            };
            calls.extend(versions.into_iter().map(|version| Self { symbol, version }));
        }
        calls
    }

    fn label(&self) -> String {
        self.version.map_or(self.symbol.name.into(), |v| format!("{}@{v}", self.symbol.name))
    }

    fn is_of_later_libc(&self) -> bool {
        Libc::installed().versions(self.symbol.name).is_empty()
    }

    /// The names that its line in `tests/fixtures/libc-calls/` may have, the most exact first.
    fn rows(&self) -> [String; 4] {
        let name = self.symbol.name;
        let simple = name.replace("64", "").replace("_unlocked", "");
        let prefixes = ["__libc_", "__isoc99_", "__isoc23_", "_IO_", "__"];
        let bare = prefixes.iter().find_map(|prefix| simple.strip_prefix(prefix));
        [self.label(), name.into(), simple.clone(), bare.unwrap_or(name).into()]
    }
}

/// The `symbols.h` that `main.c` includes.
fn symbols_header(calls: &[Call]) -> String {
    let (mut forwarders, mut entries) = (String::new(), String::new());
    for (number, call) in calls.iter().enumerate() {
        let mut target = call.symbol.name.to_owned();
        if let Some(version) = call.version {
            let symver = format!(".symver versioned_{number}, {target}@GLIBC_{version}");
            writeln!(forwarders, "__asm__({symver:?});").unwrap();
            target = format!("versioned_{number}");
        }
        writeln!(forwarders, "FORWARD(forward_{number}, {target:?})").unwrap();
        let rows = call.rows().map(|row| format!("{row:?}")).join(", ");
        writeln!(entries, "{{{:?}, forward_{number}, {{{rows}}}}},", call.label()).unwrap();
    }
    format!("{forwarders}static const struct symbol symbols[] = {{\n{entries}}};\n")
}

fn compile(scratch: &Scratch, input: impl AsRef<Path>) -> Compile {
    scratch.compile(input).with(Compiler::Gcc).runtime(Runtime::None).flags(["-O0", "-std=gnu17"])
}

/// Stands in for the functions of a later glibc than this one, so that their stubs run too.
fn later_libc(scratch: &Scratch, calls: &[Call]) -> PathBuf {
    let mut source = "int not_empty;\n".to_owned();
    let mut versions = HashMap::<_, String>::new();
    for (number, call) in calls.iter().enumerate() {
        if let Some(version) = call.version.filter(|_| call.is_of_later_libc()) {
            let name = call.symbol.name;
            writeln!(source, "int {name}(void) {{ return {number}; }}").unwrap();
            write!(versions.entry(version).or_default(), "{name};").unwrap();
        }
    }
    let nodes = versions.iter().map(|(version, names)| format!("GLIBC_{version} {{ {names} }};"));
    scratch.write("later.map", String::from_iter(nodes) + "OTHER { not_empty; };");
    compile(scratch, scratch.write("later.c", source))
        .flags(["-fno-builtin", "-Wl,--version-script=later.map"])
        .library("liblater.so")
}

struct Programs {
    scratch: Scratch,
    calls: Vec<Call>,
    link: Compile,
}

impl Programs {
    fn new() -> Self {
        let (scratch, calls) = (Scratch::new(), Call::all());
        scratch.write("symbols.h", symbols_header(&calls));
        let object = |name: &str| {
            let source = fixture(format!("libc-calls/{name}.c"));
            compile(&scratch, source).flags(["-I."]).object(&format!("{name}.o"))
        };
        let link = ["prepare", "memory", "locks", "files", "streams", "network", "processes"]
            .into_iter()
            .fold(compile(&scratch, object("main")), |link, name| link.input(object(name)))
            .link(["-Wl,--no-as-needed"])
            .link([later_libc(&scratch, &calls)]);
        Self { scratch, calls, link }
    }

    fn unchecked(&self) -> PathBuf {
        let hooks = compile(&self.scratch, fixture("libc-calls/unchecked.c"));
        self.link.clone().link([hooks.library("libunchecked.so")]).executable("unchecked")
    }

    /// What came of each call, and the names that it was reported under.
    fn run(&self, program: Run, place: &str) -> Vec<(String, Vec<String>)> {
        let folder = Scratch::in_memory();
        let outcome = program
            .arg(place)
            .options("halt_on_error=false:symbolize=false:suppress_equal_stacks=false")
            .current_dir(folder.path())
            .timeout(Duration::from_secs(600))
            .finish();
        let mut reports = HashMap::<_, Vec<_>>::new();
        let report = Regex::new(r"==(\d+)==ERROR: RealtimeSanitizer.*\n.*?`(.*)`").unwrap();
        for found in report.captures_iter(&outcome.stderr) {
            let (_, [process, name]) = found.extract();
            reports.entry(process).or_default().push(name.to_owned());
        }
        let results = Vec::from_iter(outcome.stdout.lines().filter_map(|line| {
            let [_label, process, result] = Vec::from_iter(line.splitn(3, ' '))[..] else {
                return None;
            };
            Some((result.to_owned(), reports.remove(process).unwrap_or_default()))
        }));
        outcome.assert(outcome.signal.is_none(), "the program to end by itself");
        outcome.assert(results.len() == self.calls.len(), "a line for each call");
        assert!(reports.is_empty(), "other processes were reported: {reports:?}");
        results
    }
}

#[test]
fn every_symbol_is_reported_once_inside_a_context_and_behaves_as_without_us() {
    let programs = Programs::new();
    let unchecked = programs.unchecked();
    let shared = programs.link.clone().runtime(Runtime::Shared).executable("shared");
    let archive = programs.link.clone().runtime(Runtime::Static).executable("static");

    let right = programs.run(Run::plain(&unchecked), "outside");
    let uncalled = programs.calls.iter().zip(&right).filter(|(_, (r, _))| r.starts_with("has no"));
    let uncalled = Vec::from_iter(uncalled.map(|(call, _)| call.label()));
    assert_eq!(uncalled, [""; 0], "these need a line in tests/fixtures/libc-calls/");

    let mut faults = Vec::new();
    for (how, program, place) in [
        ("preloaded", Run::preloaded(&unchecked), "outside"),
        ("preloaded", Run::preloaded(&unchecked), "inside"),
        ("linked", Run::plain(&shared), "inside"),
        ("static", Run::plain(&archive), "outside"),
        ("static", Run::plain(&archive), "inside"),
        ("rtsan-run", Run::wrapped([], &unchecked), "inside"),
    ] {
        let results = programs.run(program, place);
        for ((call, (right, _)), (result, reports)) in
            programs.calls.iter().zip(&right).zip(results)
        {
            // The static library takes over versioned calls of the real libc alone.
            let is_seen = place == "inside" && !(how == "static" && call.is_of_later_libc());
            let wanted = call.symbol.reported_as.filter(|_| is_seen);
            if reports != wanted.as_slice() {
                faults
                    .push(format!("{how}, {place}: {} was reported as {reports:?}", call.label()));
            }
            if result != *right {
                faults.push(format!("{how}, {place}: {} {result}; right: {right}", call.label()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
