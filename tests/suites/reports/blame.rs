//! Whose code a finding is blamed on.

use std::path::{Path, PathBuf};

use rtsan_tests::{Compile, Compiler, Run, Scratch, Server, fixture, repository};

use crate::{compile, read_json, rtsan_run};

const ENGINE: &str = "--realtime ^engine_cycle$";

fn source(name: &str) -> String {
    std::fs::read_to_string(fixture(format!("blame/{name}"))).unwrap()
}

/// `NAME:LINE:` for the line of the fixture `name` that ends in the comment `mark`.
fn marked(name: &str, mark: &str) -> String {
    let line = source(name).lines().position(|line| line.ends_with(&format!("/* {mark} */")));
    format!("{name}:{}:", line.unwrap() + 1)
}

/// `app.c`, with a copy of `engine.c` in `folder`.
fn project(scratch: &Scratch, folder: &str) -> Compile {
    let engine = scratch.write(format!("{folder}/engine.c"), source("engine.c"));
    compile(scratch, &scratch.write("src/app.c", source("app.c"))).input(engine)
}

fn git(scratch: &Scratch, arguments: &str) {
    let git = Run::tool("git").args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
    let git = git.args(["-c", "protocol.file.allow=always"]).args(arguments.split(' '));
    git.current_dir(scratch.path()).finish().assert_status(0);
}

#[test]
fn every_output_names_the_users_line_and_lists_a_submodules_own_lock_apart() {
    let (upstream, scratch) = (Scratch::new(), Scratch::new());
    for arguments in ["init", "commit --allow-empty -m Start"] {
        git(&upstream, arguments);
    }
    git(&scratch, "init");
    git(&scratch, &format!("submodule add {} libs/motor", upstream.path().display()));
    project(&scratch, "libs/motor").executable("app");

    let files = "--json run --sarif log --html page --junit xml --write-suppressions rules";
    let outcome = rtsan_run(&scratch, &format!("{ENGINE} {files} ./app reserve"));
    let (own, theirs) = (marked("app.c", "USER"), marked("engine.c", "ENGINE"));
    outcome.assert_status(43).assert_stderr_matches(&format!(
        r"(?s)SUMMARY: [^\n]*{own}.*worst first:\n  \S+{own}.*malloc via engine_reserve.*\nViolations in motor, [^\n]*\n  \S+{theirs}.*--allow-third-party accepts the 1 call site"
    ));
    let findings = &read_json(&scratch, "run")["findings"];
    assert_eq!(
        [&findings[0]["third_party"], &findings[1]["site"]["function"]],
        ["motor", "reserve"]
    );
    assert!(findings[1].get("third_party").is_none());
    let result = &read_json(&scratch, "log")["runs"][0]["results"][1];
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "src/app.c");
    for file in ["page", "xml"] {
        assert!(scratch.read(file).contains(&format!("src/{own}")), "{file}");
    }
    assert!(scratch.read("page").contains("Violations in motor"));
    assert!(scratch.read("rules").contains("line:malloc in reserve: engine_reserve(64);"));
}

#[test]
fn the_flag_accepts_other_peoples_violations_and_no_others() {
    let scratch = Scratch::new();
    project(&scratch, "build/_deps/motor-src").executable("app");
    let run = |rest: &str| rtsan_run(&scratch, &format!("{ENGINE} {rest}"));
    run("--json saved --write-suppressions rules ./app").assert_status(43);
    for flags in ["", "--halt", "--no-symbolize"] {
        let allowed = run(&format!("{flags} --allow-third-party --json allowed ./app"));
        allowed.assert_clean().assert_stderr_has("Allowed in motor, ");
        run(&format!("{flags} --allow-third-party ./app reserve")).assert_reported(["malloc"]);
    }
    let saved = read_json(&scratch, "allowed");
    assert_eq!((&saved["violations"], &saved["allowed"][0]["count"]), (&0.into(), &1.into()));
    rtsan_run(&scratch, "--from allowed").assert_clean();
    rtsan_run(&scratch, "--from saved --allow-third-party").assert_clean();
    run("--suppressions rules ./app").assert_clean();
    run("--suppressions rules ./app reserve").assert_status(43).assert_reported(["malloc"]);
}

