//! `librtsan.a` takes no name that the rest of a program may need.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rtsan_tests::{
    Compiler, LINKERS, Run, Runtime, Scratch, fixture, repository, shared_library, static_library,
};

fn defined_names(table: &str, library: &Path) -> BTreeSet<String> {
    let nm = Run::tool("nm").args([table, "--defined-only", "-j", "--without-symbol-versions"]);
    nm.arg(library).finish().assert_status(0).stdout.lines().map(String::from).collect()
}

/// So no name can clash with that of any other version of Rust, or replace a function of libm.
#[test]
fn it_exports_only_what_the_shared_library_does() {
    let ours = defined_names("--extern-only", &static_library());
    assert!(ours.contains("malloc") && ours.contains("__rtsan_realtime_enter"), "{ours:?}");
    let exported = defined_names("--dynamic", &shared_library());
    assert_eq!(Vec::from_iter(ours.difference(&exported)), [""; 0]);
    let is_rusts = |name: &&String| name.starts_with("_R") || name.contains("rust");
    assert_eq!(Vec::from_iter(ours.iter().filter(is_rusts)), [""; 0]);
}

#[test]
fn the_sdk_has_the_same_archive_as_the_build_folder() {
    let scratch = Scratch::new();
    Run::rtsan_run().arg("--install-sdk").arg(scratch.path()).finish().assert_status(0);
    let [installed, built] = [scratch.join("lib/librtsan.a"), static_library()].map(fs::read);
    assert!(installed.unwrap() == built.unwrap());
}

#[test]
fn it_links_beside_other_rust_code_in_either_order() {
    let scratch = Scratch::new();
    let (ours, theirs) = (static_library(), scratch.join("libdsp.a"));
    let rustc = Run::tool("rustc").args(["-g", "--edition=2024", "--crate-type=staticlib", "-o"]);
    rustc.arg(&theirs).arg(fixture("archive/dsp.rs")).finish().assert_status(0);
    let player = scratch.compile(fixture("archive/player.c"));
    let player = player.flags([Path::new("-I"), &repository().join("bindings/c/include")]);
    let object = player.with(Compiler::Gcc).object("player.o");
    for linker in LINKERS {
        for order in [[&ours, &theirs], [&theirs, &ours]] {
            let link = scratch.compile(&object).runtime(Runtime::None).link(order);
            Run::plain(link.link([linker, "-lm"]).executable("player"))
                .options("halt_on_error=false exitcode=43")
                .finish()
                .assert_status(43)
                .assert_reported(["malloc", "free"])
                .assert_stderr_matches(r"SUMMARY: .*/dsp.rs:\d+");
        }
    }
}

#[test]
fn realtime_finds_the_programs_function_and_none_of_the_archives() {
    let scratch = Scratch::new();
    let source = scratch.write(
        "main.c",
        "#include <unistd.h>
         __attribute__((noinline)) void report(void) { usleep(1), usleep(2); }
         int main(void) { report(); }",
    );
    let program = scratch.compile(source).runtime(Runtime::Static).executable("main");
    let outcome = Run::wrapped(["--realtime", "report"], &program).finish();
    outcome.assert_status(43).assert_reported(["usleep", "usleep"]);
    outcome.assert(!outcome.stderr.contains("rtsan::"), "no function of ours to be named");
}

/// libc's would clear the vector registers of a patched function, on some processors.
#[test]
fn neither_library_calls_libcs_string_functions() {
    for (table, library) in [("--dynamic", shared_library()), ("--extern-only", static_library())] {
        let nm =
            Run::tool("nm").args([table, "--undefined-only", "-j", "--without-symbol-versions"]);
        let needed = nm.arg(library).finish();
        let names = Vec::from_iter(needed.assert_status(0).stdout.lines());
        assert!(names.contains(&"getenv"), "{names:?}");
        let is_string_function =
            |name: &&str| ["mem", "bcmp", "str"].iter().any(|it| name.starts_with(it));
        assert_eq!(Vec::from_iter(names.into_iter().filter(is_string_function)), [""; 0]);
    }
}
