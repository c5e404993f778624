//! Debian's plugins.
//!
//! A row of `played.tsv` is a package, the calls that the plugin makes or "clean", and the flags. Its
//! verdicts come from separate small hosts that played notes, moved each control and varied the block
//! size.

use std::fs;
use std::time::Duration;

use rtsan_tests::{Run, fixture};

use crate::support::{list, play, report, verdicts};

/// Plays every plugin that violates, and one in `stride` of the clean ones.
fn sweep(stride: usize) -> (usize, usize) {
    let table = fs::read_to_string(fixture("plugins/played.tsv")).unwrap();
    let rows = table.lines().map(|row| row.split_once('\t').unwrap().1.split_once('\t').unwrap());
    let (clean, violators): (Vec<_>, Vec<_>) = rows.partition(|(calls, _)| *calls == "clean");
    let clean = Vec::from_iter(clean.into_iter().step_by(stride));
    for (rows, status, verdict) in [(&violators, 43, "failed"), (&clean, 0, "passed")] {
        let targets = rows.iter().flat_map(|(_, flags)| flags.split(' '));
        let run = Run::rtsan_run().args(["--quiet", "--json", "-"]).args(targets);
        let outcome =
            run.env("LV2_PATH", "/usr/lib/lv2").timeout(Duration::from_secs(600)).finish();
        let verdicts = verdicts(outcome.assert_status(status));
        outcome.assert(verdicts.len() >= rows.len(), "a verdict for each row");
        outcome.assert(verdicts.values().all(|it| it == verdict), format_args!("all {verdict}"));
    }
    (violators.len(), clean.len())
}

#[test]
fn all_violators_and_a_sample_of_clean_plugins() {
    assert_eq!(sweep(8), (22, 14));
}

#[test]
#[ignore = "plays 134 plugins"]
fn every_plugin_in_the_table() {
    assert_eq!(sweep(1), (22, 112));
}

#[test]
fn zamverb_fails_for_its_room_in_all_four_formats() {
    for file in ["lv2/ZamVerb.lv2", "clap/ZamVerb.clap", "vst3/ZamVerb.vst3", "vst/ZamVerb-vst.so"]
    {
        let outcome = play("", format!("/usr/lib/{file}")).finish();
        outcome.assert_status(43).assert_reports("malloc").assert_reports("pthread_mutex_lock");
        outcome.assert_stderr_matches(r"failed +ZamVerb .* first seen when Room moved to");
    }
}

#[test]
#[ignore = "plays hundreds of plugins"]
fn the_large_collections_load_and_play() {
    let packages = [
        "lsp-plugins-lv2",
        "calf-plugins",
        "x42-plugins",
        "guitarix-lv2",
        "dpf-plugins-lv2",
        "dragonfly-reverb-lv2",
        "iem-plugin-suite-vst",
        "zynaddsubfx-lv2",
    ];
    let files = Run::tool("dpkg").arg("--listfiles").args(packages).finish();
    let files = files.assert_status(0).stdout.lines();
    let is_plugin = |file: &&str| {
        let is_vst = file.contains("/vst/") && file.ends_with(".so");
        is_vst || (file.starts_with("/usr/lib/lv2/") && file.ends_with(".lv2"))
    };
    let run = Run::rtsan_run().args(["--quiet", "--json", "-"]).args(files.filter(is_plugin));
    let outcome = run.timeout(Duration::from_secs(1800)).finish();
    let report = report(&outcome);
    let plugins = list(&report, "plugins");
    outcome.assert(plugins.len() > 400, "more than 400 plugins");
    for plugin in plugins {
        // A few have bugs that crash them, but only once the script is well under way.
        let has_played = plugin["was_checked"] == true && plugin["blocks"].as_u64() > Some(2000);
        assert!(has_played, "{plugin}");
    }
}
