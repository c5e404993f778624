//! What cannot be run or checked gets one line that says why, and its own status.

use std::fs;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};

use rtsan_tests::{Compiler, Run, Runtime, Scratch, rtsan_run};
use rustix::process::geteuid;

use crate::{shell, subject, with_mode};

const NOBODY: u32 = 65534;

fn empty_program(scratch: &Scratch, name: &str, flags: &[&str]) -> PathBuf {
    let source = scratch.write("empty.c", "int main(void) { return 0; }");
    scratch.compile(source).with(Compiler::Gcc).runtime(Runtime::None).link(flags).executable(name)
}

#[track_caller]
fn assert_refused(program: &Path, reason: &str) {
    let outcome = Run::wrapped(["--allow-empty"], program).finish();
    let line = format!("rtsan-run: cannot check {}: {reason}\n", program.display());
    outcome.assert_status(125).assert(outcome.stderr == line, line);
}

#[test]
fn statuses_are_those_of_env() {
    let scratch = Scratch::new();
    let text = scratch.write("text", "");
    let orphan = with_mode(scratch.write("orphan", "#!/missing\n"), 0o755);
    let programs = [Path::new("no-such-command"), Path::new(""), Path::new("text")];
    for program in programs.into_iter().chain([scratch.path(), &text, &text.join("x"), &orphan]) {
        let run = |run: Run| run.arg(program).env("PATH", scratch.path()).finish();
        let outcome = run(Run::rtsan_run());
        outcome.assert_status(run(Run::tool("/usr/bin/env")).status);
        outcome.assert_stderr_matches(r"\Artsan-run: cannot run `.*`: .*\n\z");
        assert_eq!(outcome.stderr.contains("interpreter"), program == orphan, "{outcome}");
    }
}

#[test]
fn a_folder_or_a_program_that_is_not_in_the_path_gets_a_hint() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.join("artefacts")).unwrap();
    with_mode(scratch.write("synth", "#!/bin/sh\n"), 0o755);
    for (command, status, hint) in [
        ("artefacts", 127, "put --plugin before it"),
        ("./artefacts", 126, "put --plugin before it"),
        ("synth", 127, "write `./synth`"),
    ] {
        let run = Run::rtsan_run().arg(command).current_dir(scratch.path());
        run.finish().assert_status(status).assert_stderr_has(hint);
    }
}

#[test]
fn a_usage_error_is_our_own_failure() {
    let lines: [&[&str]; 6] = [
        &[],
        &["--halt"],
        &["--no-such-flag", "true"],
        &["--duration", "soon", "true"],
        &["--allow", "everything", "true"],
        &["--demo", "true"],
    ];
    for line in lines {
        Run::rtsan_run().args(line).finish().assert_status(125).assert_stdout("");
    }
    Run::rtsan_run()
        .arg("--help")
        .finish()
        .assert_status(0)
        .assert_stdout_has("--realtime <SYMBOL>");
    Run::rtsan_run().arg("--version").finish().assert_status(0).assert_stdout_has("rtsan-run 0.");
}

#[test]
fn a_static_program_is_refused_even_as_an_interpreter() {
    let scratch = Scratch::new();
    let pie = empty_program(&scratch, "pie", &["-static-pie"]);
    assert_refused(&pie, "it is statically linked (static-pie)");
    let program = empty_program(&scratch, "static", &["-static"]);
    assert_refused(&program, "it is statically linked");

    let script = |name, interpreter: &Path| {
        with_mode(scratch.write(name, format!("#! {} -x\n", interpreter.display())), 0o755)
    };
    let reason = format!("its interpreter {} is statically linked", program.display());
    assert_refused(&script("outer", &script("inner", &program)), &reason);

    let by_name = Run::wrapped([], "static").env("PATH", "/missing:").current_dir(scratch.path());
    by_name.finish().assert_status(125).assert_stderr_has("statically linked");
}

