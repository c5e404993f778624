//! `--realtime-thread` and `--realtime-threads`. The tests of scheduling need the right to use
//! `SCHED_FIFO`.

use std::path::PathBuf;

use rtsan_tests::{Outcome, Run, Runtime, Scratch, fixture, rtsan_run};
use rustix::process::Signal;

const NAMED: &str = "--realtime-thread ^control$";
const SCHEDULED: &str = "--realtime-threads";
/// The set-up, and one after each of four waits.
const FIVE_CYCLES: &str = r"\(thread, .*\): 5 calls";

struct Loops(PathBuf, Scratch);

impl Loops {
    fn new() -> Self {
        let scratch = Scratch::new();
        let compile = scratch.compile(fixture("threads/loops.c")).runtime(Runtime::None);
        Self(compile.link(["-pthread", "-lasound"]).executable("loops"), scratch)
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
            .assert_stderr_matches(FIVE_CYCLES);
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
            .assert_stderr_matches(FIVE_CYCLES);
        let warmed = format!("{NAMED} --warmup 3");
        loops.run(&warmed, &format!("setname {wait} rand")).assert_reported(["rand"]);
    }
    loops.run(&format!("{NAMED} --warmup 4"), "setname absolute rand").assert_clean();
}

#[test]
fn other_waits_are_violations() {
    let loops = Loops::new();
    loops.run(NAMED, "setname relative").assert_reported(["clock_nanosleep"]);
    loops.run(NAMED, "setname empty-poll").assert_reported(["poll"]);
    loops.run(NAMED, "setname nested").assert_reported(["clock_nanosleep"]);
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
    Run::wrapped(NAMED.split(' '), cpp.executable("cpp")).finish().assert_clean();

    let rust = scratch.join("rust");
    let rustc = Run::tool("rustc").args(["-O", "-o"]).arg(&rust);
    rustc.arg(fixture("threads/standard.rs")).finish().assert_status(0);
    Run::wrapped(NAMED.split(' '), &rust).finish().assert_clean();
    Run::wrapped(NAMED.split(' '), &rust).arg("allocates").finish().assert_reported(["malloc"]);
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
    private(Run::tool("jack_wait")).args(["--wait", "--timeout", "100"]).finish();
    let recorder = private(Run::wrapped([SCHEDULED], "jack_rec")).current_dir(scratch.path());
    let outcome = recorder.args(["-f", "out.wav", "-d", "1", "system:capture_1"]).finish();
    server.signal(Signal::TERM);
    server.finish();
    outcome.assert_clean().assert_stderr_has("are checked in their callbacks");
}
