use std::fs;

use rtsan_tests::{Run, Scratch, isolated};

use crate::support::{FIRST, SECOND, Verdict, checked, compile, write_wave};

const PITCH_SCALE: [&str; 5] = ["1.wav", "out.wav", "pitch_scale_1193.so", "pitchScale", "1"];

fn applyplugin(run: Run, arguments: [&str; 5]) -> rtsan_tests::Outcome {
    let scratch = Scratch::new();
    write_wave(&scratch, 1);
    isolated(run).args(arguments).current_dir(scratch.path()).finish()
}

#[test]
fn pitch_scale_allocates_through_fftw() {
    let outcome = applyplugin(checked("applyplugin"), PITCH_SCALE);
    outcome.assert_status(43);
    for call in ["memalign", "free"] {
        outcome.assert_among_blames([call, "LADSPA", "pitchScale", "pitch_scale_1193.so"]);
    }
}

#[test]
fn the_preloaded_library_finds_it_alone() {
    applyplugin(Run::preloaded("applyplugin"), PITCH_SCALE)
        .assert_status(43)
        .assert_among_blames(["memalign", "LADSPA", "pitchScale", "pitch_scale_1193.so"]);
}

#[test]
fn amp_is_clean() {
    applyplugin(checked("applyplugin"), ["1.wav", "out.wav", "amp.so", "amp_mono", "1"])
        .assert_clean();
}

/// The flanger calls `rand` for its output, so it also shows that a reported call is unchanged.
#[test]
fn output_is_bit_identical() {
    let scratch = Scratch::new();
    let input = fs::read(write_wave(&scratch, 1)).unwrap();
    let chain = "1.wav out.wav filter.so lpf 900 flanger_1191.so flanger 6.325 2.5 0.33437 0";
    let render = |run: Run, status| {
        let run = isolated(run).args(chain.split(' ')).current_dir(scratch.path());
        run.finish().assert_status(status);
        fs::read(scratch.join("out.wav")).unwrap()
    };
    let plain = render(Run::tool("applyplugin"), 0);
    assert!(plain.len() == input.len() && plain != input);
    assert!(render(checked("applyplugin"), 43) == plain);
}

#[test]
fn hundreds_of_plugins_are_told_apart_across_reloads() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, "ladspa_plugin.c");
    let heap = plugin.library("heap.so");
    let buffer = plugin.flags(["-DONE_BUFFER"]).library("buffer.so");
    let host = compile(&scratch, "ladspa_host.c").executable("host");
    checked(host).args([&heap, &buffer, &buffer, &heap, &heap]).finish().assert_blames(&[
        [FIRST, "LADSPA", "plugin123", "heap.so"],
        [SECOND, "LADSPA", "plugin200", "heap.so"],
        [FIRST, "LADSPA", "plugin123", "buffer.so"],
        [SECOND, "LADSPA", "plugin200", "buffer.so"],
    ]);
}

#[test]
fn a_linked_plugin_is_found() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, "ladspa_plugin.c").library("plugin.so");
    for binding in ["-Wl,-z,lazy", "-Wl,-z,now"] {
        let host = compile(&scratch, "ladspa_host.c").flags(["-DLINKED", binding]).input(&plugin);
        checked(host.executable("host")).finish().assert_blames(&[
            [FIRST, "LADSPA", "plugin123", "plugin.so"],
            [SECOND, "LADSPA", "plugin200", "plugin.so"],
        ]);
    }
}
