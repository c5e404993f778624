use rtsan_tests::{Run, Runtime, Scratch, fixture};

use super::Host;

fn has_perf_events() -> bool {
    let scratch = Scratch::new();
    let probe = scratch.compile(fixture("timing/probe_perf.c")).runtime(Runtime::None);
    Run::plain(probe.executable("probe")).finish().assert_status(0).stdout.trim() == "allowed"
}

#[test]
fn an_overrun_names_the_loop_that_took_the_time() {
    let host = Host::new("overruns.c");
    for run in
        [host.checked("--deadline 10ms", "computes"), host.alone("deadline=10ms", "computes")]
    {
        let outcome = run.finish();
        outcome.assert_status(43).assert_stderr_has("the thread was computing");
        match has_perf_events() {
            true => outcome.assert_stderr_matches(r"#0 \S+ in burst .*\n +#1 \S+ in computes "),
            false => outcome.assert_stderr_has("overruns show the context but not where"),
        };
    }
}

#[test]
fn an_overrun_says_that_the_thread_was_blocked_or_preempted() {
    let host = Host::new("overruns.c");
    (host.checked("--deadline 100ms --allow sleep", "blocks").finish().assert_status(43))
        .assert_stderr_has("deadline overrun (blocked)")
        .assert_stderr_matches(r"#0 \S+ in nap .*overruns.c:17:[34]\d");
    (host.checked("--deadline 200ms", "preempted").finish().assert_status(43))
        .assert_stderr_has("deadline overrun (preempted)");
}

#[test]
fn sampling_interrupts_no_sleep() {
    (Host::new("overruns.c").checked("--deadline 1ms --allow sleep", "sleeps-often").finish())
        .assert_status(43);
}

#[test]
fn a_late_wake_up_is_shown_and_counts_towards_the_deadline() {
    let (host, flags) = (Host::new("overruns.c"), "--realtime-thread control --deadline");
    let late = ["late", "late-timer", "late-poll"]
        .map(|case| host.checked(&format!("{flags} 80%"), case).spawn());
    (host.checked(&format!("{flags} 3s"), "on-time").finish().assert_status(0))
        .assert_stderr_has("woken late by: median");
    for running in late {
        (running.finish().assert_status(43).assert_stderr_has("deadline overrun (woken late)"))
            .assert_stderr_matches(r"woken late by: .* worst \d{3} ms");
    }
}

#[test]
fn a_fault_after_a_fork_says_so() {
    let (host, flags) = (Host::new("overruns.c"), "--deny page-fault --warmup 1");
    (host.checked(flags, "forks").finish().assert_status(43))
        .assert_stderr_has("page fault (after a fork)")
        .assert_stderr_has("posix_spawn");
    host.checked(flags, "faults").finish().assert_status(43).assert_stderr_lacks("fork");
}

#[test]
fn the_page_has_flame_graphs_of_ordinary_and_slow_calls() {
    let (host, scratch) = (Host::new("overruns.c"), Scratch::new());
    let flags = format!("--timing --html {}", scratch.join("page.html").display());
    host.checked(&flags, "mixed").finish().assert_status(0);
    let page = scratch.read("page.html");
    let graphs = page.split_once("Ordinary calls").and_then(|it| it.1.split_once("Slowest calls"));
    assert_eq!(graphs.is_some(), has_perf_events());
    if let Some((ordinary, slowest)) = graphs {
        assert!(ordinary.contains(">chore<") && !ordinary.contains(">burst<"), "{ordinary}");
        assert!(slowest.contains(">burst<"), "{slowest}");
    }
}
