//! Builds and runs each program in `c-tests/`, and checks it against the right result in its header.
//! `c-tests/README.md` describes the header.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use regex_lite::Regex;
use rtsan_tests::{Compiler, Outcome, Run, Runtime, Scratch, processor, repository};
use walkdir::WalkDir;

const KEYS: [&str; 16] = [
    "Compiler",
    "Processor",
    "Feature",
    "Flags",
    "Link",
    "Lib",
    "Runtime",
    "Only",
    "Options",
    "Suppress",
    "Exactly",
    "Reports",
    "Never",
    "Output",
    "Lacks",
    "Status",
];

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Linked,
    Wrapped,
    /// A program for the shared library, linked with the static one. Slow to link.
    Static,
}

#[derive(Clone)]
struct Case {
    path: PathBuf,
    header: Vec<(String, String)>,
    /// Whether it has Clang's attributes.
    attributed: bool,
}

impl Case {
    fn read(path: PathBuf) -> Self {
        let source = fs::read_to_string(&path).unwrap();
        let header = Vec::from_iter(
            (source.lines().map_while(|line| line.strip_prefix("//")))
                .filter_map(|line| line.trim_start().split_once(": "))
                .filter(|(key, _)| key.starts_with(char::is_uppercase) && !key.contains(' '))
                .map(|(key, value)| (key.to_owned(), value.to_owned())),
        );
        for (key, _) in &header {
            assert!(KEYS.contains(&key.as_str()), "{}: unknown key `{key}`", path.display());
        }
        let case = Self { path, header, attributed: source.contains("[[clang::") };
        // Such a case would never run, or would have a line ignored.
        let is_one_of = |key, values: [&str; 2]| case.lines(key).all(|it| values.contains(&it));
        assert!(
            is_one_of("Compiler", ["gcc", "clang"])
                && is_one_of("Processor", ["x86_64", "aarch64"])
                && case.value("Exactly").and(case.value("Reports")).is_none(),
            "{}: a bad `Compiler` or `Processor`, or both `Exactly` and `Reports`",
            case.path.display()
        );
        case
    }

    fn lines(&self, key: &'static str) -> impl Iterator<Item = &str> {
        self.header.iter().filter(move |line| line.0 == key).map(|line| line.1.as_str())
    }

    fn words(&self, key: &'static str) -> impl Iterator<Item = &str> {
        self.lines(key).flat_map(str::split_whitespace)
    }

    fn value(&self, key: &'static str) -> Option<&str> {
        self.lines(key).next()
    }

    fn suits(&self, compiler: Compiler) -> bool {
        (compiler == Compiler::Clang || !self.attributed)
            && self.value("Compiler").is_none_or(|name| name == compiler.name())
            && self.value("Processor").is_none_or(|name| name == processor())
            && self.value("Feature").is_none_or(processor_has)
    }

