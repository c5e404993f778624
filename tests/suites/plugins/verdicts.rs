//! Each plugin ends in its own way, and the others go on.

use std::collections::BTreeMap;
use std::time::Duration;

use rtsan_tests::{Run, Scratch, fixture};
use rustix::process::Signal;

use crate::support::{line_of, list, play, report, strict, troubles, verdicts};

#[test]
fn every_plugin_of_a_file_gets_its_own_verdict() {
    let scratch = Scratch::new();
    let outcome = play("--hang-timeout 2s --jobs 3", troubles(&scratch)).finish();
    let wanted = [
        ("safe", "passed"),
        ("crashes", "crashed"),
        ("hangs", "hung"),
        ("exits", "crashed"),
        ("refuses", "refused"),
        ("nan", "passed"),
        ("picky", "passed"),
        ("always", "failed"),
        ("threaded", "passed"),
    ];
    let wanted = wanted.map(|(name, verdict)| (format!("{name} (LADSPA)"), verdict.to_owned()));
    assert_eq!(verdicts(outcome.assert_status(45)), BTreeMap::from(wanted), "{outcome}");
    outcome.assert_stderr_has("9 plugins: 4 passed, 1 failed, 1 refused, 1 hung, 2 crashed");
}

#[test]
fn each_ending_has_its_status_and_its_cause() {
    let scratch = Scratch::new();
    let (file, source) = (troubles(&scratch), fixture("plugins/troubles.c"));
    let at = |bug| format!(r"\s+At \S*troubles.c:{}\S* in run", line_of(&source, bug));
    for (flags, status, pattern) in [
        (
            "safe",
            0,
            r"passed .*\s+Exercised: .*1 parameter through 6 values.*\s+Not exercised: notes"
                .into(),
        ),
        ("crashes", 45, format!("SIGSEGV when Mode moved to 3{}", at("crash"))),
        ("exits", 45, r"exit\(0\) when Mode moved to 3".into()),
        (
            "hangs --hang-timeout 1s",
            46,
            format!("did not return when Mode moved to 3{}", at("hang")),
        ),
        ("refuses", 47, r"its `instantiate` failed\s+It printed: no licence".into()),
        ("absent", 47, "no plugin with the id absent, only safe, crashes".into()),
        ("picky", 0, "Not exercised: .*44100 Hz: its `instantiate` failed".into()),
        ("nan", 0, "passed .*NaN or infinite when Mode moved to 3".into()),
        ("nan --deny nan", 43, "failed .*NaN or infinite when Mode moved to 3".into()),
        ("always", 43, "Trigger: in every block".into()),
        ("always --exitcode 9", 9, "failed ".into()),
        ("always --allow sleep", 0, "passed ".into()),
        ("always --halt", 43, "failed ".into()),
        ("safe --warmup 1000000", 44, "unchecked ".into()),
        ("safe --timing", 0, "budget".into()),
        ("hangs --duration 300ms", 0, "stopped ".into()),
    ] {
        let outcome = play(&format!("--plugin-id {flags}"), &file).finish();
        outcome.assert_status(status).assert_stderr_matches(&pattern);
    }
}

#[test]
fn a_checked_thread_of_the_plugins_own_is_part_of_its_verdict() {
    let scratch = Scratch::new();
    let outcome =
        play("--plugin-id threaded --realtime-thread helper", troubles(&scratch)).finish();
    let line = line_of(&fixture("plugins/troubles.c"), "helper");
    outcome.assert_status(43).assert_stderr_matches(&format!(r"troubles.c:{line}\S* in help"));
    outcome.assert_stderr_matches(r"failed +threaded .*first seen when Mode moved to 3");
}

#[test]
fn an_unnamed_thread_of_the_plugins_is_checked_without_those_of_the_host() {
    let scratch = Scratch::new();
    for pattern in ["plugin", "*"] {
        let flags = format!("--plugin-id threaded --realtime-thread {pattern}");
        let outcome = play(&flags, troubles(&scratch)).env("UNNAMED", "1").finish();
        let report = report(outcome.assert_status(43));
        let functions = Vec::from_iter(list(&report, "findings").iter().map(|it| &it["function"]));
        assert_eq!(functions, ["access"], "{outcome}");
        assert_eq!(list(&report, "contexts").len(), 2, "{outcome}");
        outcome.assert_stderr_matches(r"\n  plugin \(thread, \S*troubles.so\)");
    }
}

#[test]
fn a_required_feature_that_the_host_lacks_is_named() {
    let scratch = Scratch::new();
    let outcome = play("--plugin-id urn:rtsan:demanding", strict(&scratch, "strict.lv2")).finish();
    outcome.assert_status(47).assert_stderr_has("requires the feature urn:rtsan:telepathy");
}

#[test]
fn ctrl_c_is_no_crash_and_leaves_no_player_behind() {
    let scratch = Scratch::new();
    let file = troubles(&scratch);
    let running = play("--plugin-id hangs --hang-timeout 1h", &file).spawn();
    let has_player = || {
        let pattern = format!("{} --plugin-id hangs --in-process", file.display());
        Run::tool("pgrep").args(["-f", &pattern]).finish().status == 0
    };
    while !has_player() {
        std::thread::sleep(Duration::from_millis(20));
    }
    running.signal_group(Signal::INT);
    let outcome = running.finish();
    assert_eq!(outcome.signal, Some(Signal::INT.as_raw()), "{outcome}");
    // The player may not have told the plugin's name yet.
    assert_eq!(Vec::from_iter(verdicts(&outcome).values()), ["stopped"]);
    assert!(!has_player());
}

#[test]
fn a_seed_gives_one_run_and_a_replay_ends_at_its_finding() {
    let scratch = Scratch::new();
    let bundle = strict(&scratch, "it's strict.lv2");
    let findings = |run: Run| {
        let report = report(run.finish().assert_status(43));
        let findings = list(&report, "findings").iter();
        Vec::from_iter(
            findings.map(|it| (it["triggers"]["Strict (LV2)"].clone(), it["count"].clone())),
        )
    };
    let seeded =
        |seed| findings(play(&format!("--plugin-id urn:rtsan:strict --seed {seed}"), &bundle));
    let whole = seeded(5);
    assert_eq!(whole, seeded(5));
    assert_ne!(whole, seeded(6));

    let (trigger, _) = &whole[2];
    let path = format!("{}:/usr/bin", rtsan_tests::release().display());
    let command = format!("{} --json -", trigger["replay"].as_str().unwrap());
    let replayed = findings(Run::plain("/bin/sh").args(["-c", &command]).env("PATH", path));
    let triggers = |findings: &[(_, _)]| {
        Vec::<serde_json::Value>::from_iter(findings.iter().cloned().map(|it| it.0))
    };
    assert_eq!(triggers(&replayed), triggers(&whole[..3]));
}
