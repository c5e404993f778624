//! Names and lines in reports, however the program was built and wherever its debug data is.

use std::fs;
use std::path::{Path, PathBuf};

use rtsan_tests::{Compile, Compiler, Outcome, Run, Runtime, Scratch, fixture, repository};

fn voice(scratch: &Scratch) -> Compile {
    scratch.compile(fixture("symbols/voice.cpp"))
}

fn tool(scratch: &Scratch, command: &str) {
    let mut words = command.split(' ');
    let program = words.next().unwrap();
    Run::tool(program).args(words).current_dir(scratch.path()).finish().assert_status(0);
}

/// A run that symbolizes in the process, and one that leaves it to `rtsan-run`.
fn both_ways(program: &Path) -> [Outcome; 2] {
    [Run::plain(program), Run::wrapped(["--halt"], program)].map(Run::finish)
}

#[track_caller]
fn assert_has_lines(program: &Path) {
    for outcome in both_ways(program) {
        outcome
            .assert_status(43)
            .assert_stderr_matches(concat!(
                r"in (synth::Voice::add\(float\)|add) \S+/voice.cpp:13:\d+\n",
                r".* in synth::render\(synth::Voice&\) \S+/voice.cpp:19:\d+\n",
                r".* in main \S+/voice.cpp:27:\d+\n",
            ))
            .assert_stderr_matches(r"13 \| +samples.push_back\(sample\);.*\n +\| +\^{9}\n")
            .assert_stderr_matches(r"SUMMARY: \S+ unsafe-library-call \S+/voice.cpp:13:\d+ in ")
            .assert_stderr_lacks("Symbols:");
    }
}

#[track_caller]
fn assert_has_offsets_because(program: &Path, reason: &str) {
    for outcome in both_ways(program) {
        outcome
            .assert_status(43)
            .assert_stderr_matches(r"#\d .*/voice\+0x[0-9a-f]+\)")
            .assert_stderr_matches(&format!("Symbols: .*{reason}"))
            .assert_stderr_lacks("voice.cpp");
    }
}

#[test]
fn every_form_of_debug_data_gives_inlined_frames_and_lines() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        for flags in ["-O0", "-O2 -gdwarf-4", "-O2 -gz", "-O2 -flto", "-O2 -gsplit-dwarf"] {
            let linker = (compiler == Compiler::Clang).then_some("-fuse-ld=lld");
            let build = voice(&scratch).with(compiler).flags(flags.split(' ')).link(linker);
            assert_has_lines(&build.executable("voice"));
        }
    }
}

#[test]
fn every_layout_gives_the_right_lines() {
    let scratch = Scratch::new();
    let build = || scratch.compile(scratch.join("voice.o")).cxx(true);
    voice(&scratch).object("voice.o");
    let script = format!("-Wl,-T,{}", fixture("symbols/layout.ld").display());
    assert_has_lines(&build().link([script]).executable("voice"));
    assert_has_lines(&build().link(["-no-pie"]).executable("voice"));
    assert_has_lines(&build().link(["-Wl,--build-id=none"]).executable("voice"));
    assert_has_lines(&build().runtime(Runtime::Static).executable("voice"));
}

#[test]
fn a_function_that_the_linker_dropped_is_not_blamed() {
    let scratch = Scratch::new();
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let unused = scratch
            .compile(fixture("symbols/unused.c"))
            .flags([version, "-ffunction-sections"])
            .object("unused.o");
        let object = voice(&scratch).flags([version]).object("voice.o");
        for [first, second] in [[&unused, &object], [&object, &unused]] {
            let build = scratch.compile(first).input(second).cxx(true);
            assert_has_lines(&build.link(["-Wl,--gc-sections"]).executable("voice"));
        }
    }
}

fn strip_to_debug_link(scratch: &Scratch) {
    tool(scratch, "objcopy --only-keep-debug --compress-debug-sections=zstd voice voice.debug");
    tool(scratch, "objcopy --strip-all --add-gnu-debuglink=voice.debug voice");
}

#[test]
fn a_debug_link_is_followed_only_to_the_matching_file() {
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let scratch = Scratch::new();
        let program = voice(&scratch).link([build_id]).executable("voice");
        strip_to_debug_link(&scratch);
        assert_has_lines(&program);

        fs::create_dir(scratch.join(".debug")).unwrap();
        fs::rename(scratch.join("voice.debug"), scratch.join(".debug/voice.debug")).unwrap();
        voice(&scratch).flags(["-O0"]).link([build_id]).executable("voice.debug");
        assert_has_lines(&program);

        fs::remove_dir_all(scratch.join(".debug")).unwrap();
        assert_has_offsets_because(&program, "voice.debug does not match the code that ran");
        scratch.write("voice.debug", "not a program");
        assert_has_offsets_because(&program, "voice.debug is corrupt");
        fs::remove_file(scratch.join("voice.debug")).unwrap();
        assert_has_offsets_because(&program, "build voice with -g");
    }
}

#[test]
fn split_dwarf_comes_from_a_package_and_never_from_another_build() {
    let scratch = Scratch::new();
    let split = || voice(&scratch).flags(["-gsplit-dwarf"]);
    let program = scratch.compile(split().object("voice.o")).cxx(true).executable("voice");
    tool(&scratch, "llvm-dwp-22 voice.dwo -o voice.dwp");
    split().flags(["-O0"]).object("voice.o");
    assert_has_lines(&program);

    fs::remove_file(scratch.join("voice.dwp")).unwrap();
    for outcome in both_ways(&program) {
        outcome
            .assert_stderr_has("voice.dwo does not match")
            .assert_stderr_has("in synth::render(");
    }
}

