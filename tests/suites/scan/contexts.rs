//! Which code belongs to a context, and the one line on each.

use rtsan_tests::{Compiler, Runtime, Scratch};

use crate::{CLEAN, assert_reachable, compile, scan, scopes};

const IN_SCOPE: &[(&str, &str)] = &[("grows", "malloc"), ("reloads", "reload")];

#[test]
fn only_the_inside_of_a_scope_counts_and_no_disabled_one() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        for level in ["-O0", "-O2"] {
            let program =
                compile(&scratch, "scopes.c").with(compiler).flags([level]).executable("scopes");
            let outcome = scan("", program).arg("scope").finish();
            assert_reachable(&outcome, IN_SCOPE);
            outcome
                .assert_clean()
                .assert_stdout("level 20\n")
                .assert_stderr_has("chain: scope > grow > malloc");
        }
    }
}

#[test]
fn a_runtime_that_is_linked_in_is_not_taken_for_the_programs_code() {
    let scratch = Scratch::new();
    for runtime in [Runtime::Shared, Runtime::Static] {
        let program = compile(&scratch, "scopes.c").runtime(runtime).executable("scopes");
        assert_reachable(scan("", &program).arg("scope").finish().assert_clean(), IN_SCOPE);
        let outcome = scan("", &program).arg("late").finish();
        assert_reachable(outcome.assert_stderr_lacks("not followed"), &[("late", "usleep")]);
    }
}

#[test]
fn a_path_to_an_abort_is_counted_apart_and_never_fails() {
    let outcome = scan("--deny reachable", scopes(&Scratch::new())).arg("clean").finish();
    outcome.assert_clean().assert_stderr_has(&format!("scan: {CLEAN}; 1 path was left out"));
}

#[test]
fn an_endless_loop_is_not_taken_for_a_path_to_an_abort() {
    let scratch = Scratch::new();
    let program = compile(&scratch, "endless.c").executable("endless");
    let outcome = scan("--deny reachable --realtime ^control$", program).finish();
    outcome.assert_status(43).assert_stderr_lacks(CLEAN);
    outcome.assert_stderr_has("chain: control > usleep");
}

#[test]
fn a_context_with_a_call_that_was_not_followed_is_not_called_clean() {
    scan("--deny reachable", scopes(&Scratch::new()))
        .arg("unknown")
        .finish()
        .assert_clean()
        .assert_stderr_lacks(CLEAN)
        .assert_stderr_matches(r"scan: none found; 1 indirect call was not followed\n +not followed: \S*scopes.c:\d+:\d+ in unknown\n");
}

#[test]
fn what_the_run_made_is_not_repeated_and_comes_first() {
    let scratch = Scratch::new();
    let program = scopes(&scratch);
    let outcome = scan("", &program).arg("made").finish();
    assert_reachable(&outcome, &[("sleeps", "usleep")]);
    outcome.assert_status(43).assert_reported(["malloc"]);
    outcome.assert_stderr_matches("(?s)Violations by call site.*Reachable, but not called");

    let outcome = scan("--allow sleep", &program).arg("made").finish();
    assert_reachable(outcome.assert_stderr_lacks(CLEAN), &[]);
    // Here the call that was made is a tail call, which left no frame.
    let outcome = scan("--realtime ^named$", &program).arg("named").finish();
    assert_reachable(outcome.assert_reported(["rand"]), &[("tail calls", "usleep")]);
}

#[test]
fn a_threads_cycle_leaves_out_its_wait_its_set_up_and_its_clean_up() {
    let outcome = scan("--realtime-thread control", scopes(&Scratch::new())).arg("thread").finish();
    assert_reachable(outcome.assert_clean(), &[("late", "usleep")]);
}

#[test]
fn a_workers_condition_and_its_mutex_are_its_wait() {
    let scratch = Scratch::new();
    for level in ["-O0", "-O2"] {
        let program = compile(&scratch, "worker.cpp").flags([level]).executable("worker");
        let outcome = scan("--realtime-thread ^dsp$", program).finish();
        assert_reachable(outcome.assert_clean(), &[("logs", "fflush")]);
    }
}

#[test]
fn a_function_that_is_named_as_blocking_is_found_at_its_call() {
    let outcome = scan("--blocking ^grow$", scopes(&Scratch::new())).arg("scope").finish();
    assert_reachable(&outcome, &[("calls", "grow"), ("reloads", "reload")]);
}

#[test]
fn a_context_that_never_ran_is_said_not_to_be_scanned() {
    let outcome = scan("--realtime ^named$", scopes(&Scratch::new())).arg("clean").finish();
    outcome.assert_stderr_matches(r"named \(function.*\n +scan: not scanned: it never ran");
}
