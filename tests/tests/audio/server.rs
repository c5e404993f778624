//! Private audio servers that need no sound card.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rtsan_tests::{Run, Running, Scratch, fixture};
use rustix::process::Signal;

use crate::support::{file_name, isolated};

/// JACK allows only eight servers on a machine, so the tests take turns.
static JACK: Mutex<()> = Mutex::new(());

pub struct Server {
    processes: Vec<Running>,
    home: Scratch,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Server {
    pub fn jack() -> Self {
        let turn = JACK.lock().unwrap_or_else(PoisonError::into_inner);
        let mut server = Self { processes: Vec::new(), home: Scratch::new(), _turn: Some(turn) };
        let jackd = Run::tool("jackd").args(["--no-realtime", "-n", file_name(server.home.path())]);
        server.start(jackd.args(["-d", "dummy", "-r", "48000", "-p", "256"]));
        server.wait_until("jack_lsp | grep -q system:playback");
        server
    }

    pub fn pipewire() -> Self {
        let mut server = Self { processes: Vec::new(), home: Scratch::new(), _turn: None };
        server.start(Run::tool("pipewire").arg("-c").arg(fixture("audio/pipewire-null.conf")));
        server.wait_until("test -S \"$XDG_RUNTIME_DIR/pipewire-0\"");
        server.start(Run::tool("wireplumber").args(["-c", "policy.conf"]));
        server.wait_until("pw-link -i | grep -q sink0:");
        server.wait_until(r#"pw-metadata 0 default.audio.sink '{"name":"sink0"}' Spa:String:JSON"#);
        server
    }

    /// Makes a program find this server and no other.
    pub fn client(&self, run: Run) -> Run {
        let folders =
            ["PIPEWIRE_RUNTIME_DIR", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"];
        folders
            .into_iter()
            .fold(isolated(run), |run, name| run.env(name, self.home.path()))
            .env("JACK_DEFAULT_SERVER", file_name(self.home.path()))
            .env("JACK_NO_START_SERVER", "1")
            .env("JACK_NO_AUDIO_RESERVATION", "1")
            .current_dir(self.home.path())
    }

    /// Runs a shell command until it succeeds.
    #[track_caller]
    pub fn wait_until(&self, command: &str) {
        let start = Instant::now();
        loop {
            let outcome = self.client(Run::tool("sh").args(["-c", command])).finish();
            if outcome.status == 0 {
                return;
            }
            outcome.assert(start.elapsed() < Duration::from_secs(120), "success in the end");
            sleep(Duration::from_millis(50));
        }
    }

    fn start(&mut self, run: Run) {
        self.processes.push(self.client(run).spawn());
    }
}

impl Drop for Server {
    /// A JACK server that is killed outright leaves its shared memory behind.
    fn drop(&mut self) {
        while let Some(process) = self.processes.pop() {
            process.signal(Signal::TERM);
            process.finish();
        }
    }
}
