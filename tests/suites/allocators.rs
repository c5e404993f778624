//! Debian's jemalloc, tcmalloc and mimalloc: their allocations are reported, and stay theirs.

use rtsan_tests::{Compiler, Run, Runtime, Scratch, fixture};

/// Each of the five calls is reported once, under its own name or an alias of the same function.
fn check(allocator: &str, libraries: &[&str]) {
    for runtime in [Runtime::Shared, Runtime::Static] {
        let scratch = Scratch::new();
        let source = scratch.compile(fixture("allocators/voice.cpp")).with(Compiler::Gcc);
        let program = source
            .flags([format!("-D{allocator}")])
            .runtime(runtime)
            .link(libraries)
            .executable("voice");
        for (run, status) in
            [(Run::plain(&program).options("halt_on_error=0"), 0), (Run::wrapped([], &program), 43)]
        {
            let outcome = run.finish();
            outcome
                .assert_status(status)
                .assert_stdout("owned 1 1 1\n")
                .assert_stderr_lacks("not checked");
            let reported = outcome.reported();
            let is = |name: &str, words: [&str; 2]| words.iter().any(|word| name.contains(word));
            outcome.assert(
                reported.len() == 5
                    && reported[..3].iter().all(|name| is(name, ["malloc", "new"]))
                    && reported[3..].iter().all(|name| is(name, ["free", "delete"])),
                "three allocations and two frees",
            );
        }
    }
}

#[test]
fn shared_jemalloc() {
    check("jemalloc", &["-ljemalloc"]);
}

#[test]
fn static_jemalloc() {
    check("jemalloc", &["-l:libjemalloc_pic.a", "-lm"]);
}

#[test]
fn shared_tcmalloc() {
    check("tcmalloc", &["-ltcmalloc_minimal"]);
}

#[test]
fn static_tcmalloc() {
    check("tcmalloc", &["-l:libtcmalloc_minimal.a"]);
}

#[test]
fn shared_mimalloc() {
    check("mimalloc", &["-lmimalloc"]);
}
