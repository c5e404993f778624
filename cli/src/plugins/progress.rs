//! A bar on the terminal while plugins are played. Nothing else is printed until they all are.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rtsan_core::report::printable;

use super::player::Player;

/// A run that is over by then shows no bar.
const DELAY: Duration = Duration::from_millis(300);
const TEMPLATE: &str = "{bar:24} {pos}/{len} plugins, {elapsed}  {wide_msg}";

pub struct Progress {
    bar: ProgressBar,
    start: Instant,
}

impl Progress {
    pub fn new(is_quiet: bool) -> Self {
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or(ProgressStyle::default_bar());
        Self {
            bar: bar.with_style(style).with_finish(ProgressFinish::AndClear),
            start: Instant::now(),
        }
    }

    /// The total grows as files turn out to hold several plugins.
    pub fn show(&mut self, played: usize, waiting: usize, playing: &[Player]) {
        if self.start.elapsed() >= DELAY {
            let names = Vec::from_iter(playing.iter().map(|it| printable(&it.play.plan.name)));
            self.bar.set_length((played + waiting + playing.len()) as u64);
            self.bar.set_position(played as u64);
            self.bar.set_message(names.join(", "));
        }
    }
}
