use std::path::{Path, PathBuf};
use std::time::Duration;

use rtsan_tests::{Run, Scratch, Server, repository};

use crate::support::{
    FIRST, Verdict, assert_nothing_real_time, checked, compile, file_name, linked_and_fetching,
};

fn silent(client: &Path) -> Run {
    checked(client).env("SDL_AUDIODRIVER", "dummy")
}

fn check_sdl2(adjust: impl Fn(Run) -> Run) {
    let scratch = Scratch::new();
    for client in linked_and_fetching(compile(&scratch, "sdl2.c"), "libSDL2-2.0.so.0") {
        for way in ["device", "same-spec", "legacy"] {
            let outcome = adjust(silent(&client)).arg(way).finish();
            outcome.assert_blames(&[[FIRST, "SDL2", "render", file_name(&client)]]);
        }
    }
}

#[test]
fn the_sdl2_callback_is_found() {
    check_sdl2(|run| run);
}

#[test]
fn over_pipewire_sdl_and_its_client_are_each_blamed_for_their_own() {
    let (server, scratch) = (Server::pipewire(), Scratch::new());
    let client = compile(&scratch, "sdl2.c").link(["-lSDL2"]).executable("client");
    let run = server.client(checked(client)).env("SDL_AUDIODRIVER", "pipewire");
    let outcome = run.arg("device").finish();
    outcome.assert_stdout_has("done").assert_among_blames([FIRST, "SDL2", "render", "client"]);
    let right = |[call, _, _, file]: [&str; 4]| (call == FIRST) != file.starts_with("libSDL2");
    outcome.assert(outcome.blames().into_iter().all(right), "the rest to be SDL's");
}

/// SDL3, and the SDL2 that is a layer over it.
fn install_sdl3() -> PathBuf {
    let prefix = repository().join("target/sdl3");
    if !prefix.join("lib/libSDL3.so.0").exists() {
        let create = Run::tool("micromamba").args(["create", "-y", "-c", "conda-forge", "-p"]);
        let create = create.arg(&prefix).args(["sdl3", "sdl2>=2.32.50"]);
        create.timeout(Duration::from_secs(900)).finish().assert_status(0);
    }
    prefix
}

#[test]
#[ignore = "installs SDL3 from conda-forge, with micromamba"]
fn sdl3_callbacks_are_found_if_a_device_calls_them() {
    let (prefix, scratch) = (install_sdl3(), Scratch::new());
    let libraries = prefix.join("lib");
    let source = compile(&scratch, "sdl3.c")
        .flags([format!("-isystem{}/include", prefix.display())])
        .link([format!("-L{0}", libraries.display()), "-Wl,--allow-shlib-undefined".into()]);
    let clients = linked_and_fetching(source, "libSDL3.so.0");
    let run = |client, way| silent(client).env("LD_LIBRARY_PATH", &libraries).arg(way).finish();
    run(&clients[0], "own").assert_blames(&[[FIRST, "SDL3", "adjust", "linked"]]);
    run(&clients[0], "other").assert_among_blames([
        "pthread_mutex_lock",
        "SDL3",
        "adjust",
        "linked",
    ]);
    for client in &clients {
        for (way, callback) in [
            ("playback", "feed"),
            ("bound", "feed"),
            ("recording", "drain"),
            ("postmix", "postmix"),
        ] {
            run(client, way).assert_blames(&[[FIRST, "SDL3", callback, file_name(client)]]);
        }
        assert_nothing_real_time(&run(client, "unbound"));
    }
    check_sdl2(|run| run.env("LD_LIBRARY_PATH", &libraries));
}
