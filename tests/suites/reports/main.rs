//! What `rtsan-run` makes of the findings: live reports, the summary, the status and the files.

mod baseline;
mod blame;
mod ci;
mod html;
mod json;
mod paths;
mod robustness;
mod sarif;
mod stripped;
mod summary;

use std::path::{Path, PathBuf};

use rtsan_tests::{Compile, Outcome, Run, Runtime, Scratch, fixture, repository};
use serde_json::Value;

/// With the header alone, so that `rtsan-run` brings the runtime.
fn compile(scratch: &Scratch, source: &Path) -> Compile {
    let include = repository().join("bindings/c/include");
    scratch.compile(source).runtime(Runtime::None).flags([Path::new("-I"), &include])
}

/// A scratch folder that holds `tests/fixtures/reports/NAME.c`, built.
struct Program {
    scratch: Scratch,
    path: PathBuf,
}

impl Program {
    fn new(name: &str) -> Self {
        let scratch = Scratch::new();
        let path = compile(&scratch, &fixture(format!("reports/{name}.c"))).executable(name);
        Self { scratch, path }
    }

    /// `flags` and `arguments` are split at spaces.
    fn command(&self, flags: &str, arguments: &str) -> Run {
        let run = Run::wrapped(flags.split_whitespace(), &self.path);
        run.args(arguments.split_whitespace()).current_dir(self.scratch.path())
    }

    fn run(&self, flags: &str, arguments: &str) -> Outcome {
        self.command(flags, arguments).finish()
    }

    /// A bash `script` in which `$1` is `rtsan-run` and `$2` is the program.
    fn shell(&self, script: &str) -> Run {
        let run = Run::tool("bash").args(["-c", script, "bash"]).arg(rtsan_tests::rtsan_run());
        run.arg(&self.path).current_dir(self.scratch.path())
    }
}

/// `rtsan-run` in `scratch`, with `arguments` split at spaces.
fn rtsan_run(scratch: &Scratch, arguments: &str) -> Outcome {
    Run::rtsan_run().args(arguments.split_whitespace()).current_dir(scratch.path()).finish()
}

/// Written by version 1, with names that try to be markup. Never edit it: it must always open.
fn sample() -> String {
    std::fs::read_to_string(fixture("reports/version-1.json")).unwrap()
}

fn synth_source() -> String {
    std::fs::read_to_string(fixture("reports/synth.c")).unwrap()
}

fn read_json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_str(&scratch.read(name)).unwrap()
}
