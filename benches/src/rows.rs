//! The table of rows. `docs/performance.md` explains the main ones, and the others vary those.
//!
//! A name that ends in `-wrapper` runs under `rtsan-run`. `static-` links `librtsan.a`, and `-dormant`
//! is what a mark adds without a runtime. `libraries-` has loaded 500 libraries, `rules-` has 10,000
//! suppression rules, `deep-` has stacks of 200 frames, and `threads-` is the slower of two threads.
//! `big-` is a C++ program with over 200 MB of debug data.

use rtsan_tests::Runtime;

use crate::programs::Program::{self, Attribute, AudioHost, Big, Header, Installed, Workloads};
use crate::row::{Added, LLVM, OURS, Reference, Row, Side, UNCHECKED};

const KEEP_GOING: &str = "halt_on_error=false";

#[rustfmt::skip]
pub fn all() -> Vec<Row> {
    let live_c = Reference::Other("C", Side::checked(Header, "enter-exit").wrapped(""));
    vec![
        row("paced", "paced", 1.0),
        row("first-context", "first-context", 0.02).rounds(20),
        row("enter-exit", "enter-exit", 2.5).rounds(10),
        row("malloc-free", "malloc-free", 2.5),
        row("lock-unlock", "lock-unlock", 2.5).added(Added::Both),
        row("disabled", "disabled", 2.5),
        row("syscall", "syscall", 0.8),
        row("repeat", "repeat", 50.0).reports(128).rounds(20),
        row("repeat-wrapper", "repeat", 50.0).reports(128).wrapped("").rounds(20),
        row("suppressed", "suppressed", 400.0).options("suppressions=one.supp"),
        row("first-stall-wrapper", "first", 200.0).reports(2).wrapped(""),
        row("unique", "unique", 3.0).reports(400),
        row("unique-wrapper", "unique", 50.0).reports(400).wrapped(""),
        row("halt-wall", "first", 2.0).halts(),
        row("start-up", "nothing", 2.0).wall().added(Added::Both).rounds(100),

        // Interfaces.
        row("static-enter-exit", "enter-exit", 2.5).program(Workloads(Runtime::Static)),
        row("static-malloc-free", "malloc-free", 2.5).program(Workloads(Runtime::Static)),
        dormant("header-dormant", Header),
        row("header-live", "enter-exit", 2.5).program(Header).wrapped(""),
        dormant("rust-dormant", Attribute),
        row("rust-live", "enter-exit", 1.0 / 1.2).program(Attribute).wrapped("").against(live_c),
        row("enter-exit-wrapper", "enter-exit", 2.5).wrapped(""),
        row("enter-exit-nested", "nested", 2.5).wrapped(""),
        row("enter-exit-threads", "enter-exit-threads", 2.5).wrapped(""),
        row("disable-enable", "disable-enable", 2.5),
        detected("api-ladspa", AudioHost, "ladspa", ""),
        detected("api-lv2", AudioHost, "lv2", ""),
        detected("api-clap", AudioHost, "clap", ""),
        detected("api-vst3", AudioHost, "vst3", ""),
        detected("api-jack", AudioHost, "jack", ""),
        detected("api-pipewire", AudioHost, "pipewire", ""),
        detected("api-portaudio", AudioHost, "portaudio", ""),
        detected("api-sdl2", AudioHost, "sdl2", ""),
        detected("api-sdl3", AudioHost, "sdl3", ""),
        detected("realtime-flag", Header, "unmarked", "--realtime ^unmarked$"),
        row("timing-flag", "paced", None).wrapped("--timing"),
        row("deadline-flag", "paced", None).wrapped("--deadline 1s"),
        row("whole-thread", "control-loop", None).wrapped("--realtime-thread ^control$").added(Added::Ours).against(Reference::None),
        row("repeat-write", "write", 50.0).reports(1),
        row("repeat-raw-syscall", "raw-write", None).reports(1).against(Reference::None),

        // Large inputs.
        big("big-halt-wall", Side::preloaded),
        big("big-halt-wall-wrapper", |side| side.wrapped("--halt")),
        row("libraries-load", "load 500", 0.8),
        row("libraries-first-stall", "first 500", 2.0).reports(2),
        row("libraries-first-stall-wrapper", "first 500", 200.0).reports(2).wrapped(""),
        row("libraries-repeat", "repeat 500", 50.0).reports(128).rounds(3),
        row("rules-suppressed", "suppressed", 400.0).options("suppressions=many.supp").rounds(3),
        row("rules-halt-wall", "first", 2.0).halts().options("suppressions=others.supp"),
        row("deep-repeat", "repeat-deep", 50.0).reports(2),
        row("deep-unique", "unique-deep", 3.0).reports(40).rounds(3),
        row("deep-unique-wrapper", "unique-deep", 50.0).reports(40).wrapped("").rounds(3),
        row("threads-repeat", "repeat-threads", 50.0).reports(256).rounds(3),
        row("threads-unique", "unique-threads", 3.0).reports(800).rounds(3),
        row("threads-unique-wrapper", "unique-threads", 50.0).reports(800).wrapped("").rounds(3),
        sites("sites", 2e9).wall(),
        Row { clock: Some("memory"), bytes: true, ..sites("sites-memory", 200e6) },

        // What the scan adds.
        scan("scan-plugin", "/usr/lib/clap/ZamComp.clap", "", ["--no-scan", "--scan"], 50e6),
        scan("scan-large", "/usr/bin/python3", "-c pass", [
            "--allow-empty --warmup 1000000 --realtime ^PyImport_ImportModule$",
            "--allow-empty --warmup 1000000 --realtime ^PyImport_ImportModule$ --scan",
        ], 2e9),

        // Being there at all.
        memory("memory"),
        memory("memory-wrapper").wrapped(""),
        ardour("ardour-start-up", "0", "wall"),
        ardour("ardour-cpu", "10", "cpu"),
        tests("ctest"),
        launch("launch"),
        idle("idle-cpu"),
    ]
}

