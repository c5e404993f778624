use rtsan_tests::Run;

use super::Host;

const SHOWN: &str = "denormal: subnormal arithmetic";
const IN_DECAY: &str = r"#0 \S+ in decay \S*denormals.c:9";

#[test]
fn the_calls_that_have_denormals_are_counted_and_pass() {
    let host = Host::new("denormals.c");
    for flags in ["", "--timing"] {
        (host.checked(flags, "some").finish().assert_status(0))
            .assert_stderr_has(SHOWN)
            .assert_stderr_has("in 3 of 10 callbacks")
            .assert_stderr_has("--deny denormal gives the line");
        (host.checked(&format!("{flags} --realtime-thread control"), "thread").finish())
            .assert_status(0)
            .assert_stderr_matches("in 3 of .* of control");
    }
    host.checked("--timing", "annotated").finish().assert_status(0).assert_stderr_has(SHOWN);
    host.checked("--allow denormal", "some").finish().assert_stderr_lacks(SHOWN);
    host.alone("", "some").finish().assert_status(0).assert_stderr_lacks("denormal");
}

#[test]
fn only_the_call_that_did_the_arithmetic_is_counted() {
    let host = Host::new("denormals.c");
    for flags in ["", "--timing", "--deny denormal"] {
        for case in ["outside", "guarded"] {
            let outcome = host.checked(flags, case).finish();
            outcome.assert_status(0).assert_stderr_lacks(SHOWN).assert_stderr_lacks("mode changed");
        }
        let nested = host.checked(flags, "nested").finish();
        nested.assert_stderr_has("callback").assert_stderr_has(SHOWN);
        nested.assert(nested.stderr.matches(SHOWN).count() == 1, "one call site");
        nested.assert_stderr_lacks("of main (annotated)");
    }
}

#[test]
fn a_denied_denormal_has_its_instruction() {
    let host = Host::new("denormals.c");
    for run in [
        host.checked("--deny denormal", "some"),
        host.checked("--deny denormal", "blocked"),
        host.checked("--deny denormal", "annotated"),
        host.checked("--deny denormal --realtime-thread control", "thread"),
        host.alone("deny=denormal", "some"),
    ] {
        let outcome = run.finish();
        outcome.assert_status(43).assert_stderr_matches(IN_DECAY).assert_stderr_lacks("Cause:");
    }
}

#[test]
fn results_flags_modes_and_signals_are_as_without_us() {
    let host = Host::new("denormals.c");
    for case in ["some", "outside", "mode", "blocked", "blocks", "starts-thread"] {
        let plain = Run::plain(&host.program).arg(&host.plugin).arg(case).finish();
        plain.assert_status(0);
        for flags in ["", "--deadline 10000000%", "--deny denormal"] {
            host.checked(flags, case).finish().assert_stdout(&plain.stdout);
        }
    }
    host.checked("--deny denormal", "own-handler").finish().assert_status(8);
}

#[test]
fn our_start_up_sets_no_flag_and_a_thread_that_is_no_longer_checked_has_its_own() {
    let host = Host::new("denormals.c");
    for (case, threads) in [("at-start", ""), ("former-thread", "--realtime-thread control")] {
        let plain = Run::plain(&host.program).arg(&host.plugin).arg(case).finish();
        for flags in ["", "--timing", "--deadline 1.1s", "--deadline 9999999.9%"] {
            let outcome = host.checked(&format!("{flags} {threads}"), case).finish();
            outcome.assert_status(0).assert_stdout(&plain.stdout);
        }
    }
}

#[test]
fn a_callback_that_leaves_the_mode_changed_is_noted() {
    (Host::new("denormals.c").checked("", "mode").finish().assert_status(0))
        .assert_stderr_has("1 call returned with the floating-point mode changed");
}
