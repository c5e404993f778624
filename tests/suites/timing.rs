//! `--timing`, `--deadline` and `--deny page-fault`.
//!
//! A busy machine only makes calls slower, so those that must pass have seconds to spare.

use std::path::PathBuf;
use std::sync::LazyLock;

use rtsan_tests::{Outcome, Run, Runtime, Scratch, fixture};
use rustix::process::Signal;

const OVERRUN: &str = "ERROR: RealtimeSanitizer: deadline-overrun";
const FAULT: &str = "ERROR: RealtimeSanitizer: page-fault";
const COUNTED: &str = "page faults were counted";

fn contexts(scratch: &Scratch) -> PathBuf {
    let compile = scratch.compile(fixture("timing/contexts.c"));
    compile.link(["-pthread", "-rdynamic", "-Wl,-z,now"]).executable("contexts")
}

fn wrapped(flags: &str, case: &str) -> Outcome {
    let scratch = Scratch::new();
    Run::wrapped(flags.split(' '), contexts(&scratch)).args(case.split(' ')).finish()
}

fn alone(options: &str, case: &str) -> Outcome {
    let scratch = Scratch::new();
    Run::plain(contexts(&scratch)).options(options).args(case.split(' ')).finish()
}

/// What reports must say where perf events are unavailable, as they are to Debian's users. A
/// program without our runtime finds that out, so that no bug of ours can pass for it.
static WHY_NO_PERF: LazyLock<Option<&str>> = LazyLock::new(|| {
    let scratch = Scratch::new();
    let probe = scratch.compile(fixture("timing/probe_perf.c")).runtime(Runtime::None);
    match Run::plain(probe.executable("probe")).finish().assert_status(0).stdout.trim() {
        "allowed" => None,
        "refused" => Some("the kernel refused perf events"),
        "too old" => Some("that needs Linux 5.18"),
        other => panic!("the probe printed {other}"),
    }
});

const IN_TOUCH: &str = r"#0 \S+ in touch ";

#[track_caller]
fn assert_faulting_stack(outcome: &Outcome, frames: &str) {
    match *WHY_NO_PERF {
        None => outcome.assert_stderr_matches(frames),
        Some(reason) => outcome.assert_stderr_has(COUNTED).assert_stderr_has(reason),
    };
}

#[test]
fn durations_are_shown_alone_and_wrapped() {
    for outcome in [wrapped("--timing", "slow"), alone("timing=1", "slow")] {
        outcome
            .assert_status(0)
            .assert_stderr_matches(r"slow \(annotated.*: 3 .*\n +duration: median [\d.]+ m?s, 99th")
            .assert_stderr_lacks("share of");
    }
}

#[test]
fn page_faults_are_counted_exactly_after_the_warm_up() {
    wrapped("--timing --warmup 1", "faults").assert_status(0).assert_stderr_has(" 16 page faults,");
}

#[test]
fn an_overrun_is_a_violation_in_the_contexts_code() {
    for outcome in [wrapped("--deadline 500us", "slow"), alone("deadline=500us", "slow")] {
        outcome
            .assert_status(43)
            .assert_stderr_has(OVERRUN)
            .assert_stderr_matches(r"#\d+ \S+ in slow ");
    }
}

#[test]
fn a_call_that_warms_up_may_overrun() {
    wrapped("--deadline 3s --warmup 1", "slow-first").assert_status(0);
}

#[test]
fn a_nested_call_is_part_of_the_outer_one() {
    wrapped("--deadline 10ms", "nested")
        .assert_stderr_has("callbacks of slow (annotated)")
        .assert_stderr_has("callbacks of outer (annotated)");
}

#[test]
fn a_named_function_is_measured() {
    wrapped("--deadline 10ms --realtime ^unmarked$", "unmarked")
        .assert_status(43)
        .assert_stderr_matches(r"#\d+ \S+ in unmarked ");
}

#[test]
fn a_call_that_was_jumped_out_of_has_no_duration() {
    wrapped("--deadline 10ms", "jump").assert_status(0);
}

#[test]
fn a_call_that_never_ends_overruns() {
    let scratch = Scratch::new();
    let program = contexts(&scratch);
    let run = |flags: &str, case| Run::wrapped(flags.split(' '), &program).arg(case);
    let mut interrupted = run("--deadline 10ms", "hangs").spawn();
    interrupted.wait_for_output("long overdue");
    interrupted.signal_group(Signal::INT);
    for outcome in [
        interrupted.finish(),
        run("--deadline 10ms --duration 1s", "hangs").finish(),
        run("--deadline 10ms --duration 1s", "hangs-until-told").finish(),
    ] {
        outcome
            .assert_stderr_has("1 violation at 1 call site")
            .assert_stderr_has(OVERRUN)
            .assert_stderr_matches(r"#0 \S+ in hang .*\n +#1 \S+ in outer ");
    }
}

#[test]
fn an_open_call_passes_if_it_is_in_time_or_was_left() {
    wrapped("--deadline 1000s --duration 1s", "hangs").assert_status(0);
    wrapped("--deadline 10ms --duration 1s", "jump-and-idle").assert_status(0);
    wrapped("--deadline 1s --duration 2s", "exits-and-lingers").assert_status(0);
    wrapped("--deadline 1s --duration 2s --allow process", "becomes-sleep").assert_status(0);
}

