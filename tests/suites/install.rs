//! The SDK, and each way to install `rtsan-run`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rtsan_tests::{Run, Scratch, repository};

const SDK: [&str; 10] = [
    "include/rtsan.h",
    "lib/cmake/rtsan/rtsanConfig.cmake",
    "lib/cmake/rtsan/rtsanConfigVersion.cmake",
    "lib/librtsan.a",
    "lib/librtsan.so",
    "lib/pkgconfig/rtsan.pc",
    "share/bash-completion/completions/rtsan-run",
    "share/fish/vendor_completions.d/rtsan-run.fish",
    "share/man/man1/rtsan-run.1",
    "share/zsh/site-functions/_rtsan-run",
];

const ANNOTATED: &str = "#include <rtsan.h>
#include <stdlib.h>
void *volatile kept;
int main(void) { RTSAN_NONBLOCKING_SCOPE; kept = malloc(1); }";

/// Runs a Bash script in the scratch folder, and returns its stdout.
#[track_caller]
fn shell(scratch: &Scratch, script: &str) -> String {
    let run =
        Run::tool("bash").args(["-euo", "pipefail", "-c", script]).current_dir(scratch.path());
    let run = run.env("REPOSITORY", repository()).env("CARGO_TARGET_DIR", scratch.join("target"));
    let outcome = run.env("RTSAN_PREBUILT", "").timeout(Duration::from_secs(3600)).finish();
    outcome.assert_status(0).stdout.clone()
}

/// Commits the working tree, changes and all, to a new repository named `checkout`.
fn check_out(scratch: &Scratch) {
    shell(
        scratch,
        r#"git init --quiet checkout
        git --git-dir=checkout/.git --work-tree="$REPOSITORY" add --all
        git -C checkout -c user.name=test -c user.email=test@localhost commit --quiet -m copy
        git -C checkout reset --quiet --hard"#,
    );
}

fn install_sdk(program: &Path, prefix: &Path) {
    Run::plain(program).arg("--install-sdk").arg(prefix).finish().assert_status(0);
}

/// Uses an installed `rtsan-run` for all that it carries inside itself.
fn assert_works(scratch: &Scratch, program: PathBuf) {
    shell(scratch, "rm -rf checkout target crates");
    let run = || Run::plain(&program).env("TMPDIR", scratch.path());
    run()
        .arg("--demo")
        .finish()
        .assert_status(43)
        .assert_stderr_matches(r"SUMMARY: .*demo\.rs:\d+");
    install_sdk(&program, &scratch.join("sdk"));
    scratch.write("main.c", ANNOTATED);
    shell(scratch, "gcc -g -Isdk/include main.c -o main");
    run().arg(scratch.join("main")).finish().assert_status(43).assert_stderr_has("main.c:4");
}

#[test]
fn the_sdk_builds_programs_with_either_library() {
    let scratch = Scratch::new();
    install_sdk(&rtsan_tests::rtsan_run(), &scratch.join("sdk"));
    let files = shell(&scratch, r"find sdk -type f -perm 644 -printf '%P\n' | LC_ALL=C sort");
    assert_eq!(Vec::from_iter(files.lines()), SDK);
    assert!(shell(&scratch, "readelf -d sdk/lib/librtsan.so").contains("soname: [librtsan.so]"));

    scratch.write("main.c", ANNOTATED);
    shell(
        &scratch,
        "export PKG_CONFIG_PATH=$PWD/sdk/lib/pkgconfig
        gcc main.c $(pkg-config --cflags --libs rtsan) -o shared
        gcc main.c $(pkg-config --cflags rtsan) sdk/lib/librtsan.a -lm -o static",
    );
    for program in ["shared", "static"] {
        Run::plain(scratch.join(program)).finish().assert_status(43).assert_reported(["malloc"]);
    }
}

#[test]
fn the_man_page_and_completions_know_the_flags() {
    let scratch = Scratch::new();
    install_sdk(&rtsan_tests::rtsan_run(), scratch.path());
    let page = shell(&scratch, "groff -man -Tascii -P-cbou share/man/man1/rtsan-run.1");
    for text in ["--duration", "--realtime-thread", "--json", "no real-time code was checked"] {
        assert!(page.contains(text), "no {text} in\n{page}");
    }
    let script = "set +u; source share/bash-completion/completions/rtsan-run
        COMP_WORDS=(rtsan-run --dur) COMP_CWORD=1
        $(complete -p rtsan-run | grep -Po '(?<=-F )\\S+') rtsan-run --dur rtsan-run
        echo \"${COMPREPLY[@]}\"";
    assert_eq!(shell(&scratch, script), "--duration\n");
}

