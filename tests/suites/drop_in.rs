//! One object file, linked with LLVM's runtime and with ours, gives the same results.
//! The tests at the end pin the differences, which `docs/llvm.md` lists.

use std::fs;
use std::path::PathBuf;

use regex_lite::Regex;
use rtsan_tests::{Outcome, Run, Runtime, Scratch, fixture};

/// What people and their scripts read in a run, without its addresses and process ids.
#[derive(Debug, PartialEq)]
struct Facts {
    status: i32,
    /// Headlines, the program's own frames, the start of each summary, and the counts.
    reports: Vec<String>,
    /// Apart from the reports, since `rtsan-run` prints those while the program goes on.
    program: Vec<String>,
}

impl Facts {
    fn of(outcome: &Outcome) -> Self {
        let lines = |patterns: &[&str]| {
            let pattern = Regex::new(&format!("(?m){}", patterns.join("|"))).unwrap();
            let captures = pattern.captures_iter(&outcome.stderr);
            captures.map(|found| found.iter().flatten().last().unwrap().as_str().into()).collect()
        };
        Self {
            status: outcome.status,
            reports: lines(&[
                r"^==\d+==(ERROR: RealtimeSanitizer: .*)",
                r"^.* in real-time context!$",
                r"^    (?:#\d+) 0x[0-9a-f]+ (in .*synth\.cpp:.*)",
                r"^SUMMARY: RealtimeSanitizer: \S+",
                r"^RealtimeSanitizer exit stats:$",
                r"^    \w[a-z ]+ count: \d+$",
            ]),
            program: lines(&[r"^program: \w+(?: SUMMARY: \S+ \S+)?"]),
        }
    }
}

struct Synth {
    scratch: Scratch,
    llvm: PathBuf,
    ours: PathBuf,
}

impl Synth {
    fn new(flags: &[&str]) -> Self {
        let scratch = Scratch::new();
        let source = scratch.compile(fixture("drop-in/synth.cpp"));
        let object = source.flags(["-fsanitize=realtime"]).flags(flags).object("synth.o");
        let link = scratch.compile(object).cxx(true);
        let llvm = link.clone().runtime(Runtime::Llvm).executable("llvm");
        let ours = link.executable("ours");
        Self { scratch, llvm, ours }
    }

    fn run(&self, run: Run, options: &str, callbacks: &str) -> Outcome {
        let run = run.args(callbacks.split_whitespace()).options(options);
        run.current_dir(self.scratch.path()).finish()
    }

    fn llvm(&self, options: &str, callbacks: &str) -> Outcome {
        self.run(Run::plain(&self.llvm), options, callbacks)
    }

    fn alone(&self, options: &str, callbacks: &str) -> Outcome {
        self.run(Run::plain(&self.ours), options, callbacks)
    }

    fn wrapped(&self, options: &str, callbacks: &str) -> Outcome {
        self.run(Run::wrapped(["--show-all", "--allow-empty"], &self.ours), options, callbacks)
    }

    /// Ours, alone and under `rtsan-run`, with LLVM's default of halting.
    fn ours(&self, options: &str, callbacks: &str) -> [Outcome; 2] {
        [self.alone(options, callbacks), self.wrapped(&format!("{HALT}:{options}"), callbacks)]
    }

    /// Both runtimes do the same, which includes `reports` reports.
    #[track_caller]
    fn same(&self, options: &str, callbacks: &str, reports: usize) {
        assert_like(&self.llvm(options, callbacks), &self.ours(options, callbacks), reports);
    }

    /// The contents of the files whose names start with `prefix`, which are then removed.
    fn take_logs(&self, prefix: &str) -> String {
        let paths = fs::read_dir(self.scratch.path()).unwrap().map(|entry| entry.unwrap().path());
        let logs = paths.filter(|path| path.file_prefix().is_some_and(|name| name == prefix));
        logs.map(|log| (self.scratch.read(&log), fs::remove_file(log).unwrap()).0).collect()
    }
}

#[track_caller]
fn assert_like(llvm: &Outcome, [alone, wrapped]: &[Outcome; 2], reports: usize) {
    llvm.assert(llvm.reported().len() == reports, format!("{reports} reports from LLVM"));
    let mut right = Facts::of(llvm);
    alone.assert(Facts::of(alone) == right, format!("{right:#?}, not {:#?}", Facts::of(alone)));
    let went_on = right.program.iter().any(|line| line == "program: finished");
    if went_on && reports > 0 {
        right.status = 43;
    }
    let got = Facts::of(wrapped);
    wrapped.assert(got == right, format!("{right:#?}, not {got:#?}"));
}

const HALT: &str = "halt_on_error=true";
const COUNT: &str = "halt_on_error=false:print_stats_on_exit=true";

#[test]
fn the_first_violation_ends_the_program() {
    let synth = Synth::new(&[]);
    synth.same("", "clean", 0);
    for callback in ["allocates", "sleeps", "blocks", "locks", "calls_the_kernel", "starts_thread"]
    {
        synth.same("", &format!("{callback} nests"), 1);
    }
}

