//! `--realtime SYMBOL` on programs that know nothing of us.

use rtsan_tests::{Compiler, Run, Runtime, Scratch, fixture};

fn builds() -> impl Iterator<Item = (Compiler, &'static [&'static str])> {
    let flags: [&[&str]; 3] = [&["-O0"], &["-O2"], &["-O2", "-fno-pie", "-no-pie"]];
    [Compiler::Gcc, Compiler::Clang]
        .into_iter()
        .flat_map(move |compiler| flags.map(|flags| (compiler, flags)))
}

#[test]
fn functions_of_any_shape_are_checked_and_compute_the_same() {
    for (compiler, flags) in builds() {
        let scratch = Scratch::new();
        let source = scratch.compile(fixture("realtime/shapes.c")).runtime(Runtime::None);
        let flags = flags.iter().chain(&["-fno-builtin", "-Wno-unused-command-line-argument"]);
        let program = source.with(compiler).flags(flags).executable("shapes");
        Run::wrapped(["--realtime", "^rt_"], &program)
            .finish()
            .assert_status(43)
            .assert_reported(["malloc", "free", "calloc", "realloc", "usleep"])
            .assert_stderr_matches(r"#1 \S+ in rt_static.* \S*shapes.c:\d+.*\n +#2 \S+ in main ")
            .assert_stdout(&Run::plain(&program).finish().stdout);
    }
}

#[test]
fn an_exception_leaves_a_patched_method() {
    for (compiler, flags) in builds() {
        let scratch = Scratch::new();
        let source = scratch.compile(fixture("realtime/engine.cpp")).runtime(Runtime::None);
        let flags = flags.iter().chain(&["-Wno-unused-command-line-argument"]);
        let program = source.with(compiler).flags(flags).executable("engine");
        let outcome = Run::wrapped(["--realtime", "^dsp::Engine::render$"], &program).finish();
        outcome.assert_status(43).assert_stdout("caught 100\n");
        outcome.assert(
            outcome.reported().iter().all(|&name| name == "malloc"),
            "only the throw's allocations",
        );
    }
}

#[test]
fn a_static_function_of_a_library_loaded_later_is_checked() {
    let scratch = Scratch::new();
    let host =
        scratch.compile(fixture("realtime/shapes.c")).runtime(Runtime::None).executable("host");
    // Without the start files, a library does not announce itself.
    for (name, flags) in [("usual.so", None), ("bare.so", Some("-nostartfiles"))] {
        let plugin = scratch
            .compile(fixture("realtime/plugin.c"))
            .runtime(Runtime::None)
            .flags(flags)
            .library(name);
        Run::wrapped(["--realtime", "rt_hidden"], &host)
            .arg(plugin)
            .finish()
            .assert_status(43)
            .assert_reported(["usleep"]);
    }
}

#[test]
fn a_rust_function_is_found_by_its_path() {
    let scratch = Scratch::new();
    let source = scratch.write(
        "synth.rs",
        "mod dsp { #[inline(never)] pub fn render(n: usize) -> Vec<f32> { Vec::with_capacity(n) } }
         fn main() { println!(\"{}\", dsp::render(std::env::args().count()).capacity()); }",
    );
    Run::tool("rustc")
        .args(["-O", "-g", "--out-dir"])
        .arg(scratch.path())
        .arg(source)
        .finish()
        .assert_status(0);
    Run::wrapped(["--realtime", "^synth::dsp::render$"], scratch.join("synth"))
        .finish()
        .assert_status(43)
        .assert_reported(["malloc"])
        .assert_stdout("1\n");
}

#[test]
fn a_pattern_that_matches_nothing_is_an_error() {
    let scratch = Scratch::new();
    let program =
        scratch.compile(fixture("realtime/shapes.c")).runtime(Runtime::None).executable("shapes");
    Run::wrapped(["--realtime", "rt_leaf", "--realtime", "rendr"], &program)
        .finish()
        .assert_status(125)
        .assert_stderr_has("rendr");
    Run::preloaded(&program).options("realtime=rt_leaf").finish().assert_clean().assert_status(0);
    Run::preloaded(&program)
        .options("realtime=rendr")
        .finish()
        .assert_stderr_has("rendr matched nothing");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn awkward_first_instructions_are_moved_or_refused_by_name() {
    let scratch = Scratch::new();
    let source = scratch.compile(fixture("realtime/x86_64.c")).runtime(Runtime::None);
    let program = source.with(Compiler::Gcc).flags(["-fno-toplevel-reorder"]).executable("awkward");
    Run::wrapped(["--realtime", "^rt_"], &program)
        .finish()
        .assert_status(43)
        .assert_reported(["usleep"])
        .assert_stderr_matches(r"in rt_calls_at_once .*\n +#3 \S+ in main ")
        .assert_stdout("3 7 42 5 6 9 10\n");
    Run::wrapped(["--realtime", "too_short"], &program)
        .finish()
        .assert_status(125)
        .assert_stderr_matches("cannot hook too_short in .*: it is shorter than")
        .assert_stdout("3 7 42 5 6 9 10\n");
}
