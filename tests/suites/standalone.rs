//! What people who use the `rtsan-standalone` crate or `rtsan_standalone.h` do to switch.

use std::fs;
use std::path::{Path, PathBuf};

use rtsan_tests::{Compiler, Run, Scratch, fixture, release, repository, static_library};

const IN_RUST: [&str; 4] = ["load_preset", "calloc", "wait_for_disk", "malloc"];
const KEEP_GOING: &str = "halt_on_error=false";

fn target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("standalone")
}

fn cargo(package: &str, arguments: &str) -> Run {
    let folder = fixture("standalone").join(package);
    fs::copy(repository().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    Run::cargo(&target(), arguments).current_dir(folder)
}

#[track_caller]
fn assert_checked(package: &str) {
    let program = target().join("debug").join(package);
    Run::plain(&program).finish().assert_status(43).assert_reported([IN_RUST[0]]);
    let going_on = Run::plain(&program).options(KEEP_GOING).finish();
    going_on.assert_reported(IN_RUST).assert_stdout("level 7\n");
}

#[test]
fn our_crate_stands_in_under_that_name() {
    let build = || cargo("ours", "build").env("RTSAN_PREBUILT", release());
    build().env("RTSAN_ENABLE", "1").finish().assert_status(0).assert_stderr_lacks("warning");
    assert_checked("ours");

    build().finish().assert_status(0);
    let program = target().join("debug/ours");
    Run::plain(&program).finish().assert_clean().assert_stdout("level 7\n");
    Run::wrapped([], &program).finish().assert_status(43).assert_reported(IN_RUST);
}

#[test]
fn a_request_for_checks_that_cannot_be_met_fails_the_build() {
    Run::cargo(&target(), "check --locked --package rtsan --no-default-features")
        .env("RTSAN_ENABLE", "1")
        .current_dir(repository())
        .finish()
        .assert_status(101)
        .assert_stderr_has("RTSAN_ENABLE needs the `link-on-request` feature");
}

#[test]
fn that_crate_links_our_archive() {
    // That crate copies the archive once, and never notices a newer one.
    cargo("theirs", "clean --package rtsan-standalone-sys").finish().assert_status(0);
    let build = cargo("theirs", "build").env("RTSAN_ENABLE", "1");
    build.env("RTSAN_LIB_PATH", static_library()).finish().assert_status(0);
    assert_checked("theirs");
}

#[test]
fn the_calls_of_that_header_work_with_our_library() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        for level in ["-O0", "-O2"] {
            let source = scratch.compile(fixture("drop-in/standalone.cpp")).with(compiler);
            let run = Run::plain(source.flags([level]).executable("program")).options(KEEP_GOING);
            run.finish().assert_status(0).assert_reported(["malloc", "load"]);
        }
    }
}
