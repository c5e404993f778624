//! What a call means to a whole thread. libc's functions have the names and arguments of the system
//! calls that they make, so one list serves both.

use std::cell::Cell;
use std::ffi::c_int;

use rtsan_core::calls::blocking::{RUST_CHANNEL, RUST_CONDITION};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, Stat};
use syscalls::{Sysno, syscall};

use super::devices::{self, Use};
use super::pacing::Rank;
use super::step::Call;
use crate::checks::trap::system_calls::is_anonymous;
use crate::sys::stderr::descriptor;
use crate::sys::{Untrapped, clock, probe, sandbox};

/// The rows of the table with which a thread may wait.
pub const WAITS: &str = "clock_nanosleep nanosleep usleep sleep poll ppoll select pselect epoll_wait \
    epoll_pwait read recv recvfrom recvmsg sem_wait sem_timedwait sem_clockwait pthread_cond_wait \
    pthread_cond_timedwait pthread_cond_clockwait cnd_wait cnd_timedwait sigwait sigwaitinfo sigtimedwait";

const OSS_MAJOR: u32 = 14;
/// The low bits of the minor numbers of `dsp`, `audio`, `dspW` and `adsp`.
const OSS_PCM_UNITS: [u32; 4] = [3, 4, 5, 12];
/// Mixers, MIDI ports, the sequencer and timers share it, and minor numbers are given out at will.
const ALSA_MAJOR: u32 = 116;
/// The second byte of each request that ALSA's PCM devices take, and that no others do.
const PCM_REQUESTS: u8 = b'A';
/// `SNDRV_PCM_IOCTL_PVERSION`
const PCM_VERSION: u32 = 0x8004_4100;
/// ALSA's requests to write and read frames, without their sizes and directions.
const TRANSFER_REQUESTS: std::ops::RangeInclusive<u16> = 0x4150..=0x4153;

#[derive(Clone, Copy)]
pub enum Meaning {
    Wait(Waiting),
    /// Asks whether a descriptor is ready, with a timeout of zero.
    Peek,
    /// Reads from a descriptor that is no file, or moves audio. It waits unless that is ready.
    Take(Waiting),
    /// Sends a packet without waiting.
    Reply,
    /// Any other call to a sound device, or the setting of a timer or of what a poll waits for.
    Allowed,
    /// Stops a sound device.
    Stop,
    /// Takes the lock that is one of these arguments.
    Lock([usize; 2]),
    /// Waits for a thread to end.
    Join,
    /// Waits for a process to end.
    Reap,
    Exec,
}

#[derive(Clone, Copy)]
pub struct Waiting {
    pub rank: Rank,
    pub object: usize,
    /// The mutex of a condition.
    pub lock: Option<usize>,
    pub period: Period,
    pub source: Source,
    /// Ordinary commands do this again and again, as they read a pipe or take an interpreter's lock.
    pub is_commonplace: bool,
}

/// What a wait leaves the thread with.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Source {
    #[default]
    Other,
    /// Descriptors that are ready, and are yet to be read.
    Ready,
    Packet,
}

/// Where the length of a cycle can be had.
#[derive(Clone, Copy)]
pub enum Period {
    Unknown,
    Nanoseconds(u64),
    /// The address of the `timespec` to wake at.
    WakeTime(usize),
    /// The thread's parameters under `SCHED_DEADLINE`.
    Scheduler,
    Alsa {
        function: usize,
        device: usize,
        frames: Option<usize>,
    },
}

impl Waiting {
    pub fn new(rank: Rank, object: usize) -> Self {
        let source = if rank == Rank::Poll { Source::Ready } else { Source::Other };
        Self { rank, object, lock: None, period: Period::Unknown, source, is_commonplace: false }
    }

    fn of_clock(period: Period) -> Self {
        Self { period, ..Self::new(Rank::Clock, 0) }
    }
}

/// The wait on the semaphore, condition or futex that is the first argument, if the call is one.
pub fn event(name: &str, [first, second, ..]: [usize; 6]) -> Option<Waiting> {
    const FUTEX_WAITS: [c_int; 3] =
        [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET, libc::FUTEX_WAIT_REQUEUE_PI];
    let event = Waiting { is_commonplace: true, ..Waiting::new(Rank::Event, first) };
    match name {
        "pthread_cond_wait"
        | "pthread_cond_timedwait"
        | "pthread_cond_clockwait"
        | "cnd_wait"
        | "cnd_timedwait"
        | RUST_CONDITION => Some(Waiting { lock: Some(second), ..event }),
        RUST_CHANNEL => Some(event),
        "futex" => FUTEX_WAITS.contains(&(second as c_int & libc::FUTEX_CMD_MASK)).then_some(event),
        "sem_wait"
        | "sem_timedwait"
        | "sem_clockwait"
        | "semop"
        | "semtimedop"
        | "futex_wait"
        | "futex_waitv"
        | "pthread_barrier_wait"
        | "mq_receive"
        | "mq_timedreceive"
        | "msgrcv" => Some(event),
        _ => None,
    }
}