#[test]
fn going_on_reports_and_counts_the_same() {
    let synth = Synth::new(&[]);
    synth.same(COUNT, "clean", 0);
    synth.same(COUNT, "repeats nests locks calls_the_kernel starts_thread", 7);
    synth.same(COUNT, "blocks blocks blocks_and_allocates", 3);
    synth.same(&format!("{COUNT}:suppress_equal_stacks=false"), "repeats", 5);
    synth.same(COUNT, "allocates fails", 1);
    synth.same("print_stats_on_exit=true", "repeats", 1);
}

#[test]
fn the_program_may_report_a_call_that_it_intercepted() {
    let synth = Synth::new(&[]);
    synth.same(COUNT, "notifies", 1);
    for outcome in synth.ours("", "notifies") {
        outcome.assert_reported(["pool_grow"]).assert_stderr_lacks("holds LLVM's runtime");
    }
}

#[test]
fn a_scoped_disabler_nests() {
    Synth::new(&[]).same(COUNT, "disables", 1);
}

#[test]
fn options_shape_the_end() {
    let synth = Synth::new(&[]);
    for options in ["exitcode=7", "exitcode=0", "exitcode=255", "abort_on_error=1"] {
        synth.same(options, "allocates", 1);
    }
}

#[test]
fn options_shape_the_report() {
    let synth = Synth::new(&[]);
    for options in ["print_summary=0", "symbolize=0", "strip_path_prefix=/tests/", "color=never"] {
        synth.same(options, "sleeps", 1);
    }
    let [alone, wrapped] = synth.ours("color=always", "sleeps");
    for outcome in [synth.llvm("color=always", "sleeps"), alone, wrapped] {
        outcome.assert_status(43).assert_stderr_matches("\x1b\\[[0-9;]+m[^\n]*ERROR: Realtime");
    }
}

#[test]
fn options_have_the_same_syntax() {
    let synth = Synth::new(&[]);
    for options in [
        "halt_on_error=0,print_summary=no",
        "halt_on_error=no print_stats_on_exit=yes",
        "::halt_on_error=false\n\tprint_stats_on_exit=1, ",
        "halt_on_error='false':strip_path_prefix=\"a b:c\"",
        "halt_on_error=true:halt_on_error=false",
    ] {
        synth.same(options, "nests", 2);
    }
    synth.scratch.write("more", "halt_on_error=false\nprint_stats_on_exit=true\n");
    synth.same("include=more", "nests", 2);
    synth.same("include_if_exists=absent", "nests", 1);
}

#[test]
fn every_option_of_llvm_is_accepted() {
    let synth = Synth::new(&[]);
    let help = synth.llvm("help=1", "");
    let option = Regex::new(r"(?m)^\t(\w+)\n.*\(Current Value: (\w+)\)$").unwrap();
    let defaults = option.captures_iter(&help.stderr).filter(|found| &found[1] != "help");
    let options = Vec::from_iter(defaults.map(|found| format!("{}={}", &found[1], &found[2])));
    help.assert(options.len() > 50, "a list of options");
    let alone = synth.alone(&options.join(":"), "clean");
    alone.assert_status(0).assert(alone.stderr == "program: finished\n", "no warning");

    for outcome in synth.ours("help=1:verbosity=1:verify_interceptors=0", "clean") {
        outcome.assert_clean().assert_stderr_has("Available flags for RealtimeSanitizer:\n");
    }
}

#[test]
fn suppressions_match_the_same() {
    let synth = Synth::new(&[]);
    for (rules, reports) in [
        ("", 4),
        ("# a comment\n\nfunction-name-matches:malloc\n", 2),
        ("function-name-matches:^alloc", 4),
        ("function-name-matches:^u*p$", 3),
        ("function-name-matches:load_*\nfunction-name-matches:sleep", 2),
        ("function-name-matches:grow", 4),
        ("call-stack-contains:grow", 2),
        ("call-stack-contains:^synth::grow()$", 2),
        ("call-stack-contains:^grow", 4),
        ("call-stack-contains:synth::rest", 3),
        ("call-stack-contains:blocks_*_allocates", 2),
        ("call-stack-contains:malloc", 2),
        ("call-stack-contains:^main$", 0),
        ("call-stack-contains:*", 0),
    ] {
        synth.scratch.write("rules", rules);
        synth.same(
            &format!("{COUNT}:suppressions=rules"),
            "repeats sleeps blocks_and_allocates",
            reports,
        );
    }
    synth.scratch.write("rules", "function-name-matches:malloc");
    synth.same("suppressions=rules", "allocates", 0);
    synth.same("suppressions=rules", "nests", 1);
}

#[test]
fn the_environment_overrides_the_default_options() {
    let synth = Synth::new(&[&format!("-DDEFAULT_OPTIONS={COUNT:?}")]);
    for (options, reports) in [("", 2), ("print_stats_on_exit=0", 2), (HALT, 1)] {
        let ours = [synth.alone(options, "nests"), synth.wrapped(options, "nests")];
        assert_like(&synth.llvm(options, "nests"), &ours, reports);
    }
}

