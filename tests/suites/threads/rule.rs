//! Which threads are checked, and what ends their cycles.

use std::path::PathBuf;

use rtsan_tests::{Outcome, Run, Runtime, Scratch, device_node, fixture, rtsan_run};
use rustix::process::Signal;

const NAMED: &str = "--realtime-thread ^control$";
const WARMED: &str = "--realtime-thread ^control$ --warmup 1";
const UNFINISHED: &str = "the real-time thread control never came back to a wait";
const SCHEDULED: &str = "--realtime-threads";
/// They lie between four waits.
const THREE_CYCLES: &str = r"\(thread, .*\): 3 calls";

struct Loops(PathBuf, Scratch);

impl Loops {
    fn new() -> Self {
        Self::of("loops")
    }

    fn of(name: &str) -> Self {
        let scratch = Scratch::new();
        let compile = scratch.compile(fixture(format!("threads/{name}.c"))).runtime(Runtime::None);
        Self(compile.link(["-pthread", "-lasound"]).executable(name), scratch)
    }

    fn run(&self, flags: &str, arguments: &str) -> Outcome {
        let run = Run::wrapped(flags.split(' '), &self.0).current_dir(self.1.path());
        run.args(arguments.split(' ')).finish()
    }

    #[track_caller]
    fn assert_checked(&self, flags: &str, way: &str) {
        self.run(flags, &format!("{way} absolute"))
            .assert_clean()
            .assert_stdout("done\n")
            .assert_stderr_matches(THREE_CYCLES);
        self.run(flags, &format!("{way} absolute rand")).assert_status(43).assert_reports("rand");
    }
}

#[test]
fn a_thread_is_checked_for_as_long_as_it_has_the_name() {
    let loops = Loops::new();
    for way in ["setname", "named-by-other", "renamed", "exit", "cancelled"] {
        loops.assert_checked(NAMED, way);
    }
    loops.assert_checked("--realtime-thread ^control-of-the-left-arm$", "prctl");
    loops.assert_checked("--realtime-thread ^loops$", "main");
    loops.assert_checked("--realtime-thread ^loops$", "main-exit");
}

#[test]
fn a_thread_is_checked_for_as_long_as_it_has_the_policy() {
    let loops = Loops::new();
    for way in [
        "attributes",
        "setschedparam",
        "setscheduler",
        "setattr",
        "scheduled-by-other",
        "outside",
        "demoted",
    ] {
        loops.assert_checked(SCHEDULED, way);
    }
    loops.run(SCHEDULED, "setname absolute rand").assert_status(44);
}

#[test]
fn the_policy_may_be_inherited() {
    let loops = Loops::new();
    let run = |way| {
        let chrt = Run::tool("chrt").args(["--fifo", "1"]).arg(rtsan_run()).arg(SCHEDULED);
        chrt.arg(&loops.0).args([way, "absolute", "rand"]).finish()
    };
    run("main").assert_reported(["rand"]);
    run("inherits").assert_reports("rand");
}

#[test]
fn a_thread_that_never_waits_is_checked_once_another_names_it() {
    Loops::new().run(NAMED, "named-by-other never rand").assert_reported(["rand"]);
}

#[test]
fn each_periodic_wait_is_allowed_and_ends_a_cycle() {
    let loops = Loops::new();
    for wait in ["raw", "syscall", "poll", "ppoll", "select", "epoll", "timer", "alsa", "alsa-wait"]
    {
        loops
            .run(NAMED, &format!("setname {wait}"))
            .assert_clean()
            .assert_stderr_matches(THREE_CYCLES);
        let warmed = format!("{NAMED} --warmup 3");
        loops.run(&warmed, &format!("setname {wait} rand")).assert_reported(["rand"]);
    }
    loops.run(&format!("{NAMED} --warmup 4"), "setname absolute rand").assert_status(44);
}

#[test]
fn other_waits_are_violations() {
    let loops = Loops::new();
    loops.run(NAMED, "setname relative").assert_reported(["clock_nanosleep"]);
    loops.run(NAMED, "setname empty-poll").assert_reported(["poll"]);
    loops.run(NAMED, "setname nested").assert_reported(["clock_nanosleep"]);
}

