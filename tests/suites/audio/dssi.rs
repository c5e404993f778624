use rtsan_tests::Scratch;

use crate::support::{FIRST, SECOND, Verdict, checked, checked_with_host_cycle, compile};

#[test]
fn each_way_to_run_is_checked_and_so_is_a_program_change_in_real_time() {
    let scratch = Scratch::new();
    let host = compile(&scratch, "dssi_host.c").executable("host");
    for way in ["-DONE_BY_ONE", "-DALL_AT_ONCE"] {
        let plugin = compile(&scratch, "dssi_plugin.c").flags([way]).library("synth.so");
        let block = [FIRST, "DSSI", "synth", "synth.so"];
        checked(&host).arg(&plugin).finish().assert_blames(&[block]);
        let change = [SECOND, "DSSI", "synth: select_program", "synth.so"];
        checked_with_host_cycle(&host).arg(&plugin).finish().assert_blames(&[block, change]);
    }
}

#[test]
fn hexter_plays_a_note_cleanly() {
    let scratch = Scratch::new();
    let host = compile(&scratch, "dssi_host.c").executable("host");
    let outcome = checked(&host).arg("/usr/lib/dssi/hexter.so").finish();
    outcome.assert_stderr_has("hexter (DSSI, /usr/lib/dssi/hexter.so): 1 call").assert_blames(&[]);
}