    fn modes(&self) -> &'static [(Mode, &'static str)] {
        const MODES: [(Mode, &str); 3] =
            [(Mode::Wrapped, "rtsan-run"), (Mode::Linked, "linked"), (Mode::Static, "static")];
        match (self.value("Only"), self.value("Runtime")) {
            (Some("rtsan-run"), _) | (None, Some("plugin")) => &MODES[..1],
            (Some("linked"), None) => &MODES[1..],
            (Some("linked"), Some(_)) => &MODES[1..2],
            (None, Some("shared" | "static")) => &MODES[..2],
            (None, None) => &MODES,
            _ => panic!("{}: bad `Only` or `Runtime`", self.path.display()),
        }
    }

    fn build(&self, scratch: &Scratch, compiler: Compiler, mode: Mode) -> PathBuf {
        let (in_library, in_program) = match (self.value("Runtime"), mode) {
            (Some("plugin"), _) => (Runtime::Shared, Runtime::None),
            (Some("static"), _) | (_, Mode::Static) => (Runtime::None, Runtime::Static),
            _ => (Runtime::None, Runtime::Shared),
        };
        let includes = ["c-tests", "bindings/c/include"]
            .map(|folder| format!("-I{}", repository().join(folder).display()));
        let compile = scratch.compile(&self.path).with(compiler).flags(includes);
        let compile = if self.attributed { compile.instrumented() } else { compile };
        if self.value("Lib").is_some() {
            let name = format!("lib{}.so", self.path.file_stem().unwrap().display());
            compile.clone().runtime(in_library).link(self.words("Lib")).library(&name);
        }
        let program = compile.runtime(in_program).flags(self.words("Flags"));
        program.link(self.words("Link")).executable("case")
    }

    fn run(&self, compiler: Compiler, mode: Mode) {
        let scratch = Scratch::new();
        let program = self.build(&scratch, compiler, mode);
        let mut options = vec!["halt_on_error=false"];
        options.extend(self.words("Options"));
        if self.value("Suppress").is_some() {
            scratch.write("case.supp", Vec::from_iter(self.lines("Suppress")).join("\n"));
            options.push("suppressions=case.supp");
        }
        let runs = std::env::var("RTSAN_TEST_RUNS").map_or(1, |runs| runs.parse().unwrap());
        for _ in 0..runs {
            let run = if mode == Mode::Wrapped {
                Run::wrapped(["--show-all"], &program)
            } else {
                Run::plain(&program)
            };
            self.check(&run.options(options.join(":")).current_dir(scratch.path()).finish(), mode);
        }
    }

    fn check(&self, outcome: &Outcome, mode: Mode) {
        let reported = outcome.reported();
        let was_reported = |pattern: &str| {
            let whole = Regex::new(&format!("^(?:{pattern})$")).unwrap();
            reported.iter().any(|name| whole.is_match(name))
        };
        if self.value("Reports").is_none() {
            outcome.assert_reported(self.words("Exactly"));
        }
        for pattern in self.words("Reports") {
            outcome.assert(was_reported(pattern), format!("a report of /{pattern}/"));
        }
        for pattern in self.words("Never") {
            outcome.assert(!was_reported(pattern), format!("no report of /{pattern}/"));
        }

        let output = format!("{}{}", outcome.stderr, outcome.stdout);
        let holds = |pattern| Regex::new(&format!("(?s){pattern}")).unwrap().is_match(&output);
        for pattern in self.lines("Output") {
            outcome.assert(holds(pattern), format!("/{pattern}/ in the output"));
        }
        for pattern in self.lines("Lacks") {
            outcome.assert(!holds(pattern), format!("no /{pattern}/ in the output"));
        }

        outcome.assert_status(match self.value("Status").map_or(0, |s| s.parse().unwrap()) {
            0 if mode == Mode::Wrapped && !reported.is_empty() => 43,
            status => status,
        });
    }
}

/// The emulator has every feature.
fn processor_has(feature: &str) -> bool {
    processor() != std::env::consts::ARCH
        || fs::read_to_string("/proc/cpuinfo").unwrap().split_whitespace().any(|it| it == feature)
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c" || extension == "cpp")
}

fn main() {
    let folder = repository().join("c-tests");
    let files = WalkDir::new(&folder).sort_by_file_name().into_iter();
    let mut trials = Vec::new();
    for path in files.map(|entry| entry.unwrap().into_path()).filter(|path| is_source(path)) {
        let file = path.strip_prefix(&folder).unwrap().display().to_string();
        let case = Case::read(path);
        for compiler in Compiler::ALL.into_iter().filter(|&compiler| case.suits(compiler)) {
            for &(mode, mode_name) in case.modes() {
                let case = case.clone();
                let trial =
                    Trial::test(format!("{file}::{}::{mode_name}", compiler.name()), move || {
                        case.run(compiler, mode);
                        Ok(())
                    });
                trials.push(trial.with_ignored_flag(mode == Mode::Static));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
