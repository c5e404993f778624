//! `--write-suppressions`.

use rtsan_tests::{Compiler, Scratch};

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
fn stripped_code_gets_rules_too() {
    let synth = Program::new("synth");
    synth.shell(r#"strip "$2""#).finish().assert_status(0);
    let outcome = synth.run("--write-suppressions rules", "");
    outcome.assert_status(43).assert_stderr_has("For source lines in synth, build with -g");
    assert!(synth.scratch.read("rules").contains("call-site-matches:^malloc in synth$\n"));
    synth.run("--suppressions rules", "").assert_clean();
}
