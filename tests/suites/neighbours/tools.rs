//! Sanitizers, debuggers and other preloaded libraries.

use std::ffi::OsStr;

use rtsan_tests::{Compiler, Run, Runtime, Scratch, fixture, rtsan_run, shared_library};

use crate::{GO_ON, VIOLATIONS, assert_checked, both_ways, player, source, stock_host};

/// Both tools must still do their work: the other's is to find `own_finding`.
fn assert_works_with(sanitizer: &str, own_finding: &str) {
    for compiler in Compiler::ALL {
        let scratch = Scratch::new();
        let program = player(&scratch).with(compiler).flags([format!("-fsanitize={sanitizer}")]);
        let program = program.executable(compiler.name());
        for run in both_ways(&program) {
            assert_checked(run, 1);
        }
        for run in both_ways(&program) {
            run.env("OWN_BUGS", "1").finish().assert_stderr_has(own_finding);
        }
    }
}

#[test]
fn address_sanitizer() {
    assert_works_with("address", "SUMMARY: AddressSanitizer: heap-buffer-overflow");
}

#[test]
fn thread_sanitizer() {
    assert_works_with("thread", "ThreadSanitizer: data race");
}

#[test]
fn thread_sanitizer_keeps_track_of_jumps() {
    let scratch = Scratch::new();
    let program = source(&scratch, "crash_guard.c").input(fixture("neighbours/render.c"));
    for run in both_ways(&program.flags(["-fsanitize=thread"]).executable("guard")) {
        assert_checked(run, 1);
    }
}

#[test]
fn undefined_behavior_sanitizer() {
    assert_works_with("undefined", "signed integer overflow");
}

#[test]
fn valgrind() {
    let scratch = Scratch::new();
    let program = player(&scratch).flags(["-gdwarf-4"]).executable("player");
    for run in both_ways("valgrind".as_ref()) {
        let run = run.args(["-q", "--error-exitcode=9"]).arg(&program);
        let run = run.options(format!("{GO_ON} symbolize=false"));
        assert_checked(run, 1).assert_stderr_lacks("Warning");
    }
}

#[test]
fn gdb() {
    let scratch = Scratch::new();
    let program = player(&scratch).executable("player");
    let commands = ["-nx", "-batch", "-return-child-result", "-ex", "run", "--args"];
    for run in both_ways("gdb".as_ref()) {
        assert_checked(run.args(commands).arg(&program), 1);
    }
    assert_checked(Run::tool("gdb").args(commands).arg(rtsan_run()).arg(&program), 1);
}

#[test]
fn another_interposer_before_or_after_us() {
    let scratch = Scratch::new();
    let other = source(&scratch, "interposer.c").runtime(Runtime::None).library("other.so");
    let plugin = source(&scratch, "render.c").library("plugin.so");
    let (ours, program) = (shared_library(), player(&scratch).executable("player"));
    let assert_both_saw = |run: Run, times: usize| {
        let outcome = run.finish();
        // One that comes before us is part of the program, with the calls that it adds.
        let reported = outcome.reported().into_iter().filter(|&name| name != "dlsym");
        outcome.assert(reported.eq(VIOLATIONS.repeat(times)), "one report each").assert_status(43);
        outcome.assert_stdout_has(&format!("saw {times} sleeps and {times} blocks"));
    };
    for order in [[&other, &ours], [&ours, &other]] {
        for run in both_ways(&program) {
            let preload = order.map(|path| path.as_os_str()).join(OsStr::new(":"));
            assert_both_saw(run.arg(&plugin).env("LD_PRELOAD", preload), 2);
        }
    }
    // Here the plugin brings us in, after the other has bound its calls.
    let run = Run::plain(stock_host(&scratch)).arg(&plugin).env("LD_PRELOAD", &other);
    assert_both_saw(run.options(GO_ON), 1);
}

#[test]
fn fakeroot_inside_or_outside() {
    let scratch = Scratch::new();
    let program = player(&scratch).executable("player");
    assert_checked(Run::wrapped([], "fakeroot").arg(&program), 1);
    assert_checked(Run::tool("fakeroot").arg(rtsan_run()).arg(&program), 1);
}

#[test]
fn preloading_does_not_make_a_sanitizer_look_present() {
    let scratch = Scratch::new();
    let probes = source(&scratch, "probes.c").runtime(Runtime::None);
    let plugin = probes.library("plugin.so");
    let host = probes.input(rtsan_tests::fixture("neighbours/host.c"));
    for (flag, answer) in [("-O1", "0000 0000"), ("-fsanitize=undefined", "1111 1111")] {
        let host = host.clone().flags([flag]).executable("host");
        let plain = Run::plain(&host).arg(&plugin).finish();
        plain.assert_stdout_has(answer);
        for run in [Run::preloaded(&host), Run::wrapped(["--allow-empty"], &host)] {
            run.arg(&plugin).finish().assert_stdout(&plain.stdout).assert_status(0);
        }
    }
    let linked = host.runtime(Runtime::Shared).flags(["-Wl,--no-as-needed"]).executable("linked");
    for run in both_ways(&linked) {
        run.finish().assert_stdout_has("1111 1111 1111 1111");
    }
}
