//! `--scan` on running programs. The crate in `scan/` tests the machine code of both processors.

mod contexts;
mod outputs;
mod plugins;
mod pointers;

use std::path::{Path, PathBuf};

use rtsan_tests::{Compile, Outcome, Run, Runtime, Scratch, fixture, repository};

const CLEAN: &str = "no blocking call is reachable";

/// With the header alone, so that `rtsan-run` brings the runtime.
fn compile(scratch: &Scratch, name: &str) -> Compile {
    let include = repository().join("bindings/c/include");
    let compile = scratch.compile(fixture("scan").join(name)).runtime(Runtime::None);
    compile.flags([Path::new("-D_GNU_SOURCE"), Path::new("-I"), &include])
}

fn scopes(scratch: &Scratch) -> PathBuf {
    compile(scratch, "scopes.c").flags(["-O2"]).executable("scopes")
}

/// `flags` are split at spaces.
fn scan(flags: &str, program: impl AsRef<Path>) -> Run {
    Run::wrapped(["--scan"].into_iter().chain(flags.split_whitespace()), program.as_ref())
}

/// The summary lists just these reachable calls, each on the line that has its comment.
#[track_caller]
fn assert_reachable(outcome: &Outcome, expected: &[(&str, &str)]) {
    let (mut found, mut source) = (Vec::new(), "");
    for line in outcome.stderr.lines().map(str::trim) {
        if line.starts_with("| ") {
            source = line;
        } else if let Some(call) =
            line.strip_prefix("reachable: ").and_then(|it| it.strip_suffix(", may never happen"))
        {
            let comment = source.rsplit(['*', '/']).map(str::trim).find(|part| !part.is_empty());
            found.push((comment.unwrap_or_default(), call.split(" via ").next().unwrap_or(call)));
        }
    }
    found.sort_unstable();
    outcome.assert(found == expected, format_args!("{expected:?} to be reachable, not {found:?}"));
}
