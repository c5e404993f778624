//! Threads that feed a sound device, with no flag.

use std::path::Path;

use rtsan_tests::{Run, Scratch, Server, fixture};

use crate::build;

const FEEDERS_LIBRARIES: [&str; 3] = ["-lasound", "-lpulse-simple", "-lportaudio"];

/// With one more argument, the program of `run` makes this `call` once.
#[track_caller]
fn assert_clean_unless_guilty(run: impl Fn() -> Run, call: &str) {
    run().finish().assert_clean().assert_stderr_has("(thread, ").assert_stderr_lacks("not checked");
    run().arg("guilty").finish().assert_status(43).assert_reported([call]);
}

#[test]
fn a_loop_is_checked_on_a_desktop_with_pulseaudio() {
    let (server, scratch) = (Server::pulse(), Scratch::new());
    let program = build(&scratch, "feeder.c", &FEEDERS_LIBRARIES);
    for api in ["alsa", "simple", "portaudio"] {
        assert_clean_unless_guilty(|| server.client(Run::wrapped([], &program)).arg(api), "rand");
    }
}

#[test]
fn the_callback_of_alsas_own_plugin_neither_fails_nor_passes_a_run() {
    let (server, scratch) = (Server::jack(), Scratch::new());
    let program = build(&scratch, "feeder.c", &FEEDERS_LIBRARIES);
    let run = |flags: &[&str]| {
        let run = server.client(Run::wrapped(flags.iter().copied(), &program));
        run.env("ALSA_CONFIG_PATH", fixture("audio/alsa-jack.conf")).arg("alsa")
    };
    assert_clean_unless_guilty(|| run(&[]), "rand");
    run(&["--no-realtime-threads"]).arg("guilty").finish().assert_status(44);
}

#[test]
fn rtaudio() {
    let (server, scratch) = (Server::pulse(), Scratch::new());
    let program = build(&scratch, "rtaudio.cpp", &["-lrtaudio"]);
    for api in ["alsa", "pulse"] {
        let run = || server.client(Run::wrapped([], &program)).arg(api);
        assert_clean_unless_guilty(run, "rand");
    }
}

#[test]
#[ignore = "builds cpal and parking_lot"]
fn cpal_and_parking_lot() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("thread-crates");
    let cargo = Run::cargo(&target, "build --locked").current_dir(fixture("threads/crates"));
    cargo.finish().assert_status(0);
    let server = Server::pulse();
    assert_clean_unless_guilty(
        || server.client(Run::wrapped([], target.join("debug/player"))),
        "malloc",
    );

    Run::wrapped(["--realtime", "^locks::render$"], target.join("debug/locks"))
        .finish()
        .assert_reported([
            "parking_lot::Mutex::lock",
            "parking_lot::RwLock::read",
            "parking_lot::RwLock::write",
        ]);
}
