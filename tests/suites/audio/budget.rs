//! Each API tells how long a callback may take.

use std::path::Path;

use rtsan_tests::{Run, Scratch, Server, isolated};

use crate::support::compile;

fn timed(program: &Path) -> Run {
    isolated(Run::wrapped(["--timing"], program))
}

#[track_caller]
fn assert_budget(run: Run, milliseconds: &str) {
    let line = format!("share of the {milliseconds} ms budget");
    run.finish().assert_stdout_has("done").assert_stderr_has(&line);
}

#[test]
fn plugins_have_their_frames_at_48_khz() {
    let scratch = Scratch::new();
    let cases: [(_, _, &[_], _); 4] = [
        ("ladspa_host.c", "ladspa_plugin.c", &[], "10.0"),
        ("lv2_host.c", "lv2_plugin.c", &["lv2_descriptor", "3"], "10.0"),
        ("clap_host.c", "clap_plugin.cpp", &["-"], "5.33"),
        ("vst3_host.cpp", "vst3_plugin.cpp", &["realtime"], "10.0"),
    ];
    for (host, plugin, arguments, budget) in cases {
        let plugin = compile(&scratch, plugin).library("plugin.so");
        let host = compile(&scratch, host).executable("host");
        assert_budget(timed(&host).arg(plugin).args(arguments), budget);
    }
}

#[test]
fn clients_have_256_frames_at_48_khz() {
    let (jack, pipewire, scratch) = (Server::jack(), Server::pipewire(), Scratch::new());
    let cases = [
        (&jack, "jack_client.c", "-ljack", "callback"),
        (&jack, "jack_client.c", "-ljack", "thread"),
        (&jack, "portaudio.c", "-lportaudio", "chosen clean"),
        (&pipewire, "pipewire_node.c", "-lpipewire-0.3", "stream simple realtime"),
        (&pipewire, "pipewire_node.c", "-lpipewire-0.3", "filter listener realtime"),
    ];
    for (server, source, library, arguments) in cases {
        let client = compile(&scratch, source).link([library]).executable("client");
        assert_budget(server.client(timed(&client)).args(arguments.split(' ')), "5.33");
    }
}

#[test]
fn sdl2_has_512_frames_at_48_khz() {
    let scratch = Scratch::new();
    let client = compile(&scratch, "sdl2.c").link(["-lSDL2"]).executable("client");
    for way in ["device", "legacy"] {
        assert_budget(timed(&client).env("SDL_AUDIODRIVER", "dummy").arg(way), "10.7");
    }
}
