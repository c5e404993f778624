//! `--realtime SYMBOL` on programs that know nothing of us.

use rtsan_tests::{Compile, Compiler, Run, Runtime, Scratch, fixture, repository};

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
            .assert_stdout(&Run::plain(&program).finish().assert_status(0).stdout);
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
        outcome.assert_status(43).assert_stdout("caught 100\n").assert_reports("malloc");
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

fn methods(scratch: &Scratch) -> Compile {
    scratch.compile(fixture("realtime/methods.cpp")).runtime(Runtime::None)
}

#[test]
fn a_method_and_its_thunks_are_one_context() {
    for (compiler, flags) in builds() {
        let scratch = Scratch::new();
        let flags = flags.iter().chain(&["-Wno-unused-command-line-argument"]);
        // GCC would guess the method, and inline it into `main`.
        let opaque = (compiler == Compiler::Gcc).then_some("-fno-devirtualize");
        let build = methods(&scratch).with(compiler).flags(flags).flags(opaque);
        let program = build.executable("methods");
        for pattern in ["Synth::render", "^Synth::render$"] {
            Run::wrapped(["--realtime", pattern], &program)
                .finish()
                .assert_stderr_matches(r"contexts:\n  Synth::render \(.*\): 30 calls\n\n")
                .assert_stderr_lacks("at least")
                .assert_stderr_has("rtsan-run: 30 violations");
        }
    }
}

#[test]
fn a_template_is_named_without_its_arguments() {
    let scratch = Scratch::new();
    let program = methods(&scratch).executable("methods");
    for pattern in ["Gain::tick", "^dsp::Gain::tick$"] {
        let outcome = Run::wrapped(["--show-all", "--realtime", pattern], &program).finish();
        outcome.assert_reported(["usleep", "usleep"]);
        let rules = scratch.write("rules", format!("call-stack-contains:{pattern}"));
        let flags = ["--realtime", pattern, "--suppressions", rules.to_str().unwrap()];
        Run::wrapped(flags, &program).finish().assert_clean();
    }
}

#[test]
fn a_function_that_had_no_checked_call_is_named_as_not_checked() {
    let scratch = Scratch::new();
    let program = methods(&scratch).flags(["-O2"]).executable("methods");
    let run = |flags: &str| Run::wrapped(flags.split(' '), &program).finish();
    let inlined = "\n  inlined: never called, or inlined";
    run("--realtime ^inlined$").assert_status(44).assert_stderr_has(inlined);
    run("--realtime ^inlined$ --realtime ^main$").assert_stderr_has(inlined);
    run("--warmup 5 --realtime Synth::render --realtime ^main$")
        .assert_stderr_has("\n  main: every call fell within --warmup\n")
        .assert_stderr_lacks("render(): every call");
    run("--realtime ^main$").assert_stderr_lacks("\n  main: ");
}

#[test]
fn a_debug_file_of_another_build_gives_no_addresses() {
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let scratch = Scratch::new();
        let program = methods(&scratch).link([build_id]).executable("methods");
        for flags in [
            "--only-keep-debug methods methods.debug",
            "--strip-all --add-gnu-debuglink=methods.debug methods",
        ] {
            let objcopy = Run::tool("llvm-objcopy-22").args(flags.split(' '));
            objcopy.current_dir(scratch.path()).finish().assert_status(0);
        }
        let run = || Run::wrapped(["--realtime", "Gain::tick"], &program).finish();
        run().assert_status(43);
        methods(&scratch).flags(["-O0"]).link([build_id]).executable("methods.debug");
        run().assert_status(125).assert_reported([]).assert_stderr_has("debug does not match");
    }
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

#[cfg(target_arch = "x86_64")]
#[test]
fn wide_vectors_pass_through_a_hooked_function_whole() {
    let scratch = Scratch::new();
    let program =
        scratch.compile(fixture("realtime/x86_64.c")).runtime(Runtime::None).executable("wide");
    for flags in [
        "--realtime rt_wide --timing",
        "--realtime rt_wide --deadline 1ns",
        "--blocking rt_wide --realtime upper_lane",
        "--blocking rt_wide --realtime-thread wide",
    ] {
        // Without AVX-512, libc's string functions clear the upper half of every register.
        let run = Run::wrapped(flags.split(' '), &program);
        let run = run.env("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX512F,-AVX512VL");
        run.finish().assert_stdout("3 7 42 5 6 9 10\n");
    }
}

#[test]
fn an_unoptimized_guard_class_does_not_merge_its_users_contexts() {
    for compiler in Compiler::ALL {
        let scratch = Scratch::new();
        let source = scratch.compile(fixture("realtime/guards.cpp")).with(compiler);
        let outcome = Run::wrapped(
            [],
            source
                .flags(["-O0", "-I"])
                .flags([repository().join("bindings/c/include")])
                .executable("guards"),
        )
        .finish();
        for (calls, function) in (1..).zip(["first", "second", "third", "fourth"]) {
            outcome
                .assert_clean()
                .assert_stderr_matches(&format!(r"\n  {function} .*: {calls} call"));
        }
    }
}
