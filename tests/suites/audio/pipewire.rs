use rtsan_tests::{Scratch, Server};

use crate::jack::interrupt;
use crate::support::{
    FIRST, Verdict, assert_nothing_real_time, checked, compile, file_name, linked_and_fetching,
    write_wave,
};

#[test]
fn streams_and_filters_are_checked_only_if_real_time() {
    let (server, scratch) = (Server::pipewire(), Scratch::new());
    let source = compile(&scratch, "pipewire_node.c");
    for client in linked_and_fetching(source, "libpipewire-0.3.so.0") {
        for kind in ["stream", "filter"] {
            for style in ["simple", "listener"] {
                let run = |mode| server.client(checked(&client)).args([kind, style, mode]).finish();
                run("realtime").assert_blames(&[[
                    FIRST,
                    "PipeWire",
                    "my node",
                    file_name(&client),
                ]]);
                assert_nothing_real_time(&run("main-loop"));
            }
        }
    }
}

#[test]
fn pw_loopback_is_clean_and_pw_cat_is_not_real_time() {
    let (server, scratch) = (Server::pipewire(), Scratch::new());
    let flags = ["-C", "sink0", "-P", "sink0", "--capture-props=stream.capture.sink=true"];
    let loopback = server.client(checked("pw-loopback")).args(flags).spawn();
    server.wait_until("pw-link -l | grep -q output.pw-loopback");

    let play = server.client(checked("pw-cat")).args(["-p", "--target", "sink0"]);
    play.arg(write_wave(&scratch, 2)).finish().assert_reported([]).assert_status(44);
    interrupt(loopback).assert_reported([]).assert_stderr_has("PipeWire").assert_stderr_has("wake");
}

#[test]
fn trigger_done_is_checked_only_if_real_time() {
    let scratch = Scratch::new();
    let library = compile(&scratch, "pipewire_stand_in.c").library("stand-in.so");
    let client = compile(&scratch, "pipewire_trigger.c")
        .flags([format!("-DFETCH_FROM=\"{}\"", library.display())])
        .executable("client");
    let run = |version, mode| checked(&client).env("VERSION", version).arg(mode);
    let outcome = run("1.2.7", "realtime").finish();
    outcome.assert_blames(&[[FIRST, "PipeWire", "my node: trigger_done", "client"]]);
    outcome.assert_stderr_matches(r"my node \(PipeWire.*: 1 call");
    for (version, mode) in [("1.2.7", "main-loop"), ("1.0.5", "realtime"), ("0.3.65", "realtime")] {
        run(version, mode).finish().assert_blames(&[]);
    }
    assert_nothing_real_time(&run("1.2.7", "realtime").env("FREEWHEEL", "1").finish());
}
