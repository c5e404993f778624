//! The `rtsan` crate, through Cargo, in the user's package that is in `tests/fixtures/rust_crate/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, PoisonError};

use rtsan_tests::{Outcome, Run, fixture, release, repository, rtsan_run};

const IN_CONTEXTS: [&str; 4] = ["free", "malloc", "calloc", "realloc"];

/// Builds with other features or flags get a folder each, so that they don't overwrite each other.
fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn cargo(name: &str, arguments: &str) -> Run {
    static LOCKED: Once = Once::new();
    LOCKED.call_once(|| {
        fs::copy(repository().join("Cargo.lock"), fixture("rust_crate/Cargo.lock")).unwrap();
    });
    Run::cargo(&folder(name), arguments).current_dir(fixture("rust_crate"))
}

/// One Cargo at a time, as they share the lock file.
fn finish(cargo: Run) -> Outcome {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    cargo.finish()
}

fn assert_tests_pass(outcome: &Outcome) {
    outcome.assert_clean().assert_stdout_has("ok. 10 passed").assert_stdout_has("ok. 2 passed");
}

fn assert_dormant_until_wrapped(program: &Path) {
    Run::plain(program).finish().assert_clean().assert_stdout("between polls\n[1, 2]\n");
    let outcome = Run::wrapped([], program).finish();
    outcome.assert_status(43).assert_reported(IN_CONTEXTS);
    outcome.assert_stderr_matches(r"SUMMARY: .*contexts.rs:\d+\S* in contexts::consume");
}

#[test]
fn a_program_is_dormant_until_wrapped() {
    for (profile, output) in [("dev", "debug"), ("release", "release")] {
        finish(cargo("plain", "build --profile").arg(profile)).assert_status(0);
        assert_dormant_until_wrapped(&folder("plain").join(output).join("contexts"));
    }
    Run::wrapped([], folder("plain").join("debug/synth"))
        .finish()
        .assert_reported(["malloc"])
        .assert_stderr_matches(r"SUMMARY: .*synth.rs:12\S* in .*Synth.*::process");
}

#[test]
fn so_is_one_that_is_not_position_independent() {
    let program = folder("plain").join("fixed");
    let build = cargo("plain", "rustc --bin contexts -- -Crelocation-model=static");
    finish(build.arg(format!("--emit=link={}", program.display()))).assert_status(0);
    assert_dormant_until_wrapped(&program);
}

#[test]
fn rtsan_run_serves_as_a_runner() {
    let runner = format!("target.'cfg(unix)'.runner = [{:?}, '--allow-empty', '--']", rtsan_run());
    assert_tests_pass(&finish(cargo("plain", "test --tests --config").arg(runner)));
}

#[test]
fn the_link_feature_checks_under_plain_cargo_test() {
    for (profile, output) in [("dev", "debug"), ("release", "release")] {
        let test = cargo("linked", "test --tests --features rtsan/link --profile").arg(profile);
        assert_tests_pass(&finish(test.env("RTSAN_PREBUILT", release())));
        let program = folder("linked").join(output).join("contexts");
        Run::plain(&program).finish().assert_status(43).assert_reported(["free"]);
        Run::wrapped([], &program).finish().assert_status(43).assert_reported(IN_CONTEXTS);
    }
}

#[test]
#[ignore = "builds the runtime once more"]
fn the_link_feature_builds_the_runtime_by_itself() {
    let test = cargo("built", "test --tests --features rtsan/link");
    assert_tests_pass(&finish(test.env("RTSAN_PREBUILT", "")));
}

#[test]
fn misuse_gets_one_clear_error_each() {
    finish(cargo("plain", "check --lib --features misuse"))
        .assert_stderr_has("`#[rtsan::nonblocking]` takes no arguments")
        .assert_stderr_has("`#[rtsan::nonblocking]` cannot apply to a `const fn`")
        .assert_stderr_has("`#[rtsan::blocking]` applies only to a function that has a body")
        .assert_stderr_has("`#[rtsan::no_sanitize_realtime]` applies only to a function")
        .assert_stderr_has("due to 4 previous errors");
}

#[test]
fn marked_code_passes_the_lints() {
    finish(cargo("plain", "fmt --check")).assert_status(0);
    finish(cargo("plain", "clippy --all-targets -- -D warnings")).assert_status(0);
}
