//! In each format, planted bugs get their lines and their triggers.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rtsan_tests::{Compiler, Run, Runtime, Scratch, fixture};

use crate::support::{assert_triggers, play, report, strict};

const DPF: &str = "/usr/share/dpf";
const LONG_BUILD: Duration = Duration::from_secs(1800);

fn dpf(scratch: &Scratch, format: &str, name: &str) -> PathBuf {
    let folder = fixture("plugins/dpf");
    let flags = [
        format!("-DDISTRHO_PLUGIN_TARGET_{format}"),
        format!("-isystem{DPF}/distrho"),
        format!("-I{}", folder.display()),
        "-O0".into(),
    ];
    let compile = scratch.compile(folder.join("planted.cpp")).runtime(Runtime::None);
    compile.with(Compiler::Gcc).flags(flags).library(name)
}

fn assert_dpf_bugs(plugin: &Path, room: &str) {
    let bugs = [
        ("parameter", room),
        ("note", "on note-on"),
        ("voices", "when 32 notes were held"),
        ("bend", "on pitch bend"),
        ("controller", "on MIDI controller 74"),
        ("tempo", "when the tempo changed to 40"),
        ("block", "in a block of 441 frames"),
        ("rate", "in the first block at 96000 Hz, and with steady noise at 96000 Hz"),
        ("loud", "with a loud signal"),
        ("silence", "in second 9 of silence"),
    ];
    assert_triggers(&play("", plugin).finish(), &fixture("plugins/dpf/planted.cpp"), &bugs);
}

#[test]
fn clap() {
    let scratch = Scratch::new();
    assert_dpf_bugs(&dpf(&scratch, "CLAP", "planted.clap"), "when Room moved to 3");
}

#[test]
fn vst3() {
    let scratch = Scratch::new();
    let folder = format!("Planted.vst3/Contents/{}-linux", std::env::consts::ARCH);
    fs::create_dir_all(scratch.join(&folder)).unwrap();
    dpf(&scratch, "VST3", &format!("{folder}/Planted.so"));
    assert_dpf_bugs(&scratch.join("Planted.vst3"), "when Room moved to 3");
}

#[test]
fn vst2() {
    let scratch = Scratch::new();
    assert_dpf_bugs(&dpf(&scratch, "VST2", "planted.so"), "when Room moved to 50%");
}

#[test]
fn lv2() {
    let scratch = Scratch::new();
    let library = dpf(&scratch, "LV2", "planted.so");
    let generator = Path::new(DPF).join("utils/lv2-ttl-generator/lv2_ttl_generator.c");
    let generator = scratch.compile(generator).runtime(Runtime::None).executable("generator");
    Run::plain(generator).arg(library).current_dir(scratch.path()).finish().assert_status(0);
    assert_dpf_bugs(scratch.path(), "when Room moved to 3");
}

#[test]
fn lv2_features_keep_their_rules_and_reach_their_bugs() {
    let scratch = Scratch::new();
    let bundle = strict(&scratch, "strict.lv2");
    let outcome = play("--plugin-id urn:rtsan:strict", &bundle).finish();
    let bugs = [
        ("log", "when Mode moved to 2"),
        ("map", "when Mode moved to 3"),
        ("worker", "when Mode moved to 4"),
        ("property", "when Depth moved to 7"),
        ("bypass", "when it was bypassed"),
        ("state", "when its state was loaded"),
        ("preset", "when the preset \"Pad\" was loaded"),
    ];
    assert_triggers(&outcome, &fixture("plugins/strict.lv2/strict.c"), &bugs);
    outcome.assert_reports("LV2_Log_Log::printf").assert_reports("LV2_URID_Map::map");
    // The player's own output is shown only when it runs in the process.
    let in_process = play("--plugin-id urn:rtsan:strict --in-process", bundle).finish();
    in_process.assert_stderr_has("mode 2\n");
}

/// With the audio thread's whole step as a context, any call of the host's own would be a violation.
#[test]
fn the_hosts_own_audio_code_is_real_time_safe() {
    for plugin in [
        "clap/ZamComp.clap",
        "vst3/ZamComp.vst3",
        "vst/ZamComp-vst.so",
        "lv2/mda.lv2/DX10.so",
        "ladspa/amp.so",
    ] {
        let pick = if plugin.starts_with("lv2") {
            "--plugin-id http://drobilla.net/plugins/mda/DX10"
        } else {
            ""
        };
        let flags = format!("--realtime AudioThread::play_block {pick}");
        let outcome = play(&flags, Path::new("/usr/lib").join(plugin)).finish();
        outcome.assert_clean().assert_stderr_matches(r"play_block \(function.*\d{4} calls");
    }
}

/// Kept between runs, since these take minutes to build.
fn build_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[test]
#[ignore = "builds JUCE"]
fn a_juce_plugin() {
    let (source, build) = (fixture("plugins/juce"), build_folder("juce-plugin"));
    let cmake = || Run::tool("cmake").timeout(LONG_BUILD);
    if !build.join("Makefile").exists() {
        cmake().arg("-S").arg(&source).arg("-B").arg(&build).finish().assert_status(0);
    }
    cmake().arg("--build").arg(&build).finish().assert_status(0);
    let bugs = [
        ("parameter", "when Room moved to Hall"),
        ("note", "on note-on"),
        ("preset", "when the preset \"Pad\" was loaded"),
    ];
    for bundle in ["VST3/Planted.vst3", "LV2/Planted.lv2"] {
        let outcome = play("", build.join("Planted_artefacts").join(bundle)).finish();
        assert_triggers(&outcome, &source.join("planted.cpp"), &bugs);
    }

    // A preset file with a state that none of the plugin's programs has.
    let (home, bundle) = (Scratch::new(), build.join("Planted_artefacts/VST3/Planted.vst3"));
    let class = report(&play("--until-step 0", &bundle).finish())["plugins"][0]["id"].clone();
    let [start, size, list] = [48u64, 4, 52].map(u64::to_le_bytes);
    let class = class.as_str().unwrap().as_bytes();
    let parts = [b"VST3\x01\0\0\0", class, &list, b"\x07\0\0\0List\x01\0\0\0Comp", &start, &size];
    home.write(".vst3/presets/rtsan/Planted/Secret.vstpreset", parts.concat());
    let bugs = [&bugs[..], &[("file", "when the preset \"Secret\" was loaded")]].concat();
    let outcome = play("", bundle).env("HOME", home.path()).finish();
    assert_triggers(&outcome, &source.join("planted.cpp"), &bugs);
}

#[test]
#[ignore = "downloads and builds clack"]
fn a_clack_plugin() {
    let (source, build) = (fixture("plugins/clack"), build_folder("clack-plugin"));
    let cargo = Run::tool(env!("CARGO")).arg("build").env("CARGO_TARGET_DIR", &build);
    let cargo = cargo.env("CARGO_PROFILE_DEV_DEBUG", "true").current_dir(&source);
    cargo.timeout(LONG_BUILD).finish().assert_status(0);
    let bugs = [
        ("parameter", "when Room moved to 3 m"),
        ("note", "on note-on"),
        ("preset", "when the preset \"Pad\" was loaded"),
        ("reset", "when it was reset"),
    ];
    let outcome = play("", build.join("debug/libplanted.so")).finish();
    assert_triggers(&outcome, &source.join("src/lib.rs"), &bugs);
}