#[test]
fn the_death_callback_runs_only_at_a_halt() {
    let synth = Synth::new(&[]);
    synth.same("", "sets_death_callback allocates", 1);
    synth.same("abort_on_error=1", "sets_death_callback allocates", 1);
    synth.same(COUNT, "sets_death_callback allocates", 1);
}

#[test]
fn the_program_may_take_over_the_summary() {
    let synth = Synth::new(&["-DOWN_SUMMARY"]);
    synth.same("", "blocks", 1);
    synth.same(COUNT, "nests repeats", 3);
    synth.same("print_summary=0", "blocks", 1);
}

#[test]
fn the_program_may_print_a_summary() {
    let synth = Synth::new(&[]);
    let [alone, wrapped] = synth.ours("", "prints_summary");
    for outcome in [synth.llvm("", "prints_summary"), alone, wrapped] {
        outcome.assert_clean().assert_stderr_has("SUMMARY: of the program's own\n");
    }
}

#[test]
fn the_program_may_redirect_reports() {
    let synth = Synth::new(&[]);
    for run in [Synth::llvm, Synth::alone, Synth::wrapped] {
        let outcome = run(&synth, HALT, "sets_report_path sleeps");
        outcome.assert_status(43).assert_reported([]);
        outcome
            .assert(synth.take_logs("log").contains("function `usleep`"), "the report in log.PID");
        run(&synth, HALT, "reports_to_stdout sleeps")
            .assert_reported([])
            .assert_stdout_has("`usleep`");
    }
}

#[test]
fn unlike_llvm_we_allow_a_system_call_that_never_blocks() {
    let synth = Synth::new(&[]);
    synth.llvm("", "asks_the_kernel").assert_reported(["syscall"]);
    for outcome in synth.ours("", "asks_the_kernel") {
        outcome.assert_clean();
    }
}

#[test]
fn unlike_llvm_we_skip_comments_in_an_included_file() {
    let synth = Synth::new(&[]);
    synth.scratch.write("more", "# For CI.\nexitcode=7\n");
    synth.llvm("include=more", "sleeps").assert_stderr_has("expected '='");
    for outcome in synth.ours("include=more", "sleeps") {
        outcome.assert_status(7).assert_reported(["usleep"]);
    }
}

#[test]
fn unlike_llvm_we_heed_log_path() {
    let synth = Synth::new(&[]);
    synth.llvm("log_path=log", "sleeps").assert_reported(["usleep"]);
    for run in [Synth::alone, Synth::wrapped] {
        let outcome = run(&synth, "log_path=log", "sleeps");
        outcome.assert_status(43).assert_reported([]);
        outcome
            .assert(synth.take_logs("log").contains("function `usleep`"), "the report in log.PID");
    }
}

#[test]
fn unlike_llvm_we_read_the_default_suppressions() {
    let rule = "call-stack-contains:grow";
    let synth = Synth::new(&[&format!("-DDEFAULT_SUPPRESSIONS={rule:?}")]);
    synth.llvm(COUNT, "nests").assert_reported(["malloc", "usleep"]);
    synth.scratch.write("rules", rule);
    let from_file = synth.llvm(&format!("{COUNT}:suppressions=rules"), "nests");
    assert_like(&from_file, &synth.ours(COUNT, "nests"), 1);
}

#[test]
fn unlike_llvm_we_print_a_stack_on_request() {
    let synth = Synth::new(&[]);
    for outcome in synth.ours("", "prints_stack_in_context") {
        outcome.assert_clean().assert_stderr_matches(
            r"#\d 0x\w+ in prints_stack\(\) \S*synth.cpp:\d+.*\n.* in prints_stack_in_context\(\)",
        );
    }
}

#[test]
fn unlike_llvm_we_give_the_exit_code_after_going_on() {
    let synth = Synth::new(&[]);
    let options = "halt_on_error=false:exitcode=7";
    synth.llvm(options, "allocates").assert_status(0);
    for outcome in synth.ours(options, "allocates") {
        outcome.assert_status(7).assert_stderr_has("program: finished");
    }
}

#[test]
fn unlike_llvm_we_tell_bad_settings_from_violations() {
    let synth = Synth::new(&[]);
    synth.scratch.write("bad", "call-stack-contains:grow\nfunction:malloc\n");
    for (options, cause) in [
        ("halt_on_error=maybe", "maybe"),
        ("halt_on_error", "halt_on_error"),
        ("suppressions=absent", "absent"),
        ("suppressions=bad", "bad:2"),
    ] {
        synth.llvm(options, "clean").assert_status(43).assert_stderr_lacks("finished");
        for outcome in synth.ours(options, "clean") {
            outcome.assert_status(125).assert_stderr_has(cause).assert_stderr_lacks("finished");
        }
    }
}

#[test]
fn unlike_llvm_we_warn_of_an_unknown_option() {
    let synth = Synth::new(&[]);
    synth.llvm("halt_on_eror=0", "clean").assert_clean().assert_stderr_lacks("halt_on_eror");
    for outcome in synth.ours("halt_on_eror=0", "clean") {
        outcome.assert_clean().assert_stderr_matches("halt_on_eror.*halt_on_error");
    }
}
