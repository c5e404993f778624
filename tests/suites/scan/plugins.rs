//! Debian's stripped LV2 plugins in a host that moves nothing, against `plugins.tsv`.
//!
//! A row is a package, a verdict and a plugin. Those that are not "clean" pass when idle and make
//! that call when played. The clean ones showed no blocking and no indirect call in a disassembly.

use std::fs;

use rtsan_tests::{Run, fixture};

use crate::{CLEAN, scan};

/// Checks every plugin that violates, and one in `stride` of the clean ones.
fn sweep(stride: usize) -> (usize, usize) {
    let run = |plugin| {
        let run = scan("--deny reachable", "lv2bench").args(["-b", "256", "-n", "4800", plugin]);
        run.env("LV2_PATH", "/usr/lib/lv2").finish()
    };
    let table = fs::read_to_string(fixture("scan/plugins.tsv")).unwrap();
    let rows = table.lines().map(|row| row.split_once('\t').unwrap().1.split_once('\t').unwrap());
    let (clean, violators): (Vec<_>, Vec<_>) = rows.partition(|(call, _)| *call == "clean");
    for (call, plugin) in &violators {
        run(plugin)
            .assert_status(43)
            .assert_reported([])
            .assert_stderr_has(&format!("reachable: {call}"));
    }
    let sample = Vec::from_iter(clean.iter().step_by(stride));
    for (_, plugin) in &sample {
        run(plugin).assert_clean().assert_stderr_has(CLEAN);
    }
    (violators.len(), sample.len())
}

#[test]
fn all_violators_and_a_sample_of_clean_plugins() {
    assert_eq!(sweep(10), (5, 11));
}

#[test]
#[ignore = "runs 107 plugins"]
fn every_plugin() {
    assert_eq!(sweep(1), (5, 102));
}

/// ZamVerb reloads when its room changes, behind a virtual call that these steps never make.
#[test]
fn the_player_scans_each_format_unless_told_not_to() {
    let play = |path: &str, flags: &str| {
        let run = Run::rtsan_run().args(["--show-all", "--until-step", "2", "--plugin"]);
        run.arg(format!("/usr/lib/{path}")).args(flags.split_whitespace()).finish()
    };
    for path in ["lv2/ZamVerb.lv2", "clap/ZamVerb.clap", "vst3/ZamVerb.vst3", "vst/ZamVerb-vst.so"]
    {
        play(path, "").assert_clean().assert_stderr_has("reachable: pthread_mutex_lock");
    }
    play("clap/ZamVerb.clap", "--deny reachable").assert_status(43).assert_reported([]);
    play("clap/ZamVerb.clap", "--no-scan").assert_clean().assert_stderr_lacks("scan:");
    play("ladspa/amp.so", "--deny reachable").assert_clean().assert_stderr_has(CLEAN);
}
