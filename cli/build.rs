//! Builds what `rtsan-run` carries inside itself: the runtime and the demo.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rtsan_build::{Purpose, SHARED_LIBRARY, STATIC_LIBRARY, variable};

const DEMO_SOURCE: &str = "examples/demo.rs";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={DEMO_SOURCE}");
    // Clippy makes no binary, and `src/embedded.rs` asks it for no files.
    if cfg!(clippy) {
        return Ok(());
    }
    let runtime = rtsan_build::runtime(Purpose::Embed)?;
    export("SHARED_LIBRARY", &runtime.join(SHARED_LIBRARY))?;
    export("STATIC_LIBRARY", &runtime.join(STATIC_LIBRARY))?;
    export("DEMO", &build_demo()?)
}

/// A program of its own keeps its line tables however `rtsan-run` is built or stripped.
fn build_demo() -> Result<PathBuf> {
    let program = Path::new(&variable("OUT_DIR")?).join("rtsan-demo");
    rtsan_build::run(
        Command::new(variable("RUSTC")?)
            .args(rtsan_build::rustc_flags())
            .args(["--edition=2024", "-Cdebuginfo=1", "-Cstrip=none", "-Copt-level=0"])
            .args(["--target", &variable("TARGET")?, DEMO_SOURCE, "-o"])
            .arg(&program),
    )?;
    Ok(program)
}

fn export(name: &str, file: &Path) -> Result<()> {
    let mut digest = DefaultHasher::new();
    digest.write(&fs::read(file)?);
    println!("cargo::rustc-env=EMBEDDED_{name}={}", file.display());
    println!("cargo::rustc-env=EMBEDDED_{name}_DIGEST={:016x}", digest.finish());
    Ok(())
}