/// A workload of `workloads.c`, with each runtime.
fn row(name: &'static str, arguments: &'static str, goal: impl Into<Option<f64>>) -> Row {
    Row {
        name,
        goal: goal.into(),
        unchecked: Some(Side::unchecked(UNCHECKED, arguments)),
        reference: Reference::Llvm(Side::checked(LLVM, arguments)),
        ours: Side::checked(OURS, arguments),
        options: "",
        reports: 0,
        clock: None,
        added: Added::Neither,
        bytes: false,
        rounds: 5,
    }
}

/// What a mark adds without a runtime, against the empty call that it is added to.
fn dormant(name: &'static str, program: Program) -> Row {
    let empty = Side::unchecked(program, "empty");
    let row = row(name, "", 1.0).against(Reference::Other("empty call", empty));
    row.sides(empty, Side::unchecked(program, "enter-exit")).added(Added::Ours)
}

/// A callback without marks under `rtsan-run`, against LLVM's enter and exit at the same pace.
fn detected(name: &'static str, program: Program, api: &'static str, flags: &'static str) -> Row {
    let side = Side::unchecked(program, api);
    row(name, "paced", 0.5).sides(side, side.wrapped(flags)).rounds(3)
}

fn big(name: &'static str, check: fn(Side) -> Side) -> Row {
    let side = Side::unchecked(Big(Runtime::None), "");
    let llvm = Reference::Llvm(Side::checked(Big(Runtime::Llvm), ""));
    row(name, "", 2.0).sides(side, check(side)).against(llvm).halts().rounds(3)
}

/// `flags` are those without the scan, and those with it.
fn scan(
    name: &'static str,
    command: &'static str,
    arguments: &'static str,
    flags: [&'static str; 2],
    limit_ns: f64,
) -> Row {
    let [without, with] =
        flags.map(|flags| Side::unchecked(Installed(command), arguments).wrapped(flags));
    row(name, "", 1.0)
        .sides(without, with)
        .added(Added::Ours)
        .against(Reference::Limit(limit_ns))
        .wall()
}

/// A whole run that has 20,000 call sites and writes every output.
fn sites(name: &'static str, limit: f64) -> Row {
    let side = Side::unchecked(Program::ManySites, "");
    let flags = "--quiet --exitcode 0 --json 1.json --sarif 1.sarif --junit 1.xml --html 1.html \
        --write-suppressions 1.supp";
    row(name, "", 1.0).sides(side, side.wrapped(flags)).against(Reference::Limit(limit)).rounds(3)
}

fn memory(name: &'static str) -> Row {
    Row { bytes: true, ..row(name, "memory", None).added(Added::Both) }
}

/// Ardour opens a session and plays it for that many `seconds`. We may add 3%.
fn ardour(name: &'static str, seconds: &'static str, clock: &'static str) -> Row {
    let side = Side::unchecked(Program::Ardour, seconds);
    let row = row(name, "", 0.97).sides(side, side.wrapped("--quiet --allow-empty --exitcode 0"));
    Row { clock: Some(clock), ..row.against(Reference::Unchecked).rounds(7) }
}

fn tests(name: &'static str) -> Row {
    let side = Side::unchecked(Program::Tests(Runtime::None), "");
    let llvm = Reference::Llvm(Side::checked(Program::Tests(Runtime::Llvm), ""));
    row(name, "", 2.0)
        .sides(side, side.wrapped(""))
        .against(llvm)
        .added(Added::Both)
        .wall()
        .rounds(3)
}

fn launch(name: &'static str) -> Row {
    let side = Side::unchecked(Installed("true"), "");
    let env = Reference::Other("`env true`", Side::unchecked(Installed("env"), "true"));
    row(name, "", 0.2).sides(side, side.wrapped("--allow-empty")).against(env).wall().rounds(100)
}

/// The limit is a thousandth of a core.
fn idle(name: &'static str) -> Row {
    let row = row(name, "idle", 1.0).wrapped("").against(Reference::Limit(1e6));
    Row { unchecked: None, ..row.rounds(2) }
}

impl Row {
    fn sides(self, unchecked: Side, ours: Side) -> Self {
        Self { unchecked: Some(unchecked), ours, ..self }
    }

    fn program(self, program: Program) -> Self {
        Self { ours: Side { program, ..self.ours }, ..self }
    }

    fn wrapped(self, flags: &'static str) -> Self {
        Self { ours: self.ours.wrapped(flags), ..self }
    }

    fn against(self, reference: Reference) -> Self {
        Self { reference, ..self }
    }

    fn options(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    fn reports(self, reports: usize) -> Self {
        Self { reports, ..self.options(KEEP_GOING) }
    }

    fn halts(self) -> Self {
        Self { reports: 1, ..self.wall() }
    }

    fn wall(self) -> Self {
        Self { clock: Some("wall"), ..self }
    }

    fn added(self, added: Added) -> Self {
        Self { added, ..self }
    }

    fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }
}
