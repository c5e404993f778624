//! Beside other tools and other copies of the runtime, each violation still gets one report.

mod children;
mod copies;
mod tools;

use std::path::{Path, PathBuf};

use rtsan_tests::{Compile, Compiler, Outcome, Run, Runtime, Scratch, fixture};

/// What `render.c` does.
const VIOLATIONS: [&str; 2] = ["malloc", "usleep"];
const GO_ON: &str = "halt_on_error=false exitcode=43";

fn source(scratch: &Scratch, name: &str) -> Compile {
    scratch.compile(fixture("neighbours").join(name)).with(Compiler::Gcc)
}

/// A host with a `render` of its own.
fn player(scratch: &Scratch) -> Compile {
    source(scratch, "host.c").input(fixture("neighbours/render.c"))
}

fn stock_host(scratch: &Scratch) -> PathBuf {
    source(scratch, "host.c").runtime(Runtime::None).executable("host")
}

/// The program by itself, and under `rtsan-run`.
fn both_ways(program: &Path) -> [Run; 2] {
    [Run::plain(program), Run::wrapped(["--show-all"], program)].map(|run| run.options(GO_ON))
}

#[track_caller]
fn assert_checked(run: Run, renders: usize) -> Outcome {
    let outcome = run.finish();
    outcome.assert_reported(VIOLATIONS.repeat(renders)).assert_stdout_has("played");
    outcome.assert_status(43);
    outcome
}

fn careless(scratch: &Scratch) -> Run {
    let program = source(scratch, "careless.c").input(fixture("neighbours/render.c"));
    Run::plain(program.executable("careless")).options(GO_ON).env("TMPDIR", scratch.path())
}

#[test]
fn reports_stay_out_of_a_file_that_took_stderrs_number() {
    let scratch = Scratch::new();
    let outcome = careless(&scratch).arg(scratch.join("song")).finish();
    outcome.assert_status(43);
    assert_eq!(scratch.read("song"), "");
    assert!(scratch.read(format!("rtsan.{}.log", outcome.stdout)).contains("`usleep`"));
}

#[test]
fn a_report_into_a_closed_pipe_does_not_kill_the_program() {
    careless(&Scratch::new()).finish().assert_status(43);
}
