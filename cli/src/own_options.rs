//! The options that `rtsan-run` itself goes by.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use rtsan_core::executable;
use rtsan_core::options::{self, Options, Warning};
use rtsan_core::record::Process;

/// What `program` gets if it inherits our environment and has no defaults of its own.
pub fn own_options(flags: &str, program: Option<&OsStr>) -> Result<(Options, Vec<Warning>)> {
    let folder = env::current_dir().unwrap_or_default();
    let options = env::var_os(options::VARIABLE).unwrap_or_default();
    let program = program.and_then(|name| executable::find(name, env::var_os("PATH").as_deref()));
    let program = program.and_then(|path| path.canonicalize().ok()).unwrap_or_default();
    let process = Process {
        pid: std::process::id(),
        folder: folder.as_os_str().as_bytes(),
        executable: program.as_os_str().as_bytes(),
        command: b"",
        default_options: b"",
        options: options.as_bytes(),
        default_suppressions: b"",
    };
    Ok(Options::of_process(&process, flags)?)
}
