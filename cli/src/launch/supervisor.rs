//! Stands between the program and whoever started us, until the program ends or we end it.
//!
//! The program stays in our process group, so the terminal and the shell reach it as they would
//! without us. We pass on only what was sent to us alone.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGTERM, SIGTSTP};
use rustix::process::{self, Pid, WaitOptions, WaitStatus};

use super::family::Family;
use super::sentry::Sentry;
use crate::process_status::{CHILDREN, ProcessStatus};
use crate::run::Ending;
use crate::signals::{self, Received, Set};

/// From `SIGTERM` to `SIGKILL`.
const GRACE: Duration = Duration::from_secs(2);
/// For a halting process to run its death callback, and to dump core if it aborts.
const LAST_WORDS: Duration = Duration::from_secs(30);
/// After Ctrl-C a wrapper script dies at once, while the program behind it is still closing down.
const LINGER: Duration = Duration::from_secs(1);
/// `SIGKILL` is repeated for processes that were being started. Some cannot be killed at all.
const KILL_ROUNDS: u32 = 20;
const KILL_ROUND: Duration = Duration::from_millis(100);

/// The first process that halted at a violation.
static HALTED: OnceLock<u32> = OnceLock::new();

/// Makes the supervisor end the whole command. Any thread may call this.
pub fn halt(process: u32) {
    let _ = HALTED.set(process);
    signals::send(process::getpid().as_raw_pid(), SIGCHLD);
}

/// It ends by itself, in the way that its options ask for.
fn is_halting(member: &ProcessStatus) -> bool {
    HALTED.get() == Some(&member.pid.as_raw_pid().cast_unsigned())
}

pub struct Supervisor {
    program: Pid,
    family: Family,
    /// Present until the program ends, or we begin to end it.
    sentry: Option<Sentry>,
    status: Option<WaitStatus>,
    /// The signals that came from outside.
    received: Set,
}

impl Supervisor {
    /// Every thread must have all signals blocked.
    pub fn new(program: Pid, family: Family, sentry: Sentry) -> Self {
        Self { program, family, sentry: Some(sentry), status: None, received: Set::default() }
    }

    /// How the program ended, and the processes that it left running. `call_time` runs before the
    /// end of the `duration` ends them.
    pub fn supervise(
        mut self,
        duration: Option<Duration>,
        call_time: impl FnOnce(),
    ) -> (Ending, Vec<ProcessStatus>) {
        let deadline = duration.and_then(|duration| Instant::now().checked_add(duration));
        self.wait(deadline, |it| it.status.is_some() || HALTED.get().is_some());
        if let Some(sentry) = self.sentry.take() {
            sentry.dismiss();
        }
        // A launcher may leave the real program behind, which then gets the rest of the time.
        let over = |it: &Self| HALTED.get().is_some() || it.family.is_empty();
        if deadline.is_some() {
            self.wait(deadline, |it| over(it) || it.received.meets(Set::REQUESTS_TO_END));
        }
        if self.status.is_some() && self.received.meets(Set::REQUESTS_TO_END) {
            self.wait(Some(Instant::now() + LINGER), over);
        }

        let ended_by_itself = self.status.is_some();
        if deadline.is_some() && !over(&self) {
            call_time();
        }
        if deadline.is_some() || HALTED.get().is_some() {
            self.end_family();
        }
        (self.ending(ended_by_itself), self.family.members())
    }

    fn ending(&self, by_itself: bool) -> Ending {
        let signal = self.status.and_then(WaitStatus::terminating_signal);
        match (signal, self.status.and_then(WaitStatus::exit_status)) {
            (Some(signal), _) if self.received.meets(Set::of(&[signal])) => {
                Ending::Interrupted(signal)
            }
            (Some(signal), _) if by_itself => Ending::Signaled(signal),
            (_, Some(status)) if by_itself => Ending::Exited(status),
            (Some(SIGTERM | SIGKILL) | None, _) => Ending::Stopped,
            // As `abort_on_error` asks.
            (Some(signal), _) if HALTED.get().is_some() => Ending::Signaled(signal),
            (Some(signal), _) => {
                crate::say(format_args!(
                    "the program died of signal {signal} while it closed down"
                ));
                Ending::Stopped
            }
        }
    }

    /// Politely, then firmly.
    fn end_family(&mut self) {
        let rounds = (0..KILL_ROUNDS).map(|_| (SIGKILL, KILL_ROUND));
        for (signal, patience) in [(SIGTERM, GRACE)].into_iter().chain(rounds) {
            let is_spared = |member: &ProcessStatus| signal == SIGTERM && is_halting(member);
            for member in self.family.members().iter().filter(|member| !is_spared(member)) {
                signals::send(member.pid.as_raw_pid(), signal);
                if member.stopped {
                    signals::send(member.pid.as_raw_pid(), SIGCONT);
                }
            }
            self.wait(Some(Instant::now() + patience), |it| it.family.is_empty());
            self.wait(Some(Instant::now() + LAST_WORDS), |it| {
                !it.family.members().iter().any(is_spared)
            });
            if self.family.is_empty() {
                return;
            }
        }
    }

    /// Handles signals and children until `done` or `deadline`.
    fn wait(&mut self, deadline: Option<Instant>, done: impl Fn(&Self) -> bool) {
        loop {
            self.reap(deadline);
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let over = done(self) || left == Some(Duration::ZERO);
            // What killed the program may be waiting for us too, and tells how it ended.
            match Set::ALL.take(if over { Some(Duration::ZERO) } else { left }) {
                Some(received) => self.relay(&received),
                None if over => return,
                None => {}
            }
        }
    }

    fn reap(&mut self, deadline: Option<Instant>) {
        let next = || {
            let _untraced = CHILDREN.lock();
            process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)
        };
        while let Ok(Some((pid, status))) = next() {
            let is_program = pid == self.program && self.status.is_none();
            match (status.stopping_signal(), &mut self.sentry) {
                (Some(signal), Some(sentry)) if is_program => {
                    sentry.stop_with(pid, signal, deadline)
                }
                (None, _) if is_program => self.status = Some(status),
                (None, Some(sentry)) if pid == sentry.pid => self.sentry = None,
                _ => {}
            }
        }
    }

    fn relay(&mut self, received: &Received) {
        let signal: c_int = received.signal();
        let ours = [Some(process::getpid()), self.sentry.as_ref().map(|sentry| sentry.pid)];
        if signal == SIGCHLD || received.sender().is_some_and(|it| ours.contains(&Some(it))) {
            return;
        }
        self.received.insert(signal);
        if self.status.is_some() {
            // No program is left to stop first.
            if signal == SIGTSTP {
                signals::raise_with_default_action(signal);
            }
            return;
        }
        let sentry_got_it = self.sentry.as_mut().is_some_and(|sentry| sentry.also_got(signal));
        if received.is_overruled() {
            return;
        }
        if !sentry_got_it && !received.is_from_terminal() {
            return received.forward(self.program);
        }
        // Run directly, it would have been the leader of the group that got the signal.
        match process::getpgid(Some(self.program)) {
            Ok(group) if group == self.program => signals::send(-group.as_raw_pid(), signal),
            _ => {}
        }
    }
}
