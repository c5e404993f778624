//! Signals, which we keep blocked and take one at a time, so that no handler is needed.
//!
//! These are raw system calls because glibc hides the two signals that it uses itself, and the
//! program must inherit even those as they were.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Duration;

use rustix::process::{DumpableBehavior, Pid};
use rustix::time::Timespec;

/// The signals that glibc's threads use.
pub const RESERVED: [c_int; 2] = [32, 33];

/// The kernel's `sigset_t`.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Set(u64);

impl Set {
    pub const ALL: Self = Self(!Self::of(&RESERVED).0);
    pub const REQUESTS_TO_END: Self =
        Self::of(&[libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM]);

    pub const fn of(signals: &[c_int]) -> Self {
        match signals {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << (*first - 1) | Self::of(rest).0),
        }
    }

    pub fn insert(&mut self, signal: c_int) {
        self.0 |= Self::of(&[signal]).0;
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Changes this thread's mask as `sigprocmask` does, and returns the old one.
    pub fn mask(self, how: c_int) -> Self {
        let mut old = Self::default();
        // SAFETY: both pointers are to sets of the size given.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &self, &mut old, size_of::<Self>()) };
        old
    }

    /// Takes one of these blocked signals, waiting no longer than `limit`. It may return early.
    pub fn take(self, limit: Option<Duration>) -> Option<Received> {
        let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
        let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the pointers are to a set of the size given, to room for the details, and to a
        // time or null. Any bytes are a valid `siginfo_t`.
        unsafe {
            let call = libc::SYS_rt_sigtimedwait;
            let signal = libc::syscall(call, &self, info.as_mut_ptr(), limit, size_of::<Self>());
            (signal > 0).then_some(Received(info.assume_init()))
        }
    }
}

pub struct Received(libc::siginfo_t);

impl Received {
    pub fn signal(&self) -> c_int {
        self.0.si_signo
    }

    /// The process that sent it, if one did and we can see it.
    pub fn sender(&self) -> Option<Pid> {
        let sent = [libc::SI_USER, libc::SI_QUEUE, libc::SI_TKILL].contains(&self.0.si_code);
        // SAFETY: the field is an integer, and these codes fill it.
        Pid::from_raw(sent.then(|| unsafe { self.0.si_pid() })?.max(0))
    }

    /// Whether a terminal sent it, which it does to its whole foreground group.
    pub fn is_from_terminal(&self) -> bool {
        use libc::{SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
        self.0.si_code == libc::SI_KERNEL
            && matches!(self.signal(), SIGINT | SIGQUIT | SIGTSTP | SIGTTIN | SIGTTOU | SIGWINCH)
    }

    /// Whether a stop has come since this continue, or the reverse. The kernel then drops the copies
    /// that other processes have yet to take.
    pub fn is_overruled(&self) -> bool {
        const STOPS: Set = Set::of(&[libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU]);
        const CONTINUE: Set = Set::of(&[libc::SIGCONT]);
        let (this, mut pending) = (Set::of(&[self.signal()]), Set::default());
        // SAFETY: the pointer is to a set of the size given.
        unsafe { libc::syscall(libc::SYS_rt_sigpending, &mut pending, size_of::<Set>()) };
        (this.meets(CONTINUE) && pending.meets(STOPS))
            || (this.meets(STOPS) && pending.meets(CONTINUE))
    }

    /// Sends it on, with its value if it has one.
    pub fn forward(&self, process: Pid) {
        if self.0.si_code == libc::SI_QUEUE {
            // SAFETY: this code fills the value, which is only copied.
            unsafe { libc::sigqueue(process.as_raw_pid(), self.signal(), self.0.si_value()) };
        } else {
            send(process.as_raw_pid(), self.signal());
        }
    }
}

/// As `kill`, which unlike its wrappers takes any number. The target may be gone already.
pub fn send(target: libc::pid_t, signal: c_int) {
    // SAFETY: this touches no memory.
    unsafe { libc::kill(target, signal) };
}

/// The kernel's `struct sigaction`: handler, flags, restorer and mask.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Action([usize; 4]);

impl Action {
    pub const DEFAULT: Self = Self([libc::SIG_DFL, 0, 0, 0]);
    pub const IGNORE: Self = Self([libc::SIG_IGN, 0, 0, 0]);

    /// Sets what `signal` does, if there is a `new` action, and returns what it did.
    pub fn swap(signal: c_int, new: Option<Self>) -> Self {
        let (new, mut old) = (new.as_ref().map_or(ptr::null(), ptr::from_ref), Self::DEFAULT);
        // SAFETY: the pointers are to actions or null, and an action is either a constant above or
        // one that the kernel gave.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, new, &mut old, size_of::<Set>()) };
        old
    }
}

/// Call this just before our first thread starts, so that all have this mask. Until then a signal
/// ends us, even while a setting's file keeps us waiting.
pub fn block_all() {
    Set::ALL.mask(libc::SIG_BLOCK);
}

/// Lets `signal` have its default effect on us. If that is to stop, this returns once we go on.
pub fn raise_with_default_action(signal: c_int) {
    let action = Action::swap(signal, Some(Action::DEFAULT));
    // To this thread, or another that waits for signals could take it.
    let (process, thread) = (rustix::process::getpid(), rustix::thread::gettid());
    // SAFETY: this touches no memory.
    unsafe { libc::syscall(libc::SYS_tgkill, process.as_raw_pid(), thread.as_raw_pid(), signal) };
    Set::of(&[signal]).mask(libc::SIG_UNBLOCK).mask(libc::SIG_SETMASK);
    Action::swap(signal, Some(action));
}

/// Dies as the program did, but leaves no core file to replace the program's.
pub fn die_of(signal: c_int) {
    let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    raise_with_default_action(signal);
}
