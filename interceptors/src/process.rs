//! State that a forked child must not inherit, however it was forked.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use rustix::mm::Advice;

use crate::arch::{self, PageAligned};
use crate::sandbox;
use crate::sync::wait_until;

/// Either side may hold a lock of the program's that the other needs.
const PATIENCE_WITH_FORKS: Duration = Duration::from_secs(1);

struct WipedOnFork {
    _alone: PageAligned,
    generation: AtomicU32,
    pid: AtomicU32,
    violated: AtomicBool,
    failed: AtomicBool,
    /// How many threads are in `fork`, and how many in [`keeping_forks_out`].
    forking: AtomicU32,
    holding: AtomicU32,
    reports: Reports,
}

/// Counts the reports that this process makes by itself.
pub struct Reports {
    pub begun: AtomicU32,
    pub finished: AtomicU32,
}

static WIPED: WipedOnFork = WipedOnFork {
    _alone: PageAligned,
    generation: AtomicU32::new(0),
    pid: AtomicU32::new(0),
    violated: AtomicBool::new(false),
    failed: AtomicBool::new(false),
    forking: AtomicU32::new(0),
    holding: AtomicU32::new(0),
    reports: Reports { begun: AtomicU32::new(0), finished: AtomicU32::new(0) },
};
static LAST_GENERATION: AtomicU32 = AtomicU32::new(0);

pub fn watch_forks() {
    extern "C" fn before() {
        WIPED.forking.fetch_add(1, SeqCst);
        let own = u32::from(arch::local().keeps_forks_out.get());
        wait_until(PATIENCE_WITH_FORKS, || WIPED.holding.load(SeqCst) <= own);
    }
    extern "C" fn in_parent() {
        WIPED.forking.fetch_sub(1, SeqCst);
    }
    /// Emulators accept the advice and ignore it.
    extern "C" fn in_child() {
        let Reports { begun, finished } = &WIPED.reports;
        for word in [&WIPED.generation, &WIPED.forking, &WIPED.holding, begun, finished] {
            word.store(0, Relaxed);
        }
        WIPED.violated.store(false, Relaxed);
        WIPED.failed.store(false, Relaxed);
        crate::thread::untrapped(generation);
    }
    // SAFETY: the static has its pages to itself, and all zeros is a valid state of it. The handler
    // stays loaded.
    unsafe {
        let page = (&raw const WIPED).cast_mut().cast();
        let _ = rustix::mm::madvise(page, size_of_val(&WIPED), Advice::LinuxWipeOnFork);
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    }
    generation();
}

/// Runs `work`, which takes the lock of the loader's list. glibc leaves that locked in a child.
pub fn keeping_forks_out(work: impl FnOnce()) {
    let local = arch::local();
    if local.keeps_forks_out.replace(true) {
        return work();
    }
    // The fork may have been the parent's, which wiped our count.
    let leave = || WIPED.holding.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    let try_to_enter = || {
        WIPED.holding.fetch_add(1, SeqCst);
        WIPED.forking.load(SeqCst) == 0 || leave().is_err()
    };
    if !wait_until(PATIENCE_WITH_FORKS, try_to_enter) {
        WIPED.holding.fetch_add(1, SeqCst);
    }
    work();
    let _ = leave();
    local.keeps_forks_out.set(false);
}

pub fn reports() -> &'static Reports {
    &WIPED.reports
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

/// We could not do our job, so the process must not exit with 0.
pub fn note_failure() {
    WIPED.failed.store(true, Relaxed);
}

pub fn has_failed() -> bool {
    WIPED.failed.load(Relaxed)
}

pub fn id() -> u32 {
    if sandbox::forbids_checking() {
        return WIPED.pid.load(Relaxed);
    }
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
        if !sandbox::is_on() {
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
