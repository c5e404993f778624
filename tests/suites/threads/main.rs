//! Whole threads as contexts. The tests of scheduling need the right to use `SCHED_FIFO`, which
//! `scripts/check` obtains.

mod devices;
mod programs;
mod rule;
mod workers;

use std::path::PathBuf;

use rtsan_tests::{Runtime, Scratch, fixture};

/// Builds a fixture that knows nothing of us.
fn build(scratch: &Scratch, source: &str, flags: &[&str]) -> PathBuf {
    let compile = scratch.compile(fixture("threads").join(source)).runtime(Runtime::None);
    compile.link(["-pthread"]).link(flags).executable("program")
}
