//! In a program that includes `rtsan.h`, no way of building drops `__rtsan_default_options` or the
//! other two functions that it may define.

use std::path::Path;

use rtsan_tests::{
    Compile, Compiler, LINKERS, Outcome, Run, Runtime, Scratch, fixture, repository,
};

const THRIFT: &str = "-O2 -fvisibility=hidden -ffunction-sections -fdata-sections";

fn compile(scratch: &Scratch) -> Compile {
    scratch
        .compile(fixture("header/overridden.c"))
        .runtime(Runtime::None)
        .flags([Path::new("-I"), &repository().join("bindings/c/include")])
        .flags(THRIFT.split(' '))
        .link(["-s", "-Wl,--gc-sections"])
}

/// Each compiler, language and linker, with the overrides in the file that includes the header,
/// or in one that does not.
fn builds(scratch: &Scratch) -> Vec<Compile> {
    let mut builds = Vec::new();
    for (compiler, flags) in [
        (Compiler::Gcc, "-flto -fuse-ld=bfd"),
        (Compiler::Gcc, "-flto -flto-partition=max -fuse-ld=gold"),
        (Compiler::Gcc, "-fno-lto -fuse-ld=bfd"),
        (Compiler::Clang, "-flto -fuse-ld=lld-22"),
        (Compiler::Clang, "-flto=thin -fuse-ld=lld-22"),
        (Compiler::Clang, "-fno-lto -fuse-ld=gold"),
    ] {
        for (cxx, language) in [(false, "-xc"), (true, "-xc++")] {
            let build = compile(scratch).with(compiler).cxx(cxx).flags([language]);
            let build = build.flags(flags.split(' '));
            builds.push(build.clone().flags(["-DONE_FILE"]));
            builds.push(build.input(fixture("header/overrides.c")));
        }
    }
    builds
}

#[track_caller]
fn assert_overridden(outcome: &Outcome) {
    outcome.assert_reported(["malloc"]).assert_stdout("own SUMMARY\n").assert_status(7);
}

#[test]
fn an_executable_keeps_them() {
    let scratch = Scratch::new();
    for build in builds(&scratch) {
        assert_overridden(&Run::wrapped([], build.executable("program")).finish());
    }
}

#[test]
fn a_library_keeps_them() {
    let scratch = Scratch::new();
    let empty = scratch.write("empty.c", "");
    let mut program = None;
    for build in builds(&scratch) {
        let library = build.library("libmain.so");
        let link = || scratch.compile(&empty).runtime(Runtime::None).link([&library]);
        let program = program.get_or_insert_with(|| link().executable("program"));
        assert_overridden(&Run::wrapped([], program).finish());
    }
}

#[test]
fn a_program_that_links_the_runtime_keeps_them() {
    let scratch = Scratch::new();
    for runtime in [Runtime::Shared, Runtime::Static] {
        let build = compile(&scratch).with(Compiler::Gcc).flags(["-flto", "-DONE_FILE"]);
        let program = build.runtime(runtime).executable("program");
        assert_overridden(&Run::plain(&program).finish());
        assert_overridden(&Run::wrapped([], &program).finish());
    }
}

#[test]
fn a_plugin_that_brings_the_runtime_keeps_them_after_it_is_closed() {
    let scratch = Scratch::new();
    let build = compile(&scratch).with(Compiler::Gcc).runtime(Runtime::Shared);
    let first = build.clone().flags(["-flto", "-DONE_FILE"]).library("first.so");
    let second = build.library("second.so");
    let host = scratch.compile(fixture("header/host.c")).runtime(Runtime::None).executable("host");
    Run::plain(host)
        .args([first, second])
        .finish()
        .assert_reported(["malloc", "malloc"])
        .assert_stdout("own SUMMARY\nown SUMMARY\n");
}

/// Without position-independent code, a linker may give a function of ours an address in the program.
#[test]
fn a_program_that_defines_none_is_not_taken_to() {
    let scratch = Scratch::new();
    for linker in LINKERS {
        let build = compile(&scratch).flags(["-fno-pic", "-no-pie", linker]);
        let program = build.runtime(Runtime::Shared).executable("program");
        // A program's own summary function would be called in spite of --quiet.
        let quiet = Run::wrapped(["--quiet"], &program).finish();
        quiet.assert_status(43).assert_stderr_lacks("SUMMARY");
        Run::plain(&program).finish().assert_status(43).assert_stderr_has("SUMMARY");
    }
}

#[test]
fn a_library_without_the_header_still_overrides_for_such_a_program() {
    let scratch = Scratch::new();
    let overrides = scratch.compile(fixture("header/overrides.c")).runtime(Runtime::None);
    let library = overrides.library("liboverrides.so");
    for linker in LINKERS {
        let build = compile(&scratch).flags(["-fno-pic", "-no-pie", linker, "-Wl,--no-as-needed"]);
        let program = build.input(&library).runtime(Runtime::Shared).executable("program");
        assert_overridden(&Run::plain(program).finish());
    }
}
