//! Takes the built-in host out of a plugin's stacks.
//!
//! Its frames tell the user nothing, and one of them would be the call site whenever the plugin calls
//! the host. Without them, stacks are also equal from one build of `rtsan-run` to the next.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rtsan_core::channel::{Channel, EntryId};
use rtsan_core::finding::Context;
use rtsan_core::record::{Location, Record, Violation};

pub struct HostFrames {
    executable: PathBuf,
    /// Whether each module is the host.
    modules: HashMap<EntryId, bool>,
}

impl HostFrames {
    pub fn new() -> Self {
        Self { executable: std::env::current_exe().unwrap_or_default(), modules: HashMap::new() }
    }

    /// Whether this is a whole thread of the host's. `--realtime-thread` can match the main thread,
    /// since a plugin's threads inherit its name.
    pub fn is_own_thread(&self, context: &Context) -> bool {
        context.is_thread() && context.file.as_deref().map(Path::new) == Some(&self.executable)
    }

    pub fn remove<'a>(&mut self, channel: &Channel, violation: &Violation<'a>) -> Violation<'a> {
        let host = self.executable.as_os_str().as_bytes();
        let look_up = |id| {
            let entry = channel.get(id);
            entry.is_ok_and(
                |(_, it)| matches!(it.record(), Ok(Record::Module(it)) if it.path == host),
            )
        };
        let mut is_host = |frame: &Location| {
            frame.module.is_some_and(|id| *self.modules.entry(id).or_insert_with(|| look_up(id)))
        };
        let frames = violation.frames.iter().copied().filter(|frame| !is_host(frame)).collect();
        Violation { frames, ..violation.clone() }
    }
}
