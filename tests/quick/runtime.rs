//! Makes plain `cargo test` run the tests of the runtime that need only GCC, and no root.
//!
//! Their packages cannot be default members of the workspace. `cargo build` would then compile the
//! runtime a second time, and `cargo test` would need every tool in `scripts/packages.txt`.

use std::env;
use std::process::{Command, ExitCode};

const SELECTIONS: [&str; 2] = [
    "--package rtsan-interceptors --",
    "--package rtsan-tests --test c_tests --test libc_table -- --skip ::clang::",
];

fn main() -> ExitCode {
    let mut verdict = ExitCode::SUCCESS;
    for selection in SELECTIONS {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["test", "--no-fail-fast"]).args(selection.split(' '));
        if !cargo.args(env::args_os().skip(1)).status().expect("cannot start Cargo").success() {
            verdict = ExitCode::FAILURE;
        }
    }
    verdict
}
