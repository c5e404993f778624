//! Where output files may go.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use rtsan_tests::Scratch;

use crate::{Program, read_json, rtsan_run};

#[test]
fn a_path_that_cannot_be_written_is_an_error_before_the_program_starts() {
    let scratch = Scratch::new();
    scratch.write("folder/file", "");
    for (flags, cause) in [
        ("--json missing/run.json", "--json missing/run.json: No such file"),
        ("--html folder", "--html folder: is a directory"),
        ("--html new/", "--html new/: is a directory"),
        ("--sarif folder/file/run", "Not a directory"),
        ("--write-suppressions /proc/rules", "--write-suppressions /proc/rules: "),
        ("--json same --html folder/../same", "are the same file"),
    ] {
        let outcome = rtsan_run(&scratch, &format!("{flags} echo started"));
        outcome.assert_status(125).assert_stdout("").assert_stderr_has(cause);
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
}

#[test]
fn a_program_is_not_overwritten_when_the_files_name_was_forgotten() {
    let synth = Program::new("synth");
    let scratch = &synth.scratch;
    scratch.write("library.so", fs::read(&synth.path).unwrap());
    scratch.write("script", "#!/bin/sh\n");
    let bare = scratch.write("bare-script", "true\n");
    fs::set_permissions(bare, Permissions::from_mode(0o755)).unwrap();
    symlink("synth", scratch.join("link")).unwrap();
    for name in ["synth", "library.so", "script", "bare-script", "link"] {
        let before = fs::read(scratch.join(name)).unwrap();
        for flag in ["--json", "--html", "--sarif", "--write-suppressions"] {
            let outcome = rtsan_run(scratch, &format!("{flag} {name} echo started"));
            outcome.assert_status(125).assert_stdout("").assert_stderr_has("name missing?");
        }
        assert!(fs::read(scratch.join(name)).unwrap() == before, "{name}");
    }
}

#[test]
fn a_file_is_replaced_whole_at_the_end_and_keeps_its_mode_and_its_symlink() {
    let scratch = Scratch::new();
    let file = scratch.write("kept/run.json", "old");
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    fs::hard_link(&file, scratch.join("open-elsewhere")).unwrap();
    symlink("kept/run.json", scratch.join("link")).unwrap();

    rtsan_run(&scratch, "--json link cat link").assert_status(44).assert_stdout("old");
    assert_eq!(read_json(&scratch, "kept/run.json")["status"], 44);
    assert_eq!(scratch.read("open-elsewhere"), "old");
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(scratch.join("kept")).unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_written_at_the_end_fails_the_run() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.join("out")).unwrap();
    let outcome = rtsan_run(&scratch, "--allow-empty --json out/run --html page rmdir out");
    outcome.assert_status(125).assert_stderr_has("cannot write --json out/run");
    assert!(scratch.read("page").contains("</html>"));
}

#[test]
fn streams_and_pipes_are_written_in_place() {
    let program = Program::new("synth");
    for script in [
        r#""$1" --json /dev/stdout echo first"#,
        r#""$1" --json - echo first | cat"#,
        r#""$1" --json >(cat) echo first; wait $!"#,
        r#"mkfifo pipe; cat pipe & "$1" --json pipe echo first; wait"#,
    ] {
        program.shell(script).finish().assert_stdout_has("first\n{\"format\":\"rtsan\"");
    }
}