impl Meaning {
    pub fn of(
        untrapped: &Untrapped,
        call @ &Call { name, arguments, .. }: &Call<'_>,
    ) -> Option<Self> {
        let [first, second, third, fourth, fifth, _] = arguments;
        let sleep = Self::Wait(Waiting::new(Rank::Sleep, 0));
        let poll =
            |files: usize, object: usize, is_instant: bool| match (files as c_int, is_instant) {
                // With no descriptors, a poll is a sleep.
                (..=0, _) => sleep,
                (_, true) => Self::Peek,
                (_, false) => Self::Wait(Waiting::new(Rank::Poll, object)),
            };
        let is_zero = |time| probe::read(untrapped, time) == Some([0, 0]);
        let file = Descriptor(untrapped, first as c_int);
        Some(match name {
            "malloc" | "free" => return None,
            "clock_nanosleep" if second as c_int & libc::TIMER_ABSTIME != 0 => {
                Self::Wait(Waiting::of_clock(Period::WakeTime(third)))
            }
            "sched_yield" if has_deadline_policy(untrapped) => {
                Self::Wait(Waiting::of_clock(Period::Scheduler))
            }
            "clock_nanosleep" | "nanosleep" | "usleep" | "sleep" | "thrd_sleep" | "sched_yield" => {
                sleep
            }
            "poll" => poll(second, first, third as c_int == 0),
            "ppoll" => poll(second, first, is_zero(third)),
            "select" | "pselect" | "pselect6" => poll(first, second, is_zero(fifth)),
            "epoll_wait" | "epoll_pwait" => poll(1, first, fourth as c_int == 0),
            "epoll_pwait2" => poll(1, first, is_zero(fourth)),
            "sigwait" | "sigwaitinfo" | "sigtimedwait" | "rt_sigtimedwait" | "sigsuspend"
            | "rt_sigsuspend" | "pause" => Self::Wait(Waiting::new(Rank::Event, 0)),
            "read" | "readv" | "eventfd_read" => Self::Take(file.reading()?),
            "recv" | "recvfrom" | "recvmsg" | "recvmmsg" => {
                Self::Take(Waiting { source: Source::Packet, ..Waiting::new(Rank::Event, first) })
            }
            "write" | "writev" if file.is_sound_device(None) => {
                Self::Take(Waiting::new(Rank::Device, first))
            }
            "write" | "writev" | "send" | "sendto" | "sendmsg" | "sendmmsg" => {
                (file.kind()? == FileType::Socket && file.never_waits(name, arguments))
                    .then_some(Self::Reply)?
            }
            "ioctl" if file.is_sound_device(Some(second)) => {
                match TRANSFER_REQUESTS.contains(&(second as u16)) {
                    true => Self::Take(Waiting::new(Rank::Device, first)),
                    false => Self::Allowed,
                }
            }
            "timerfd_settime" | "timer_settime" | "setitimer" | "epoll_ctl" => Self::Allowed,
            "pthread_mutex_lock" | "mtx_lock" => Self::Lock([first; 2]),
            // Rust passes the place for a large result first.
            "std::sync::Mutex::lock" => Self::Lock([first, second]),
            "pthread_join" | "thrd_join" => Self::Join,
            "wait" | "waitpid" | "waitid" | "wait3" | "wait4" => Self::Reap,
            _ if name.starts_with("exec") || name == "fexecve" => Self::Exec,
            _ if let Some(event) = event(name, arguments) => Self::Wait(event),
            _ => Self::of_device(call)?,
        })
    }

    fn of_device(&Call { name, function, arguments, .. }: &Call<'_>) -> Option<Self> {
        let [device, timeout, frames, ..] = arguments;
        let waiting = |frames| {
            let alsa = Period::Alsa { function, device, frames };
            let period = if name.starts_with("snd_") { alsa } else { Period::Unknown };
            Waiting { period, ..Waiting::new(Rank::Device, device) }
        };
        Some(match devices::use_of(name)? {
            Use::Wait if name == "snd_pcm_wait" && timeout as c_int == 0 => Self::Allowed,
            Use::Wait => Self::Wait(Waiting { source: Source::Ready, ..waiting(None) }),
            Use::Feed | Use::Transfer => Self::Take(waiting(Some(frames))),
            Use::Stop => Self::Stop,
            Use::Other => Self::Allowed,
        })
    }
}

pub struct Descriptor<'a>(pub &'a Untrapped, pub c_int);