#[test]
fn a_program_for_another_machine_or_libc_is_refused() {
    let scratch = Scratch::new();
    let source = scratch.write("start.c", "void _start(void) {}");
    for (target, reason) in [
        ("i686-linux-gnu", "it is a 32-bit program"),
        ("riscv64-linux-gnu", "it is built for another processor"),
    ] {
        let flags = ["-target", target, "-nostdlib", "-fuse-ld=lld"];
        let compile = scratch.compile(&source).runtime(Runtime::None).flags(flags);
        assert_refused(&compile.executable(target), reason);
    }
    let musl = empty_program(&scratch, "musl", &["-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1"]);
    assert_refused(&musl, "it uses musl, not glibc");
    let loader =
        format!("-Wl,--dynamic-linker={}", empty_program(&scratch, "ld", &["-static"]).display());
    assert_refused(
        &empty_program(&scratch, "other", &[&loader]),
        "it uses a C library other than glibc",
    );
}

#[test]
fn glibcs_loader_is_accepted_by_hand_and_under_any_name() {
    let scratch = Scratch::new();
    subject(&scratch);
    let script = r#"cp "$(ldd ./subject | grep -o '/[^ ]*/ld-linux[^ ]*')" loader
        "$RUN" ./loader ./subject"#;
    shell(&scratch, script).finish().assert_status(43).assert_stderr_has("subject.c:");
    let loader = format!("-Wl,--dynamic-linker={}", scratch.join("loader").display());
    let program = empty_program(&scratch, "renamed", &[&loader]);
    Run::wrapped(["--allow-empty"], program).finish().assert_status(0);
}

#[test]
fn damaged_headers_get_a_plain_answer() {
    let scratch = Scratch::new();
    let whole = fs::read(empty_program(&scratch, "pie", &["-static-pie"])).unwrap();
    // The place, size and number of the program headers, and the first of them.
    for at in (32..40).chain(54..58).chain(64..120) {
        let mut bytes = whole[..4096].to_vec();
        bytes[at] = 0xff;
        let program = with_mode(scratch.write(format!("damaged{at}"), bytes), 0o755);
        let run = |run: Run| run.arg(&program).current_dir(scratch.path()).finish();
        let outcome = run(Run::rtsan_run());
        if outcome.status == 125 {
            outcome.assert_stderr_matches(r"\Artsan-run: cannot check .*\n\z");
        } else {
            // The kernel refuses the file, so it goes to the shell.
            outcome.assert_stderr_has("rtsan-run: nothing was checked");
            outcome.assert_status(run(Run::tool("env")).status);
        }
    }
}

#[test]
fn privileges_are_refused_only_if_they_change_something() {
    let scratch = Scratch::new();
    let own = with_mode(empty_program(&scratch, "own", &[]), 0o6755);
    Run::wrapped(["--allow-empty"], &own).finish().assert_status(0);
    if !geteuid().is_root() {
        return assert_refused(
            Path::new("/usr/bin/su"),
            "it is setuid, so the loader ignores LD_PRELOAD",
        );
    }

    for (name, mode) in [("setuid", 0o4755), ("setgid", 0o2755)] {
        let program = empty_program(&scratch, name, &[]);
        chown(&program, Some(NOBODY), Some(NOBODY)).unwrap();
        let program = with_mode(program, mode);
        assert_refused(&program, &format!("it is {name}, so the loader ignores LD_PRELOAD"));
        let script = format!(r#"setpriv --no-new-privs "$RUN" --allow-empty ./{name}"#);
        shell(&scratch, &script).finish().assert_status(0);
    }

    empty_program(&scratch, "capable", &[]);
    with_mode(scratch.path().into(), 0o755);
    Run::tool("cp").arg(rtsan_run()).arg(scratch.path()).finish().assert_status(0);
    let script = "setcap cap_sys_nice+ep capable && ./rtsan-run --allow-empty ./capable &&
        setpriv --reuid=65534 ./rtsan-run ./capable";
    shell(&scratch, script).finish().assert_status(125).assert_stderr_has("file capabilities");
}

#[test]
fn a_pid_namespace_needs_its_own_proc() {
    let scratch = Scratch::new();
    subject(&scratch);
    let run = |flag| {
        let script = format!(r#"unshare --map-root-user --pid --fork {flag} "$RUN" ./subject"#);
        shell(&scratch, &script).finish()
    };
    run("--mount-proc").assert_status(43).assert_reported(["malloc"]);
    run("").assert_status(125).assert_stderr_has("another PID namespace");
}
