use rtsan_tests::{Compiler, Scratch, venv};

use crate::support::{
    FIRST, SECOND, Verdict, assert_nothing_real_time, checked, checked_with_host_cycle, compile,
};

#[test]
fn zamhead_in_pedalboard_is_clean_until_a_control_moves() {
    let script = |between: &str| {
        format!(
            "import numpy, pedalboard
plugin = pedalboard.load_plugin('/usr/lib/vst3/ZamHeadX2.vst3')
silence = numpy.zeros((2, 1024), 'float32')
plugin(silence, 48000, reset=False)
{between}
plugin(silence, 48000, reset=False)
print('done')"
        )
    };
    let run = |between| checked(venv("python")).arg("-c").arg(script(between)).finish();
    run("").assert_blames(&[]);
    let moved = run("plugin.parameters['azimuth'].raw_value = 0.9");
    moved.assert_stdout_has("done").assert_status(43);
    for call in ["malloc", "memalign", "pthread_mutex_lock"] {
        moved.assert_among_blames([call, "VST3", "ZamHeadX2", "ZamHeadX2.so"]);
    }
}

#[test]
fn classes_that_share_a_vtable_are_told_apart_unless_offline() {
    let scratch = Scratch::new();
    let host = compile(&scratch, "vst3_host.cpp").executable("host");
    for compiler in Compiler::ALL {
        let plugin = compile(&scratch, "vst3_plugin.cpp").with(compiler).library("my.so");
        let run = |modes: &str| checked(&host).arg(&plugin).args(modes.split(' ')).finish();
        let guilty = [FIRST, "VST3", "Guilty", "my.so"];
        for modes in ["realtime", "offline prefetch", "throw-offline realtime"] {
            run(modes).assert_blames(&[guilty]);
        }
        let throws = ["Guilty", "Innocent"].map(|name| ["malloc", "VST3", name, "my.so"]);
        run("throw-realtime").assert_blames(&[guilty, throws[0], throws[1]]);
        assert_nothing_real_time(&run("offline"));
    }
}

#[test]
fn set_processing_is_the_plugins_if_its_caller_is_real_time() {
    let scratch = Scratch::new();
    let host = compile(&scratch, "vst3_host.cpp").executable("host");
    let plugin = compile(&scratch, "vst3_plugin.cpp").library("my.so");
    let run = |mode| checked_with_host_cycle(&host).arg(&plugin).arg(mode).finish();
    run("realtime").assert_stderr_matches(r"Guilty \(VST3.*: 200 calls").assert_blames(&[
        [FIRST, "VST3", "Guilty", "my.so"],
        [SECOND, "VST3", "Guilty: setProcessing", "my.so"],
    ]);
    run("offline").assert_blames(&[]);
}
