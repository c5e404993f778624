//! Where the repository and the product are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is in the repository")
}

/// A file or folder under `tests/fixtures/`.
pub fn fixture(path: impl AsRef<Path>) -> PathBuf {
    repository().join("tests/fixtures").join(path)
}

/// A program from `scripts/python-packages.txt`, where `scripts/check` installs it.
pub fn venv(program: &str) -> PathBuf {
    repository().join("target/venv/bin").join(program)
}

/// A character device that leads nowhere. Only root can make one, so `scripts/check` does.
pub fn device_node(major: u32, minor: u32) -> PathBuf {
    let node = repository().join(format!("target/devices/{major}-{minor}"));
    if !node.exists() {
        fs::create_dir_all(node.parent().expect("it is in a folder")).expect("cannot create it");
        mknodat(CWD, &node, FileType::CharacterDevice, Mode::empty(), makedev(major, minor))
            .unwrap_or_else(|error| panic!("scripts/check must make {}: {error}", node.display()));
    }
    node
}

/// The folder of release artifacts, which the first call brings up to date.
///
/// `RTSAN_TEST_RELEASE` names a folder to use as it is.
pub fn release() -> &'static Path {
    static BUILT: LazyLock<Result<PathBuf, String>> = LazyLock::new(build);
    BUILT.as_ref().unwrap_or_else(|log| panic!("`cargo build --release` failed:\n{log}"))
}

pub fn shared_library() -> PathBuf {
    release().join("librtsan.so")
}

pub fn static_library() -> PathBuf {
    release().join("librtsan.a")
}

pub fn rtsan_run() -> PathBuf {
    release().join("rtsan-run")
}

fn build() -> Result<PathBuf, String> {
    if let Some(folder) = env::var_os("RTSAN_TEST_RELEASE") {
        return Ok(repository().join(folder));
    }
    let target = repository().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let output = Command::new(env!("CARGO"))
        .args(["build", "--release", "--target-dir"])
        .arg(&target)
        .current_dir(repository())
        .output()
        .map_err(|error| error.to_string())?;
    if output.status.success() {
        Ok(target.join("release"))
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}
