//! Under load counts are exact, reports stay whole, and memory keeps to what `docs/checks.md` says.

use std::time::Duration;

use rtsan_tests::{Compiler, Outcome, Run, Runtime, Scratch, fixture};
use serde_json::Value;

const OPTIONS: &str = "halt_on_error=false symbolize=false exitcode=43";

struct Load(Scratch);

impl Load {
    fn new() -> Self {
        let scratch = Scratch::new();
        let source = scratch.compile(fixture("load/load.c")).with(Compiler::Gcc);
        source.executable("load");
        source.runtime(Runtime::None).flags(["-DPLUGIN"]).library("plugin.so");
        Self(scratch)
    }

    fn finish(&self, run: Run, shape: &str, count: u64) -> Outcome {
        let run = run.args([shape, &count.to_string()]).current_dir(self.0.path());
        run.timeout(Duration::from_secs(1800)).finish()
    }

    fn alone(&self, options: &str, shape: &str, count: u64) -> Outcome {
        let run = Run::plain(self.0.join("load")).options(format!("{OPTIONS} {options}"));
        self.finish(run, shape, count)
    }

    fn wrapped(&self, flags: &[&str], shape: &str, count: u64) -> Outcome {
        self.finish(
            Run::wrapped([&["--show-all"], flags].concat(), "./load").options(OPTIONS),
            shape,
            count,
        )
    }

    /// Returns the program's peak memory in KiB, the larger of the two ways to run it.
    fn assert_exact(&self, shape: &str, count: u64, stacks: u64) -> u64 {
        let alone = self.alone("print_stats_on_exit=true", shape, count);
        assert_whole_reports(&alone, stacks);
        let totals = format!("Total error count: {count}\n    Unique error count: {stacks}\n");
        alone.assert_stderr_has(&totals).assert_status(43);
        peak_kib(&alone).max(self.assert_exact_wrapped(shape, count, stacks))
    }

    fn assert_exact_wrapped(&self, shape: &str, count: u64, stacks: u64) -> u64 {
        let wrapped = self.wrapped(&["--json", "run.json"], shape, count);
        assert_whole_reports(wrapped.assert_status(43), stacks);
        let run: Value = serde_json::from_str(&self.0.read("run.json")).unwrap();
        assert_eq!(run["violations"], count);
        assert_eq!(run["findings"].as_array().unwrap().len() as u64, stacks);
        assert_eq!(run["contexts"][0]["activity"]["calls"], count);
        peak_kib(&wrapped)
    }
}

fn peak_kib(outcome: &Outcome) -> u64 {
    outcome.stdout.trim().parse().expect("the program prints its peak memory")
}

/// Each has its frames in order, and then its one summary.
fn assert_whole_reports(outcome: &Outcome, count: u64) {
    let reports = Vec::from_iter(outcome.stderr.split("ERROR: RealtimeSanitizer").skip(1));
    assert_eq!(reports.len() as u64, count);
    for report in reports {
        let (body, rest) = report.split_once("\nSUMMARY: ").expect(report);
        let frames = body.lines().filter_map(|line| line.strip_prefix("    #")?.split_once(' '));
        let in_order = frames.enumerate().all(|(index, (number, _))| number == index.to_string());
        assert!(in_order && !rest.contains("SUMMARY"), "{report}");
    }
}

#[test]
fn a_thousand_threads_at_once() {
    let peak_kib = Load::new().assert_exact("threads", 1000, 64);
    assert!(peak_kib < 64 << 10, "{peak_kib} KiB");
}

#[test]
fn two_hundred_children_at_once() {
    let load = Load::new();
    assert_whole_reports(&load.alone("exitcode=0", "children", 200), 200);
    load.assert_exact_wrapped("children", 200, 200);
}

fn assert_repeats_take_no_memory(count: u64) {
    let load = Load::new();
    let [few, many] = [4, count].map(|count| load.assert_exact("repeats", count, 1));
    assert!(many < few + 1024, "{few} KiB, then {many} KiB");
}

#[test]
fn a_million_violations() {
    assert_repeats_take_no_memory(1_000_000);
}

#[test]
#[ignore = "slow"]
fn ten_million_violations() {
    assert_repeats_take_no_memory(10_000_000);
}

fn assert_a_stack_takes_under_a_kib(count: u64) {
    let load = Load::new();
    let [few, many] = [1, count].map(|count| load.assert_exact("stacks", count, count));
    assert!(many < few + count, "{few} KiB, then {many} KiB");
}

#[test]
fn five_thousand_stacks() {
    assert_a_stack_takes_under_a_kib(5000);
}

#[test]
#[ignore = "slow: 500 MB of reports"]
fn a_hundred_thousand_stacks() {
    assert_a_stack_takes_under_a_kib(100_000);
}

#[test]
fn reloading_a_plugin_takes_no_more_memory() {
    let load = Load::new();
    let [few, many] = [100, 20_000].map(|count| load.assert_exact("reloads", count, 1));
    assert!(many < few + 1024, "{few} KiB, then {many} KiB");
}

#[test]
#[ignore = "slow: fills 256 MiB"]
fn a_full_channel_is_counted_and_fails_the_run() {
    let load = Load::new();
    load.0.write("rules", "function-name-matches:malloc\n");
    let wrapped = load.wrapped(&["--suppressions", "rules"], "deep-stacks", 300_000);
    wrapped.assert_stderr_matches(r"[\d,]+ violations could not be recorded").assert_status(125);
    let alone = load.alone("suppressions=rules", "deep-stacks", 300_000);
    alone.assert_stderr_has("some violations are not reported").assert_status(125);
    assert!(peak_kib(&alone).max(peak_kib(&wrapped)) < 320 << 10);
}
