//! How a run ends: by itself, by a signal, for `--duration` or `--halt`, or before its children.

use std::process::Command;

use rtsan_tests::{Run, Scratch, rtsan_run};
use rustix::process::Signal;

use crate::{SUMMARY, eventually, pids, shell, state, subject};

#[test]
fn the_programs_own_failure_comes_first() {
    let scratch = Scratch::new();
    let program = subject(&scratch);
    Run::wrapped([], &program).finish().assert_status(43);
    Run::wrapped([], &program).args(["exit", "7"]).finish().assert_status(7);
    Run::wrapped([], "true").finish().assert_status(44);
    Run::wrapped(["--allow-empty"], "true").finish().assert_status(0);
}

#[test]
fn we_die_of_the_programs_signal_after_the_summary() {
    let scratch = Scratch::new();
    let program = subject(&scratch);
    for signal in [6, 9, 11, 13, 15, 40] {
        let run = Run::wrapped([], &program).args(["raise", &signal.to_string()]);
        let outcome = run.current_dir(scratch.path()).finish();
        outcome.assert_reported(["malloc"]).assert_stderr_has(SUMMARY);
        outcome.assert(outcome.signal == Some(signal), format_args!("death by signal {signal}"));
    }
}

#[test]
fn we_leave_no_core_file_of_our_own() {
    use std::os::unix::process::ExitStatusExt;
    let scratch = Scratch::new();
    let run = |script| {
        let mut command = Command::new("bash");
        command.args(["-c", script]).arg(rtsan_run()).current_dir(scratch.path());
        let status = command.output().unwrap().status;
        (status.signal(), status.core_dumped())
    };
    let control = run("ulimit -c hard; kill -SEGV $$");
    assert_eq!(control, (Some(11), true), "this test needs the right to dump core");
    let ours = run(r#"ulimit -c hard; exec "$0" sh -c 'ulimit -c 0; kill -SEGV $$'"#);
    assert_eq!(ours, (Some(11), false));
}

#[test]
fn the_end_of_the_duration_is_no_failure() {
    let flags = ["--allow-empty", "--duration", "100ms"];
    Run::wrapped(flags, "sleep").arg("1000").finish().assert_status(0);
    Run::wrapped(flags, "sh").args(["-c", "kill -STOP $$"]).finish().assert_status(0);
    Run::wrapped(["--duration", "100ms"], "sleep").arg("1000").finish().assert_status(44);
    Run::wrapped(["--duration", "1000s"], "false").finish().assert_status(1);
}

#[test]
fn the_duration_ends_every_descendant_politely_then_firmly() {
    let scratch = Scratch::new();
    subject(&scratch);
    let inner = "trap 'echo polite; exit 1' TERM
        ./subject stubborn detach pid forever
        sleep 1000 & wait";
    let run = Run::wrapped(["--duration", "3s"], "sh").args(["-c", inner]);
    let outcome = run.current_dir(scratch.path()).finish();
    outcome.assert_status(43).assert_stdout_has("polite");
    assert_eq!(state(pids(&outcome.stdout)[0]), None);
}

#[test]
fn the_duration_covers_what_a_launcher_leaves_behind() {
    let scratch = Scratch::new();
    subject(&scratch);
    let script = r#""$RUN" --duration 1000s sh -c '(sleep 0.2; ./subject) &'"#;
    shell(&scratch, script).finish().assert_status(43).assert_reported(["malloc"]);
}

#[test]
fn the_duration_spares_processes_that_the_command_did_not_start() {
    let script = r#"mkfifo hold; (read -r <hold; echo spared) &
        exec "$RUN" --allow-empty --duration 100ms sleep 1000 2>log"#;
    let outer = r#"bash -c "$INNER"; echo "status $?"; echo >hold; sleep 1000"#;
    let scratch = Scratch::new();
    shell(&scratch, outer).env("INNER", script).spawn().wait_for_output("status 0\nspared");
    assert!(!scratch.read("log").contains("Still running"));
}

#[test]
fn a_halt_in_a_child_ends_the_whole_command() {
    let scratch = Scratch::new();
    subject(&scratch);
    let script = r#""$RUN" --halt sh -c './subject again say on; sleep 1000'"#;
    let outcome = shell(&scratch, script).finish();
    outcome.assert_status(43).assert_reported(["malloc"]).assert_stdout("");
}

#[test]
fn a_halt_may_abort() {
    let scratch = Scratch::new();
    let run = Run::wrapped(["--halt", "--abort-on-error"], subject(&scratch));
    run.current_dir(scratch.path()).finish().assert_status(134).assert_reported(["malloc"]);
}

#[test]
fn a_child_that_outlives_us_is_named_and_then_reports_by_itself() {
    let scratch = Scratch::new();
    subject(&scratch);
    let script = r#""$RUN" sh -c '
            (./subject say up await go again; ./subject) >out &
            until grep -q up out; do sleep 0.01; done' 2>log
        echo "status $?"; touch go; sleep 1000"#;
    let mut running = shell(&scratch, script).spawn();
    running.wait_for_output("status 43");
    assert!(scratch.read("log").contains("Still running after the command ended: "));
    eventually("the late reports", || {
        let log = scratch.read("log");
        log.contains("function `free`") && log.matches("function `malloc`").count() == 2
    });
}

#[test]
fn the_program_goes_on_if_we_are_killed() {
    let scratch = Scratch::new();
    subject(&scratch);
    let script = r#"exec "$RUN" ./subject say up await go again say done >out 2>log"#;
    let running = shell(&scratch, script).spawn();
    eventually("a start", || scratch.join("log").exists() && scratch.read("out").contains("<up>"));
    running.signal(Signal::KILL);
    eventually("our death", || state(running.pid().as_raw_pid()) == Some('Z'));
    scratch.write("go", "");
    eventually("the program's end", || scratch.read("out").contains("<done>"));
    assert!(scratch.read("log").contains("function `free`"));
}
