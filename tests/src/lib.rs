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
pub use paths::{fixture, release, repository, rtsan_run, shared_library, static_library, venv};
pub use run::{Run, Running};
pub use scratch::Scratch;
pub use server::{Server, isolated};
