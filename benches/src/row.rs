//! What a row compares, and how it is run and verified.

use std::ffi::OsString;

use rtsan_tests::{Outcome, Run, Runtime, rtsan_run, shared_library};

use crate::programs::{Program, Programs};

pub const UNCHECKED: Program = Program::Workloads(Runtime::None);
pub const LLVM: Program = Program::Workloads(Runtime::Llvm);
pub const OURS: Program = Program::Workloads(Runtime::Shared);

#[derive(Clone, Copy)]
pub enum Launch {
    Plain,
    Preloaded,
    /// Under `rtsan-run`, with these flags.
    Wrapped(&'static str),
}

/// One command. Its arguments and flags are separated by spaces.
#[derive(Clone, Copy)]
pub struct Side {
    pub program: Program,
    pub arguments: &'static str,
    pub launch: Launch,
    pub checked: bool,
}

impl Side {
    pub fn checked(program: Program, arguments: &'static str) -> Self {
        Self { program, arguments, launch: Launch::Plain, checked: true }
    }

    pub fn unchecked(program: Program, arguments: &'static str) -> Self {
        Self { checked: false, ..Self::checked(program, arguments) }
    }

    pub fn wrapped(self, flags: &'static str) -> Self {
        Self { launch: Launch::Wrapped(flags), checked: true, ..self }
    }

    pub fn preloaded(self) -> Self {
        Self { launch: Launch::Preloaded, checked: true, ..self }
    }

    fn words(self, programs: &mut Programs) -> Vec<OsString> {
        let split = |text: &'static str| text.split_whitespace().map(OsString::from);
        let mut words = match self.launch {
            Launch::Plain => Vec::new(),
            Launch::Preloaded => {
                vec!["env".into(), format!("LD_PRELOAD={}", shared_library().display()).into()]
            }
            Launch::Wrapped(flags) => {
                // LLVM prints a report for each stack, so we must too.
                [rtsan_run().into(), "--show-all".into()].into_iter().chain(split(flags)).collect()
            }
        };
        words.push(programs.get(self.program).into());
        words.extend(split(self.arguments));
        words
    }
}

#[derive(Clone, Copy)]
pub enum Reference {
    Llvm(Side),
    Other(&'static str, Side),
    Limit(f64),
    Unchecked,
    None,
}

/// The sides from which the unchecked figure is subtracted.
#[derive(Clone, Copy, PartialEq)]
pub enum Added {
    Neither,
    Ours,
    Both,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    /// The least ratio of the reference's figure to ours.
    pub goal: Option<f64>,
    pub unchecked: Option<Side>,
    pub reference: Reference,
    pub ours: Side,
    pub options: &'static str,
    /// How many reports a checked side prints, besides its proof.
    pub reports: usize,
    /// What `stopwatch.c` measures, if the figure is the whole process's. Otherwise the program
    /// prints it, and makes one more violation as proof that it was checked.
    pub clock: Option<&'static str>,
    pub added: Added,
    pub bytes: bool,
    pub rounds: usize,
}

/// The best figure of each side.
pub struct Figures {
    pub unchecked: Option<f64>,
    pub reference: Option<f64>,
    pub ours: f64,
    /// What we add is no more than the unchecked figure varies by.
    pub is_within_noise: bool,
}

impl Figures {
    pub fn ratio(&self) -> Option<f64> {
        self.reference.filter(|_| !self.is_within_noise).map(|theirs| theirs / self.ours)
    }
}

impl Row {
    pub fn measure(&self, programs: &mut Programs, rounds: usize) -> Figures {
        let (reference, limit) = match self.reference {
            Reference::Llvm(side) | Reference::Other(_, side) => (Some(side), None),
            Reference::Limit(limit) => (None, Some(limit)),
            Reference::Unchecked | Reference::None => (None, None),
        };
        let mut all = [const { Vec::new() }; 3];
        for _ in 0..rounds {
            for (side, all) in [self.unchecked, reference, Some(self.ours)].iter().zip(&mut all) {
                all.extend(side.map(|side| self.once(side, programs)));
            }
        }
        all.iter_mut().for_each(|figures| figures.sort_by(f64::total_cmp));
        let [unchecked, reference, ours] = all.each_ref().map(|figures| figures.first().copied());
        let limit = limit.or(unchecked.filter(|_| matches!(self.reference, Reference::Unchecked)));
        let noise = all[0].get(1).zip(unchecked).map_or(0.0, |(second, best)| second - best);
        let base = |added| unchecked.filter(|_| added).unwrap_or(0.0);
        let ours = ours.expect("at least one round") - base(self.added != Added::Neither);
        Figures {
            unchecked,
            reference: reference.map(|figure| figure - base(self.added == Added::Both)).or(limit),
            ours,
            is_within_noise: self.added != Added::Neither && ours <= noise,
        }
    }

    fn once(&self, side: Side, programs: &mut Programs) -> f64 {
        let mut words = side.words(programs);
        if let Some(clock) = self.clock {
            words.splice(..0, [programs.get(Program::Stopwatch).into(), clock.into()]);
        }
        let run = Run::plain(&words[0]).args(&words[1..]).options(self.options);
        let outcome = programs.prepare(run).finish();
        let (reports, proofs) =
            if side.checked { (self.reports, self.clock.is_none()) } else { (0, false) };
        verify(&outcome, reports, proofs.into());
        let figure = outcome.stdout.lines().last().and_then(|line| line.parse().ok());
        figure.unwrap_or_else(|| panic!("expected a figure\n{outcome}"))
    }
}

/// The run printed just so many reports, with source lines, and ended as such a run does.
pub fn verify(outcome: &Outcome, reports: usize, proofs: usize) {
    let reported = outcome.reported();
    let sleeps = reported.iter().filter(|name| name.contains("sleep")).count();
    let (got, wanted) = ((reported.len() - sleeps, sleeps), (reports, proofs));
    outcome.assert(got == wanted, format_args!("(reports, proofs) to be {wanted:?}, not {got:?}"));
    if reports > 0 {
        outcome.assert_stderr_matches(r"benches/programs/\S+:\d+");
    }
    if reported.is_empty() || outcome.status != 43 {
        outcome.assert_status(0);
    }
}
