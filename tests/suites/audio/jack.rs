use rtsan_tests::{Outcome, Run, Running, Scratch, Server, venv};
use rustix::process::Signal;

use crate::support::{
    FIRST, SECOND, Verdict, assert_nothing_real_time, checked, compile, file_name,
    linked_and_fetching,
};

const STYLES: [&str; 2] = ["callback", "thread"];

/// Ends a client that runs for ever. JACK's examples sometimes hang in their own signal handlers,
/// so this uses a signal that they leave alone.
pub fn interrupt(client: Running) -> Outcome {
    client.signal_group(Signal::USR1);
    client.finish()
}

#[test]
fn callbacks_and_process_threads_are_found() {
    let (server, scratch) = (Server::jack(), Scratch::new());
    for client in linked_and_fetching(compile(&scratch, "jack_client.c"), "libjack.so.0") {
        for style in STYLES {
            for run in
                [checked(&client), Run::preloaded(&client).options("halt_on_error=0:exitcode=43")]
            {
                let outcome = server.client(run).arg(style).finish();
                outcome.assert_blames(&[[FIRST, "JACK", "my client", file_name(&client)]]);
            }
        }
    }
}

#[test]
fn pipewires_libjack_is_found() {
    let (server, scratch) = (Server::pipewire(), Scratch::new());
    let client = compile(&scratch, "jack_client.c").link(["-ljack"]).executable("client");
    for style in STYLES {
        let outcome = server.client(checked("pw-jack")).arg(&client).arg(style).finish();
        outcome.assert_blames(&[[FIRST, "JACK", "my client", "client"]]);
    }
}

#[test]
fn neither_a_client_nor_its_plugin_is_checked_while_freewheeling() {
    let (server, scratch) = (Server::jack(), Scratch::new());
    let plugin = compile(&scratch, "ladspa_plugin.c").library("plugin.so");
    let client = compile(&scratch, "jack_client.c").link(["-ljack"]).executable("client");
    for style in STYLES {
        for mode in ["freewheel", "own-freewheel"] {
            let outcome = server.client(checked(&client)).args([style, mode]).arg(&plugin).finish();
            outcome.assert_stderr_has("while freewheeling is not checked");
            outcome.assert_blames(&[[SECOND, "JACK", "my client", "client"]]);
        }
    }
}

#[test]
fn transport_callbacks_are_contexts_of_their_own() {
    let scratch = Scratch::new();
    let client = compile(&scratch, "jack_transport.c").link(["-ljack"]).executable("client");
    let sync = [FIRST, "JACK", "my client: sync", "client"];
    let timebase = [SECOND, "JACK", "my client: timebase", "client"];
    let server = Server::jack();
    let run = |mode| server.client(checked(&client)).arg(mode).finish();
    for mode in ["early", "late", "thread", "freewheel"] {
        run(mode).assert_stderr_lacks("active client").assert_blames(&[sync, timebase]);
    }
    let inactive = run("inactive");
    assert_nothing_real_time(inactive.assert_stderr_lacks("my client:"));
}

#[test]
fn a_client_is_followed_through_restarts() {
    let (server, scratch) = (Server::jack(), Scratch::new());
    let client = compile(&scratch, "jack_restart.c").flags(["-DFETCH_FROM=\"libjack.so.0\""]);
    server.client(checked(client.executable("client"))).finish().assert_blames(&[
        [FIRST, "JACK", "first", "client"],
        [SECOND, "JACK", "first", "client"],
        [FIRST, "JACK", "second", "client"],
        [SECOND, "JACK", "second", "client"],
    ]);
}

#[test]
fn jack_metro_and_jack_rec_are_clean() {
    let server = Server::jack();
    let metro = server.client(checked("jack_metro")).args(["-b", "120"]).spawn();
    server.wait_until("jack_lsp | grep -q metro:120_bpm");
    let record = ["-f", "out.wav", "-d", "1", "-B", "1000000", "metro:120_bpm"];
    server
        .client(checked("jack_rec"))
        .args(record)
        .finish()
        .assert_clean()
        .assert_stderr_has("wake");
    interrupt(metro).assert_reported([]).assert_stderr_matches("metro.*JACK|JACK.*metro");
}

#[test]
fn pure_data_takes_a_lock() {
    let server = Server::jack();
    let flags =
        ["-nogui", "-noprefs", "-nrt", "-nomidi", "-jack", "-r", "48000", "-send", "pd dsp 1"];
    let mut pd = server.client(checked("pd")).args(flags).spawn();
    pd.wait_for_output("`pthread_mutex_lock`");
    interrupt(pd).assert_among_blames(["pthread_mutex_lock", "JACK", "pure_data", "puredata"]);
}

#[test]
fn pythons_callback_is_seen() {
    let script = "import jack, threading
client, called = jack.Client('python'), threading.Semaphore(0)
client.set_process_callback(lambda frames: bytearray(1 << 20) and called.release())
with client: called.acquire()";
    let server = Server::jack();
    let outcome = server.client(checked(venv("python"))).args(["-c", script]).finish();
    outcome.assert_status(43).assert_reports("malloc").assert_stderr_has("Context: python (JACK");
}

/// jalv's own callback allocates when it sends a plugin's control outputs on.
#[test]
fn a_host_and_its_plugin_are_each_blamed_for_their_own() {
    let server = Server::jack();
    let run = |uri, call| {
        let mut jalv = server.client(checked("jalv")).args(["-i", "-n", "host", uri]).spawn();
        jalv.wait_for_output(call);
        interrupt(jalv)
    };
    let dither = "http://drobilla.net/plugins/mda/Dither";
    let outcome = run(dither, "`rand`");
    outcome.assert_among_blames(["rand", "LV2", dither, "Dither.so"]);
    let right = |[call, api, ..]: [&str; 4]| (call == "rand") == (api == "LV2");
    outcome.assert(outcome.blames().into_iter().all(right), "only `rand` to be the plugin's");

    let outcome = run("urn:zamaudio:ZamComp", "`calloc`");
    let hosts = |blame: [&str; 4]| blame[1..] == ["JACK", "host", "jalv"];
    outcome.assert_among_blames(["calloc", "JACK", "host", "jalv"]);
    outcome.assert(outcome.blames().into_iter().all(hosts), "only jalv to be blamed");
}
