//! The terminal and the exit status.

use std::fs::File;
use std::time::SystemTime;

use rtsan_tests::{Compiler, Run, Scratch, fixture};
use rustix::process::Signal;

use crate::{Program, compile, read_json, rtsan_run, synth_source};

const SYNTH_REPORTS: [&str; 3] = ["malloc", "pthread_mutex_lock", "usleep"];

#[test]
fn causes_are_grouped_worst_first_with_how_often() {
    let outcome = Program::new("synth").run("", "");
    outcome.assert_status(43).assert_reported(SYNTH_REPORTS).assert_stderr_matches(
        r"(?x) worst\ first:\n
        .*synth.c:14:3\ in\ lock_parameters\n .*\|\ pthread_mutex_lock\(&parameters\);\n
        \ +lock:\ pthread_mutex_lock,\ 280\ times\n \ +in\ 187\ of\ 187\ callbacks\ of\ render.*\n
        .*in\ render\n .*\n \ +sleep:\ usleep,\ 3\ times\n \ +in\ 3\ of\ 187\ callbacks.*\n
        .*in\ add_voice\n .*\n \ +alloc:\ malloc,\ 500\ times\n
        \ +only\ in\ the\ first\ callback\ of\ render\ \(annotated\):\ 1\ of\ 187\n
        \n Real-time\ contexts:\n \ +render\ \(annotated,\ .*synth\):\ 187\ calls\n
        \n rtsan-run:\ 783\ violations\ at\ 3\ call\ sites\n $",
    );
    assert_eq!(outcome.stderr.matches("ERROR: RealtimeSanitizer").count(), 3);
}

#[test]
fn templates_are_one_site_for_each_line_with_the_way_through_the_library() {
    let scratch = Scratch::new();
    let source = fixture("reports/templates.cpp");
    let program = compile(&scratch, &source).with(Compiler::Gcc).executable("templates");
    Run::wrapped([], program).finish().assert_stderr_has("at 2 call sites").assert_stderr_matches(
        r"(?x) templates.cpp:17:.*\ in\ Bank<.*>::note\n .*\n
        \ +alloc:\ malloc\ via\ std::make_shared<...>\ and\ std::map<...>::operator\[\],\ 606\ times\n
        .*\n .*\n .*templates.cpp:16:.*\n .*\n
        \ +alloc:\ malloc\ via\ std::vector<...>::reserve,\ 3\ times\n
        \ +in\ at\ least\ 1\ of\ 200\ callbacks\ of\ .*,\ none\ after\ number\ 2\n",
    );
}

#[test]
fn callbacks_add_up_over_the_callers_of_a_context() {
    let scratch = Scratch::new();
    for (flags, run) in [("-O0", ""), ("-O2", ""), ("-DUNMARKED", "--realtime ^render$")] {
        compile(&scratch, &fixture("reports/callers.c")).flags([flags]).executable("callers");
        rtsan_run(&scratch, &format!("{run} ./callers"))
            .assert_stderr_matches(r"malloc, 30 times\n +in 30 of 30 callbacks")
            .assert_stderr_matches(r"usleep, 15 times\n +in 15 of 30 callbacks");
    }
}

#[test]
fn a_source_file_that_is_newer_than_its_binary_is_shown_with_a_doubt() {
    let scratch = Scratch::new();
    let source = scratch.write("synth.c", synth_source());
    let program = compile(&scratch, &source).executable("synth");
    let doubt = "this file is newer than the binary";
    rtsan_run(&scratch, "./synth").assert_stderr_lacks(doubt);

    File::open(&program).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    Run::preloaded(&program).finish().assert_stderr_has(doubt);
    rtsan_run(&scratch, "--quiet --json run ./synth").assert_stderr_has(doubt);
    rtsan_run(&scratch, "--quiet --from run --html page").assert_stderr_has(doubt);
    assert!(scratch.read("page").contains(doubt));
}

#[test]
fn quiet_prints_the_summary_alone_with_the_advice() {
    let outcome = Program::new("synth").run("--quiet", "");
    outcome.assert_status(43).assert_reported([]).assert_stderr_lacks("RealtimeSanitizer");
    outcome.assert_stderr_has("783 violations").assert_stderr_has("lock-free queue");
}

