use rtsan_tests::Scratch;

use crate::support::{FIRST, Verdict, assert_nothing_real_time, checked, compile};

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
    assert_nothing_real_time(&run("offline -"));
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
