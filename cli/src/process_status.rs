//! What the kernel tells of a process or a thread.

use std::fs;

use parking_lot::Mutex;
use rustix::process::Pid;

/// Held while we trace a thread, whose stop a wait for our children would take for the program's.
pub static CHILDREN: Mutex<()> = Mutex::new(());

/// A process, as `/proc/PID/stat` has it.
pub struct ProcessStatus {
    pub pid: Pid,
    pub name: String,
    pub running: bool,
    pub stopped: bool,
    /// A debugger has stopped it.
    pub at_breakpoint: bool,
    /// It runs no more code of its own.
    pub exiting: bool,
    pub parent: i32,
}

impl ProcessStatus {
    pub fn read(pid: Pid) -> Option<Self> {
        let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        // The name may hold anything, brackets too.
        let (name, fields) = status.split_once('(')?.1.rsplit_once(')')?;
        let mut fields = fields.split_ascii_whitespace();
        let state = fields.next()?;
        let [running, stopped, at_breakpoint] = ["R", "T", "t"].map(|letter| state == letter);
        let parent = fields.next()?.parse().ok()?;
        let ending = (libc::PF_EXITING | libc::PF_SIGNALED).cast_unsigned();
        let exiting = fields.nth(4)?.parse::<u32>().ok()? & ending != 0;
        Some(Self { pid, name: name.into(), running, stopped, at_breakpoint, exiting, parent })
    }
}