#[test]
fn a_loop_that_sleeps_or_spins_does_not_pass_silently() {
    let paces = Loops::of("paces");
    paces.run(WARMED, "sleeps rand").assert_status(43).assert_reported(["rand", "usleep"]);
    paces.run(WARMED, "condition").assert_clean();
    paces.run(WARMED, "condition rand").assert_reported(["rand"]);
    paces.run(WARMED, "spins rand").assert_reported(["rand"]).assert_stderr_has(UNFINISHED);
    paces.run(WARMED, "spins").assert_clean().assert_stderr_has("not checked: control (no cycle)");
    paces.run(WARMED, "abandoned").assert_reported(["usleep"]);
    paces.run(&format!("{NAMED} --warmup 3"), "polls-once").assert_reported(["usleep"]);
    paces.run(&format!("{WARMED} --duration 2s"), "endless").assert_reported(["usleep"]);
    for pace in ["sleeps", "abandoned"] {
        let alone = Run::preloaded(&paces.0).options("realtime_thread=control warmup=1");
        alone.arg(pace).finish().assert_status(43).assert_reported(["usleep"]);
    }
}

#[test]
fn a_set_up_may_sleep_as_often_as_it_likes() {
    let paces = Loops::of("paces");
    paces.run(WARMED, "retries").assert_clean().assert_stderr_lacks(UNFINISHED);
    let alone = Run::preloaded(&paces.0).options("realtime_thread=control warmup=1");
    alone.arg("retries").finish().assert_clean().assert_stderr_lacks(UNFINISHED);
}

#[test]
fn what_a_launcher_does_before_exec_is_set_up() {
    let loops = Loops::new();
    let script = r#"for word in a b c d; do echo $word; done; exec "$0" main absolute"#;
    Run::wrapped([SCHEDULED, "--warmup", "1"], "chrt")
        .args(["--fifo", "1", "sh", "-c", script])
        .arg(&loops.0)
        .finish()
        .assert_clean()
        .assert_stderr_lacks("no cycle");
}

#[test]
fn a_cycle_that_never_ends_overruns() {
    Loops::of("paces")
        .run(&format!("{WARMED} --deadline 500ms --duration 2s"), "sticks")
        .assert_status(43)
        .assert_stderr_has("deadline-overrun")
        .assert_stderr_has("had not ended when the run did");
}

#[test]
fn each_thread_of_one_name_has_its_own_warm_up() {
    let paces = Loops::of("paces");
    let flags = format!("{NAMED} --warmup 3");
    paces.run(&flags, "periodic").assert_clean().assert_stderr_has("14 calls (4 unchecked");
    paces.run(&flags, "periodic rand").assert_reported(["rand"]).assert_stderr_has("rand, 5 times");
}

#[test]
fn a_poll_that_cannot_wait_ends_no_cycle_unless_it_is_the_usual_wait() {
    let paces = Loops::of("paces");
    paces
        .run(WARMED, "peeks")
        .assert_reported(["poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait2"])
        .assert_stderr_has("): 14 calls");
    paces.run(WARMED, "late").assert_clean().assert_stderr_has("): 14 calls");
}

#[test]
fn closing_down_at_the_end_of_the_duration_is_not_checked() {
    let (paces, flags) = (Loops::of("paces"), format!("{WARMED} --duration 2s"));
    paces.run(&flags, "until-told").assert_clean().assert_stdout("told\n");
    paces.run(&flags, "until-told rand").assert_status(43).assert_reported(["rand"]);
}

#[test]
fn only_a_device_that_plays_or_records_is_the_sound_device() {
    let devices = Loops::of("devices");
    let run = |(major, minor, request)| {
        let run = Run::wrapped(NAMED.split(' '), &devices.0);
        run.arg(device_node(major, minor)).arg(request).finish()
    };
    // An ALSA PCM, and OSS's dsp1.
    for device in [(116, 2, "A"), (14, 19, "P")] {
        run(device).assert_clean();
    }
    // ALSA's control, sequencer, timer and raw MIDI, and OSS's mixer and MIDI.
    for device in
        [(116, 0, "U"), (116, 1, "S"), (116, 33, "T"), (116, 8, "W"), (14, 0, "M"), (14, 2, "m")]
    {
        run(device).assert_reported(["ioctl"]);
    }
}

