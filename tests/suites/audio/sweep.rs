//! Debian's LADSPA and LV2 plugins, against the verdicts in `plugins.tsv`.
//!
//! A row is a package, the calls that the plugin makes in its callback or "clean", and a command.
//! The verdicts come from a separate probe that counted libc calls in one short run of each.

use std::fs;

use rtsan_tests::{Scratch, fixture};

use crate::support::{checked, write_wave};

/// Checks every plugin that violates, and one in `stride` of the clean ones.
fn sweep(stride: usize) -> (usize, usize) {
    let scratch = Scratch::new();
    for channels in 1..=16 {
        write_wave(&scratch, channels);
    }
    let run = |command: &str| {
        let (host, arguments) = command.split_once(' ').unwrap();
        checked(host).args(arguments.split(' ')).current_dir(scratch.path()).finish()
    };
    let table = fs::read_to_string(fixture("audio/plugins.tsv")).unwrap();
    let rows = table.lines().map(|row| row.split_once('\t').unwrap().1.split_once('\t').unwrap());
    let (clean, violators): (Vec<_>, Vec<_>) = rows.partition(|(calls, _)| *calls == "clean");
    for (calls, command) in &violators {
        let outcome = run(command);
        for call in calls.split(',') {
            // A fortified name is reported as its author wrote it.
            outcome
                .assert_status(43)
                .assert_reports(call.trim_matches('_').trim_end_matches("_chk"));
        }
    }
    let sample = Vec::from_iter(clean.iter().step_by(stride));
    for (_, command) in &sample {
        run(command).assert_clean();
    }
    (violators.len(), sample.len())
}

#[test]
fn all_violators_and_a_sample_of_clean_plugins() {
    assert_eq!(sweep(10), (14, 18));
}

#[test]
#[ignore = "runs 189 plugins"]
fn every_plugin() {
    assert_eq!(sweep(1), (14, 175));
}
