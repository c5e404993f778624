//! Several real-time sanitizers in one process.

use std::fs;

use rtsan_tests::{Compiler, Run, Runtime, Scratch, shared_library};

use crate::{GO_ON, assert_checked, both_ways, player, source, stock_host};

#[test]
fn any_mix_of_program_plugins_and_preloading() {
    let scratch = Scratch::new();
    let linking = [(Runtime::Shared, "shared"), (Runtime::Static, "static")];
    let [shared, fixed] = linking.map(|(runtime, name)| {
        source(&scratch, "render.c").runtime(runtime).library(&format!("{name}.so"))
    });
    let players =
        linking.map(|(runtime, name)| (player(&scratch).runtime(runtime).executable(name), 3));
    for (host, renders) in players.into_iter().chain([(stock_host(&scratch), 2)]) {
        for plugins in [[&shared, &fixed], [&fixed, &shared]] {
            for run in both_ways(&host).into_iter().chain([Run::preloaded(&host).options(GO_ON)]) {
                assert_checked(run.args(plugins), renders);
            }
        }
    }
}

#[test]
fn two_shared_copies() {
    let scratch = Scratch::new();
    let second = scratch.join("libsecond.so");
    fs::copy(shared_library(), &second).unwrap();
    let preload = format!("{}:{}", second.display(), shared_library().display());
    let plugin = source(&scratch, "render.c").library("plugin.so");
    for run in both_ways(&player(&scratch).executable("player")) {
        assert_checked(run.arg(&plugin).env("LD_PRELOAD", &preload), 2);
    }
}

#[test]
fn llvms_runtime_reports_and_we_say_so() {
    let scratch = Scratch::new();
    let program = player(&scratch).with(Compiler::Clang).runtime(Runtime::Llvm).executable("llvm");
    for run in [Run::preloaded(&program), Run::wrapped([], &program)] {
        let outcome = run.finish();
        outcome.assert_reported(["malloc"]).assert_stderr_has("holds LLVM's runtime");
        outcome.assert_status(43);
    }
}
