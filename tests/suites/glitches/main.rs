//! Dropouts that make no call.

#[cfg(target_arch = "x86_64")]
mod denormals;
mod hangs;
mod locks;
mod overruns;

use std::path::PathBuf;

use rtsan_tests::{Run, Runtime, Scratch, fixture};

/// A program that plays a plugin, in whose callback it runs the case that it is given.
struct Host {
    _scratch: Scratch,
    program: PathBuf,
    plugin: PathBuf,
}

impl Host {
    fn new(source: &str) -> Self {
        let scratch = Scratch::new();
        let compile = |name| scratch.compile(fixture(format!("glitches/{name}")));
        let plugin = compile("plugin.c").runtime(Runtime::None).library("plugin.so");
        let program = compile(source)
            .runtime(Runtime::None)
            .flags(["-pthread", "-fPIE", "-pie"])
            .executable("host");
        Self { _scratch: scratch, program, plugin }
    }

    fn checked(&self, flags: &str, case: &str) -> Run {
        Run::wrapped(flags.split_whitespace(), &self.program).arg(&self.plugin).arg(case)
    }

    fn alone(&self, options: &str, case: &str) -> Run {
        Run::preloaded(&self.program).options(options).arg(&self.plugin).arg(case)
    }
}
