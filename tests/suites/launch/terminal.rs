//! Job control, in an interactive shell on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};

use rtsan_tests::{Running, Scratch};
use rustix::fs::OFlags;
use rustix::pty::{self, OpenptFlags};

use crate::{SUMMARY, eventually, pids, send, shell, subject};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

struct Terminal {
    keyboard: File,
    unread: String,
    _shell: Running,
    _scratch: Scratch,
}

impl Terminal {
    fn open() -> Self {
        let scratch = Scratch::new();
        subject(&scratch);
        let master =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&master).unwrap();
        rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK).unwrap();
        // Closing the master hangs up on the shell and its jobs.
        let script = r#"PS1='ready> ' exec setsid --wait --ctty env --default-signal \
            bash --norc --noediting +o history -i <>"$TERMINAL" >&0 2>&0"#;
        let name = pty::ptsname(&master, []).unwrap().into_string().unwrap();
        let running = shell(&scratch, script).env("TERMINAL", name).env("NO_COLOR", "1").spawn();
        let mut terminal = Self {
            keyboard: master.into(),
            unread: String::new(),
            _shell: running,
            _scratch: scratch,
        };
        terminal.expect("ready> ");
        terminal
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Everything up to the next `text`.
    #[track_caller]
    fn expect(&mut self, text: &str) -> String {
        eventually(text, || {
            let mut bytes = Vec::new();
            let _ = self.keyboard.read_to_end(&mut bytes);
            let news = String::from_utf8_lossy(&bytes);
            print!("{news}");
            self.unread += &news;
            self.unread.contains(text)
        });
        self.unread.drain(..self.unread.find(text).unwrap() + text.len()).collect()
    }

    #[track_caller]
    fn expect_status(&mut self, status: i32) {
        self.expect("ready> ");
        assert!(
            self.press("echo \"[$?]\"\n").expect("]\r\n").ends_with(&format!("[{status}]\r\n"))
        );
        self.expect("ready> ");
    }
}

#[test]
fn ctrl_c_gives_the_summary_and_ends_a_loop() {
    let mut terminal = Terminal::open();
    terminal.press("for _ in 1 2; do \"$RUN\" ./subject say up forever; done\n").expect("<up>");
    terminal.press(CTRL_C).expect(SUMMARY);
    terminal.expect_status(130);
}

#[test]
fn ctrl_c_is_delivered_once() {
    let mut terminal = Terminal::open();
    let [_, ours] = pids(&terminal.press("\"$RUN\" ./subject pid list\n").expect("listening"));
    for _ in 0..5 {
        terminal.press(CTRL_C).expect("got 2");
    }
    send(ours, "RTMAX");
    assert!(!terminal.expect(SUMMARY).contains("got 2"));
    terminal.expect_status(43);
}

#[test]
fn ctrl_z_stops_the_job_and_fg_goes_on() {
    let mut terminal = Terminal::open();
    terminal.press("\"$RUN\" ./subject say up line say more line again\n").expect("<up>");
    for next in ["<more>", "function `free`"] {
        terminal.press(CTRL_Z).expect("Stopped");
        terminal.expect_status(148);
        terminal.press("fg\n").expect("line again");
        terminal.press("a line\n").expect(next);
    }
    terminal.expect_status(43);
}

#[test]
fn a_program_that_stops_itself_stops_the_job() {
    let mut terminal = Terminal::open();
    for signal in [19, 20] {
        terminal.press(&format!("\"$RUN\" ./subject raise {signal} say on\n")).expect("Stopped");
        terminal.expect_status(128 + signal);
        terminal.press("fg\n").expect("<on>");
        terminal.expect_status(43);
    }
}

#[test]
fn a_background_job_stops_when_it_reads_the_terminal() {
    let mut terminal = Terminal::open();
    terminal.press("set -b; \"$RUN\" ./subject line say read &\n").expect("Stopped");
    terminal.press("fg\n");
    terminal.press("a line\n").expect("<read>");
    terminal.expect_status(43);
}