#[test]
fn a_second_install_replaces_files_that_may_be_in_use() {
    let scratch = Scratch::new();
    install_sdk(&rtsan_tests::rtsan_run(), scratch.path());
    let library = scratch.join("lib/librtsan.so");
    let in_use = fs::File::open(&library).unwrap();
    install_sdk(&rtsan_tests::rtsan_run(), scratch.path());
    assert_ne!(in_use.metadata().unwrap().ino(), library.metadata().unwrap().ino());
}

#[test]
fn a_prefix_that_cannot_be_written_is_named() {
    let scratch = Scratch::new();
    let outcome = Run::rtsan_run().arg("--install-sdk").arg(scratch.write("file", "")).finish();
    outcome.assert_status(125).assert_stderr_matches("cannot write .*/file/lib/librtsan.so: ");
}

#[test]
fn the_build_package_carries_every_file_of_the_runtime() {
    let names = |folder| -> Vec<_> {
        let entries = repository().join(folder).read_dir().unwrap();
        entries.map(|entry| entry.unwrap().file_name()).collect()
    };
    let carried = names("builder/sources/interceptors");
    for name in names("interceptors")
        .into_iter()
        .filter(|name| name != "Cargo.toml" && name != "clippy.toml")
    {
        assert!(carried.contains(&name), "link {name:?} into builder/sources/interceptors");
    }
}

#[test]
#[ignore = "builds everything from nothing"]
fn one_build_compiles_the_runtime_once_and_leaves_all_three_files() {
    let scratch = Scratch::new();
    check_out(&scratch);
    let script = r#"cd checkout
        host=$(rustc --print host-tuple)
        build() { cargo build --locked --release --target "$host" -vv 2>&1 | grep -F 'Compiling rtsan-' || true; }
        build | grep -cF rtsan-interceptors
        build | wc -l
        rm "../target/$host/release/librtsan.so"
        build >/dev/null
        cd "../target/$host/release" && ls librtsan.a librtsan.so rtsan-run"#;
    assert_eq!(shell(&scratch, script), "1\n0\nlibrtsan.a\nlibrtsan.so\nrtsan-run\n");
}

#[test]
#[ignore = "builds everything from nothing"]
fn cargo_installs_from_git() {
    let scratch = Scratch::new();
    check_out(&scratch);
    shell(&scratch, r#"cargo install --locked --git "file://$PWD/checkout" --root root rtsan-run"#);
    assert_works(&scratch, scratch.join("root/bin/rtsan-run"));
}

#[test]
#[ignore = "builds everything from nothing"]
fn cargo_installs_from_the_packaged_crates() {
    let scratch = Scratch::new();
    check_out(&scratch);
    shell(
        &scratch,
        r#"(cd checkout && cargo package --locked --workspace --no-verify \
            --exclude 'rtsan-*tests' --exclude rtsan-bench)
        rm -rf checkout
        mkdir crates
        echo '[patch.crates-io]' >patches.toml
        for crate in target/package/*.crate; do
            name=$(basename "${crate%-*}")
            mkdir "crates/$name"
            tar xf "$crate" -C "crates/$name" --strip-components=1
            echo "$name.path = '$PWD/crates/$name'" >>patches.toml
        done
        cargo install --config "$PWD/patches.toml" --path crates/rtsan-run --root root"#,
    );
    assert_works(&scratch, scratch.join("root/bin/rtsan-run"));
}

#[test]
#[ignore = "builds everything from nothing"]
fn the_release_archive_is_a_whole_prefix() {
    let scratch = Scratch::new();
    check_out(&scratch);
    shell(
        &scratch,
        r#"archive=$(checkout/scripts/release dist)
        (cd dist && sha256sum --check ./*.sha256)
        mkdir root
        tar xf "$archive" -C root --strip-components=1"#,
    );
    for file in SDK.into_iter().chain(["share/doc/rtsan/LICENSE-MIT"]) {
        assert!(scratch.join("root").join(file).is_file(), "the archive lacks {file}");
    }
    assert_works(&scratch, scratch.join("root/bin/rtsan-run"));
}
