//! Reachable calls in the status, the files and the suppressions.

use std::fs;

use rtsan_tests::{Run, Scratch};
use serde_json::Value;

use crate::{CLEAN, assert_reachable, scan, scopes};

#[test]
fn they_fail_only_when_denied_and_take_suppressions() {
    let scratch = Scratch::new();
    let program = scopes(&scratch);
    let run = |flags| scan(flags, &program).arg("scope").current_dir(scratch.path()).finish();
    run("").assert_status(0);
    run("--deny reachable --exitcode 7").assert_status(7);
    run("--deny reachable --write-suppressions known").assert_status(43).assert_reported([]);
    let outcome = run("--deny reachable --suppressions known");
    assert_reachable(outcome.assert_status(0).assert_stderr_lacks(CLEAN), &[]);

    scratch.write("one", "function-name-matches:malloc\n");
    assert_reachable(
        run("--deny reachable --suppressions one").assert_status(43),
        &[("reloads", "reload")],
    );
    let unscanned = Run::wrapped([], &program).arg("scope").finish();
    unscanned.assert_clean().assert_stderr_lacks("scan");
}

#[test]
fn every_format_has_them_and_the_line_on_the_context() {
    let scratch = Scratch::new();
    let files = "-q --json run.json --sarif run.sarif --html run.html --junit run.xml";
    let program = scopes(&scratch);
    let text = |name| fs::read_to_string(scratch.join(name)).unwrap();
    for (deny, list, level) in [("", "allowed", "note"), ("--deny reachable", "findings", "error")]
    {
        let run =
            scan(&format!("{files} {deny}"), &program).arg("late").current_dir(scratch.path());
        let outcome = run.finish();
        let json: Value = serde_json::from_str(&text("run.json")).unwrap();
        assert_eq!(
            (&json[list][0]["kind"], &json[list][0]["function"]),
            (&"reachable".into(), &"usleep".into())
        );
        assert_eq!(json["violations"], 0);
        assert_eq!(json["contexts"][0]["activity"]["scan"]["followed"], 1);
        let sarif: Value = serde_json::from_str(&text("run.sarif")).unwrap();
        let result = &sarif["runs"][0]["results"][0];
        assert_eq!((&result["ruleId"], &result["level"]), (&"reachable".into(), &level.into()));
        for name in ["run.sarif", "run.html", "run.xml"] {
            for part in
                ["usleep", "may never happen", "blocking calls are reachable at 1 call site;"]
            {
                assert!(text(name).contains(part), "{name} lacks {part}");
            }
        }
        assert_eq!(text("run.xml").contains("<failure"), !deny.is_empty());

        let again = Run::rtsan_run().arg("--from").arg(scratch.join("run.json")).finish();
        again.assert_status(outcome.status).assert_reported([]);
        assert_eq!(again.stderr, outcome.stderr);
    }
}
