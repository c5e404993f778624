use rtsan_tests::{Run, Scratch};

use crate::support::{FIRST, SECOND, Verdict, assert_nothing_real_time, checked, compile};

#[test]
fn blocks_events_and_the_audio_threads_parameters_are_checked() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, "vst2_plugin.c").library("gain.so");
    let host = compile(&scratch, "vst2_host.c").executable("host");
    let run = |steps: &str| checked(&host).arg(&plugin).args(steps.split(' ')).finish();
    let block = [FIRST, "VST2", "gain", "gain.so"];
    let beside = |name| [SECOND, "VST2", name, "gain.so"];
    run("move play editor play").assert_blames(&[block]);
    run("events play").assert_blames(&[block, beside("gain: processEvents")]);
    run("play move").assert_blames(&[
        block,
        beside("gain: setParameter"),
        beside("gain: getParameter"),
    ]);
    assert_nothing_real_time(&run("offline events play move"));
}

/// DPF exports only `main`.
#[test]
fn zamverb_is_clean_until_a_control_moves() {
    let scratch = Scratch::new();
    let host = compile(&scratch, "vst2_host.c").executable("host");
    let run = |steps| checked(&host).arg("/usr/lib/vst/ZamVerb-vst.so").args(steps).finish();
    run(["events", "play"]).assert_blames(&[]);
    let blame = ["malloc", "VST2", "ZamVerb-vst: setParameter", "ZamVerb-vst.so"];
    run(["play", "move"]).assert_status(43).assert_among_blames(blame);
}

#[test]
fn a_hosts_function_counts_against_the_host() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, "vst2_plugin.c").flags(["-DCALLS_HOST"]).library("gain.so");
    let host = compile(&scratch, "vst2_host.c").executable("host");
    let run = |flags: &[&str]| {
        Run::wrapped(flags.iter().copied(), &host).arg(&plugin).arg("play").finish()
    };
    run(&["-q"])
        .assert_status(43)
        .assert_stderr_has("vst2_host.c:")
        .assert_stderr_lacks("vst2_plugin.c:");
    run(&["--third-party", "vst2_host.c", "--allow-third-party"]).assert_status(0);
    Run::tool("strip").arg(&host).finish().assert_status(0);
    run(&["-q"])
        .assert_status(43)
        .assert_stderr_has("host+0x")
        .assert_stderr_lacks("vst2_plugin.c:");
}