impl Descriptor<'_> {
    fn status(&self) -> Option<Stat> {
        (self.1 >= 0 && !sandbox::forbids_files())
            .then(|| rustix::fs::fstat(descriptor(self.1)).ok())?
    }

    fn kind(&self) -> Option<FileType> {
        Some(FileType::from_raw_mode(self.status()?.st_mode))
    }

    /// None for a file, which is storage and nothing to wait for.
    fn reading(&self) -> Option<Waiting> {
        let event = Waiting::new(Rank::Event, self.1 as usize);
        // Some kernels call an eventfd or a timer a regular file.
        let is_stored = || !is_anonymous(self.0, self.1);
        match self.kind()? {
            FileType::RegularFile | FileType::BlockDevice | FileType::Directory if is_stored() => {
                None
            }
            FileType::Socket => Some(Waiting { source: Source::Packet, ..event }),
            FileType::Fifo => Some(Waiting { is_commonplace: true, ..event }),
            FileType::CharacterDevice if self.is_sound_device(None) => {
                Some(Waiting { rank: Rank::Device, ..event })
            }
            _ if self.1 == libc::STDIN_FILENO => Some(Waiting { is_commonplace: true, ..event }),
            _ if let Ok(timer) = rustix::time::timerfd_gettime(descriptor(self.1)) => {
                Some(Waiting::of_clock(Period::Nanoseconds(clock::nanoseconds(timer.it_interval))))
            }
            _ => Some(event),
        }
    }

    /// Whether the call of this `name` on it returns at once.
    pub fn never_waits(&self, name: &str, [_, _, third, fourth, ..]: [usize; 6]) -> bool {
        let flags = match name {
            "sendmsg" | "recvmsg" => third,
            _ if name.starts_with("send") || name.starts_with("recv") => fourth,
            _ => 0,
        };
        let is_nonblocking = || {
            rustix::fs::fcntl_getfl(descriptor(self.1))
                .is_ok_and(|it| it.contains(OFlags::NONBLOCK))
        };
        flags as c_int & libc::MSG_DONTWAIT != 0
            || (self.1 >= 0 && !sandbox::is_on() && is_nonblocking())
    }

    pub fn is_ready(&self) -> bool {
        let at_once = Some(&Timespec::default());
        let is_ready =
            || poll(&mut [PollFd::new(&descriptor(self.1), PollFlags::IN)], at_once) == Ok(1);
        self.1 >= 0 && (sandbox::is_on() || is_ready())
    }

    /// Whether it plays or records audio. An `ioctl`'s `request` saves asking the device.
    fn is_sound_device(&self, request: Option<usize>) -> bool {
        let has_pcm_version = || {
            let mut version: c_int = 0;
            // SAFETY: the request only writes an `int`, and ALSA's other devices refuse it.
            unsafe { syscall!(Sysno::ioctl, self.1, PCM_VERSION, &raw mut version) }.is_ok()
        };
        let is_device =
            |it: &Stat| FileType::from_raw_mode(it.st_mode) == FileType::CharacterDevice;
        let Some(Stat { st_rdev, .. }) = self.status().filter(is_device) else { return false };
        match (rustix::fs::major(st_rdev), request) {
            (OSS_MAJOR, _) => OSS_PCM_UNITS.contains(&(rustix::fs::minor(st_rdev) % 16)),
            (ALSA_MAJOR, Some(request)) => (request >> 8) as u8 == PCM_REQUESTS,
            (ALSA_MAJOR, None) => has_pcm_version(),
            _ => false,
        }
    }
}

/// It includes `SCHED_RESET_ON_FORK`.
pub fn scheduling_policy(_: &Untrapped) -> c_int {
    // SAFETY: the call takes no pointer.
    let policy = (!sandbox::is_on()).then(|| unsafe { syscall!(Sysno::sched_getscheduler, 0) });
    policy.and_then(Result::ok).map_or(libc::SCHED_OTHER, |policy| policy as c_int)
}

fn has_deadline_policy(untrapped: &Untrapped) -> bool {
    scheduling_policy(untrapped) & !libc::SCHED_RESET_ON_FORK == libc::SCHED_DEADLINE
}

impl Period {
    /// `last_wake_ns` is the thread's memory of its last [`Period::WakeTime`].
    pub fn nanoseconds(self, untrapped: &Untrapped, last_wake_ns: &Cell<u64>) -> Option<u64> {
        match self {
            Self::Unknown => None,
            Self::Nanoseconds(period) => Some(period),
            Self::WakeTime(address) => {
                let wake = clock::read(untrapped, address)?;
                wake.checked_sub(Some(last_wake_ns.replace(wake)).filter(|&last| last != 0)?)
            }
            Self::Scheduler => {
                let mut attributes = std::mem::MaybeUninit::<libc::sched_attr>::uninit();
                let (room, bytes) = (attributes.as_mut_ptr(), size_of::<libc::sched_attr>());
                // SAFETY: the kernel fills that many bytes if it succeeds.
                unsafe {
                    syscall!(Sysno::sched_getattr, 0, room, bytes, 0).ok()?;
                    Some(attributes.assume_init().sched_deadline)
                }
            }
            Self::Alsa { function, device, frames } => untrapped
                .privately(|private| devices::alsa_duration_ns(private, function, device, frames)),
        }
        .filter(|&period| period > 0)
    }
}