#[test]
fn a_pattern_names_code_that_nothing_else_sets_apart() {
    let scratch = Scratch::new();
    project(&scratch, "motor").executable("app");
    let run = |rest: &str| rtsan_run(&scratch, &format!("{ENGINE} --allow-third-party {rest}"));
    run("./app").assert_status(43);
    run("--third-party /motor/ ./app").assert_clean();
    let outcome = run("--third-party ^engine_ ./app reserve");
    outcome.assert_status(43).assert_stderr_has(&marked("app.c", "USER"));

    let options = "realtime=^engine_cycle$:third_party=/motor/:allow_third_party=1";
    let alone = || Run::preloaded(scratch.join("app")).options(options);
    alone().finish().assert_clean();
    let summary = format!("SUMMARY: .*{}", marked("app.c", "USER"));
    alone().arg("reserve").finish().assert_status(43).assert_stderr_matches(&summary);
}

#[test]
fn a_callback_that_ends_in_a_tail_call_is_not_taken_for_the_frameworks() {
    let scratch = Scratch::new();
    for compiler in Compiler::ALL {
        project(&scratch, "third_party/motor").with(compiler).flags(["-O2"]).executable("app");
        let run = |mode| rtsan_run(&scratch, &format!("{ENGINE} --allow-third-party ./app {mode}"));
        run("").assert_clean();
        run("tail").assert_status(43).assert_stderr_has("-fno-optimize-sibling-calls");
    }
}

#[test]
fn a_host_is_blamed_for_its_libraries_but_not_for_its_plugins_or_their_handlers() {
    let scratch = Scratch::new();
    let engine = compile(&scratch, &fixture("blame/engine.c")).link(["-s"]);
    let library = engine.library("libengine.so");
    engine.library("libverb.so");
    compile(&scratch, &fixture("blame/host.c")).input(library).executable("host");
    for (arguments, site) in [
        ("library", format!(r"\S+{}", marked("host.c", "CALL"))),
        ("plugin ./libverb.so", r"libverb.so\+0x".into()),
        ("signal", r"libengine.so\+0x".into()),
    ] {
        rtsan_run(&scratch, &format!("--quiet --allow-third-party ./host {arguments}"))
            .assert_status(43)
            .assert_stderr_matches(&format!("worst first:\n  {site}"));
    }
}

#[test]
fn another_sanitizers_interceptor_is_not_the_call_site() {
    let scratch = Scratch::new();
    let text = "#include <rtsan.h>\n#include <stdio.h>\n\
                int main(void) { RTSAN_NONBLOCKING_SCOPE; return printf(\"%d\", 1) < 0; }\n";
    let source = scratch.write("asan.c", text);
    for compiler in Compiler::ALL {
        compile(&scratch, &source).with(compiler).flags(["-fsanitize=address"]).executable("asan");
        rtsan_run(&scratch, "--json run ./asan").assert_status(43);
        for finding in read_json(&scratch, "run")["findings"].as_array().unwrap() {
            assert_eq!(finding["site"]["function"], "main", "{compiler:?}");
        }
    }
}

#[test]
fn the_call_and_the_advice_fit_the_cause() {
    let scratch = Scratch::new();
    let source = compile(&scratch, &fixture("blame/causes.cpp")).with(Compiler::Gcc);
    source.link(["-latomic"]).executable("causes");
    let atomic = rtsan_run(&scratch, "./causes atomic");
    assert_eq!(atomic.stderr.matches("Advice:").count(), 1, "{atomic}");
    atomic.assert_stderr_has("This atomic is not lock-free");
    rtsan_run(&scratch, "./causes try-lock").assert_stderr_has("accept that with --allow wake");
    rtsan_run(&scratch, "--allow wake ./causes try-lock").assert_clean();

    let futex = rtsan_run(&scratch, "--write-suppressions rules ./causes futex");
    futex.assert_reported(["syscall"]).assert_stderr_has("lock: syscall(futex), 1 time");
    scratch.write("llvm", "function-name-matches:^syscall$");
    scratch.write("site", "call-site-matches:^syscall in main$");
    for rules in ["rules", "llvm", "site"] {
        rtsan_run(&scratch, &format!("--suppressions {rules} ./causes futex")).assert_clean();
    }
}

