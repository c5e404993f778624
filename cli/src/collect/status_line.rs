//! Shows a person who is watching a long, quiet run that it is being checked.
//!
//! The program writes to the same terminal without telling us, so a line that we redrew, or a row
//! that we reserved, would sooner or later clash with its output. Instead each status is a new line,
//! slipped in above the one that has the cursor, and they come at growing intervals.

use std::env;
use std::io::{self, IsTerminal};
use std::time::Duration;

use rtsan_core::report::{Log, printable};
use rustix::termios::{LocalModes, tcgetattr, tcgetpgrp, tcgetwinsize};

use super::intake::Intake;
use crate::output::words::counted;

const FIRST_MS: u64 = 2000;
const GROWTH: u64 = 4;
const LONGEST_MS: u64 = 600_000;

/// Scrolls if the cursor is on the last row, saves it, and pushes its line down.
const OPEN_A_LINE: &str = "\x1bD\x1b[A\x1b7\x1b[L\r";
/// Restores the cursor, and moves it down to where its line now is.
const GO_BACK: &str = "\x1b8\x1b[B";

pub struct StatusLine {
    wanted: bool,
    /// Since our last output.
    since_ms: u64,
    interval_ms: u64,
    stacks: usize,
}

impl StatusLine {
    pub fn new(quiet: bool) -> Self {
        let is_smart = env::var_os("TERM").is_none_or(|name| name != "dumb");
        let wanted = !quiet && is_smart && io::stderr().is_terminal();
        Self { wanted, since_ms: 0, interval_ms: FIRST_MS, stacks: 0 }
    }

    pub fn tick(&mut self, intake: &mut Intake) {
        if !self.wanted {
            return;
        }
        let (now_ms, stacks) = (intake.clock.elapsed_ms(), intake.violations.distinct());
        if std::mem::replace(&mut self.stacks, stacks) != stacks {
            self.since_ms = now_ms;
        }
        if now_ms - self.since_ms < self.interval_ms {
            return;
        }
        (self.since_ms, self.interval_ms) = (now_ms, (self.interval_ms * GROWTH).min(LONGEST_MS));
        if let Some(columns) = free_columns() {
            let line: String = printable(&status(intake, now_ms)).chars().take(columns).collect();
            intake.console.print(Log::Stderr, [OPEN_A_LINE, &line, GO_BACK].concat());
        }
    }
}

fn status(intake: &Intake, now_ms: u64) -> String {
    let state = match (intake.run.failures.first(), intake.calls()) {
        (Some(failure), _) => failure.clone(),
        (None, 0) => "no real-time context entered yet".into(),
        (None, calls) => {
            let violations = counted(intake.violations.count(), "violation");
            format!("{violations} in {} so far", counted(calls, "real-time call"))
        }
    };
    let time = humantime::format_duration(Duration::from_secs(now_ms / 1000));
    format!("rtsan-run [{time}]: {state}")
}

/// The width of a line, unless we are in the background or a program has taken over the screen.
fn free_columns() -> Option<usize> {
    let terminal = io::stderr();
    let in_background = tcgetpgrp(&terminal).is_ok_and(|group| group != rustix::process::getpgrp());
    let by_lines = tcgetattr(&terminal).ok()?.local_modes.contains(LocalModes::ICANON);
    let columns = tcgetwinsize(&terminal).ok()?.ws_col.checked_sub(1).unwrap_or(79);
    (by_lines && !in_background).then_some(columns.into())
}
