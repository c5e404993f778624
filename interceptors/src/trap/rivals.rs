//! Other tools that watch this process, and cannot live with our signals.

use crate::modules;

/// Why not, if there is one.
pub fn obstacle() -> Option<&'static str> {
    let is_sanitizer = |module: &modules::Module| {
        ["__asan_init", "__tsan_init", "__msan_init"]
            .iter()
            .any(|name| module.symbol(name).is_some())
    };
    if modules::all().any(|module| {
        module
            .file()
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"vgpreload_"))
    }) {
        Some("Valgrind makes system calls of its own")
    } else if modules::all().any(is_sanitizer) {
        Some("another sanitizer makes system calls of its own")
    } else if is_debugged() {
        Some("a debugger would stop at each")
    } else {
        None
    }
}

fn is_debugged() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let tracer = status
        .lines()
        .find_map(|line| line.strip_prefix("TracerPid:"))
        .map(str::trim)
        .filter(|&pid| pid != "0");
    let name = tracer.and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/comm")).ok());
    name.is_some_and(|name| name.contains("gdb") || name.contains("lldb"))
}
