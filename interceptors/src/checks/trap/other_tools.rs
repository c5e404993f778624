//! Other tools that watch this process, and cannot live with our signals.

use std::fs::File;
use std::io::Read;

use crate::loader::{self, Module};
use crate::sys::Private;
use crate::sys::sync::Once;

/// Why not, if there is one.
pub fn obstacle(_: &Private) -> Option<&'static str> {
    static OBSTACLE: Once<Option<&str>> = Once::new();
    *OBSTACLE.get_or_init(look)
}

fn look() -> Option<&'static str> {
    if loader::all().any(|module| module.file_name().starts_with(b"vgpreload_")) {
        Some("Valgrind makes system calls of its own")
    } else if loader::all().any(Module::holds_other_sanitizer) {
        Some("another sanitizer makes system calls of its own")
    } else if is_debugged() {
        Some("a debugger would stop at each")
    } else {
        None
    }
}

fn is_debugged() -> bool {
    // The file has no length, so with less room it would be read in many small pieces.
    let mut status = String::with_capacity(4096);
    let _ = File::open("/proc/self/status").and_then(|mut file| file.read_to_string(&mut status));
    let tracer = status
        .lines()
        .find_map(|line| line.strip_prefix("TracerPid:"))
        .map(str::trim)
        .filter(|&pid| pid != "0");
    let name = tracer.and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/comm")).ok());
    name.is_some_and(|name| name.contains("gdb") || name.contains("lldb"))
}
