//! `--write-suppressions`.

use rtsan_tests::{Compiler, Run, Scratch, fixture};

use crate::{Program, compile, rtsan_run, synth_source};

#[test]
fn rules_survive_a_rebuild_and_let_new_findings_through() {
    let scratch = Scratch::new();
    let build = |source: String, compiler, level| {
        let source = scratch.write("synth.c", source);
        compile(&scratch, &source).with(compiler).flags([level]).executable("synth")
    };
    build(synth_source(), Compiler::Clang, "-O0");
    rtsan_run(&scratch, "--write-suppressions rules ./synth").assert_status(43);
    let first = scratch.read("rules");
    assert_eq!(
        Vec::from_iter(first.lines().skip(1)),
        [
            "line:malloc in add_voice: voice = malloc(64);",
            "line:pthread_mutex_lock in lock_parameters: pthread_mutex_lock(&parameters);",
            "line:usleep in render: if (block % 60 == 59) usleep(1);"
        ]
    );

    let inlined = synth_source().replace("__attribute__((noinline))", "inline\n\n");
    build(inlined.replace("APART static", "static"), Compiler::Gcc, "-O2");
    rtsan_run(&scratch, "--suppressions rules --write-suppressions rules ./synth").assert_clean();
    assert_eq!(scratch.read("rules"), first);

    let changed = synth_source().replace("usleep(1)", "voice = malloc(1)");
    build(changed, Compiler::Clang, "-O1");
    let outcome = rtsan_run(&scratch, "--suppressions rules --write-suppressions rules ./synth");
    outcome.assert_status(43).assert_reported(["malloc"]);
    outcome.assert_stderr_has("matched nothing:\n  line:usleep in render: ");
    let rules = scratch.read("rules");
    assert!(rules.contains("line:malloc in render: ") && rules.ends_with(" usleep(1);\n"));
}

#[test]
fn a_second_call_in_the_same_function_is_new_even_if_its_line_reads_the_same() {
    let scratch = Scratch::new();
    let known = "voice = malloc(64);";
    let build = |lines: &str| {
        let source = scratch.write("synth.c", synth_source().replace(known, lines));
        compile(&scratch, &source).executable("synth")
    };
    let check = || rtsan_run(&scratch, "--suppressions rules --write-suppressions next ./synth");
    build(known);
    rtsan_run(&scratch, "--write-suppressions rules ./synth").assert_status(43);
    let synth = build("\n\n      voice=malloc( 64 ); // Moved.\n");
    check().assert_clean();
    let alone = || Run::preloaded(&synth).options("suppressions=rules").current_dir(scratch.path());
    alone().finish().assert_clean();
    for added in ["voice = malloc(4096);", known] {
        build(&format!("{known}\n{added}\n"));
        check().assert_status(43).assert_reported(["malloc"]);
        alone().finish().assert_status(43);
        rtsan_run(&scratch, "--suppressions next ./synth").assert_clean();
    }
    assert!(scratch.read("next").contains("line:malloc in add_voice (2): voice = malloc(64);\n"));

    let by_hand = "call-site-matches:^malloc in add_voice$\nfunction-name-matches:_lock\n";
    scratch.write("mine", by_hand);
    rtsan_run(&scratch, "--suppressions mine ./synth").assert_reported(["usleep"]);
    std::fs::remove_file(scratch.join("synth.c")).unwrap();
    check().assert_status(43).assert_stderr_has("since that source cannot be read here");
}

#[test]
fn local_functions_and_lambdas_get_the_same_narrow_rules_in_every_build() {
    let scratch = Scratch::new();
    let build = |compiler, flags: &str| {
        let source = compile(&scratch, &fixture("reports/local_names.cpp"));
        source.with(compiler).flags(flags.split(' ')).executable("names")
    };
    let rules = [
        "(anonymous namespace)::Bank<*>::fill",
        "(anonymous namespace)::Voice::Voice",
        "(anonymous namespace)::Voice::operator()",
        "(anonymous namespace)::Voice::start",
        "(anonymous namespace)::mix<*>",
        "(anonymous namespace)::reset",
        "Synth::generic::{lambda}",
        "Synth::local::Helper::run",
        "Synth::nested::{lambda}",
        "Synth::render::{lambda}",
        "dsp::grow",
        "each<*>::{lambda}",
        "main::{lambda}",
        "plain",
    ]
    .map(|caller| format!("line:malloc in {caller}"));
    for (compiler, flags) in [
        (Compiler::Clang, "-O2"),
        (Compiler::Gcc, "-O0"),
        (Compiler::Gcc, "-O2"),
        (Compiler::Gcc, "-O2 -flto"),
        (Compiler::Gcc, "-O2 -gsplit-dwarf"),
    ] {
        build(compiler, flags);
        rtsan_run(&scratch, "--write-suppressions rules ./names").assert_status(43);
        let written = scratch.read("rules");
        let calls = written.lines().skip(1).filter_map(|rule| Some(rule.split_once(": ")?.0));
        assert_eq!(Vec::from_iter(calls), rules, "{compiler:?} {flags}");
        rtsan_run(&scratch, "--suppressions rules ./names").assert_clean();
    }
    build(Compiler::Gcc, "-O2 -DNEW");
    rtsan_run(&scratch, "--suppressions rules ./names").assert_reported(["malloc"; 4]);
}

#[test]
fn a_check_that_fails_or_checks_nothing_leaves_the_rules_alone() {
    let synth = Program::new("synth");
    let old = "# Ours.\ncall-site-matches:^free in render$\n";
    synth.scratch.write("rules", old);
    for (command, status) in [
        ("./missing", 127),
        ("./rules", 126),
        ("--realtime rendr ./synth", 125),
        ("--warmup 999 ./synth", 44),
        ("true", 44),
        ("--allow-empty true", 0),
        ("env ./missing", 127),
    ] {
        let outcome = rtsan_run(&synth.scratch, &format!("--write-suppressions rules {command}"));
        outcome.assert_status(status).assert(synth.scratch.read("rules") == old, "the old rules");
    }
    let outcome = synth.run("--write-suppressions rules --warmup 999", "");
    outcome.assert_stderr_has("--write-suppressions rules is left as it was");
}

#[test]
fn paths_from_the_top_of_the_repository_give_rules_by_line_in_the_build_folder() {
    let scratch = Scratch::new();
    scratch.write(".git/HEAD", "");
    scratch.write("build/CMakeCache.txt", "");
    let map = format!("-ffile-prefix-map={}=.", scratch.path().display());
    let synth = compile(&scratch, &scratch.write("src/synth.c", synth_source())).flags([map]);
    let run = Run::wrapped(["--write-suppressions", "-"], synth.executable("synth"));
    run.current_dir(scratch.join("build")).finish().assert_stdout_has("line:malloc in add_voice: ");
}

#[test]
fn stripped_code_gets_rules_too() {
    let synth = Program::new("synth");
    synth.shell(r#"strip "$2""#).finish().assert_status(0);
    let outcome = synth.run("--write-suppressions rules", "");
    outcome.assert_status(43).assert_stderr_has("For source lines in synth, build with -g");
    assert!(
        synth
            .scratch
            .read("rules")
            .contains("call-site-matches:^malloc in unnamed code of synth$\n")
    );
    synth.run("--suppressions rules", "").assert_clean();
}
