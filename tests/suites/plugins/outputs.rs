//! Every output has the plugins and the triggers.

use rtsan_tests::{Run, Scratch};

use crate::support::{play, report, strict, troubles};

#[test]
fn each_format_has_the_verdicts_and_a_saved_run_gives_them_again() {
    let scratch = Scratch::new();
    let flags = "--hang-timeout 2s --junit run.xml --html run.html --sarif run.sarif";
    let outcome = play(flags, troubles(&scratch)).current_dir(scratch.path()).finish();
    outcome.assert_status(45).assert_stderr_matches(
        r"Trigger in always \(LADSPA\): in every block\nReplay: .*\nSUMMARY",
    );

    let junit = scratch.read("run.xml");
    assert!(junit.contains(r#"tests="9""#) && junit.contains(r#"errors="4""#), "{junit}");
    assert!(junit.contains(r#"failures="1""#), "{junit}");
    for file in ["run.xml", "run.html"] {
        let text = scratch.read(file);
        for part in
            ["safe (LADSPA)", "SIGSEGV when Mode moved to 3", "Exercised: noise", "in every block"]
        {
            assert!(text.contains(part), "{part} in {text}");
        }
    }
    assert!(scratch.read("run.sarif").contains("in every block"));

    let saved = scratch.write("run.json", &outcome.stdout);
    let again = Run::rtsan_run().args(["--json", "-", "--from"]).arg(saved).finish();
    assert_eq!(report(again.assert_status(45)), report(&outcome));
    assert_eq!(again.stderr, outcome.stderr);
}

#[test]
fn a_baseline_makes_the_plugin_pass() {
    let scratch = Scratch::new();
    let bundle = strict(&scratch, "strict.lv2");
    let run = |flags| {
        let run = play(&format!("--plugin-id urn:rtsan:strict {flags} rules"), &bundle);
        run.current_dir(scratch.path()).finish()
    };
    run("--write-suppressions").assert_status(43);
    run("--suppressions").assert_clean().assert_stderr_has("Strict (LV2) passed");
}
