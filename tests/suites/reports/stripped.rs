//! Symbols for stripped code: from debuginfod, or installed after the run.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use rtsan_tests::{Run, Running};

use crate::{Program, rtsan_run};

const LINE: &str = "synth.c:14:3 in lock_parameters";

/// Its debug data is in `debug/synth.debug`.
fn stripped_synth() -> Program {
    let synth = Program::new("synth");
    let script = r#"mkdir debug && objcopy --only-keep-debug "$2" debug/synth.debug &&
        objcopy --strip-all --add-gnu-debuglink=debug/synth.debug "$2""#;
    synth.shell(script).finish().assert_status(0);
    synth
}

fn client(run: Run, synth: &Program, url: &str) -> Run {
    let run = run.env("DEBUGINFOD_URLS", url).env("no_proxy", "127.0.0.1");
    run.env("DEBUGINFOD_CACHE_PATH", synth.scratch.join("cache")).current_dir(synth.scratch.path())
}

fn listen() -> (TcpListener, u16, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port, format!("http://127.0.0.1:{port}"))
}

/// A server for the folder `debug`, once it has indexed that.
fn serve(synth: &Program) -> (Running, String) {
    let (_, port, url) = listen();
    let flags = ["-p", &port.to_string(), "-d", ":memory:", "-F", "debug"];
    let server = Run::tool("debuginfod").args(flags).current_dir(synth.scratch.path()).spawn();
    let start = Instant::now();
    loop {
        let find = Run::tool("debuginfod-find").arg("debuginfo").arg(&synth.path);
        let outcome = client(find, synth, &url).finish();
        let _ = std::fs::remove_dir_all(synth.scratch.join("cache"));
        if outcome.status == 0 {
            return (server, url);
        }
        outcome.assert(start.elapsed() < Duration::from_secs(60), "the server to have the file");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn symbols_are_downloaded_once_and_then_come_from_the_cache() {
    let synth = stripped_synth();
    synth.run("--json run", "").assert_stderr_lacks(LINE).assert_stderr_lacks("download");
    let (server, url) = serve(&synth);
    let check = || client(synth.command("", ""), &synth, &url).finish();
    check()
        .assert_status(43)
        .assert_stderr_has(LINE)
        .assert_stderr_has("downloading debug symbols");
    drop(server);
    check().assert_stderr_has(LINE).assert_stderr_lacks("download");
    client(Run::rtsan_run().args(["--from", "run"]), &synth, &url).finish().assert_stderr_has(LINE);
}

#[test]
fn a_silent_server_costs_no_finding_and_the_library_alone_asks_none() {
    let synth = stripped_synth();
    let (listener, _, url) = listen();
    listener.set_nonblocking(true).unwrap();
    client(Run::preloaded(&synth.path), &synth, &url).finish().assert_status(43);
    assert!(listener.accept().is_err());
    let run = client(synth.command("", ""), &synth, &url).env("DEBUGINFOD_TIMEOUT", "1");
    let outcome = run.finish();
    outcome.assert_status(43).assert_stderr_has("783 violations");
    assert_eq!(outcome.stderr.matches("cannot download debug symbols").count(), 1, "{outcome}");
}

#[test]
fn a_saved_run_uses_symbols_that_were_installed_since() {
    let synth = stripped_synth();
    synth.run("--json run", "").assert_status(43).assert_stderr_lacks(LINE);
    std::fs::rename(synth.scratch.join("debug"), synth.scratch.join(".debug")).unwrap();
    rtsan_run(&synth.scratch, "--from run")
        .assert_status(43)
        .assert_stderr_has(&format!("{LINE}\n      | pthread_mutex_lock(&parameters);\n"))
        .assert_stderr_has("render (annotated, ")
        .assert_stderr_has("783 violations at 3 call sites");
}

#[test]
fn the_debug_package_of_an_installed_plugin_is_named() {
    let run = Run::wrapped([], "lv2bench").args(["-b", "256", "-n", "512"]);
    rtsan_tests::isolated(run.arg("http://drobilla.net/plugins/mda/Dither"))
        .finish()
        .assert_status(43)
        .assert_stderr_has("For source lines in Dither.so, install mda-lv2-dbgsym");
}
