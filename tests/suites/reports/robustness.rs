//! Nothing is lost, whatever happens to the program, the shared memory or stderr.

use crate::{Program, read_json};

fn keeps_every_stack(count: usize) {
    let program = Program::new("ordeals");
    let outcome = program.run("--show-all --json run.json", &format!("killed {count}"));
    assert_eq!((outcome.status, outcome.reported().len()), (137, count));
    assert!(outcome.stderr.contains(&format!("{count} violations at 1 call site")));
    let run = read_json(&program.scratch, "run.json");
    assert_eq!(run["findings"].as_array().unwrap().len(), count);
    let timeline = run["timeline"]["counts"]["io"].as_array().unwrap();
    assert_eq!(timeline.iter().map(|it| it.as_u64().unwrap()).sum::<u64>(), count as u64);
}

#[test]
fn distinct_stacks_outlive_a_killed_program() {
    keeps_every_stack(2000);
}

#[test]
#[ignore = "prints 400 MB"]
fn a_hundred_thousand_distinct_stacks_outlive_a_killed_program() {
    keeps_every_stack(100_000);
}

#[test]
#[ignore = "fills the 256 MiB of the channel"]
fn what_does_not_fit_is_counted_and_fails_the_run() {
    let program = Program::new("ordeals");
    let outcome = program.command("--quiet", "stacks 300000").env("STEPS", "120").finish();
    outcome.assert_status(125);
    let number_before = |words: &str| -> u64 {
        let before = outcome.stderr.split_once(words).unwrap().0;
        before.rsplit(' ').next().unwrap().parse().unwrap()
    };
    let counts = [" violations could not be recorded", " violations at 1 call site"];
    assert_eq!(counts.map(number_before).iter().sum::<u64>(), 300_000);
}

#[test]
fn a_stray_write_to_the_shared_memory_fails_the_run() {
    let program = Program::new("ordeals");
    let outcome = program.run("", "scribble-count 54321");
    outcome.assert_status(125).assert_stderr_has("overwrote the shared memory");
    program.run("", "scribble").assert_status(125).assert_stderr_has("overwrote the shared memory");
}

#[test]
fn a_closed_stderr_keeps_the_status_and_the_files() {
    let program = Program::new("ordeals");
    for (name, redirection) in
        [("closed", "2>&-"), ("broken", "2>&1 | true"), ("full", "2>/dev/full")]
    {
        let script = format!(
            r#"set -o pipefail; "$1" --show-all --json {name} "$2" stacks 300 {redirection}"#
        );
        program.shell(&script).finish().assert_status(43);
        assert_eq!(read_json(&program.scratch, name)["violations"], 300);
    }
}

#[test]
fn a_slow_reader_gets_every_report_and_holds_up_no_file() {
    let program = Program::new("ordeals");
    for ordeal in ["stacks", "non-blocking"] {
        let reader = format!("until [ -e {ordeal} ]; do sleep 0.1; done; cat >&2");
        let writer = format!(r#""$1" --show-all --json {ordeal} "$2" {ordeal} 300"#);
        let outcome =
            program.shell(&format!("set -o pipefail; {writer} 2>&1 | ({reader})")).finish();
        outcome
            .assert_status(43)
            .assert_reported(["close"; 300])
            .assert_stderr_has("300 violations");
    }
}

#[test]
fn a_reader_that_never_reads_does_not_keep_the_status() {
    let script = r#"mkfifo stuck; exec 3<>stuck; "$1" --show-all "$2" stacks 300 2>stuck"#;
    Program::new("ordeals").shell(script).finish().assert_status(43);
}

#[test]
fn a_process_ends_only_once_its_reports_are_printed() {
    let script = r#""$1" --show-all bash -c '"$0" stacks 3; echo "next command" >&2' "$2""#;
    let outcome = Program::new("ordeals").shell(script).finish();
    let (before, _) = outcome.assert_status(43).stderr.split_once("next command").unwrap();
    assert_eq!(before.matches("SUMMARY: ").count(), 3, "{outcome}");
}
