//! Programs that are right without us stay right, and keep all their findings. The ones that fit in a
//! single C file are in `c-tests/harm`.

use rtsan_tests::{Compiler, Run, Runtime, Scratch, fixture, repository};

#[test]
fn a_trap_in_a_go_callback_leaves_other_goroutines_alone() {
    let scratch = Scratch::new();
    let build = Run::plain("go").args(["build", "-o"]).arg(scratch.join("app"));
    let include = format!("-I{}", repository().join("bindings/c/include").display());
    let build = build.arg(fixture("harm/callback.go")).env("CGO_CFLAGS", include);
    build.env("GOCACHE", repository().join("target/go")).finish().assert_status(0);
    let outcome = Run::wrapped([], scratch.join("app")).finish();
    outcome.assert_status(43).assert_stdout("done\n");
    outcome.assert(outcome.reported().contains(&"write"), "a report of write");
}

#[test]
fn a_plugin_can_bring_a_newer_libgcc() {
    let scratch = Scratch::new();
    let build = |name: &str, text| {
        scratch.compile(scratch.write(name, text)).with(Compiler::Gcc).runtime(Runtime::None)
    };
    let versions = scratch.write("versions.map", "GCC_99.0.0 { newer; };");
    let libgcc = build("libgcc.c", "void newer(void) {}\n")
        .link([format!("-Wl,--version-script={},-soname,libgcc_s.so.1", versions.display())])
        .library("libgcc_s.so.1");
    let plugin = build("plugin.c", "void newer(void);\nvoid run(void) { newer(); }\n");
    plugin.input(libgcc).link(["-Wl,-rpath,$ORIGIN"]).library("plugin.so");
    let host =
        "#include <dlfcn.h>\nint main(void) { return !dlopen(\"./plugin.so\", RTLD_NOW); }\n";
    let host = build("host.c", host).link(["-ldl"]).executable("host");
    Run::wrapped(["--allow-empty"], host).current_dir(scratch.path()).finish().assert_status(0);
}

#[test]
fn new_and_delete_are_seen_under_address_sanitizer() {
    let scratch = Scratch::new();
    let text = "#include <rtsan.h>\nint *volatile kept;\n\
        int main() { RTSAN_NONBLOCKING_SCOPE; kept = new int; delete kept; }\n";
    let include = format!("-I{}", repository().join("bindings/c/include").display());
    let source = scratch.compile(scratch.write("a.cpp", text)).with(Compiler::Gcc);
    let program =
        source.runtime(Runtime::None).flags(["-fsanitize=address", &include]).executable("app");
    let outcome = Run::wrapped([], program).finish();
    outcome.assert_status(43).assert_reported(["operator new", "operator delete"]);
}

#[test]
fn thousands_of_timed_children_lose_no_call_and_no_violation() {
    let scratch = Scratch::new();
    let source = scratch.compile(fixture("harm/many_children.c")).with(Compiler::Gcc);
    let outcome =
        Run::wrapped(["--timing", "--show-all"], source.flags(["-O0"]).executable("tests"))
            .finish();
    outcome.assert_status(43).assert_reported(["usleep"]);
    outcome
        .assert(outcome.stderr.matches("): 2000 calls").count() == 20, "every call of 20 contexts");
}

#[test]
#[ignore = "needs root, to set a probe"]
fn a_kernel_return_probe_is_no_violation_and_still_fires() {
    let scratch = Scratch::new();
    let program =
        scratch.compile(fixture("harm/return_probe.c")).with(Compiler::Gcc).executable("probed");
    Run::wrapped([], program).finish().assert_status(0).assert_stdout("3 hits\n");
}

#[test]
fn a_violation_in_a_compiled_lua_trace_is_reported() {
    let scratch = Scratch::new();
    let source = scratch.compile(fixture("harm/luajit_trace.c")).link(["-lluajit-5.1"]);
    let outcome = Run::wrapped([], source.executable("lua")).finish();
    outcome.assert_status(43).assert_stdout("done\n").assert_stderr_has("`fflush`");
}

#[test]
fn tbbs_own_allocator_is_seen() {
    let scratch = Scratch::new();
    let source = scratch.compile(fixture("harm/tbb_allocator.cpp")).link(["-ltbb", "-ltbbmalloc"]);
    let outcome = Run::wrapped([], source.executable("queue")).finish();
    outcome.assert_status(43).assert_stderr_has("`scalable_malloc`");
    outcome.assert_stderr_matches(r"tbb_allocator\.cpp:\d+.*\n.*queue\.push\(i\)");
}

#[test]
fn a_plugin_that_runs_in_a_signal_handler_gets_its_own_handle() {
    let scratch = Scratch::new();
    let source = scratch.compile(fixture("harm/callback_in_a_handler.c")).runtime(Runtime::None);
    source.clone().flags(["-DLIB"]).library("libcallback_in_a_handler.so");
    let outcome = Run::wrapped([], source.executable("host")).current_dir(scratch.path()).finish();
    outcome.assert_status(0).assert_stdout("no mix-up\n").assert_stderr_has("2 real-time contexts");
}
