//! `rtsan-run --plugin`, on one light plugin and on a folder of hundreds.

use std::time::Duration;

use rtsan_tests::{Outcome, Run, rtsan_run};

use crate::programs::{Program::Stopwatch, Programs};
use crate::table::{print_head, print_line, time};

pub const NAMES: [&str; 2] = ["plugin-light", "plugin-folder"];

const LIGHT: &str = "/usr/lib/clap/ZamComp.clap";
const LIGHT_ROUNDS: usize = 10;
/// What clap-validator 0.4 needs for that plugin on two cores. No registry has the program, so this
/// stands in where it is not installed.
const VALIDATOR_NS: f64 = 0.2e9;
const FOLDER: &str = "/usr/lib/lv2";
const FOLDER_PLUGINS: f64 = 500.0;
const FOLDER_LIMIT_NS: f64 = 120e9;

/// Prints a table of the `wanted` rows that are here, and returns those that miss their goal.
pub fn missed(programs: &mut Programs, wanted: &[&'static str]) -> Vec<&'static str> {
    let rows: [fn(&mut Programs) -> Figures; 2] = [light, folder];
    let mut missed = Vec::new();
    let rows = NAMES.into_iter().zip(rows).filter(|(name, _)| wanted.contains(name));
    for (number, (name, measure)) in rows.enumerate() {
        if number == 0 {
            print_head(&["Row", "Reference", "Ours", "Ratio", "Goal"]);
        }
        let Figures { label, reference, ours, goal } = measure(programs);
        let (ratio, theirs) = (reference / ours, format!("{} ({label})", time(reference)));
        print_line(&[name, &theirs, &time(ours), &format!("{ratio:.2}x"), &format!("{goal}x")]);
        missed.extend((ratio < goal).then_some(name));
    }
    missed
}

struct Figures {
    label: &'static str,
    reference: f64,
    ours: f64,
    /// The least ratio of the reference to ours.
    goal: f64,
}

/// The outcome of a command, and its time in nanoseconds.
fn timed(programs: &mut Programs, command: &[&str]) -> (Outcome, f64) {
    let run = Run::plain(programs.get(Stopwatch)).arg("wall").args(command);
    let outcome = run.timeout(Duration::from_secs(1200)).finish();
    let figure = outcome.stdout.lines().last().and_then(|line| line.parse().ok());
    let figure = figure.unwrap_or_else(|| panic!("expected a figure\n{outcome}"));
    (outcome, figure)
}

fn light(programs: &mut Programs) -> Figures {
    let mut best = |command: &[&str], proof: &str| {
        let times = (0..LIGHT_ROUNDS).map(|_| {
            let (outcome, figure) = timed(programs, command);
            outcome.assert(outcome.to_string().contains(proof), proof);
            figure
        });
        times.fold(f64::INFINITY, f64::min)
    };
    let ours = best(&[&rtsan_run().to_string_lossy(), LIGHT], "ZamComp (CLAP) passed");
    let (label, reference) = match Run::tool("which").arg("clap-validator").finish().status {
        0 => ("clap-validator", best(&["clap-validator", "validate", LIGHT], " tests run")),
        _ => ("limit", VALIDATOR_NS),
    };
    Figures { label, reference, ours, goal: 2.0 }
}

fn folder(programs: &mut Programs) -> Figures {
    let ours = rtsan_run();
    let command = [&*ours.to_string_lossy(), "--quiet", "--jobs", "2", "--plugin", FOLDER];
    let (outcome, figure) = timed(programs, &command);
    let count = outcome.stderr.rsplit_once(" plugins: ").and_then(|(start, _)| {
        start.rsplit(' ').next()?.parse::<f64>().ok().filter(|&count| count >= FOLDER_PLUGINS)
    });
    let count = count.unwrap_or_else(|| panic!("expected {FOLDER_PLUGINS} plugins\n{outcome}"));
    let ours = figure * FOLDER_PLUGINS / count;
    Figures { label: "limit", reference: FOLDER_LIMIT_NS, ours, goal: 1.0 }
}
