//! Keeps one player at work on each processor, until every plugin is played or the run must end.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use libc::{SIGCONT, SIGSTOP, SIGTSTP};
use rtsan_host::targets::Source;

use super::player::{End, Play, Player, Process};
use super::progress::Progress;
use crate::arguments::plugins::Arguments;
use crate::collect::Collector;
use crate::launch::Preloader;
use crate::run::Ending;
use crate::signals::{self, Set};

/// How often the journals are read.
const TICK: Duration = Duration::from_millis(20);
/// A longer gap between two looks means that we were stopped, and so perhaps were the players.
const LONGEST_TICK: Duration = Duration::from_millis(200);

/// The first player that halted at a violation.
static HALTED: OnceLock<u32> = OnceLock::new();

/// Ends the whole run. Any thread may call this.
pub fn halt(process: u32) {
    let _ = HALTED.set(process);
}

pub struct Pool<'a> {
    arguments: &'a Arguments,
    preloader: &'a Preloader,
    collector: &'a Collector,
    waiting: VecDeque<Play>,
    playing: Vec<Player>,
    played: Vec<Play>,
}

impl<'a> Pool<'a> {
    pub fn new(
        arguments: &'a Arguments,
        preloader: &'a Preloader,
        collector: &'a Collector,
        sources: Vec<Source>,
    ) -> Self {
        let waiting = sources.into_iter().enumerate().map(|(at, it)| Play::new((at, 0), it, None));
        Self {
            arguments,
            preloader,
            collector,
            waiting: waiting.collect(),
            playing: Vec::new(),
            played: Vec::new(),
        }
    }

    /// Every thread must have all signals blocked.
    pub fn run(mut self, duration: Option<Duration>) -> (Ending, Vec<Play>) {
        let jobs = self.arguments.jobs.or(std::thread::available_parallelism().ok());
        let (start, mut progress) = (Instant::now(), Progress::new(self.collector.is_quiet()));
        let mut last_look = start;
        let ending = loop {
            self.start_players(jobs.map_or(1, NonZeroUsize::get));
            if self.playing.is_empty() {
                break Ending::Exited(0);
            }
            progress.show(self.played.len(), self.waiting.len(), &self.playing);
            if let Some(signal) = self.wait() {
                break Ending::Interrupted(signal);
            }
            let last_look = std::mem::replace(&mut last_look, Instant::now());
            // A player that waits for its scan does not hang.
            let longest = if self.collector.is_busy() { Duration::ZERO } else { LONGEST_TICK };
            self.look(last_look.elapsed().min(longest));
            // A player that halts ends by itself, in the way that its options ask for.
            let is_playing = |pid: &u32| self.playing.iter().any(|it| it.play.pid == Some(*pid));
            if HALTED.get().is_some_and(|pid| !is_playing(pid)) {
                break Ending::Stopped;
            }
            if duration.is_some_and(|duration| start.elapsed() >= duration) {
                break Ending::Stopped;
            }
        };
        if !self.playing.is_empty() {
            self.collector.call_time();
        }
        let stopped = self.playing.into_iter().map(|player| player.finish(Some(End::Stopped)));
        let mut plays = Vec::from_iter(self.played.into_iter().chain(stopped).chain(self.waiting));
        plays.sort_by_key(|play| play.order);
        (ending, plays)
    }

    fn start_players(&mut self, jobs: usize) {
        while self.playing.len() < jobs
            && let Some(mut play) = self.waiting.pop_front()
        {
            let channel = self.collector.channel_path();
            match Process::start(&play.source, self.arguments, self.preloader, channel) {
                Ok(process) => self.playing.push(Player::new(play, process)),
                Err(error) => {
                    play.end = End::OwnFailure(format!("{error:#}"));
                    self.played.push(play);
                }
            }
        }
    }

    /// Returns a signal that asks us to end.
    fn wait(&self) -> Option<i32> {
        let signal = Set::ALL.take(Some(TICK))?.signal();
        if signal == SIGTSTP {
            self.playing.iter().for_each(|player| player.signal(SIGSTOP));
            signals::raise_with_default_action(signal);
            self.playing.iter().for_each(|player| player.signal(SIGCONT));
        }
        Set::REQUESTS_TO_END.meets(Set::of(&[signal])).then_some(signal)
    }

    fn look(&mut self, elapsed: Duration) {
        for mut player in std::mem::take(&mut self.playing) {
            let has_exited = player.has_exited();
            let cause = match player.follow(elapsed) {
                Err(error) => Some(End::OwnFailure(error.to_string())),
                Ok(others) => {
                    self.waiting.extend(others);
                    player.has_stalled_for(self.arguments.hang_timeout).then_some(End::Hung)
                }
            };
            if !has_exited && cause.is_none() {
                self.playing.push(player);
            } else if HALTED.get().is_some() {
                self.played.push(player.finish(Some(End::Stopped)));
            } else {
                self.played.push(player.finish(cause.filter(|_| !has_exited)));
            }
        }
    }
}
