//! `rtsan-run` as a process: what the program inherits, and how it starts, is signalled and ends.

mod ending;
mod inheritance;
mod preloading;
mod refusals;
mod signals;
mod terminal;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use rtsan_tests::{Run, Scratch, fixture, repository, rtsan_run};

/// Only the closing summary has this.
const SUMMARY: &str = "Violations by call site";

fn subject(scratch: &Scratch) -> PathBuf {
    scratch.compile(fixture("launch/subject.c")).executable("subject")
}

/// A Bash script in the scratch folder, in which `$RUN` is `rtsan-run`.
fn shell(scratch: &Scratch, script: &str) -> Run {
    Run::tool("bash").args(["-c", script]).env("RUN", rtsan_run()).current_dir(scratch.path())
}

fn with_mode(path: PathBuf, mode: u32) -> PathBuf {
    fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
    path
}

#[track_caller]
fn eventually(expectation: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..12_000 {
        if holds() {
            return;
        }
        sleep(Duration::from_millis(10));
    }
    panic!("expected {expectation}");
}

/// The process ids that `subject pid` printed: its own, then its parent's.
fn pids(output: &str) -> [i32; 2] {
    let line = output.rsplit_once("pid ").unwrap().1.split_once('.').unwrap().0;
    let (own, parent) = line.split_once(" parent ").unwrap();
    [own, parent].map(|number| number.parse().unwrap())
}

/// The state letter of a process, unless it is gone.
fn state(pid: i32) -> Option<char> {
    let status = fs::read_to_string(Path::new("/proc").join(pid.to_string()).join("stat")).ok()?;
    status.rsplit_once(") ")?.1.chars().next()
}

fn send(pid: i32, signal: &str) {
    Run::tool("bash").args(["-c", &format!("kill -{signal} {pid}")]).finish().assert_status(0);
}

#[test]
fn the_demo_names_the_lines_of_its_bugs() {
    let outcome = Run::rtsan_run().arg("--demo").finish();
    outcome.assert_status(43).assert_reports("malloc").assert_reports("write");
    let source = fs::read_to_string(repository().join("cli/examples/demo.rs")).unwrap();
    for bug in ["self.log.write_all", "self.voices.push", "vec![0.0"] {
        let line = source.lines().position(|line| line.contains(bug)).unwrap() + 1;
        outcome.assert_stderr_matches(&format!(r"SUMMARY: .*demo\.rs:{line}\b"));
    }
}
