//! `--write-suppressions`.

use rtsan_tests::{Compiler, Scratch, fixture};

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
            "call-site-matches:^malloc in add_voice$",
            "call-site-matches:^pthread_mutex_lock in lock_parameters$",
            "call-site-matches:^usleep in render$"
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
    outcome.assert_stderr_has("matched nothing:\n  call-site-matches:^usleep in render$");
    let rules = scratch.read("rules");
    assert!(rules.contains("^malloc in render$") && rules.ends_with("^usleep in render$\n"));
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
    .map(|caller| format!("call-site-matches:^malloc in {caller}$"));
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
        assert_eq!(Vec::from_iter(written.lines().skip(1)), rules, "{compiler:?} {flags}");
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