/// Compiled once, since that takes a minute.
fn juce_modules<const N: usize>(
    scratch: &Scratch,
    names: [&str; N],
) -> (Vec<&'static str>, [PathBuf; N]) {
    let flags = "-std=c++17 -O1 -g -isystem/usr/share/juce/modules -DNDEBUG -DJUCE_USE_CURL=0 \
                 -DJUCE_GLOBAL_MODULE_SETTINGS_INCLUDED -DJUCE_STANDALONE_APPLICATION=1";
    let (flags, folder) = (Vec::from_iter(flags.split(' ')), repository().join("target/juce"));
    let objects = names.map(|name| {
        let object = folder.join(name).with_extension("o");
        if !object.exists() {
            let source = Path::new("/usr/share/juce/modules").join(name).join(name);
            let module = compile(scratch, &source.with_extension("cpp")).with(Compiler::Gcc);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::copy(module.flags(&flags).flags(["-w"]).object("module.o"), &object).unwrap();
        }
        object
    });
    (flags, objects)
}

#[test]
#[ignore = "builds JUCE"]
fn juce_keeps_its_own_lock_and_the_user_theirs() {
    let scratch = Scratch::new();
    let (flags, [core, audio]) = juce_modules(&scratch, ["juce_core", "juce_audio_basics"]);
    let app = compile(&scratch, &fixture("blame/juce.cpp")).with(Compiler::Gcc).flags(flags);
    app.input(core).input(audio).link(["-lz"]).executable("app");
    let mixer = "--realtime ^juce::MixerAudioSource::getNextAudioBlock$";
    let run = |rest: &str| rtsan_run(&scratch, &format!("{mixer} {rest}"));
    run("--write-suppressions rules ./app")
        .assert_status(43)
        .assert_stderr_matches(r"Violations in JUCE, .*\n  \S+juce_MixerAudioSource.cpp:");
    for flag in ["--allow-third-party", "--suppressions rules"] {
        run(&format!("{flag} ./app")).assert_clean();
        run(&format!("--quiet {flag} ./app dirty"))
            .assert_status(43)
            .assert_stderr_has(&marked("juce.cpp", "BUFFER"))
            .assert_stderr_has(&marked("juce.cpp", "LOCK"));
    }
}

#[test]
#[ignore = "builds JUCE"]
fn juces_alsa_thread_is_found_with_no_flag() {
    let (server, scratch) = (Server::pulse(), Scratch::new());
    let names = ["juce_core", "juce_audio_basics", "juce_events", "juce_audio_devices"];
    let (flags, modules) = juce_modules(&scratch, names);
    let app = compile(&scratch, &fixture("blame/juce_device.cpp")).with(Compiler::Gcc).flags(flags);
    let app = app.link(modules).link(["-lasound", "-lz"]).executable("app");
    let run = |flags: &[&str]| server.client(Run::wrapped(flags.iter().copied(), &app));
    run(&[]).finish().assert_status(43).assert_stderr_has("Violations in JUCE");
    run(&["--allow-third-party"]).finish().assert_status(0);
    let guilty = run(&["--allow-third-party"]).arg("guilty").finish();
    guilty.assert_status(43).assert_stderr_has(&marked("juce_device.cpp", "LOCK"));
}

#[test]
#[ignore = "needs Ardour"]
fn ardours_findings_are_its_engines_and_fit_on_a_few_screens() {
    let (server, home) = (Server::jack(), Scratch::new());
    let run = Run::wrapped([], "ardour7-lua").arg(fixture("blame/ardour.lua"));
    let outcome = server.client(run).env("HOME", home.path()).finish();
    outcome.assert_status(43).assert(outcome.stderr.lines().count() < 1000, "under 1000 lines");
    let first = outcome.stderr.lines().find(|line| line.starts_with("Violations in"));
    outcome.assert(first.is_some_and(|it| it.contains("in libardour.so")), "libardour first");
    outcome.assert_stderr_has("ardour-dbgsym");
}
