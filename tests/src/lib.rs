//! Builds the product, compiles programs against it, runs them and checks what they did.
//!
//! ```no_run
//! use rtsan_tests::{Compiler, Run, Scratch, fixture};
//!
//! let scratch = Scratch::new();
//! let program = scratch.compile(fixture("synth/voice.c")).with(Compiler::Gcc).executable("voice");
//! Run::wrapped(["--halt"], &program).finish().assert_status(43).assert_reported(["malloc"]);
//! ```
//!
//! Everything here panics on failure, with all that is needed to see why.

mod compile;
mod outcome;
mod paths;
mod run;
mod scratch;
mod server;

pub use compile::{Compile, Compiler, LINKERS, Runtime, processor};
pub use outcome::Outcome;
pub use paths::{
    device_node, fixture, release, repository, rtsan_run, shared_library, static_library, venv,
};
pub use run::{Run, Running};
pub use scratch::Scratch;
pub use server::{Server, isolated};

/// Cargo finds no suite by itself, so one that the manifest omits would never run.
#[test]
fn the_manifest_lists_every_suite() {
    let manifest = include_str!("../Cargo.toml");
    for entry in repository().join("tests/suites").read_dir().unwrap() {
        let path = format!("suites/{}", entry.unwrap().file_name().display());
        let is_listed = |ending| manifest.contains(&format!("\"{path}{ending}\""));
        assert!(is_listed("") || is_listed("/main.rs"), "add {path} to tests/Cargo.toml");
    }
}
