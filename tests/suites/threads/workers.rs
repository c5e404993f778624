//! Threads that ask for real-time priority, and what the summary says of the others.

use rtsan_tests::{Run, Scratch, Server, fixture, rtsan_run};

use crate::build;

const WAITS: [&str; 8] =
    ["semaphore", "futex", "condition", "poll", "eventfd", "sigwait", "timer", "packet"];

#[test]
fn a_refused_request_is_enough_and_each_kind_of_own_wait_ends_a_cycle() {
    let scratch = Scratch::new();
    let program = build(&scratch, "workers.c", &[]);
    for wait in WAITS {
        let run = || Run::wrapped([], &program).arg(wait);
        run().finish().assert_clean().assert_stderr_matches(r"worker \(thread, .*\): \d+ calls");
        for (fault, call) in [
            ("rand", "rand"),
            ("usleep", "usleep"),
            ("lock", "pthread_mutex_lock"),
            ("wait", "sem_wait"),
        ] {
            run().arg(fault).finish().assert_status(43).assert_reported([call]);
        }
    }
    Run::wrapped([], &program).args(["packet", "reply"]).finish().assert_reported(["send"]);
}

#[test]
fn the_yields_of_a_cpp_semaphore_are_part_of_its_wait() {
    let scratch = Scratch::new();
    let program = build(&scratch, "semaphore.cpp", &["-std=c++20"]);
    let run = || Run::wrapped(["--realtime-thread", "control"], &program);
    run().finish().assert_clean();
    run().arg("rand").finish().assert_reported(["rand"]);
}

#[test]
fn the_mutex_of_rusts_condition_is_part_of_its_wait() {
    let scratch = Scratch::new();
    let program = scratch.join("condition");
    let rustc = Run::tool("rustc").arg("-o").arg(&program);
    rustc.arg(fixture("threads/condition.rs")).finish().assert_status(0);
    let run = || Run::wrapped(["--realtime-thread", "control"], &program);
    run().finish().assert_clean();
    run().arg("guilty").finish().assert_reported(["std::sync::Mutex::lock"]);
}

#[test]
fn a_worker_is_left_alone_if_the_user_or_its_annotations_say_so() {
    let scratch = Scratch::new();
    let program = build(&scratch, "workers.c", &[]);
    let guilty = ["semaphore", "rand"];
    Run::wrapped(["--no-realtime-threads"], &program).args(guilty).finish().assert_status(44);
    Run::wrapped(["--warmup", "100s"], &program).args(guilty).finish().assert_status(44);
    Run::wrapped(["--warmup", "1ms"], &program).args(guilty).finish().assert_status(43);
    Run::preloaded(&program).args(guilty).finish().assert_clean();
    Run::wrapped([], &program).args(["semaphore", "annotated"]).finish().assert_clean();
}

#[test]
fn a_worker_that_never_gets_a_job_is_named_and_not_blamed() {
    let scratch = Scratch::new();
    let outcome = Run::wrapped([], build(&scratch, "workers.c", &[])).arg("idle").finish();
    outcome
        .assert_status(44)
        .assert_reported([])
        .assert_stderr_has("not checked: worker (no cycle)");
}

#[test]
fn ordinary_commands_under_chrt_are_not_blamed() {
    let script = "seq 100000 | cat | grep 7 | wc -l; now=$(seq 50000); timeout 9 sleep 0.01; for word in a b c; do echo $word; /bin/true; done; date";
    for command in [
        &["sh", "-c", script][..],
        &["bash", "-c", script],
        &[
            "python3",
            "-c",
            "import subprocess; subprocess.run(['seq', '20000'], capture_output=True)",
        ],
        &["ls", "-lR", "/etc/apt"],
    ] {
        let chrt = Run::tool("chrt").args(["--fifo", "1"]).arg(rtsan_run());
        chrt.arg("--allow-empty").args(command).finish().assert_clean();
    }
}

#[test]
fn a_clients_worker_is_checked_unless_it_freewheels_and_its_disk_thread_is_named() {
    let (server, scratch) = (Server::jack(), Scratch::new());
    let (program, report) = (build(&scratch, "pool.c", &["-ljack"]), scratch.join("run.json"));
    let run = |flags: &[&str], mode| {
        server.client(Run::wrapped(flags.iter().copied(), &program)).arg(mode).finish()
    };
    let last_line = r"; thread not checked: disk \(--realtime-thread disk\)\n$";
    run(&["--json", report.to_str().unwrap()], "clean")
        .assert_clean()
        .assert_stderr_matches(last_line);
    let again = Run::rtsan_run().arg("--from").arg(&report).finish();
    again.assert_status(0).assert_stderr_matches(last_line);

    run(&[], "guilty").assert_status(43).assert_reported(["rand"]);
    run(&[], "freewheel").assert_clean();
    run(&["--realtime-thread", "disk"], "clean")
        .assert_reports("fflush")
        .assert_stderr_lacks("not checked");
    run(&["--realtime-thread", "dsp"], "clean")
        .assert_status(125)
        .assert_stderr_has("These threads were seen: disk, worker");
}

#[test]
fn a_receive_from_rusts_channel_is_a_wait_for_work() {
    let scratch = Scratch::new();
    let program = scratch.join("channel");
    for level in ["-Copt-level=0", "-Copt-level=3"] {
        let rustc = Run::tool("rustc").args([level, "-o"]).arg(&program);
        rustc.arg(fixture("threads/channel.rs")).finish().assert_status(0);
        let run = || Run::wrapped(["--realtime-thread", "^control$"], &program);
        run().finish().assert_status(0);
        run().arg("allocates").finish().assert_reported(["malloc"]);
    }
}
