//! Builds the measured programs and their inputs, each when it is first needed.

use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rtsan_tests::{Compile, Run, Runtime, Scratch, fixture, repository};

use crate::big;

const BIG_SOURCES: [&str; 2] = ["big_unit.cpp", "big_main.cpp"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Program {
    /// `workloads.c` as an object file, for the next to link.
    Object,
    /// Without a runtime, it has hooks that do nothing.
    Workloads(Runtime),
    /// The same, marked with `rtsan.h` and linked with nothing.
    Header,
    Attribute,
    AudioHost,
    JackClient(Runtime),
    Big(Runtime),
    /// `ctest` with 2,000 short tests.
    Tests(Runtime),
    /// It allocates on each of 20,000 lines.
    ManySites,
    Ardour,
    Stopwatch,
    Installed(&'static str),
}

/// The programs, in the folder where they run.
pub struct Programs {
    scratch: Scratch,
    built: HashMap<Program, PathBuf>,
    search_path: String,
}

fn source(name: &str) -> PathBuf {
    repository().join("benches/programs").join(name)
}

impl Programs {
    pub fn new() -> Self {
        let llvm = Run::tool("llvm-config-22").arg("--bindir").finish();
        // LLVM's runtime finds `llvm-symbolizer` only there.
        let search_path = [llvm.assert_status(0).stdout.trim(), &env::var("PATH").expect("PATH")];
        let search_path = search_path.join(":");
        let programs = Self { scratch: Scratch::new(), built: HashMap::new(), search_path };
        programs.write_inputs();
        programs
    }

    pub fn prepare(&self, run: Run) -> Run {
        run.current_dir(self.scratch.path()).env("PATH", &self.search_path)
    }

    pub fn get(&mut self, program: Program) -> PathBuf {
        if !self.built.contains_key(&program) {
            let path = self.build(program);
            self.built.insert(program, path);
        }
        self.built[&program].clone()
    }

    fn compile(&self, input: impl AsRef<Path>) -> Compile {
        let folders = [
            fixture("audio"),
            repository().join("c-tests"),
            repository().join("bindings/c/include"),
        ];
        self.scratch
            .compile(input)
            .runtime(Runtime::None)
            .flags(["-O2", "-D_GNU_SOURCE"])
            .flags(folders.map(|folder| format!("-I{}", folder.display())))
    }

    fn build(&mut self, program: Program) -> PathBuf {
        let of = |name| self.compile(source(name));
        match program {
            Program::Object => of("workloads.c").object("workloads.o"),
            Program::Workloads(runtime) => {
                let hooks =
                    (runtime == Runtime::None).then(|| of("empty_hooks.c").library("empty.so"));
                let object = self.get(Program::Object);
                let compile = self.compile(object).runtime(runtime).link(hooks);
                compile.executable(&format!("workloads-{runtime:?}"))
            }
            Program::Header => of("workloads.c").flags(["-DHEADER"]).executable("header"),
            Program::Attribute => {
                env::current_exe().expect("our own path").with_file_name("rtsan-bench-attribute")
            }
            Program::AudioHost => {
                let mock = of("audio_mock.cpp").audio_headers().library("libmock.so");
                of("audio_host.cpp").audio_headers().link([mock]).executable("audio_host")
            }
            Program::JackClient(runtime) => {
                let compile = of("jack_client.c").runtime(runtime).link(["-ljack"]);
                compile.executable(&format!("jack_client-{runtime:?}"))
            }
            Program::Big(runtime) => {
                big::program(BIG_SOURCES.map(source), |input| self.compile(input), runtime)
            }
            Program::Tests(runtime) => {
                let marked = if runtime == Runtime::None {
                    Program::Header
                } else {
                    Program::Workloads(runtime)
                };
                let (test, folder) = (self.get(marked), format!("tests-{runtime:?}"));
                let line = |number| format!("add_test(test{number} {test:?} short-test)\n");
                fs::create_dir(self.scratch.join(&folder)).expect("cannot make a folder");
                self.scratch.write(
                    format!("{folder}/CTestTestfile.cmake"),
                    String::from_iter((0..2000).map(line)),
                );
                self.script(&format!("{folder}/run"), &format!("ctest --quiet --test-dir {folder}"))
            }
            Program::ManySites => {
                let function = |number| {
                    let line = |bytes| format!("  KEEP(malloc({bytes}));\n");
                    let lines = String::from_iter((1..=100).map(line));
                    format!("UNIT({number}) {{\n{lines}}}\n")
                };
                self.scratch.write("units.h", String::from_iter((0..200).map(function)));
                let folder = format!("-I{}", self.scratch.path().display());
                of("many_sites.c").flags([folder]).executable("many_sites")
            }
            Program::Ardour => {
                let script = source("ardour.lua");
                self.script(
                    "ardour",
                    &format!(
                        "env HOME=\"$PWD\" ardour7-lua {script:?} \"$(mktemp -dup \"$PWD\")\" \"$1\""
                    ),
                )
            }
            Program::Stopwatch => of("stopwatch.c").executable("stopwatch"),
            Program::Installed(name) => name.into(),
        }
    }

    fn script(&self, name: &str, command: &str) -> PathBuf {
        let path = self.scratch.write(name, format!("#!/bin/sh\nexec {command}\n"));
        fs::set_permissions(&path, Permissions::from_mode(0o755)).expect("cannot change the mode");
        path
    }

    fn write_inputs(&self) {
        let matching = "call-stack-contains:audio_callback\n";
        let rule = |number| match number % 2 {
            0 => format!("call-stack-contains:^vendor::Unit{number}::*render\n"),
            _ => format!("function-name-matches:vendor_call_{number}\n"),
        };
        let others = String::from_iter((0..10_000).map(rule));
        self.scratch.write("one.supp", matching);
        self.scratch.write("others.supp", &others);
        self.scratch.write("many.supp", others + matching);

        let library = self.compile(source("library.c")).library("library.so");
        for number in 0..500 {
            // The loader would take links for one library.
            let copy = self.scratch.join(format!("library{number}.so"));
            fs::copy(&library, copy).expect("cannot copy the library");
        }
    }
}

#[test]
fn every_program_compiles_without_a_warning() {
    use Program::{AudioHost, Header, JackClient, Stopwatch, Workloads};
    let mut programs = Programs::new();
    for program in
        [Workloads(Runtime::None), Header, AudioHost, JackClient(Runtime::None), Stopwatch]
    {
        assert!(programs.get(program).is_file());
    }
    for unit in BIG_SOURCES {
        assert!(programs.compile(source(unit)).flags(["-O0"]).object("unit.o").is_file());
    }
}
