//! The program starts as it would without us.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rtsan_tests::{Run, Scratch};

use crate::{shell, subject, with_mode};

/// Runs `script` with `$THROUGH` as `env`, then as `rtsan-run`, and expects the same output.
#[track_caller]
fn assert_transparent(script: &str) {
    let scratch = Scratch::new();
    let through = |wrapper: &str| shell(&scratch, &script.replace("$THROUGH", wrapper)).finish();
    let direct = through("env");
    direct.assert_status(0).assert(!direct.stdout.is_empty(), "some output");
    through(r#""$RUN" --allow-empty"#).assert_status(0).assert_stdout(&direct.stdout);
}

#[test]
fn stdin_and_stdout_are_the_programs() {
    let run = Run::wrapped(["--allow-empty"], "cat").stdin("one\ntwo");
    run.finish().assert_status(0).assert_stdout("one\ntwo");
}

#[test]
fn arguments_arrive_as_they_are() {
    let run = Run::rtsan_run().args(["--allow-empty", "printf", "%q,", "--halt", "", "--", "a b"]);
    let outcome = run.arg(OsStr::from_bytes(b"\xff")).env("LC_ALL", "C").finish();
    outcome.assert_status(0).assert_stdout(r"--halt,'',--,'a b',''$'\377',");
    assert_transparent("$THROUGH cat /proc/self/cmdline");
}

#[test]
fn the_environment_keeps_its_order() {
    assert_transparent(
        "env -i Z=1 A= M='x y' $THROUGH /usr/bin/env | grep -Ev '^(LD_PRELOAD|RTSAN_|ASAN_OPT)'",
    );
}

#[test]
fn no_descriptor_is_added_or_lost() {
    assert_transparent("$THROUGH ls /proc/self/fd 7</dev/null 9< <(:)");
}

#[test]
fn closed_descriptors_stay_closed() {
    let list = "'for n in 0 1 2 3 4 5; do [ -e /proc/$$/fd/$n ]; echo $? >&8; done'";
    for closing in ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"] {
        assert_transparent(&format!("$THROUGH bash -c {list} 8>&1 {closing}"));
    }
}

#[test]
fn signal_dispositions_and_mask_are_kept() {
    for setting in [
        "--default-signal",
        "--ignore-signal=PIPE,CHLD,HUP,INT,XFSZ",
        "--block-signal=TERM,CHLD,USR1,RTMAX",
    ] {
        assert_transparent(&format!(
            "env {setting} $THROUGH grep -E '^Sig(Blk|Ign)' /proc/self/status"
        ));
    }
}

#[test]
fn the_process_group_is_the_callers() {
    assert_transparent("echo $(( $($THROUGH cut -d' ' -f5 /proc/self/stat) - $$ ))");
}

#[test]
fn the_other_end_of_a_pipe_sees_the_program_close_it() {
    let program = "sh -c 'exec <&- >&-; until [ -e read -a -e wrote ]; do sleep 0.01; done'";
    let script =
        format!(r#"(yes; touch wrote) | "$RUN" --allow-empty {program} | (cat; touch read)"#);
    shell(&Scratch::new(), &script).finish().assert_status(0);
}

#[test]
fn settings_may_name_inherited_pipes() {
    let scratch = Scratch::new();
    subject(&scratch);
    let script = r#""$RUN" --log-path stdout ./subject | cat"#;
    shell(&scratch, script).finish().assert_stdout_has("unsafe function `malloc`");
    let script = r#""$RUN" --suppressions <(echo function-name-matches:malloc) ./subject"#;
    shell(&scratch, script).finish().assert_clean();
}

#[test]
fn a_closed_stderr_pipe_does_not_change_the_status() {
    let scratch = Scratch::new();
    subject(&scratch);
    for (words, status) in
        [("./subject", 43), ("./subject exit 7", 7), ("./missing", 127), ("-x", 125)]
    {
        let script = format!(r#"exec 3> >(:); wait $!; env --default-signal "$RUN" {words} 2>&3"#);
        shell(&scratch, &script).finish().assert_status(status);
    }
}

#[test]
fn a_script_without_an_interpreter_line_runs_in_the_shell() {
    let scratch = Scratch::new();
    let script = with_mode(scratch.write("plain", "echo ran"), 0o755);
    Run::wrapped(["--allow-empty"], script).finish().assert_status(0).assert_stdout("ran\n");
}
