//! `rtsan.h`, on real compilers and linkers.

use rtsan_tests::{Compile, Compiler, LINKERS, Run, Runtime, Scratch, fixture, repository};

const IN_SCOPES: [&str; 4] = ["malloc", "load", "calloc", "realloc"];
const KEEP_GOING: &str = "halt_on_error=false";

/// With nothing linked.
fn compile(scratch: &Scratch, name: &str) -> Compile {
    scratch
        .compile(fixture("header").join(name))
        .runtime(Runtime::None)
        .flags(["-Wpedantic", "-Wshadow", "-I"])
        .flags([repository().join("bindings/c/include")])
}

#[track_caller]
fn assert_dormant_until_wrapped(scopes: Compile) {
    let program = scopes.executable("scopes");
    Run::plain(&program).finish().assert_clean();
    Run::wrapped([], &program).finish().assert_status(43).assert_reported(IN_SCOPES);
}

#[test]
fn scopes_end_with_their_block_in_every_language() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        for (cxx, flags) in [
            (false, ["-xc", "-std=c99", "-O0"]),
            (false, ["-xc", "-std=c2x", "-O2"]),
            (true, ["-xc++", "-std=c++11", "-O0"]),
            (true, ["-xc++", "-std=c++20", "-O2"]),
        ] {
            let scopes = compile(&scratch, "scopes.c").with(compiler).cxx(cxx);
            assert_dormant_until_wrapped(scopes.flags(flags));
        }
    }
}

#[test]
fn one_binary_is_dormant_or_checked_however_it_was_linked() {
    let scratch = Scratch::new();
    for linker in LINKERS {
        for [code, kind] in [["-fPIE", "-pie"], ["-fno-pic", "-no-pie"], ["-fPIC", "-no-pie"]] {
            let scopes = compile(&scratch, "scopes.c").flags([code, "-fdata-sections"]);
            assert_dormant_until_wrapped(scopes.link([linker, kind, "-Wl,--gc-sections"]));
        }
    }
    let gcc = compile(&scratch, "scopes.c").with(Compiler::Gcc);
    assert_dormant_until_wrapped(gcc.clone().flags(["-fno-pic", "-no-pie"]));
    assert_dormant_until_wrapped(gcc.clone().flags(["-O2", "-flto"]));
    Run::plain(gcc.link(["-static"]).executable("static")).finish().assert_clean();
}

#[test]
fn it_may_be_included_as_a_c_header() {
    let scratch = Scratch::new();
    assert_dormant_until_wrapped(compile(&scratch, "as_c.cpp"));
}

#[test]
fn a_static_program_that_links_the_runtime_says_why_it_stops() {
    let scratch = Scratch::new();
    let scopes = compile(&scratch, "scopes.c").with(Compiler::Gcc).runtime(Runtime::Static);
    let program =
        scopes.link(["-static-pie", "-Wl,-u,__rtsan_realtime_enter"]).executable("static");
    let outcome = Run::plain(program).finish();
    outcome.assert_status(125);
    assert!(outcome.stderr.contains("statically linked"), "{}", outcome.stderr);
}

#[test]
fn a_plugin_is_checked_in_a_stock_host() {
    let scratch = Scratch::new();
    let host = scratch.compile(fixture("header/host.c")).runtime(Runtime::None).executable("host");
    for compiler in Compiler::ALL {
        let plugin = compile(&scratch, "scopes.c").with(compiler);
        let plugin = plugin.link(["-Wl,--no-undefined"]).library("plugin.so");
        Run::plain(&host).arg(&plugin).finish().assert_clean();
        Run::wrapped([], &host).arg(&plugin).finish().assert_status(43).assert_reported(IN_SCOPES);
    }
}

#[test]
fn a_linked_runtime_survives_a_thrifty_linker() {
    let scratch = Scratch::new();
    for runtime in [Runtime::Shared, Runtime::Static] {
        for linker in LINKERS {
            let program = compile(&scratch, "indirect.cpp")
                .runtime(runtime)
                .flags([linker, "-fno-pic", "-no-pie", "-Wl,--as-needed,--gc-sections"])
                .executable("indirect");
            Run::plain(&program).finish().assert_status(43).assert_reported(["malloc"]);
        }
    }
}

