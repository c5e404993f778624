//! Where the library is put, and how it gets into the program.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rtsan_tests::{Compiler, Run, Runtime, Scratch, fixture, rtsan_run, shared_library};
use rustix::process::geteuid;

use crate::{shell, subject, with_mode};

/// Checks the subject with this temporary folder, and returns the library that was preloaded.
#[track_caller]
fn library_with(temporary: &Path, program: &Path) -> PathBuf {
    let run = Run::wrapped([], "sh").args(["-c", r#"printf %s "$LD_PRELOAD"; exec "$0""#]);
    let outcome = run.arg(program).env("TMPDIR", temporary).finish();
    outcome.assert_status(43).assert_reported(["malloc"]).assert_stderr_lacks("ld.so");
    outcome.stdout.into()
}

fn folder(scratch: &Scratch, name: &str) -> PathBuf {
    fs::create_dir_all(scratch.join(name)).unwrap();
    with_mode(scratch.join(name), 0o755)
}

#[test]
fn the_library_is_written_once_and_mended_if_damaged() {
    let scratch = Scratch::new();
    let (temporary, program) = (folder(&scratch, "été"), subject(&scratch));
    let library = library_with(&temporary, &program);
    assert!(library.starts_with(&temporary) && library.ends_with("librtsan.so"), "{library:?}");
    let first = library.metadata().unwrap();
    assert_eq!(library_with(&temporary, &program).metadata().unwrap().ino(), first.ino());

    fs::write(with_mode(library.clone(), 0o644), "cut short").unwrap();
    assert_eq!(library_with(&temporary, &program).metadata().unwrap().len(), first.len());
    with_mode(library, 0o666);
    assert_eq!(library_with(&temporary, &program).metadata().unwrap().mode() & 0o022, 0);
}

#[test]
fn first_runs_may_race() {
    let scratch = Scratch::new();
    let start = || Run::rtsan_run().arg("--demo").env("TMPDIR", scratch.path()).spawn();
    for running in [(); 6].map(|()| start()) {
        running.finish().assert_status(43);
    }
}

#[test]
fn memory_stands_in_for_a_folder_that_is_unusable_or_unsafe() {
    let scratch = Scratch::new();
    let program = subject(&scratch);
    let ours = format!("rtsan-{}", geteuid().as_raw());
    with_mode(folder(&scratch, "open"), 0o777);
    folder(&scratch, "open/below");
    with_mode(folder(&scratch, &format!("planted/{ours}")), 0o777);
    symlink(folder(&scratch, "elsewhere"), folder(&scratch, "linked").join(ours)).unwrap();
    for name in ["a space", "a:colon", "$ORIGIN"] {
        folder(&scratch, name);
    }
    for name in
        ["a space", "a:colon", "$ORIGIN", "missing", "open", "open/below", "planted", "linked"]
    {
        let library = library_with(&scratch.join(name), &program);
        assert!(library.starts_with("/proc"), "{name}: {library:?}");
    }
}

#[test]
fn the_temporary_folder_may_be_noexec_or_read_only() {
    let scratch = Scratch::new();
    subject(&scratch);
    folder(&scratch, "mounted");
    for option in ["noexec", "ro", "size=4k"] {
        for command in ["./subject", "--demo"] {
            let script = format!(
                r#"unshare --map-root-user --mount sh -c '
                    mount -t tmpfs -o {option} none mounted && TMPDIR=mounted "$RUN" {command}'"#
            );
            shell(&scratch, &script)
                .finish()
                .assert_status(43)
                .assert_stderr_matches(r"SUMMARY: .*(subject\.c|demo\.rs):");
        }
    }
}

#[test]
fn we_and_the_program_may_be_at_any_path() {
    let scratch = Scratch::new();
    let odd = folder(&scratch, "ça va: bien");
    fs::rename(subject(&scratch), odd.join("my synth")).unwrap();
    Run::tool("cp").arg(rtsan_run()).arg(&odd).finish().assert_status(0);
    let outcome = Run::plain(odd.join("rtsan-run")).arg(odd.join("my synth")).finish();
    outcome.assert_status(43).assert_stderr_has("subject.c:");
}

#[test]
fn the_users_preloads_and_options_are_kept() {
    let scratch = Scratch::new();
    let run = Run::wrapped(["--allow-empty"], "printenv").args(["LD_PRELOAD", "RTSAN_OPTIONS"]);
    let outcome = run.env("LD_PRELOAD", "libm.so.6 libdl.so.2").options("verbosity=0").finish();
    outcome.assert_status(0).assert_stdout_has(":libm.so.6:libdl.so.2\nverbosity=0\n");
    Run::wrapped([], subject(&scratch)).options("allow=alloc").finish().assert_clean();
}

#[test]
fn only_our_copy_of_the_runtime_is_loaded() {
    let scratch = Scratch::new();
    let source = scratch.write(
        "maps.c",
        "#include <stdlib.h>\n\
        int main(void) { return system(\"grep -c 'r-xp.*librtsan' /proc/$PPID/maps\"); }",
    );
    let program = scratch.compile(source).flags(["-Wl,--no-as-needed"]).executable("maps");
    let run = Run::wrapped(["--allow-empty"], program).env("LD_PRELOAD", shared_library());
    run.finish().assert_status(0).assert_stdout("1\n");
}

#[test]
fn a_nested_run_reports_once() {
    let scratch = Scratch::new();
    let program = subject(&scratch);
    for temporary in [scratch.path(), Path::new("/missing")] {
        let run = Run::wrapped([], rtsan_run()).arg(&program).env("TMPDIR", temporary);
        run.finish().assert_status(43).assert_reported(["malloc"]);
    }
}

#[test]
fn a_program_with_gccs_address_sanitizer_runs() {
    let scratch = Scratch::new();
    let compile = scratch.compile(fixture("launch/subject.c")).with(Compiler::Gcc);
    let compile = compile.runtime(Runtime::Shared).flags(["-fsanitize=address"]);
    let run = Run::wrapped([], compile.executable("subject")).args(["say", "ran"]);
    let outcome = run.env("ASAN_OPTIONS", "detect_leaks=0").finish();
    outcome.assert_stdout("<ran>\n").assert_status(43).assert_reported(["malloc"]);
}
