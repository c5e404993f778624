use rtsan_tests::Scratch;

use crate::support::{FIRST, SECOND, Verdict, checked, checked_with_host_cycle, compile};

#[test]
fn dither_calls_rand() {
    let uri = "http://drobilla.net/plugins/mda/Dither";
    checked("lv2bench")
        .args(["-b", "256", "-n", "48000", uri])
        .finish()
        .assert_status(43)
        .assert_among_blames(["rand", "LV2", uri, "Dither.so"]);
}

#[test]
fn each_callback_is_blamed_on_its_own_plugin_and_work_on_none() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, "lv2_plugin.c").flags(["-Wl,-z,relro"]).library("plugin.so");
    let host = compile(&scratch, "lv2_host.c").executable("host");
    for entry in ["lv2_descriptor", "lv2_lib_descriptor"] {
        let run = |index| checked(&host).arg(&plugin).args([entry, index]).finish();
        for (index, uri) in [("0", "urn:worker:a"), ("1", "urn:worker:b")] {
            run(index).assert_blames(&[FIRST, SECOND].map(|call| [call, "LV2", uri, "plugin.so"]));
        }
        run("2").assert_blames(&[[FIRST, "LV2", "urn:stateless:guilty", "plugin.so"]]);
        run("3").assert_blames(&[]);
    }
}

#[test]
fn a_descriptor_on_a_page_that_the_plugin_protects_is_followed() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, "lv2_plugin.c").flags(["-DPROTECTED"]).library("plugin.so");
    let host = compile(&scratch, "lv2_host.c").executable("host");
    let outcome = checked(host).arg(plugin).args(["lv2_descriptor", "2"]).finish();
    outcome.assert_blames(&[[FIRST, "LV2", "urn:stateless:guilty", "plugin.so"]]);
}

#[test]
fn connect_port_is_the_plugins_if_its_caller_is_real_time() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, "lv2_plugin.c").library("plugin.so");
    let host = compile(&scratch, "lv2_host.c").executable("host");
    let outcome = checked_with_host_cycle(host).arg(plugin).args(["lv2_descriptor", "1"]).finish();
    outcome.assert_stderr_matches(r"urn:worker:b \(LV2.*: 3 calls").assert_blames(&[
        [FIRST, "LV2", "urn:worker:b", "plugin.so"],
        [SECOND, "LV2", "urn:worker:b", "plugin.so"],
        [SECOND, "LV2", "urn:worker:b: connect_port", "plugin.so"],
    ]);
}
