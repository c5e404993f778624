//! Has the kernel trap a thread's system calls, unless something stands in the way.

mod handler;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use syscalls::{Errno, Sysno, syscall};

use super::{Arming, PR_SET_SYSCALL_USER_DISPATCH, SANDBOXED, actions, say_off};
use crate::{arch, modules};

pub(super) fn arm() -> Arming {
    static OBSTACLE: OnceLock<Option<&str>> = OnceLock::new();
    if SANDBOXED.load(Relaxed) {
        return say_off(
            "threads that became real-time after the program's seccomp filter cannot be trapped",
        );
    }
    if let Some(obstacle) = OBSTACLE.get_or_init(obstacle) {
        return say_off(obstacle);
    }
    let (exempt, selector) = (arch::trap::exempt_code(), arch::local().gates.as_ptr().addr() + 1);
    // SAFETY: the selector is the `TRAPPING` byte, which lives as long as the thread and is zero now.
    match unsafe {
        syscall!(
            Sysno::prctl,
            PR_SET_SYSCALL_USER_DISPATCH,
            1,
            exempt.start,
            exempt.len(),
            selector
        )
    } {
        Ok(_) => {
            actions::take_over(
                handler::on_signal as *const () as usize,
                arch::trap::signal_return(),
            );
            Arming::Armed
        }
        Err(Errno::EINVAL) => say_off("the kernel lacks Syscall User Dispatch"),
        Err(_) => say_off("the kernel refused Syscall User Dispatch"),
    }
}

fn obstacle() -> Option<&'static str> {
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