#[test]
fn names_that_dwz_moved_to_a_shared_file_are_found() {
    let scratch = Scratch::new();
    let program = voice(&scratch).with(Compiler::Gcc).executable("voice");
    fs::copy(&program, scratch.join("twin")).unwrap();
    tool(&scratch, "dwz -m shared.debug voice twin");
    assert_has_lines(&program);
    fs::remove_file(scratch.join("shared.debug")).unwrap();
    assert_has_offsets_because(&program, "shared.debug is missing");
}

#[test]
fn corrupt_debug_data_leaves_the_names() {
    let scratch = Scratch::new();
    let program = voice(&scratch).executable("voice");
    scratch.write("noise", [0xfe; 4096]);
    tool(&scratch, "objcopy --update-section .debug_info=noise voice");
    assert_has_offsets_because(&program, "is corrupt");
    Run::plain(&program).finish().assert_stderr_matches(r"SUMMARY: .* in synth::render\(");
}

fn host_and_plugin(scratch: &Scratch, name: &str, flags: &[&str]) -> (PathBuf, PathBuf) {
    let plugin = scratch.compile(fixture("symbols/plugin.c")).runtime(Runtime::None).flags(flags);
    (scratch.compile(fixture("symbols/host.c")).executable("host"), plugin.library(name))
}

#[test]
fn a_stripped_librarys_exported_function_is_not_blamed_for_its_neighbour() {
    let scratch = Scratch::new();
    let (host, plugin) = host_and_plugin(&scratch, "plugin.so", &["-s"]);
    Run::plain(host)
        .arg(plugin)
        .finish()
        .assert_stderr_matches(
            r"#1 0x[0-9a-f]+  \(\S+/plugin.so\+0x[0-9a-f]+\) \(BuildId: [0-9a-f]+\)",
        )
        .assert_stderr_lacks("exported");
}

#[test]
fn a_library_that_was_replaced_after_loading_is_not_read() {
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let scratch = Scratch::new();
        let (host, plugin) = host_and_plugin(&scratch, "plugin.so", &[build_id]);
        let (_, other) = host_and_plugin(&scratch, "other.so", &[build_id, "-O0"]);
        Run::plain(host)
            .args([plugin, other])
            .finish()
            .assert_stderr_matches(r"#1 0x[0-9a-f]+  \(\S+/plugin.so\+0x")
            .assert_stderr_matches(r"Symbols: \S+/plugin.so \(build id \w+\): the file ")
            .assert_stderr_lacks("plugin.c");
    }
}

#[test]
fn a_copy_is_blamed_on_its_line_and_not_on_the_compilers_or_the_librarys_code() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        for level in ["-O0", "-O2"] {
            let build = scratch.compile(fixture("symbols/implicit.cpp")).with(compiler);
            let build = build.flags([Path::new("-I"), &repository().join("bindings/c/include")]);
            let outcome = Run::wrapped([], build.flags([level]).executable("implicit")).finish();
            let blamed = outcome.stderr.lines().filter(|line| line.starts_with("SUMMARY: "));
            let is_right =
                |line: &str| line.contains("/implicit.cpp:") && line.contains(" in render(");
            outcome.assert_reports("malloc").assert_reports("free");
            outcome.assert_stderr_has("\nSUMMARY: ");
            outcome.assert(blamed.into_iter().all(is_right), "only `render` to be blamed");
        }
    }
}

#[test]
fn a_plugin_that_ends_in_a_tail_call_is_blamed_and_its_host_is_not() {
    let scratch = Scratch::new();
    let build = || scratch.compile(fixture("symbols/tail_call.c")).runtime(Runtime::None);
    let plugin = build().flags(["-O2"]).library("plugin.so");
    let host = build().flags(["-DHOST"]).executable("host");
    for (module, status) in [("^host$", 43), ("^plugin.so$", 0)] {
        let rules = scratch.write("rules", format!("module-matches:{module}"));
        let flags = ["--suppressions", rules.to_str().unwrap()];
        Run::wrapped(flags, &host).arg(&plugin).finish().assert_status(status);
    }
    Run::preloaded(host)
        .arg(plugin)
        .finish()
        .assert_stderr_matches(r"#0 .* in free .*\n.* in run .*\n.* in main ")
        .assert_stderr_matches(r"SUMMARY: .*/tail_call.c:\d+:\d+ in run\n");
}

#[test]
fn a_plugin_that_jumps_to_a_template_or_to_vendored_code_is_blamed_for_it() {
    let scratch = Scratch::new();
    let build = |name| scratch.compile(fixture(name)).runtime(Runtime::None);
    let host = build("symbols/tail_call.c").flags(["-DHOST"]).executable("host");
    for target in ["-DTEMPLATE", "-DVENDORED"] {
        let plugin = build("symbols/tail_call_template.cpp").flags(["-O2", target]);
        Run::wrapped(["--allow-third-party"], &host)
            .arg(plugin.library("plugin.so"))
            .finish()
            .assert_status(43)
            .assert_stderr_matches(r"worst first:\n.*tail_call_template.cpp:\S+ in run\n");
    }
}
