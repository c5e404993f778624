use rtsan_tests::{Run, Scratch};

use super::Host;

const HOLDER: &str = r#"held by thread "editor" from \S*locks.c:"#;

#[test]
fn a_lock_names_its_holder_and_the_wait() {
    let (host, scratch) = (Host::new("locks.c"), Scratch::new());
    let saved = scratch.join("run.json");
    let run = host.checked(&format!("--timing --json {}", saved.display()), "contended").finish();
    for outcome in [run, Run::rtsan_run().arg("--from").arg(saved).finish()] {
        (outcome
            .assert_status(43)
            .assert_stderr_matches(r"had to wait 1 time, for \S+ m?s at worst"))
        .assert_stderr_matches(&format!(
            r"{HOLDER}10:5 in save, for \S+ m?s at worst: a priority inversion"
        ));
    }
    host.checked("--timing", "held-first").finish().assert_stderr_matches(&format!("{HOLDER}12"));
    host.checked("", "contended").finish().assert_status(43).assert_stderr_lacks("held by");
}

#[test]
fn a_mutex_that_lends_priority_is_no_inversion() {
    (Host::new("locks.c").checked("--timing", "inherits").finish())
        .assert_stderr_matches(HOLDER)
        .assert_stderr_lacks("inversion");
}

#[test]
fn a_lock_says_that_nobody_held_it_up() {
    let host = Host::new("locks.c");
    host.checked("--timing", "alone").finish().assert_stderr_has("nobody else took the mutex");
    let waiter = host.checked("--timing", "condition").finish();
    waiter.assert_stderr_has("never had to wait in this run").assert_stderr_matches(HOLDER);
    waiter.assert_stderr_lacks(" s at worst");
}

#[test]
fn failed_try_locks_are_counted() {
    (Host::new("locks.c").checked("--timing", "tries").finish().assert_status(0))
        .assert_stderr_has("3 failed try-locks");
}
