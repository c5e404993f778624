use super::Host;

const HANG: &str = " (never returned), 1 time";
const FLAGS: &str = "--duration 3s --allow sleep --allow process --allow io";

#[test]
fn a_callback_that_never_returns_fails_where_it_is_stuck() {
    let host = Host::new("hangs.c");
    let cases = [
        (FLAGS, "spins", "spin"),
        (FLAGS, "watches-clock", "watch_clock"),
        (FLAGS, "dozes", "doze"),
        (FLAGS, "forks", "spin"),
        ("", "exits", "spin"),
    ];
    let runs = cases.map(|(flags, case, stuck)| (host.checked(flags, case).spawn(), stuck));
    for (running, stuck) in runs {
        (running.finish().assert_status(43).assert_stderr_has(HANG))
            .assert_stderr_matches(&format!(r"SUMMARY: .*hangs.c:\S+ in {stuck}\n"))
            .assert_stderr_matches(r"#\d+ \S+ in main |#\d+ \S+ in play_with_signals_blocked ");
    }
}

#[test]
fn a_call_that_has_ended_or_is_stopped_or_has_time_left_is_no_hang() {
    let host = Host::new("hangs.c");
    let runs = ["idles", "jumps", "stops", "long-block"].map(|case| host.checked(FLAGS, case));
    let others = [
        host.checked("--allow sleep --allow io", "returns"),
        host.checked("--duration 2s --allow deadline", "spins"),
    ];
    for running in Vec::from_iter(runs.into_iter().chain(others).map(|run| run.spawn())) {
        running.finish().assert_status(0);
    }
}
