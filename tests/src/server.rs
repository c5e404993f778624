//! Private audio servers that need no sound card.

use std::ffi::OsStr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::{Run, Running, Scratch, fixture};

/// Keeps a program from the desktop's sound and message buses, and on Debian's plugins.
///
/// ALSA gets no device. Otherwise a sound card, or ALSA's plugin for JACK or PulseAudio, would
/// be PortAudio's default device in place of the test's server.
pub fn isolated(run: Run) -> Run {
    run.env("ALSA_CONFIG_PATH", fixture("audio/alsa-none.conf"))
        .env("PULSE_SERVER", "unix:/dev/null")
        .env("DBUS_SESSION_BUS_ADDRESS", "disabled:")
        .env("DBUS_SYSTEM_BUS_ADDRESS", "disabled:")
        .env("LADSPA_PATH", "/usr/lib/ladspa")
        .env("LV2_PATH", "/usr/lib/lv2")
}

const PULSE_SOCKET: &str = "pulse.socket";

/// JACK allows only eight servers on a machine, so the tests take turns.
static JACK: Mutex<()> = Mutex::new(());

pub struct Server {
    processes: Vec<Running>,
    home: Scratch,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Server {
    pub fn jack() -> Self {
        Self::jack_with_period(256)
    }

    /// At 48 kHz.
    pub fn jack_with_period(frames: u32) -> Self {
        Self::start_jack("--no-realtime", frames)
    }

    /// Its clients' threads ask for real-time priority too.
    pub fn realtime_jack() -> Self {
        Self::start_jack("--realtime", 1024)
    }

    fn start_jack(priority: &str, frames: u32) -> Self {
        let turn = JACK.lock().unwrap_or_else(PoisonError::into_inner);
        let mut server = Self { processes: Vec::new(), home: Scratch::new(), _turn: Some(turn) };
        let jackd = Run::tool("jackd").args([priority, "-n"]).arg(server.name());
        server.start(jackd.args(["-d", "dummy", "-r", "48000", "-p", &frames.to_string()]));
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

    /// It is ALSA's default device too, as on a desktop.
    pub fn pulse() -> Self {
        let mut server = Self { processes: Vec::new(), home: Scratch::new(), _turn: None };
        let socket = server.home.join(PULSE_SOCKET);
        let protocol =
            format!("module-native-protocol-unix auth-anonymous=1 socket={}", socket.display());
        let flags = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--realtime=no"];
        let modules = ["-L", "module-null-sink rate=48000 norewinds=1", "-L", &protocol];
        server.start(
            Run::tool("pulseaudio").args(flags).args(modules).env("HOME", server.home.path()),
        );
        server.wait_until(&format!("test -S {PULSE_SOCKET}"));
        server
    }

    /// Makes a program find this server and no other.
    pub fn client(&self, run: Run) -> Run {
        let folders =
            ["PIPEWIRE_RUNTIME_DIR", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"];
        let (mut run, socket) = (isolated(run), self.home.join(PULSE_SOCKET));
        if socket.exists() {
            run = run
                .env("PULSE_SERVER", socket)
                .env("ALSA_CONFIG_PATH", fixture("audio/alsa-pulse.conf"));
        }
        folders
            .into_iter()
            .fold(run, |run, name| run.env(name, self.home.path()))
            .env("JACK_DEFAULT_SERVER", self.name())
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

    fn name(&self) -> &OsStr {
        self.home.path().file_name().expect("a folder has a name")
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
