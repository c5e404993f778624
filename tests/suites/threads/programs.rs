//! Debian's own programs, with no flag.

use rtsan_tests::{Outcome, Run, Scratch, Server, fixture, isolated};

fn run(server: &Server, flags: &str, command: &str) -> Outcome {
    let run = Run::rtsan_run().args(flags.split_whitespace()).args(command.split(' '));
    server.client(run).finish()
}

#[test]
fn cyclictest_is_clean_in_every_mode_but_its_relative_sleeps() {
    let run = |mode: &str| {
        let flags = "--quiet --priority 1 --loops 50 --default-system".split(' ');
        Run::wrapped([], "cyclictest").args(flags).args(mode.split_whitespace()).finish()
    };
    for mode in [
        "",
        "--smp",
        "--threads=2 --mlockall",
        "--posix_timers",
        "--posix_timers --relative",
        "--clock 1",
        "--policy rr",
        "--histogram 100",
    ] {
        run(mode).assert_clean().assert_stderr_has("cyclictest (thread, ");
    }
    run("--relative").assert_status(43).assert_reported(["clock_nanosleep"]);
    run("--system").assert_status(43).assert_reported(["nanosleep"]);
}

#[test]
fn the_jack_server_is_clean() {
    let scratch = Scratch::new();
    let name = scratch.path().file_name().expect("it has a name");
    let jackd = Run::wrapped(["--duration", "2s"], "jackd").args(["--realtime", "-n"]).arg(name);
    let outcome = jackd.args(["-d", "dummy"]).env("JACK_NO_AUDIO_RESERVATION", "1").finish();
    outcome.assert_clean().assert_stderr_has("jackd (thread, ");
}

/// `module-rt` starts the data thread of the server, and that of each client.
#[test]
fn the_pipewire_server_is_clean_as_clients_come_and_go() {
    let scratch = Scratch::new();
    let settings = std::fs::read_to_string(fixture("audio/pipewire-null.conf")).unwrap();
    let modules = "context.modules = [";
    let with_priority = format!(
        "{modules} {{ name = libpipewire-module-rt args = {{ nice.level = 0 rt.prio = 1 }} }}"
    );
    let settings = scratch.write("realtime.conf", settings.replace(modules, &with_priority));
    let private = |run: Run| {
        let folders = ["XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"];
        folders.into_iter().fold(isolated(run), |run, name| run.env(name, scratch.path()))
    };
    let script = r#"pipewire -c "$0" & server=$!
        until test -S "$XDG_RUNTIME_DIR/pipewire-0"; do sleep 0.1; done
        wireplumber -c policy.conf & manager=$!
        until pw-link -i | grep -q sink0:; do sleep 0.1; done
        timeout 2 pw-loopback -C sink0 -P sink0 --capture-props=stream.capture.sink=true
        kill $manager; wait $manager; kill $server; wait"#;
    let outcome = private(Run::wrapped([], "sh")).args(["-c", script]).arg(settings).finish();
    outcome.assert_clean().assert_stderr_matches(r"pipewire \(thread, .*: \d+ calls");
    outcome.assert_stderr_lacks("pw-loopback (thread, ");
}

#[test]
fn the_threads_that_feed_a_callback_are_named() {
    let server = Server::jack();
    run(&server, "", "jack_rec -f out.wav -d 1 system:capture_1")
        .assert_clean()
        .assert_stderr_has("thread not checked: jack_rec (--realtime-thread jack_rec)");
    run(&server, "", "gst-launch-1.0 audiotestsrc num-buffers=40 ! jackaudiosink")
        .assert_clean()
        .assert_stderr_has("thread not checked: audiotestsrc0:s");
    let scratch = Scratch::new();
    let orchestra = scratch.write("sine.orc", "sr=48000\ninstr 1\nout oscili(1000, 440)\nendin\n");
    let score = scratch.write("sine.sco", "i1 0 1\n");
    let csound = format!(
        "csound -odac -+rtaudio=jack -b256 -B1024 {} {}",
        orchestra.display(),
        score.display()
    );
    run(&server, "", &csound).assert_clean().assert_stderr_has("(--realtime-thread csound)");
    run(&server, "--realtime-thread csound", &csound)
        .assert_status(43)
        .assert_stderr_has("csound (thread, ");
}

#[test]
fn fluidsynth_and_mpv_are_blamed_for_their_own_work() {
    let (server, scratch) = (Server::pulse(), Scratch::new());
    let note =
        b"MThd\0\0\0\x06\0\0\0\x01\0\x60MTrk\0\0\0\x0d\0\x90\x3c\x64\x81\0\x80\x3c\0\0\xff\x2f\0";
    let note = scratch.write("note.mid", note);
    for driver in ["alsa", "pulseaudio"] {
        let font = "/usr/share/sounds/sf2/TimGM6mb.sf2";
        let command = format!("fluidsynth -i -n -r 48000 -a {driver} {font} {}", note.display());
        run(&server, "--duration 2s", &command)
            .assert_reports("omp parallel")
            .assert_stderr_matches(r"\(thread, \S*libfluidsynth");
    }
    run(&server, "", "mpv --no-config --ao=alsa --length=0.5 av://lavfi:sine")
        .assert_reports("free")
        .assert_stderr_has("mpv/ao (thread, ")
        .assert_stderr_lacks("libasound");
}

#[test]
#[ignore = "needs Ardour"]
fn ardours_workers_and_its_engine_on_pulseaudio_are_checked() {
    let script = fixture("threads/ardour.lua");
    let run = |server: Server, backend| {
        let ardour = server.client(Run::wrapped(["-q", "--show-all"], "ardour7-lua")).arg(&script);
        let home = Scratch::new();
        ardour.env("HOME", home.path()).env("BACKEND", backend).finish()
    };
    run(Server::realtime_jack(), "JACK")
        .assert_status(43)
        .assert_stderr_matches(r"RT-\S+ \(thread, .*: \d+ calls");
    run(Server::pulse(), "PulseAudio")
        .assert_status(43)
        .assert_stderr_matches(r"audioengine \(thread, .*: \d+ calls");
}
