//! The processes that the command started, however far down, and even if their parent is gone.

use std::collections::HashMap;
use std::fs;

use anyhow::{Result, ensure};
use rustix::io::Errno;
use rustix::process::{self, Pid, WaitId, WaitIdOptions};

use crate::process_status::ProcessStatus;

pub struct Family {
    /// Children that this process had before it became `rtsan-run`, such as the `tee` in
    /// `2> >(tee log)`.
    strangers: Vec<Pid>,
}

impl Family {
    /// Call this before starting any process.
    pub fn found() -> Result<Self> {
        // The ids in another PID namespace's /proc are those of other processes.
        let ours = fs::read_link("/proc/self").is_ok_and(|it| it == process::getpid().to_string());
        ensure!(ours, "/proc is not mounted, or is that of another PID namespace");
        // Orphans then come to us, not to init. An emulator may lack this.
        let _ = process::set_child_subreaper(Some(process::getpid()));
        let everyone = Self { strangers: Vec::new() };
        Ok(Self { strangers: everyone.members().iter().map(|member| member.pid).collect() })
    }

    /// Parents come before their children.
    pub fn members(&self) -> Vec<ProcessStatus> {
        if !have_children() {
            return Vec::new();
        }
        let mut children: HashMap<i32, Vec<ProcessStatus>> = HashMap::new();
        let everyone = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
            ProcessStatus::read(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?)
        });
        for member in everyone.filter(|member| !self.strangers.contains(&member.pid)) {
            children.entry(member.parent).or_default().push(member);
        }
        let mut members = children.remove(&process::getpid().as_raw_pid()).unwrap_or_default();
        let mut next = 0;
        while let Some(parent) = members.get(next) {
            members.extend(children.remove(&parent.pid.as_raw_pid()).unwrap_or_default());
            next += 1;
        }
        members
    }

    pub fn is_empty(&self) -> bool {
        if self.strangers.is_empty() { !have_children() } else { self.members().is_empty() }
    }
}

fn have_children() -> bool {
    let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(process::waitid(WaitId::All, look), Err(Errno::CHILD))
}
