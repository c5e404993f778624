//! Each signal reaches the program once, however it was sent.

use rtsan_tests::{Run, Running, Scratch};
use rustix::process::Signal;

use crate::{SUMMARY, eventually, pids, send, shell, state, subject};

fn listener(scratch: &Scratch) -> Running {
    let mut running = Run::wrapped([], subject(scratch)).arg("list").spawn();
    running.wait_for_output("listening");
    running
}

#[track_caller]
fn assert_heard(running: Running, lines: &str) {
    send(running.pid().as_raw_pid(), "RTMAX");
    running.finish().assert_status(43).assert_stdout(&format!("listening\n{lines}"));
}

const SIGNALS: [Signal; 8] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::USR1,
    Signal::PIPE,
    Signal::TERM,
    Signal::CONT,
    Signal::TSTP,
];

fn assert_each_heard_once(send: impl Fn(&Running, Signal)) {
    let scratch = Scratch::new();
    let mut running = listener(&scratch);
    let lines = SIGNALS.map(|signal| {
        let line = format!("got {}\n", signal.as_raw());
        send(&running, signal);
        running.wait_for_output(&line);
        line
    });
    assert_heard(running, &lines.concat());
}

#[test]
fn a_signal_to_us_is_forwarded() {
    assert_each_heard_once(Running::signal);
}

#[test]
fn a_signal_to_the_group_is_not() {
    assert_each_heard_once(Running::signal_group);
}

#[test]
fn queued_signals_keep_their_number_and_value() {
    let scratch = Scratch::new();
    let mut running = listener(&scratch);
    let pid = running.pid().as_raw_pid();
    [-pid, pid, -pid].into_iter().for_each(|target| send(target, "40 --"));
    let queue = Run::tool("/bin/kill").args(["-s", "41", "--queue", "7", &pid.to_string()]);
    queue.finish().assert_status(0);
    running.wait_for_output("got 41");
    assert_heard(running, "got 40\ngot 40\ngot 40\ngot 41 with 7\n");
}

#[test]
fn a_program_that_left_the_group_still_gets_its_signals() {
    let scratch = Scratch::new();
    let mut running = Run::wrapped([], "setsid").arg(subject(&scratch)).arg("list").spawn();
    running.wait_for_output("listening");
    running.signal_group(Signal::INT);
    assert_heard(running, "got 2\n");
}

#[test]
fn only_one_process_goes_by_our_name() {
    let scratch = Scratch::new();
    let running = listener(&scratch);
    let group = running.pid().to_string();
    eventually("one match", || {
        let found = Run::tool("pgrep").args(["-g", &group, "-f", "rtsan-run"]).finish();
        found.stdout.trim() == group
    });
    assert_heard(running, "");
}

#[test]
fn death_by_a_forwarded_signal_comes_after_the_summary() {
    let scratch = Scratch::new();
    let mut running = Run::wrapped([], subject(&scratch)).args(["say", "up", "forever"]).spawn();
    running.wait_for_output("<up>");
    running.signal(Signal::TERM);
    let outcome = running.finish();
    outcome.assert_reported(["malloc"]).assert_stderr_has(SUMMARY);
    outcome.assert(outcome.signal == Some(15), "death by SIGTERM");
}

#[test]
fn we_stop_with_the_program_and_go_on_when_either_is_continued() {
    for continued in [0, 1] {
        let scratch = Scratch::new();
        subject(&scratch);
        let running = shell(&scratch, r#"exec "$RUN" ./subject pid raise 19 again >out"#).spawn();
        eventually("a stop", || state(running.pid().as_raw_pid()) == Some('T'));
        send(pids(&scratch.read("out"))[continued], "CONT");
        running.finish().assert_status(43).assert_reported(["malloc", "free"]);
    }
}

#[test]
fn nothing_of_ours_runs_while_the_program_is_quiet() {
    let scratch = Scratch::new();
    let running = listener(&scratch);
    let script = format!("grep -h ^voluntary /proc/{}/task/*/status; sleep 0.3", running.pid());
    let wakes = || shell(&scratch, &script).finish().assert_stdout_has("voluntary").stdout.clone();
    eventually("a spell with no wake-up", || wakes() == wakes());
    assert_heard(running, "");
}

#[test]
fn a_stuck_stderr_does_not_make_us_deaf() {
    let scratch = Scratch::new();
    let script = r#"mkfifo full; exec 2<>full
        dd if=/dev/zero of=full bs=1 oflag=nonblock 2>/dev/null
        exec "$RUN" sh -c 'echo up; exec sleep 1000'"#;
    let mut running = shell(&scratch, script).spawn();
    running.wait_for_output("up");
    running.signal(Signal::TERM);
    running.finish().assert_status(143);
}

#[test]
fn a_signal_ends_us_while_a_setting_keeps_us_waiting() {
    let scratch = Scratch::new();
    let script = r#"mkfifo rules; (echo opened; sleep 1000) 3>rules &
        exec "$RUN" --suppressions rules true"#;
    let mut running = shell(&scratch, script).spawn();
    running.wait_for_output("opened");
    running.signal(Signal::TERM);
    running.finish().assert_status(143);
}