#[test]
fn the_period_is_the_budget() {
    let loops = Loops::new();
    for (wait, budget) in
        [("absolute", "1.00"), ("raw", "1.00"), ("epoll", "2.00"), ("alsa", "10.0")]
    {
        loops
            .run(&format!("{NAMED} --deadline 0.0001%"), &format!("setname {wait}"))
            .assert_status(43)
            .assert_stderr_has("deadline-overrun")
            .assert_stderr_has(&format!("share of the {budget} ms budget"))
            .assert_stderr_lacks("the deadline is not checked");
    }
}

#[test]
fn an_ordinary_thread_is_named_if_it_wakes_at_a_fixed_period() {
    let cyclictest =
        Run::wrapped([], "cyclictest").args(["--quiet", "--default-system", "--loops", "50"]);
    cyclictest
        .args(["--policy", "other"])
        .finish()
        .assert_status(44)
        .assert_stderr_has("it wakes at a fixed period");
    let python = Run::wrapped([], "python3")
        .args(["-c", "import time; [time.sleep(0.001) for _ in range(50)]"]);
    python.finish().assert_status(44).assert_stderr_lacks("looks real-time");
}

#[test]
fn a_name_that_no_thread_has_is_an_error() {
    let outcome = Loops::new().run("--realtime-thread missing", "setname absolute");
    outcome.assert_status(125).assert_stderr_has("missing matched no thread");
}

#[test]
fn the_library_alone_checks_threads() {
    let loops = Loops::new();
    let run =
        || Run::preloaded(&loops.0).options("realtime_thread=control").args(["setname", "alsa"]);
    run().finish().assert_clean();
    run().arg("rand").finish().assert_status(43).assert_reported(["rand"]);
}

#[test]
fn what_a_standard_library_does_round_a_threads_function_is_allowed() {
    let scratch = Scratch::new();
    let cpp = scratch.compile(fixture("threads/standard.cpp")).runtime(Runtime::None);
    Run::wrapped(NAMED.split(' '), cpp.executable("cpp"))
        .finish()
        .assert_clean()
        .assert_stderr_matches(r"control \(thread, \S*cpp\): 2 calls");

    let rust = scratch.join("rust");
    let rustc = Run::tool("rustc").args(["-O", "-o"]).arg(&rust);
    rustc.arg(fixture("threads/standard.rs")).finish().assert_status(0);
    Run::wrapped(NAMED.split(' '), &rust)
        .finish()
        .assert_clean()
        .assert_stderr_lacks("Not checked");
    Run::wrapped(NAMED.split(' '), &rust).arg("allocates").finish().assert_reported(["malloc"]);
}

#[test]
fn a_sleep_until_a_time_paces_a_loop_and_one_of_a_fixed_length_does_not() {
    let scratch = Scratch::new();
    let source = scratch.compile(fixture("threads/sleep_until.cpp")).runtime(Runtime::None);
    let program = source.executable("loop");
    let run = |case| Run::wrapped(NAMED.split(' '), &program).arg(case).finish();
    run("until").assert_clean();
    run("allocates").assert_status(43).assert_reported(["malloc"]);
    for case in ["round", "ragged", "inner"] {
        run(case).assert_status(43).assert_reported(["nanosleep"]);
    }
}

#[test]
fn a_jack_clients_own_thread_is_checked_only_in_its_callback() {
    let scratch = Scratch::new();
    let name = scratch.path().file_name().expect("it has a name");
    let private = |run: Run| {
        run.env("JACK_DEFAULT_SERVER", name)
            .env("JACK_NO_START_SERVER", "1")
            .env("JACK_NO_AUDIO_RESERVATION", "1")
    };
    let server =
        private(Run::tool("jackd")).args(["--realtime", "-d", "dummy", "-p", "4096"]).spawn();
    private(Run::tool("jack_wait")).args(["--wait", "--timeout", "100"]).finish().assert_status(0);
    let recorder = private(Run::wrapped([SCHEDULED], "jack_rec")).current_dir(scratch.path());
    let outcome = recorder.args(["-f", "out.wav", "-d", "1", "system:capture_1"]).finish();
    server.signal(Signal::TERM);
    server.finish();
    outcome.assert_clean().assert_stderr_has("are checked in their callbacks");
}
