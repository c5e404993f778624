//! The installed SDK, as CMake and pkg-config find it.

use std::fs;
use std::path::{Path, PathBuf};

use rtsan_tests::{Run, Runtime, Scratch, fixture, release, repository};

fn example() -> PathBuf {
    repository().join("bindings/c/examples/cmake")
}

/// Installs the SDK and then moves it, as unpacking an archive would.
fn install(scratch: &Scratch) -> PathBuf {
    let (first, prefix) = (scratch.join("first"), scratch.join("moved"));
    Run::rtsan_run().arg("--install-sdk").arg(&first).finish().assert_status(0);
    fs::rename(first, &prefix).unwrap();
    prefix
}

fn build(scratch: &Scratch, project: &Path) -> PathBuf {
    let build = scratch.join("build");
    Run::tool("cmake")
        .env("CMAKE_PREFIX_PATH", install(scratch))
        .env("CFLAGS", "-g -Wall -Wextra -Werror")
        .env("CXXFLAGS", "-g -Wall -Wextra -Werror")
        .arg(format!("-DCMAKE_PROGRAM_PATH={}", release().display()))
        .args([Path::new("-S"), project, Path::new("-B"), &build])
        .finish()
        .assert_status(0);
    Run::tool("cmake").arg("--build").arg(&build).finish().assert_status(0);
    build
}

#[test]
fn the_example_runs_its_tests_under_the_sanitizer() {
    let scratch = Scratch::new();
    let build = build(&scratch, &example());
    Run::tool("ctest")
        .arg("--output-on-failure")
        .current_dir(&build)
        .finish()
        .assert_status(0)
        .assert_stdout_has("0 tests failed out of 2");
    let play = build.join("play");
    Run::plain(&play).arg("unloaded").finish().assert_clean();
    let outcome = Run::wrapped([], &play).arg("unloaded").finish();
    outcome.assert_status(43).assert_reported(["synth_load", "calloc"]);
}

#[test]
fn a_host_that_links_either_library_checks_its_plugins() {
    let scratch = Scratch::new();
    let build = build(&scratch, &fixture("cmake"));
    for host in ["host_shared", "host_static"] {
        let outcome = Run::plain(build.join(host)).arg(build.join("libplugin.so")).finish();
        outcome.assert_status(43).assert_reported(["malloc"]);
    }
}

#[test]
fn pkg_config_gives_all_that_a_program_needs() {
    let scratch = Scratch::new();
    let flags = Run::tool("pkg-config")
        .env("PKG_CONFIG_PATH", install(&scratch).join("lib/pkgconfig"))
        .args(["--cflags", "--libs", "rtsan"])
        .finish();
    let play = scratch
        .compile(example().join("play.c"))
        .input(example().join("synth.c"))
        .runtime(Runtime::None)
        .link(flags.assert_status(0).stdout.split_whitespace())
        .executable("play");
    Run::plain(&play).finish().assert_clean();
    Run::plain(&play).arg("unloaded").finish().assert_status(43).assert_reported(["synth_load"]);
}