#[test]
fn a_linked_runtime_reports_once_with_or_without_the_wrapper() {
    let scratch = Scratch::new();
    for runtime in [Runtime::Shared, Runtime::Static] {
        let program = compile(&scratch, "scopes.c").runtime(runtime).executable("scopes");
        Run::plain(&program).options(KEEP_GOING).finish().assert_reported(IN_SCOPES);
        Run::wrapped([], &program).finish().assert_status(43).assert_reported(IN_SCOPES);
    }
}

#[test]
fn reports_name_the_users_line_and_function() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        let program = compile(&scratch, "scopes.c").with(compiler).flags(["-O0"]).executable("a");
        let outcome = Run::wrapped([], program).finish();
        outcome.assert_stderr_matches(r"SUMMARY: .* blocking-call \S*scopes.c:\d+\S* in load\n");
        outcome.assert_stderr_matches(r"(?i)context.*\brender\b");
    }
}

#[test]
fn the_marks_work_with_llvms_runtime_and_beside_clangs_own() {
    let scratch = Scratch::new();
    let scopes = compile(&scratch, "scopes.c").runtime(Runtime::Llvm);
    let scopes = scopes.flags(["-DLLVM_RUNTIME"]).executable("scopes");
    Run::plain(scopes).options(KEEP_GOING).finish().assert_reported(IN_SCOPES);
    for runtime in [Runtime::Llvm, Runtime::Shared] {
        let mixed = compile(&scratch, "with_clang.cpp").instrumented().runtime(runtime);
        let program = mixed.flags(["-Wfunction-effects"]).executable("mixed");
        Run::plain(program).options(KEEP_GOING).finish().assert_reported(["load"]);
    }
}

#[test]
fn one_macro_compiles_it_all_away() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        for name in ["scopes.c", "indirect.cpp"] {
            let off = compile(&scratch, name).with(compiler).flags(["-O0", "-DRTSAN_OFF"]);
            let symbols = Run::tool("nm").arg(off.object("off.o")).finish();
            symbols.assert_stdout_has("main").assert(!symbols.stdout.contains("rtsan"), "no trace");
        }
    }
}

#[test]
fn a_test_learns_what_a_block_did() {
    let scratch = Scratch::new();
    let answers = "clean: 0\nearly: 1 pthread_mutex_lock/lock/1\ninner: 1 calloc/alloc/1\n\
                   outer: 3 malloc/alloc/3\ncounts: 3 3 0\ndescribed: 1\noverflow: 128 of 256\n";
    for compiler in Compiler::ALL {
        let check = compile(&scratch, "check.c").with(compiler).flags(["-std=c99"]);
        let alone = check.clone().link(["-no-pie"]).executable("alone");
        Run::wrapped([], alone).finish().assert_clean().assert_stdout(answers);
        let linked = check.runtime(Runtime::Static).executable("linked");
        Run::plain(&linked).finish().assert_clean().assert_stdout(answers);
        Run::wrapped([], &linked).finish().assert_clean().assert_stdout(answers);
    }
}

#[test]
fn longjmp_ends_only_the_checks_that_it_leaves() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        let jumps = compile(&scratch, "jumps.c").with(compiler).runtime(Runtime::Shared);
        let outcome = Run::plain(jumps.executable("jumps")).options(KEEP_GOING).finish();
        outcome.assert_stdout("2\n").assert_reported(["calloc", "calloc"]).assert_status(0);
    }
}

#[test]
fn a_test_never_gets_an_answer_without_the_runtime() {
    let scratch = Scratch::new();
    let check = compile(&scratch, "check.c");
    for blind in [
        check.clone(),
        check.clone().runtime(Runtime::Llvm),
        check.runtime(Runtime::Shared).flags(["-DRTSAN_OFF"]),
    ] {
        let outcome = Run::plain(blind.executable("blind")).finish();
        outcome.assert_status(125).assert_stdout("").assert_stderr_has("without the rtsan runtime");
    }
}

#[test]
fn cxx_guards_and_checks_survive_exceptions() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        for level in ["-O0", "-O2"] {
            let guards = compile(&scratch, "guards.cpp").with(compiler).runtime(Runtime::Shared);
            Run::plain(guards.flags(["-std=c++11", level]).executable("guards"))
                .finish()
                .assert_stdout("calloc\ndescribed\nclean\nthrown\n")
                .assert_reported(["calloc"])
                .assert_status(43);
        }
    }
}
