//! Builds what `rtsan-run` carries inside itself: the runtime and the demo.
//!
//! It also puts the two libraries beside `rtsan-run`, so that one build of the runtime serves both.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rtsan_build::{Purpose, SHARED_LIBRARY, STATIC_LIBRARY, variable};

const DEMO_SOURCE: &str = "examples/demo.rs";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={DEMO_SOURCE}");
    // Clippy makes no binary, and `src/embedded.rs` asks it for no files.
    if cfg!(clippy) {
        return Ok(());
    }
    // Cargo runs this script again if a watched file is newer than the script's last start.
    let before_start = SystemTime::now() - Duration::from_secs(10);
    let runtime = rtsan_build::runtime(Purpose::Embed)?;
    for name in [SHARED_LIBRARY, STATIC_LIBRARY] {
        put_beside_program(&runtime, name, before_start)
            .with_context(|| format!("cannot put {name} beside rtsan-run"))?;
    }
    export("SHARED_LIBRARY", &runtime.join(SHARED_LIBRARY))?;
    export("STATIC_LIBRARY", &runtime.join(STATIC_LIBRARY))?;
    export("DEMO", &build_demo()?)
}

/// Copies a library to a folder such as `target/release`, and again whenever it is changed there.
fn put_beside_program(runtime: &Path, name: &str, modified: SystemTime) -> Result<()> {
    // Cargo names only this script's own folder, which is somewhere under `PROFILE/build`.
    let out = PathBuf::from(variable("OUT_DIR")?);
    let Some(scripts) = out.ancestors().find(|folder| folder.ends_with("build")) else {
        return Ok(());
    };
    let (unfinished, path) = (out.join(name), scripts.with_file_name(name));
    println!("cargo::rerun-if-changed={}", path.display());
    if fs::read(&path).ok() != Some(fs::read(runtime.join(name))?) {
        fs::copy(runtime.join(name), &unfinished)?;
        fs::File::open(&unfinished)?.set_modified(modified)?;
        // Writing in place would crash the programs that have the old library loaded.
        fs::rename(unfinished, &path)?;
    }
    Ok(())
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