#[test]
fn a_long_call_that_ends_is_reported_once() {
    wrapped("--deadline 10ms", "slow-first")
        .assert_status(43)
        .assert_stderr_lacks("had not ended when the run did");
}

#[test]
fn a_share_is_of_the_blocks_length() {
    let scratch = Scratch::new();
    let compile = scratch.compile(fixture("timing/host.c")).runtime(Runtime::None);
    let host = compile.executable("host");
    let plugin = compile.flags(["-DPLUGIN"]).library("slow.so");
    Run::wrapped(["--deadline", "80%"], host)
        .arg(plugin)
        .finish()
        .assert_status(43)
        .assert_stderr_matches(r"#\d+ \S+ in dawdle ")
        .assert_stderr_has("share of the 1.00 ms budget");
}

#[test]
fn a_share_of_an_unknown_budget_does_not_pass_silently() {
    for outcome in [wrapped("--deadline 80%", "slow"), alone("deadline=80%", "slow")] {
        outcome
            .assert_status(125)
            .assert_stderr_has("the deadline is not checked for annotated contexts")
            .assert_stderr_has("the deadline checked nothing");
    }
}

#[test]
fn the_time_of_a_report_is_not_charged() {
    let scratch = Scratch::new();
    Run::plain(contexts(&scratch))
        .options("halt_on_error=0 deadline=2500ms allow=syscall")
        .env("SLOW_REPORT", "1")
        .arg("violation")
        .finish()
        .assert_reported(["malloc", "free"])
        .assert_stderr_lacks(OVERRUN);
}

#[test]
fn the_faults_and_switches_of_a_report_are_not_charged() {
    for case in ["violation", "without-perf violation"] {
        let options = "halt_on_error=0 timing=1 deny=page-fault";
        for outcome in [wrapped("--timing --deny page-fault", case), alone(options, case)] {
            outcome
                .assert_reports("malloc")
                .assert_stderr_lacks(FAULT)
                .assert_stderr_has(" 0 page faults, 0 voluntary");
        }
    }
}

#[test]
fn a_denied_fault_has_its_stack() {
    for outcome in [wrapped("--deny page-fault", "faults"), alone("deny=page-fault", "faults")] {
        assert_faulting_stack(outcome.assert_status(43).assert_stderr_has(FAULT), IN_TOUCH);
    }
    assert_faulting_stack(&wrapped("--deny page-fault", "fork"), IN_TOUCH);
}

#[test]
fn a_fault_in_a_named_functions_first_instruction_has_its_stack() {
    let outcome = wrapped("--deny page-fault --realtime ^store$", "store");
    assert_faulting_stack(outcome.assert_status(43), r"#0 \S+ in store .*\n +#1 \S+ in main ");
}

#[test]
fn a_fault_that_the_kernel_takes_in_a_read_is_counted() {
    let flags = "--deny page-fault --allow io --warmup 1";
    wrapped(flags, "read-new")
        .assert_status(43)
        .assert_stderr_has(FAULT)
        .assert_stderr_has(COUNTED);
    wrapped(flags, "read-old").assert_status(0);
    let located = wrapped(flags, "read-and-touch");
    assert_faulting_stack(located.assert_stderr_has("at 1 call site"), IN_TOUCH);
}

#[test]
fn without_perf_events_faults_are_counted_and_the_report_says_so() {
    wrapped("--deny page-fault", "without-perf faults")
        .assert_status(43)
        .assert_stderr_matches(r"#0 \S+ in faulty ")
        .assert_stderr_has(COUNTED);
}

#[test]
fn a_fault_is_the_innermost_contexts() {
    for case in ["nested-faults", "without-perf nested-faults"] {
        wrapped("--deny page-fault", case)
            .assert_stderr_has("Context: faulty")
            .assert_stderr_lacks("Context: outer");
    }
}

#[test]
fn a_fault_in_a_disabled_scope_passes_if_it_can_be_placed() {
    let outcome = wrapped("--deny page-fault", "disabled");
    match *WHY_NO_PERF {
        None => outcome.assert_status(0).assert_stderr_lacks(FAULT),
        Some(reason) => outcome.assert_status(43).assert_stderr_has(reason),
    };
}

#[test]
fn sampling_leaves_signals_descriptors_and_exec_alone() {
    let outcome = alone("halt_on_error=0 deny=page-fault", "signals");
    assert_faulting_stack(outcome.assert_status(0).assert_stdout("unharmed\n"), IN_TOUCH);
}

#[test]
fn a_debugger_meets_no_signal_of_ours() {
    let scratch = Scratch::new();
    Run::tool("gdb")
        .args(["-nx", "-batch", "-ex", "run", "--args"])
        .arg(contexts(&scratch))
        .arg("faults")
        .options("deny=page-fault")
        .finish()
        .assert_stdout_has("exited with code 053")
        .assert_stderr_has(COUNTED);
}
