//! Builds `librtsan.so` and `librtsan.a` from a build script.
//!
//! Stable Cargo cannot give one package another's `cdylib` or `staticlib`, so this runs a second
//! Cargo on the runtime's sources, which this package carries.
//!
//! ```no_run
//! let folder = rtsan_build::runtime(rtsan_build::Purpose::LinkIntoRust)?;
//! println!("cargo::rustc-link-search=native={}", folder.display());
//! # anyhow::Ok(())
//! ```

mod archive;
mod workspace;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

pub const SHARED_LIBRARY: &str = "librtsan.so";
pub const STATIC_LIBRARY: &str = "librtsan.a";
/// Names a folder whose libraries are used as they are.
const PREBUILT_VARIABLE: &str = "RTSAN_PREBUILT";
/// The settings of the release profile that the second Cargo takes from the environment.
const PROFILE_SETTINGS: [&str; 6] =
    ["LTO", "OPT_LEVEL", "CODEGEN_UNITS", "INCREMENTAL", "DEBUG", "STRIP"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A debug build gets a runtime without link-time optimization, which is quicker to build.
    Embed,
    /// Always as in a release, since it is the program that is being debugged.
    LinkIntoRust,
}

/// The folder that holds both libraries, up to date and for the target being built. The static
/// one links beside any other Rust code.
pub fn runtime(purpose: Purpose) -> Result<PathBuf> {
    let target = variable("TARGET")?;
    let supported = ["x86_64-", "aarch64-"].iter().any(|start| target.starts_with(start));
    ensure!(
        supported && target.ends_with("-linux-gnu"),
        "rtsan needs Linux with glibc on x86-64 or aarch64, not {target}"
    );
    println!("cargo::rerun-if-env-changed={PREBUILT_VARIABLE}");
    let prebuilt = env::var_os(PREBUILT_VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from);
    let folder = match &prebuilt {
        Some(folder) => folder.clone(),
        None => build(purpose, &target)?,
    };
    ensure!(folder.is_absolute(), "{PREBUILT_VARIABLE} must be an absolute path");
    for (name, magic) in [(SHARED_LIBRARY, &b"\x7fELF"[..]), (STATIC_LIBRARY, b"!<arch>\n")] {
        let path = folder.join(name);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let whole = bytes.starts_with(magic) && bytes.len() > magic.len();
        ensure!(whole, "{} is not a library", path.display());
        if prebuilt.is_some() {
            watch(&path);
        }
    }

    let finished = Path::new(&variable("OUT_DIR")?).join("rtsan-libraries");
    if finished.exists() {
        fs::remove_dir_all(&finished)?;
    }
    fs::create_dir(&finished)?;
    fs::copy(folder.join(SHARED_LIBRARY), finished.join(SHARED_LIBRARY))?;
    archive::seal(&folder, &finished).with_context(|| format!("cannot seal {STATIC_LIBRARY}"))?;
    Ok(finished)
}

/// The flags that the outer build gives rustc for its target, less those that instrument code:
/// such code would call its own runtime from inside an interceptor.
pub fn rustc_flags() -> Vec<String> {
    let encoded = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut flags: Vec<String> = Vec::new();
    for flag in encoded.split('\x1f').filter(|flag| !flag.is_empty()) {
        let setting = flag.trim_start_matches("-C").trim_start_matches("-Z");
        let instruments = ["sanitizer", "instrument-", "profile-generate"];
        if instruments.iter().any(|name| setting.starts_with(name)) {
            flags.pop_if(|last| last == "-C" || last == "-Z");
        } else {
            flags.push(flag.into());
        }
    }
    flags.extend(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    flags
}

/// A variable that Cargo gives every build script.
pub fn variable(name: &str) -> Result<String> {
    env::var(name).with_context(|| format!("cannot read {name}"))
}

/// Runs a compiler or another tool to its end.
pub fn run(command: &mut Command) -> Result<()> {
    // A build script's stdout is for instructions to Cargo.
    let status = command.stdout(io::stderr()).status();
    let status = status.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "{:?} failed: {status}", command.get_program());
    Ok(())
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn build(purpose: Purpose, target: &str) -> Result<PathBuf> {
    let out = PathBuf::from(variable("OUT_DIR")?);
    let (root, products) = (out.join("rtsan-sources"), out.join("rtsan-target"));
    workspace::lay_out(&root).context("cannot lay out the runtime's sources")?;
    let program = variable("CARGO")?;
    let cargo = |action: &str| {
        let mut command = Command::new(&program);
        command.args([action, "--target", target, "--manifest-path"]).arg(root.join("Cargo.toml"));
        // These describe the outer package, and the wrapper is Clippy.
        let outer = |name: &OsString| {
            let starts = ["CARGO_FEATURE_", "CARGO_CFG_", "RUSTC_WORKSPACE_WRAPPER"];
            starts.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        };
        for name in env::vars_os().map(|(name, _)| name).filter(outer) {
            command.env_remove(name);
        }
        // The outer Cargo holds the lock on its own folders.
        command.env("CARGO_TARGET_DIR", &products).env("CARGO_BUILD_BUILD_DIR", &products);
        command.env("CARGO_ENCODED_RUSTFLAGS", rustc_flags().join("\x1f"));
        command
    };

    // This touches the network only for crates that are not here yet. An offline or vendored
    // build may have other versions than the locked ones, and those will do.
    if run(&mut cargo("fetch")).is_err() {
        fs::remove_file(root.join("Cargo.lock"))?;
    }

    let mut command = cargo("build");
    command.args(["--offline", "--release", "--package", "rtsan-interceptors"]);
    let setting = |name| format!("CARGO_PROFILE_RELEASE_{name}");
    for name in PROFILE_SETTINGS {
        println!("cargo::rerun-if-env-changed={}", setting(name));
    }
    if purpose == Purpose::Embed && variable("PROFILE")? == "debug" {
        let quick = [("LTO", "off"), ("CODEGEN_UNITS", "16")];
        command.envs(quick.map(|(name, value)| (setting(name), value)));
    }
    run(&mut command).context("cannot build the runtime")?;
    Ok(products.join(target).join("release"))
}
