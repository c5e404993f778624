//! State that a forked child must not inherit, however it was forked.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use rustix::mm::Advice;

use crate::arch::PageAligned;

struct WipedOnFork {
    _alone: PageAligned,
    generation: AtomicU32,
    pid: AtomicU32,
    violated: AtomicBool,
}

static WIPED: WipedOnFork = WipedOnFork {
    _alone: PageAligned,
    generation: AtomicU32::new(0),
    pid: AtomicU32::new(0),
    violated: AtomicBool::new(false),
};
static LAST_GENERATION: AtomicU32 = AtomicU32::new(0);

pub fn watch_forks() {
    /// Emulators accept the advice and ignore it.
    extern "C" fn in_child() {
        WIPED.generation.store(0, Relaxed);
        WIPED.violated.store(false, Relaxed);
        crate::thread::untrapped(generation);
    }
    // SAFETY: the static has its pages to itself, and all zeros is a valid state of it. The handler
    // stays loaded.
    unsafe {
        let page = (&raw const WIPED).cast_mut().cast();
        let _ = rustix::mm::madvise(page, size_of_val(&WIPED), Advice::LinuxWipeOnFork);
        libc::pthread_atfork(None, None, Some(in_child));
    }
    generation();
}

/// A number that is never zero, and that differs in a forked child from all its ancestors'.
#[inline]
pub fn generation() -> u32 {
    match WIPED.generation.load(Relaxed) {
        0 => {
            let next = LAST_GENERATION.fetch_add(1, Relaxed) + 1;
            WIPED.pid.store(id(), Relaxed);
            WIPED.generation.compare_exchange(0, next, Relaxed, Relaxed).err().unwrap_or(next)
        }
        generation => generation,
    }
}

/// Whether this is a `vfork` child, which writes to its parent's memory.
pub fn borrows_memory() -> bool {
    generation();
    WIPED.pid.load(Relaxed) != id()
}

#[inline]
pub fn note_violation() {
    if !has_violated() {
        WIPED.violated.store(true, Relaxed);
    }
}

#[inline]
pub fn has_violated() -> bool {
    WIPED.violated.load(Relaxed)
}

pub fn id() -> u32 {
    rustix::process::getpid().as_raw_pid().cast_unsigned()
}

pub fn thread_id() -> u32 {
    rustix::thread::gettid().as_raw_pid().cast_unsigned()
}

pub fn has_one_thread() -> bool {
    // The folder has two links of its own, and one for each thread.
    rustix::fs::stat(c"/proc/self/task").is_ok_and(|folder| folder.st_nlink == 3)
}

/// The kernel keeps 15 bytes of it.
pub struct ThreadName([u8; 16]);

impl ThreadName {
    pub fn current() -> Self {
        let mut name = [0; 16];
        // A name is not worth being killed for by the program's seccomp filter.
        if !crate::trap::is_sandboxed() {
            // SAFETY: the buffer has the size that the call fills.
            let _ = unsafe {
                syscalls::syscall!(syscalls::Sysno::prctl, libc::PR_GET_NAME, name.as_mut_ptr())
            };
        }
        Self(name)
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// Ends the process at once.
pub fn exit(status: i32) -> ! {
    loop {
        // SAFETY: the call takes no pointer and does not return.
        let _ = unsafe { syscalls::syscall!(syscalls::Sysno::exit_group, status) };
    }
}
