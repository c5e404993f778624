use std::fs;

use rtsan_tests::{Outcome, Run, Scratch, Server, isolated};

use crate::support::{FIRST, SECOND, Verdict, assert_nothing_real_time, checked, compile};

#[test]
fn zamverb_is_clean_until_a_control_moves() {
    let scratch = Scratch::new();
    let host = compile(&scratch, "clap_host.c").executable("host");
    let run = |steps| checked(&host).arg("/usr/lib/clap/ZamVerb.clap").args(steps).finish();
    run(["-", "-"]).assert_blames(&[]);
    let moved = run(["reload", "move"]);
    moved.assert_stdout_has("done").assert_status(43);
    for call in ["malloc", "memalign", "pthread_mutex_lock"] {
        moved.assert_among_blames([call, "CLAP", "ZamVerb", "ZamVerb.clap"]);
    }
}

#[test]
fn only_real_time_rendering_is_checked() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, "clap_plugin.cpp").library("my.clap");
    let host = compile(&scratch, "clap_host.c").executable("host");
    let run = |steps: &str| checked(&host).arg(&plugin).args(steps.split(' ')).finish();
    let offline = run("offline -");
    assert_nothing_real_time(offline.assert_stderr_has("no audio was processed in real time"));
    for steps in ["-", "offline realtime", "offline reload"] {
        run(steps).assert_blames(&[[FIRST, "CLAP", "My Plugin", "my.clap"]]);
    }
}

#[test]
fn a_linked_plugin_is_found() {
    let (scratch, plugin) = (Scratch::new(), "/usr/lib/clap/ZamVerb.clap");
    let host = compile(&scratch, "clap_host.c").flags(["-DLINKED"]).link([plugin]);
    let outcome = checked(host.executable("host")).args([plugin, "move"]).finish();
    outcome.assert_among_blames(["malloc", "CLAP", "ZamVerb", "ZamVerb.clap"]);
}

/// Runs `clap_daw` with `clap_synth`, which is also there as a copy.
fn daw(scratch: &Scratch) -> impl Fn(&[&str], &str, Option<&Server>) -> Outcome {
    let synth = compile(scratch, "clap_synth.cpp").flags(["-Wl,-z,relro,-z,now"]);
    fs::copy(synth.library("synth.clap"), scratch.join("copy.clap")).unwrap();
    let host = compile(scratch, "clap_daw.cpp").link(["-ljack"]).executable("daw");
    move |flags, steps, server| {
        let run = isolated(Run::wrapped(flags.iter().copied().chain(["--show-all"]), &host));
        let run = if let Some(server) = server { server.client(run) } else { run };
        run.current_dir(scratch.path()).args(steps.split(' ')).finish()
    }
}

const EXEC: [&str; 4] = [FIRST, "CLAP", "Synth: thread_pool.exec", "synth.clap"];
const START: [&str; 4] = [SECOND, "CLAP", "Synth: start_processing", "synth.clap"];

#[test]
fn work_beside_process_is_checked_only_while_a_plugin_plays() {
    let scratch = Scratch::new();
    let daw = daw(&scratch);
    let run = |steps: &str| daw(&[], &format!("./synth.clap {steps}"), None);

    let played = run("flush activate play play");
    played.assert_blames(&[START, EXEC]);
    played.assert_stderr_matches(r"Synth \(CLAP.*: 2 calls").assert_stderr_lacks("flush");
    played.assert_stderr_matches(r"Synth: thread_pool.exec \(CLAP.*: 8 calls");
    run("activate play reset flush").assert_blames(&[
        START,
        EXEC,
        [SECOND, "CLAP", "Synth: reset", "synth.clap"],
        [SECOND, "CLAP", "Synth: params.flush", "synth.clap"],
    ]);
    let reset = [SECOND, "CLAP", "Synth: reset", "synth.clap"];
    let stop = [SECOND, "CLAP", "Synth: stop_processing", "synth.clap"];
    run("activate play sleep wake").assert_blames(&[START, EXEC, stop]);
    run("activate play deactivate flush activate reset").assert_blames(&[START, EXEC, stop, reset]);
    run("activate play offline reset flush sleep wake").assert_blames(&[START, EXEC]);
    run("activate").assert_blames(&[START]);
    assert_nothing_real_time(&run("flush reset flush"));
    assert_nothing_real_time(&run("offline activate play reset flush"));
    assert_nothing_real_time(&daw(&["--warmup", "2"], "./synth.clap activate play play", None));
}

#[test]
fn a_thread_pool_is_not_checked_while_its_host_freewheels() {
    let (server, scratch) = (Server::jack(), Scratch::new());
    daw(&scratch)(&[], "./synth.clap activate freewheel", Some(&server)).assert_blames(&[START]);
}

#[test]
fn hundreds_of_instances_are_counted_across_copies_and_reloads() {
    let scratch = Scratch::new();
    let steps = "./synth.clap 300 ./copy.clap 200 activate play unload ./copy.clap activate play";
    let outcome = daw(&scratch)(&[], steps, None);
    outcome.assert_blames(&[
        START,
        [SECOND, "CLAP", "Synth: start_processing", "copy.clap"],
        EXEC,
        [FIRST, "CLAP", "Synth: thread_pool.exec", "copy.clap"],
        [SECOND, "CLAP", "Synth: stop_processing", "synth.clap"],
        [SECOND, "CLAP", "Synth: stop_processing", "copy.clap"],
    ]);
    outcome.assert_stderr_matches(r"Synth \(CLAP, .*synth.clap\): 300 calls");
    outcome.assert_stderr_matches(r"Synth \(CLAP, .*copy.clap\): 201 calls");
}
