//! The names of tests, `--junit`, and GitHub Actions.

use rtsan_tests::{Compiler, Run, Scratch, fixture};

use crate::{Program, compile, read_json, rtsan_run, sample, synth_source};

/// `NAME: RESULT` for each case, as an XML parser reads it.
fn cases(scratch: &Scratch, file: &str) -> Vec<String> {
    let script = "import sys, xml.etree.ElementTree as xml\n\
        for case in xml.parse(sys.argv[1]).iter('testcase'):\n  \
        print(case.get('name') + ':', *[it.tag for it in case] or ['passed'])";
    let outcome = Run::tool("python3").args(["-c", script]).arg(scratch.join(file)).finish();
    outcome.assert_status(0).stdout.lines().map(String::from).collect()
}

fn assert_names(flags: &[&str], libraries: &[&str], name: &str) {
    let scratch = Scratch::new();
    let source = compile(&scratch, &fixture("blame/frameworks.cpp")).with(Compiler::Gcc);
    source.flags(["-O0"]).flags(flags).link(libraries).executable("tests");
    rtsan_run(&scratch, "--junit xml --json run ./tests")
        .assert_status(43)
        .assert_stderr_has(&format!("Test:    {name}\n"))
        .assert_stderr_has(&format!("test: {name}\n"));
    assert_eq!(read_json(&scratch, "run")["findings"][0]["tests"][name], 1);
    assert_eq!(cases(&scratch, "xml"), [format!("{name}: failure")]);
}

#[test]
fn a_google_test_is_named() {
    assert_names(&["-DGOOGLE"], &["-lgtest_main", "-lgtest"], "Big_Synth.steals_a_voice");
}

#[test]
fn a_doctest_case_is_named() {
    assert_names(&[], &[], "it steals <a> voice");
}

#[test]
#[ignore = "builds Catch2"]
fn a_catch2_case_is_named() {
    assert_names(&["-DCATCH"], &[], "it steals <a> voice");
}

#[test]
fn a_rust_test_is_named_in_full() {
    let scratch = Scratch::new();
    for level in ["-Copt-level=0", "-Copt-level=3"] {
        let rustc =
            Run::tool("rustc").args(["--test", "-g", level]).arg(fixture("blame/harness.rs"));
        rustc.arg("--out-dir").arg(scratch.path()).finish().assert_status(0);
        rtsan_run(&scratch, "--realtime ^harness::render$ --junit xml ./harness").assert_status(43);
        assert_eq!(
            cases(&scratch, "xml"),
            ["voices::the_oldest_one_is_stolen: failure"],
            "{level}"
        );
    }
}

#[test]
fn under_ctest_each_command_passes_or_fails_by_itself() {
    let ordeals = Program::new("ordeals");
    let list = "add_test(a ./ordeals stacks 1)\nadd_test(b ./ordeals clean 5)\n\
                add_test(c ./ordeals stacks 2)\n";
    ordeals.scratch.write("CTestTestfile.cmake", list);
    rtsan_run(&ordeals.scratch, "--junit xml --json run ctest")
        .assert_status(43)
        .assert_stdout_has("100% tests passed")
        .assert_stderr_matches(r"tests: \S+ordeals stacks 2; \S+ordeals stacks 1\n");
    let live = cases(&ordeals.scratch, "xml");
    let results = Vec::from_iter(live.iter().map(|it| it.rsplit_once("ordeals ").unwrap().1));
    assert_eq!(results, ["stacks 2: failure", "stacks 1: failure", "clean 5: passed"]);
    rtsan_run(&ordeals.scratch, "--from run --junit again").assert_status(43);
    assert_eq!(ordeals.scratch.read("again"), ordeals.scratch.read("xml"));
}

#[test]
fn a_run_that_fails_without_a_violation_is_an_error_in_junit() {
    let scratch = Scratch::new();
    for (command, result) in
        [("true", "error"), ("--allow-empty false", "error"), ("--allow-empty true", "passed")]
    {
        rtsan_run(&scratch, &format!("--junit xml {command}"));
        assert_eq!(cases(&scratch, "xml"), [format!("rtsan-run: {result}")], "{command}");
    }
    scratch.write("run", sample().replace("two words", "]]>\u{ffff}"));
    rtsan_run(&scratch, "--from run --junit xml").assert_status(43);
    assert!(cases(&scratch, "xml")[0].ends_with("alert(1)>': failure"));
}

#[test]
fn each_start_of_a_runner_keeps_its_own_files() {
    let synth = Program::new("synth");
    let script = r#"for _ in 1 2; do "$1" -q --json 'run-%p.json' "$2"; done; "$1" --from run-*"#;
    synth.shell(script).finish().assert_status(43).assert_stderr_has("1566 violations");
}

#[test]
fn github_gets_annotations_and_a_summary_in_which_names_stay_text() {
    let scratch = Scratch::new();
    scratch.write(".git/HEAD", "");
    scratch.write("summary", "Before.\n");
    let text = synth_source().replace("  pthread_mutex_lock(", "\t/* é */ pthread_mutex_lock(");
    let synth = compile(&scratch, &scratch.write("src/a,b|`%.c", text)).executable("synth");
    let run = || Run::wrapped(["--quiet"], &synth).current_dir(scratch.path());
    let run = || run().env("GITHUB_STEP_SUMMARY", scratch.join("summary"));
    run().finish().assert_stderr_lacks("::error");
    assert_eq!(scratch.read("summary"), "Before.\n");

    let outcome = run().env("GITHUB_ACTIONS", "true").finish();
    outcome.assert_status(43).assert_stdout("").assert_stderr_has(
        "::error file=src/a%2Cb|`%25.c,line=14,col=10,title=pthread_mutex_lock in real-time code::",
    );
    assert_eq!(outcome.stderr.matches("::error ").count(), 3);
    let summary = scratch.read("summary");
    assert!(summary.starts_with("Before.\n\n### rtsan: 783 violations at 3 call sites\n"));
    assert!(
        summary.contains("| `` src/a,b\\|`%.c:14:11 in lock_parameters `` | ` lock: "),
        "{summary}"
    );
}
