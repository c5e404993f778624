//! What can be named as a plugin, and what is refused.

use std::fs;

use rtsan_tests::{Run, Scratch};

use crate::support::{play, strict, verdicts};

const AMP: &str = "/usr/lib/ladspa/amp.so";
const ZAMCOMP: &str = "/usr/lib/clap/ZamComp.clap";

#[test]
fn a_plugin_in_the_commands_place_is_played() {
    let run = Run::rtsan_run().args([ZAMCOMP, "--seed", "3", "http://lv2plug.in/plugins/eg-amp"]);
    run.finish()
        .assert_clean()
        .assert_stderr_has("2 plugins: 2 passed")
        .assert_stderr_has("seed 3");
    let here = Run::rtsan_run().arg("ZamComp.clap").current_dir("/usr/lib/clap").finish();
    here.assert_clean().assert_stderr_has("ZamComp (CLAP) passed");
}

#[test]
fn a_uri_is_looked_up_in_lv2_path() {
    let scratch = Scratch::new();
    strict(&scratch, "strict.lv2");
    let run = |uri| play("", uri).env("LV2_PATH", scratch.path()).finish();
    assert_eq!(verdicts(&run("urn:rtsan:strict")).len(), 1);
    run("urn:rtsan:absent").assert_status(125).assert_stderr_has("no LV2 plugin has this URI in");
}

#[test]
fn a_folder_is_searched_and_its_damaged_plugins_are_refused() {
    let scratch = Scratch::new();
    for name in ["a/amp.so", "b/deep/amp.so"] {
        scratch.write(name, fs::read(AMP).unwrap());
    }
    scratch.write("libhelper.so", fs::read(rtsan_tests::shared_library()).unwrap());
    scratch.write("broken.clap", &fs::read(ZAMCOMP).unwrap()[..4000]);
    scratch.write("script.so", "INPUT(libother.so)");
    scratch.write("notes.txt", "");
    std::os::unix::fs::symlink(scratch.path(), scratch.join("a/loop")).unwrap();
    std::os::unix::fs::symlink("absent", scratch.join("unlinked.so")).unwrap();
    let outcome = play("", scratch.path()).arg("--plugin").arg(scratch.join("a/amp.so")).finish();
    outcome.assert_status(47).assert_stderr_has("5 plugins: 4 passed, 1 refused");
    outcome.assert_stderr_matches(r"refused +broken.clap .*it is damaged");
    outcome.assert_stderr_matches(r"Not checked:\s+\S+script.so").assert_stderr_lacks("libhelper");
    outcome.assert_stderr_has("unlinked.so: No such file or directory");
}

#[test]
fn what_is_no_plugin_is_an_error_and_nothing_is_played() {
    let scratch = Scratch::new();
    scratch.write("text.clap", "hello");
    scratch.write("mac.vst3/Contents/MacOS/mac", "");
    scratch.write("bad.lv2/manifest.ttl", "<a> <b> .");
    scratch.write("presets.lv2/manifest.ttl", "<urn:a> <urn:b> <urn:c> .");
    scratch.write("empty/notes.txt", "");
    scratch.write("library.so", fs::read(rtsan_tests::shared_library()).unwrap());
    for (target, cause) in [
        ("absent.clap", "No such file"),
        ("text.clap", "not a Linux shared library"),
        ("mac.vst3", "no library in Contents/"),
        ("bad.lv2", "line 1"),
        ("presets.lv2", "manifest.ttl lists none"),
        ("empty", "no CLAP, VST3, LV2, VST2 or LADSPA plugin in this folder"),
        ("library.so", "exports no entry point"),
        ("/bin/ls", "exports no entry point"),
        ("/dev/zero", "not a regular file"),
    ] {
        let outcome = play("", AMP).args(["--plugin", target]).current_dir(scratch.path()).finish();
        outcome.assert_status(125).assert_stdout("").assert_stderr_has(cause);
        outcome.assert_stderr_has(&format!("cannot play {target}: "));
    }
}
