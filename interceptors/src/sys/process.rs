//! Which process and thread this is, however it was forked.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustix::mm::Advice;

use super::arch::PageAligned;
use super::{Private, Untrapped, local, sandbox, untrapped};

struct WipedOnFork {
    _alone: PageAligned,
    generation: AtomicU32,
    pid: AtomicU32,
}

static WIPED: WipedOnFork =
    WipedOnFork { _alone: PageAligned, generation: AtomicU32::new(0), pid: AtomicU32::new(0) };
static LAST_GENERATION: AtomicU32 = AtomicU32::new(0);

pub fn watch_forks(_: &Private) {
    /// Emulators accept the advice and ignore it.
    extern "C" fn in_child() {
        local().stop_trapping();
        WIPED.generation.store(0, Relaxed);
        generation();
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
        0 => next_generation(),
        generation => generation,
    }
}

#[cold]
fn next_generation() -> u32 {
    let next = LAST_GENERATION.fetch_add(1, Relaxed) + 1;
    WIPED.pid.store(untrapped(id), Relaxed);
    WIPED.generation.compare_exchange(0, next, Relaxed, Relaxed).err().unwrap_or(next)
}

/// A count that a forked child finds at zero.
pub struct Count(AtomicU64);

impl Count {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline]
    pub fn get(&self) -> u32 {
        Self::value(self.0.load(SeqCst))
    }

    /// It never falls below zero, as it would if a fork came between a rise and its fall.
    pub fn add(&self, amount: i32) {
        let tag = u64::from(generation()) << 32;
        let sum = |old| tag | u64::from(Self::value(old).saturating_add_signed(amount));
        self.0.update(SeqCst, SeqCst, sum);
    }

    #[inline]
    fn value(tagged: u64) -> u32 {
        if (tagged >> 32) as u32 == generation() { tagged as u32 } else { 0 }
    }
}

/// Whether this is a `vfork` child, which writes to its parent's memory.
pub fn in_vfork_child(untrapped: &Untrapped) -> bool {
    generation();
    WIPED.pid.load(Relaxed) != id(untrapped)
}

pub fn id(_: &Untrapped) -> u32 {
    if sandbox::forbids_checking() {
        return WIPED.pid.load(Relaxed);
    }
    rustix::process::getpid().as_raw_pid().cast_unsigned()
}

pub fn thread_id(_: &Untrapped) -> u32 {
    rustix::thread::gettid().as_raw_pid().cast_unsigned()
}

pub fn has_one_thread(_: &Untrapped) -> bool {
    // The folder has two links of its own, and one for each thread.
    rustix::fs::stat(c"/proc/self/task").is_ok_and(|folder| folder.st_nlink == 3)
}

/// The kernel keeps 15 bytes of it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ThreadName([u8; 16]);

impl ThreadName {
    pub fn current(_: &Untrapped) -> Self {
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
