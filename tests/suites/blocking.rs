//! Functions that block without calling libc: `--blocking`, and the built-in table.

use rtsan_tests::{Compiler, Run, Runtime, Scratch, fixture};

#[test]
fn a_named_function_and_each_well_known_one_is_a_violation_of_its_kind() {
    for compiler in Compiler::ALL {
        let scratch = Scratch::new();
        let source = scratch.compile(fixture("realtime/blocking.cpp")).runtime(Runtime::None);
        let source = source.with(compiler).flags(["-std=c++20", "-O0", "-fopenmp"]);
        let program = source.link(["-ltbb", "-ltbbmalloc"]).executable("blocking");
        let run = |function: &str, flags: &[&str]| {
            let flags =
                ["--warmup", "1", "--realtime", function].into_iter().chain(flags.iter().copied());
            Run::wrapped(flags, &program).finish()
        };
        run("^rt_own$", &[]).assert_clean();
        run("^rt_own$", &["--blocking", "^dsp::await_loader$"])
            .assert_status(43)
            .assert_stderr_matches(
                r"blocking.cpp:\d+:\d+ in rt_own\n.*\n +blocking: dsp::await_loader",
            );
        run("^rt_own$", &["--blocking", "absent"]).assert_status(125).assert_stderr_has("absent");
        for (function, finding) in [
            ("^rt_spin_lock$", "lock: juce::SpinLock::enter"),
            ("^rt_atomic_pointer$", "lock: std::atomic<std::shared_ptr>"),
            ("^rt_atomic_load$", "lock: std::atomic<std::shared_ptr>"),
            ("^rt_parallel$", "lock: omp parallel"),
            ("^rt_critical$", "lock: omp critical"),
            ("^rt_omp_lock$", "lock: omp_set_lock"),
            ("^rt_tbb$", "alloc: tbb::allocate_memory"),
            ("^rt_scalable$", "alloc: scalable_malloc"),
        ] {
            run(function, &[]).assert_status(43).assert_stderr_has(finding);
        }
    }
}

#[test]
fn rusts_uncontended_locks_are_violations_and_trying_them_is_not() {
    let scratch = Scratch::new();
    let program = scratch.join("locks");
    for mangling in [&[][..], &["-Csymbol-mangling-version=v0"]] {
        let rustc = Run::tool("rustc").args(mangling).args(["-g", "-o"]).arg(&program);
        rustc.arg(fixture("realtime/locks.rs")).finish().assert_status(0);
        let run = |function| Run::wrapped(["--realtime", function], &program).finish();
        run("render_if_free").assert_clean();
        run("render_locked")
            .assert_reported([
                "std::sync::Mutex::lock",
                "std::sync::RwLock::read",
                "std::sync::RwLock::write",
            ])
            .assert_stderr_matches(r"locks.rs:10:\d+ in locks::render_locked\n.*\n +lock: ");
    }
}

#[test]
fn a_plugins_hidden_operator_new_allocates() {
    let scratch = Scratch::new();
    let exports = scratch.write("exports", "{ global: render; local: *; };");
    let source = scratch.compile(fixture("realtime/hidden_new.cpp")).runtime(Runtime::None);
    let plugin =
        source.link([format!("-Wl,--version-script={}", exports.display())]).library("plugin.so");
    let host = scratch.write("host.c", "void render(void);\nint main(void) { render(); }\n");
    let host = scratch.compile(host).runtime(Runtime::None).link([plugin]).executable("host");
    let outcome = Run::wrapped(["--realtime", "^render$"], host).finish();
    outcome.assert_status(43).assert_stderr_has("alloc: operator new");
}
