//! What the kernel tells of a process or a thread.

use std::fs;

use rustix::process::Pid;

/// A process, as `/proc/PID/stat` has it.
pub struct ProcessStatus {
    pub pid: Pid,
    pub name: String,
    pub stopped: bool,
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
        let stopped = fields.next()? == "T";
        let parent = fields.next()?.parse().ok()?;
        let exiting = fields.nth(4)?.parse::<u32>().ok()? & libc::PF_EXITING.cast_unsigned() != 0;
        Some(Self { pid, name: name.into(), stopped, exiting, parent })
    }
}