#[test]
fn a_long_summary_is_cut_and_gives_each_advice_once() {
    let scratch = Scratch::new();
    let calls = "  usleep(0);\n".repeat(40);
    let text = format!(
        "#include <rtsan.h>\n#include <unistd.h>\nint main(void) {{\n  RTSAN_NONBLOCKING_SCOPE;\n{calls}}}"
    );
    compile(&scratch, &scratch.write("many.c", text)).executable("many");
    for (flags, reports, listed) in [
        ("", 40, 25),
        ("--quiet", 0, 25),
        ("--third-party many.c", 10, 5),
        ("--third-party many.c --show-all", 40, 40),
    ] {
        let outcome = rtsan_run(&scratch, &format!("{flags} --json run ./many"));
        let count = |text| outcome.stderr.matches(text).count();
        let counts = [outcome.reported().len(), count("sleep: usleep"), count("Return instead")];
        assert_eq!(counts, [reports, listed, 1], "{flags}");
        assert_eq!(count("--show-all prints"), usize::from(listed < 40));
        assert_eq!(read_json(&scratch, "run")["findings"].as_array().unwrap().len(), 40);
    }
    assert_eq!(Program::new("synth").run("--show-all", "").reported().len(), 4);
}

#[test]
fn a_site_is_said_to_stop_only_if_every_process_went_on() {
    let ordeals = Program::new("ordeals");
    let script = r#""$1" -q sh -c '"$0" stacks 4; "$0" stacks 4; "$0" stacks 4' "$2""#;
    ordeals.shell(script).finish().assert_status(43).assert_stderr_lacks("none after");
    let scratch = Scratch::new();
    compile(&scratch, &fixture("reports/templates.cpp")).executable("templates");
    let twice = Run::wrapped(["--quiet"], "sh").args(["-c", "./templates; ./templates"]);
    let outcome = twice.current_dir(scratch.path()).finish();
    outcome.assert_stderr_has("none after number 2 of any process\n");
}

#[test]
fn equal_stacks_of_200_processes_are_one_finding_with_exact_counts() {
    let outcome = Program::new("synth").run("", "200");
    assert_eq!(outcome.reported().len(), 3, "{outcome}");
    outcome.assert_stderr_has("156600 violations at 3 call sites").assert_status(43);
    outcome.assert_stderr_has("in 37400 of 37400 callbacks");
    outcome.assert_stderr_has("only in the first callback of render (annotated): 200 of 37400");
}

#[test]
fn the_status_tells_what_happened() {
    let (synth, ordeals) = (Program::new("synth"), Program::new("ordeals"));
    synth.run("", "1 7").assert_status(7).assert_stderr_has("the program exited with status 7");
    synth.run("--exitcode 9", "").assert_status(9);
    synth.command("", "").options("exitcode=0").finish().assert_status(0);
    ordeals.run("", "clean 5").assert_clean().assert_stderr_has("no violations in 5 calls");
    ordeals.run("", "clean 0").assert_status(44).assert_stderr_has("--allow-empty");
    ordeals.run("--warmup 5", "stacks 5").assert_status(44).assert_stderr_has("within --warmup");
    ordeals.run("--warmup 4", "stacks 5").assert_status(43).assert_stderr_has("in 1 of 1 call");
    let unmatched = ordeals.run("--realtime-thread audoi", "clean 5");
    unmatched.assert_status(125).assert_stderr_has("audoi matched no thread");
}

#[test]
fn an_accepted_empty_run_prints_nothing() {
    for (command, status) in [("true", 0), ("false", 1)] {
        let outcome = Run::wrapped(["--allow-empty"], command).finish();
        outcome.assert_status(status).assert(outcome.stderr.is_empty(), "silence");
    }
}

#[test]
fn a_report_comes_while_the_program_runs_and_ctrl_c_gives_the_summary() {
    let program = Program::new("ordeals");
    let mut running = program.command("", "wait").spawn();
    running.wait_for_output("SUMMARY: ");
    running.signal_group(Signal::INT);
    running.finish().assert_stderr_has("1 violation at 1 call site; the program was interrupted");
}

