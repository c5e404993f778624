//! Indirect calls, in programs that have every signal blocked or call their context only once.

use rtsan_tests::{Compiler, Run, Scratch, fixture};

use crate::{CLEAN, assert_reachable, compile, scan, scopes};

#[test]
fn virtual_calls_lead_to_each_object_even_if_they_never_run() {
    let scratch = Scratch::new();
    for (compiler, level) in
        [(Compiler::Gcc, "-O0"), (Compiler::Gcc, "-O2"), (Compiler::Clang, "-O2")]
    {
        let program = compile(&scratch, "framework.cpp")
            .with(compiler)
            .flags([level])
            .executable("framework");
        let outcome = scan("--realtime ^Host::render$", program).finish();
        let expected = [
            ("flushes", "fflush"),
            ("locks", "pthread_mutex_lock"),
            ("pushes", "operator new"),
            ("sleeps", "usleep"),
        ];
        assert_reachable(outcome.assert_clean().assert_stderr_lacks("not followed"), &expected);
        outcome.assert_stderr_has("operator new via std::vector<...>::push_back, may never happen");
    }
}

#[test]
fn a_target_that_comes_after_the_first_call_is_followed() {
    let outcome = scan("", scopes(&Scratch::new())).arg("late").finish();
    assert_reachable(outcome.assert_stdout("level 20\n"), &[("late", "usleep")]);
    outcome.assert_stderr_has("1 indirect call was followed only to the targets in this run");
}

#[test]
fn an_inlined_rust_mutex_is_found_and_a_panic_is_not() {
    let scratch = Scratch::new();
    let program = scratch.join("mutex");
    let rustc = Run::tool("rustc").args(["--edition=2024", "-O", "-g", "-o"]).arg(&program);
    rustc.arg(fixture("scan/mutex.rs")).finish().assert_status(0);
    let outcome = scan("--realtime ^locking$", &program).finish();
    assert_reachable(outcome.assert_clean(), &[("locks", "std::sync::Mutex::lock")]);

    let strip = Run::tool("strip").args(["-K", "locking", "-K", "panicking"]).arg(&program);
    strip.finish().assert_status(0);
    assert_reachable(&scan("--realtime ^locking$", &program).finish(), &[("", "futex")]);
    scan("--deny reachable --realtime ^panicking$", &program)
        .finish()
        .assert_clean()
        .assert_stderr_has(CLEAN);
}
