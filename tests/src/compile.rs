//! Compiles C and C++, with warnings as errors.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Run, release, static_library};

/// Clang's flags for GNU ld, gold and lld.
pub const LINKERS: [&str; 3] = ["-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld-22"];

/// The processor that the compilers build for: this one, except under `scripts/check-platform`.
pub fn processor() -> String {
    std::env::var("RTSAN_TEST_PROCESSOR").unwrap_or(std::env::consts::ARCH.into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    Gcc,
    Clang,
}

impl Compiler {
    pub const ALL: [Self; 2] = [Self::Gcc, Self::Clang];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gcc => "gcc",
            Self::Clang => "clang",
        }
    }

    /// The bare driver, for C or for C++.
    pub fn command(self, cxx: bool) -> Run {
        let program = match (self, cxx) {
            (Self::Gcc, false) => "gcc",
            (Self::Gcc, true) => "g++",
            (Self::Clang, false) => "clang-22",
            (Self::Clang, true) => "clang++-22",
        };
        Run::tool(program)
    }
}

/// The sanitizer runtime that a program or library is linked with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runtime {
    Shared,
    Static,
    None,
    /// LLVM's own, which only Clang links.
    Llvm,
}

/// By default: Clang, `-g -O1`, linked with `librtsan.so`.
#[derive(Clone)]
#[must_use]
pub struct Compile {
    folder: PathBuf,
    inputs: Vec<PathBuf>,
    compiler: Compiler,
    runtime: Runtime,
    cxx: bool,
    flags: Vec<OsString>,
    link_flags: Vec<OsString>,
}

impl Compile {
    pub(crate) fn new(folder: &Path, input: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            inputs: Vec::new(),
            compiler: Compiler::Clang,
            runtime: Runtime::Shared,
            cxx: false,
            flags: Vec::new(),
            link_flags: Vec::new(),
        }
        .input(input)
    }

    /// Adds a source, object or library file. Any `.cpp` file selects the C++ driver.
    pub fn input(mut self, path: impl AsRef<Path>) -> Self {
        self.cxx |= path.as_ref().extension().is_some_and(|extension| extension == "cpp");
        self.inputs.push(path.as_ref().to_owned());
        self
    }

    /// Selects the C++ driver, to link objects that came from C++.
    pub fn cxx(self, cxx: bool) -> Self {
        Self { cxx, ..self }
    }

    pub fn with(self, compiler: Compiler) -> Self {
        Self { compiler, ..self }
    }

    pub fn runtime(self, runtime: Runtime) -> Self {
        Self { runtime, ..self }
    }

    /// Makes Clang turn `[[clang::nonblocking]]` and `[[clang::blocking]]` into calls of the hooks.
    pub fn instrumented(self) -> Self {
        self.flags(["-fsanitize=realtime", "-fno-sanitize-link-runtime"])
    }

    /// Finds the headers of PipeWire, and of CLAP and VST3, which Debian has in `dpf-source`.
    pub fn audio_headers(self) -> Self {
        let folders = ["include/pipewire-0.3", "include/spa-0.2", "share/dpf/distrho/src"];
        self.flags(folders.map(|folder| format!("-isystem/usr/{folder}")))
    }

    /// Flags for compiling and for linking. They override the defaults.
    pub fn flags(mut self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    /// Flags for linking alone, such as `-ljack`. They come last.
    pub fn link(mut self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.link_flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    #[track_caller]
    pub fn object(&self, name: &str) -> PathBuf {
        self.produce(self.command().arg("-c"), name)
    }

    #[track_caller]
    pub fn executable(&self, name: &str) -> PathBuf {
        self.produce(self.link_command(), name)
    }

    /// A shared library; `name` is its whole file name.
    #[track_caller]
    pub fn library(&self, name: &str) -> PathBuf {
        self.produce(self.link_command().args(["-shared", "-fPIC"]), name)
    }

    fn command(&self) -> Run {
        self.compiler
            .command(self.cxx)
            .args(["-g", "-O1", "-Wall", "-Wextra", "-Werror"])
            .args(&self.flags)
            .args(&self.inputs)
    }

    fn link_command(&self) -> Run {
        let command = self.command();
        let command = match self.runtime {
            Runtime::Shared => {
                let folder = release().display();
                command.args([format!("-L{folder}"), format!("-Wl,-rpath,{folder}")]).arg("-lrtsan")
            }
            Runtime::Static => command.arg(static_library()).arg("-lm"),
            Runtime::None => command,
            Runtime::Llvm => command.args(["-fsanitize=realtime", "-fsanitize-link-runtime"]),
        };
        command.args(&self.link_flags)
    }

    #[track_caller]
    fn produce(&self, command: Run, name: &str) -> PathBuf {
        let output = self.folder.join(name);
        command
            .arg("-o")
            .arg(&output)
            .current_dir(&self.folder)
            .timeout(Duration::from_secs(600))
            .finish()
            .assert_status(0);
        output
    }
}
