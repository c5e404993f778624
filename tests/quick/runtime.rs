//! Makes plain `cargo test` run the tests of the runtime that need only GCC, and no root.
//!
//! Their packages cannot be default members of the workspace. `cargo build` would then compile the
//! runtime a second time, and `cargo test` would need every tool in `scripts/packages.txt`.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

const SELECTIONS: [&str; 2] = [
    "--package rtsan-interceptors --",
    "--package rtsan-tests --test c_tests --test imports --test libc_table -- --skip ::clang::",
];

fn main() -> ExitCode {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let target = repository.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let cargo = |action| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.arg(action).arg("--target-dir").arg(&target).current_dir(&repository);
        cargo
    };
    let succeeds = |cargo: &mut Command| cargo.status().expect("cannot start Cargo").success();

    // The debug build has an optimized runtime, which `cargo test` has compiled already.
    if !succeeds(&mut cargo("build")) {
        return ExitCode::FAILURE;
    }
    let passed = SELECTIONS.map(|selection| {
        let mut test = cargo("test");
        test.arg("--no-fail-fast").args(selection.split(' ')).args(env::args_os().skip(1));
        succeeds(test.env("RTSAN_TEST_RELEASE", target.join("debug")))
    });
    if passed.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
