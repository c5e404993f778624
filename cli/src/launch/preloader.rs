//! Makes a command start with the runtime in it.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::environment;
use super::inherited::{Inherited, SignalState};
use super::store::{Stored, store};
use crate::embedded::SHARED_LIBRARY;

pub struct Preloader {
    library: Stored,
    signals: SignalState,
}

impl Preloader {
    pub fn new(inherited: &Inherited) -> Result<Self> {
        Ok(Self { library: store(&SHARED_LIBRARY)?, signals: inherited.signals })
    }

    pub fn library(&self) -> &Path {
        &self.library.path
    }

    /// Gives `command` the runtime, the channel, `more` variables, and the signal state that we
    /// inherited.
    pub fn prepare(
        &self,
        command: &mut Command,
        channel: &Path,
        more: &[(&str, &OsStr)],
    ) -> Result<()> {
        let (mut variables, signals) =
            (environment::variables(&self.library.path, channel)?, self.signals);
        for &(name, value) in more {
            variables.push((CString::new(name)?, CString::new(value.as_bytes())?));
        }
        let prepare = move || {
            // `Command::env` would sort the rest of the environment and drop its odd entries.
            for (name, value) in &variables {
                // SAFETY: both are C strings, and the child has only this thread.
                if unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) } != 0 {
                    return Err(io::Error::last_os_error());
                }
            }
            signals.restore();
            Ok(())
        };
        // SAFETY: glibc's allocator works after `fork`, and no thread of ours changes the environment.
        unsafe { command.pre_exec(prepare) };
        Ok(())
    }
}