#[test]
fn halting_prints_one_report_and_the_summary() {
    let outcome = Program::new("synth").run("--halt", "");
    outcome.assert_status(43).assert_reported(["malloc"]).assert_stderr_has("1 violation at");
}

#[test]
fn suppressed_counts_and_idle_rules_are_listed() {
    let synth = Program::new("synth");
    let rules = "function-name-matches:malloc\ncall-stack-contains:render\nmodule-matches:gone\n";
    synth.scratch.write("rules", rules);
    // A pipe can be read only once, however many processes need its rules.
    let outcome = synth.shell(r#""$1" --suppressions <(cat rules) "$2" 3"#).finish();
    outcome.assert_clean().assert_stderr_has("Suppressed 2349 violations:\n  1500 by function-");
    outcome.assert_stderr_matches(r"matched nothing:\n  module-matches:gone \(.*:3\)\n\n");
}

#[test]
fn each_process_has_its_own_options() {
    let synth = Program::new("synth");
    synth.scratch.write("sub/rules", "call-stack-contains:lock_parameters");
    let script =
        r#""$1" sh -c '"$0"; cd sub; RTSAN_OPTIONS=suppressions=rules:log_path=log "$0"' "$2""#;
    let outcome = synth.shell(&format!("{script}; cat sub/log.*")).finish();
    outcome.assert_reported(SYNTH_REPORTS).assert_stderr_has("1286 violations");
    assert_eq!(outcome.stdout.matches("SUMMARY: ").count(), 2, "{outcome}");
}

#[test]
fn options_change_the_reports_as_they_do_for_the_library() {
    let synth = Program::new("synth");
    let options = "suppress_equal_stacks=false:print_stats_on_exit=1:print_summary=0:symbolize=0";
    let outcome = synth.command("", "").options(options).finish();
    assert_eq!(outcome.reported().len(), 783);
    outcome.assert_stderr_has("Total error count: 783\n    Unique error count: 783\n");
    outcome.assert_stderr_lacks("SUMMARY").assert_stderr_lacks("synth.c");
    outcome.assert_stderr_has("in 187 of 187 callbacks").assert_stderr_lacks("\x1b");
    synth.run("--color always --quiet", "").assert_stderr_has("\x1b[31mrtsan-run: 783");
}

#[test]
fn bad_settings_stop_the_run_before_the_program() {
    let scratch = Scratch::new();
    scratch.write("rules", "# fine\nnonsense\n");
    for (options, cause) in [
        ("suppressions=rules", "rules:2: "),
        ("warmup=soon", "`soon`"),
        ("exitcode=256", "from 0 to 255"),
        ("deny=deadline", "there is no deadline"),
    ] {
        let run = Run::wrapped([], "echo").arg("started").options(options);
        let outcome = run.current_dir(scratch.path()).finish();
        outcome.assert_status(125).assert_stdout("").assert_stderr_has(cause);
    }
    let typo = Run::wrapped(["--allow-empty"], "true").options("warmpu=1").finish();
    typo.assert_status(0).assert_stderr_has("did you mean `warmup`");
}

#[test]
fn the_status_line_leaves_a_half_written_line_whole() {
    // Two rows, so that the cursor is on the last and the screen must scroll.
    let script = r#"
        tmux() { command tmux -S socket -f /dev/null "$@"; }
        trap 'tmux kill-server' EXIT
        tmux new-session -d -x 80 -y 2 "'$1' '$2' prompt 5; cat"
        screen() { tmux capture-pane -p -S -; }
        until screen | grep -q 'so far'; do sleep 0.2; done
        tmux send-keys x Enter
        until screen | grep -q 'no violations'; do sleep 0.2; done
        screen"#;
    let outcome = Program::new("ordeals").shell(script).finish();
    let ours = |line: &&str| line.starts_with("rtsan-run [");
    let (status, rest): (Vec<_>, Vec<_>) = outcome.stdout.lines().partition(ours);
    assert_eq!(rest[..3], ["first line", "Name: x", "got x"], "{outcome}");
    assert!(status.iter().any(|it| it.ends_with("]: 0 violations in 5 real-time calls so far")));
}
