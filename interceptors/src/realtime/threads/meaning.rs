//! The rule: which calls are a thread's periodic wait, and which may change whether it qualifies.

use std::cell::Cell;
use std::ffi::c_int;

use rustix::fs::FileType;
use syscalls::Sysno;

use super::{alsa, choice};
use crate::call::Call;
use crate::stderr::descriptor;
use crate::timing::nanoseconds;
use crate::{process, unwind};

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
    /// Waits for the time of the next cycle.
    Wait(Period),
    /// Waits for a descriptor or device to be ready.
    Poll(Period),
    /// Asks whether a descriptor is ready, with a timeout of zero.
    Peek,
    /// Reads or writes a timer or sound device, which waits unless it is ready.
    Transfer(Period),
    /// Any other call to a sound device.
    Device,
    /// Waits in a way that is not allowed.
    Sleep,
    /// Sets the name or scheduling policy of a thread.
    Change { is_own: bool },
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
    Audio {
        function: usize,
        device: usize,
        frames: Option<usize>,
    },
}

impl Meaning {
    pub fn of_call(call: &mut Call<'_>) -> Option<Self> {
        let arguments = *call.arguments();
        match call.site.name {
            "syscall" => system_call_of(call)
                .and_then(|(call, arguments)| Self::of_system_call(call, arguments)),
            "pthread_setname_np" | "pthread_setschedparam" => {
                // SAFETY: the function only reads the thread pointer.
                let own = unsafe { libc::pthread_self() } as usize;
                Some(Self::Change { is_own: arguments[0] == own })
            }
            "usleep"
            | "sleep"
            | "thrd_sleep"
            | "pthread_cond_wait"
            | "pthread_cond_timedwait"
            | "pthread_cond_clockwait"
            | "sem_wait"
            | "sem_timedwait" => Some(Self::Sleep),
            name => Self::named(name, arguments).or_else(|| alsa::meaning(&call.site, arguments)),
        }
    }

    pub fn of_system_call(call: Sysno, arguments: [usize; 6]) -> Option<Self> {
        Self::named(call.name(), arguments)
    }

    /// libc's functions have the names and arguments of the system calls that they make.
    fn named(name: &str, arguments: [usize; 6]) -> Option<Self> {
        let [first, second, third, fourth, fifth, _] = arguments;
        let poll = |files: usize, is_instant: bool| match (files as c_int, is_instant) {
            // With no descriptors, a poll is a sleep.
            (..=0, _) => Self::Sleep,
            (_, true) => Self::Peek,
            (_, false) => Self::Poll(Period::Unknown),
        };
        let is_zero = |time: usize| read_time(time) == Some([0, 0]);
        let file = first as c_int;
        Some(match name {
            "clock_nanosleep" if second as c_int & libc::TIMER_ABSTIME != 0 => {
                Self::Wait(Period::WakeTime(third))
            }
            "sched_yield" if choice::policy() == libc::SCHED_DEADLINE => {
                Self::Wait(Period::Scheduler)
            }
            "clock_nanosleep" | "nanosleep" | "sched_yield" => Self::Sleep,
            "poll" => poll(second, third as c_int == 0),
            "ppoll" => poll(second, is_zero(third)),
            "select" | "pselect" | "pselect6" => poll(first, is_zero(fifth)),
            "epoll_wait" | "epoll_pwait" => poll(1, fourth as c_int == 0),
            "epoll_pwait2" => poll(1, is_zero(fourth)),
            "read" | "write" | "ioctl" if file < 0 => return None,
            "read" | "write" => {
                let timer =
                    (name == "read").then(|| rustix::time::timerfd_gettime(descriptor(file)));
                Self::Transfer(match timer.and_then(Result::ok).map(|timer| timer.it_interval) {
                    Some(interval) => {
                        Period::Nanoseconds(nanoseconds(interval.tv_sec, interval.tv_nsec))
                    }
                    None => is_pcm_device(file, None).then_some(Period::Unknown)?,
                })
            }
            "ioctl" if is_pcm_device(file, Some(second)) => {
                match TRANSFER_REQUESTS.contains(&(second as u16)) {
                    true => Self::Transfer(Period::Unknown),
                    false => Self::Device,
                }
            }
            "prctl" if first as c_int == libc::PR_SET_NAME => Self::Change { is_own: true },
            "sched_setscheduler" | "sched_setattr" => {
                Self::Change { is_own: [0, process::thread_id()].contains(&(first as u32)) }
            }
            _ => return None,
        })
    }
}

/// The number and arguments of a call to `syscall`.
pub fn system_call_of(call: &Call<'_>) -> Option<(Sysno, [usize; 6])> {
    // SAFETY: a seventh argument that was not passed is a word of the caller's frame, which
    // `syscall` itself reads too.
    let argument = |index| unsafe { call.registers.argument(index) };
    Some((Sysno::new(argument(0))?, [1, 2, 3, 4, 5, 6].map(argument)))
}

/// Whether `file` plays or records audio. An `ioctl`'s `request` saves asking the device.
fn is_pcm_device(file: c_int, request: Option<usize>) -> bool {
    let has_pcm_version = || {
        let mut version: c_int = 0;
        // SAFETY: the request only writes an `int`, and ALSA's other devices refuse it.
        unsafe { syscalls::syscall!(Sysno::ioctl, file, PCM_VERSION, &raw mut version) }.is_ok()
    };
    rustix::fs::fstat(descriptor(file)).is_ok_and(|status| {
        FileType::from_raw_mode(status.st_mode) == FileType::CharacterDevice
            && match (rustix::fs::major(status.st_rdev), request) {
                (OSS_MAJOR, _) => OSS_PCM_UNITS.contains(&(rustix::fs::minor(status.st_rdev) % 16)),
                (ALSA_MAJOR, Some(request)) => (request >> 8) as u8 == PCM_REQUESTS,
                (ALSA_MAJOR, None) => has_pcm_version(),
                _ => false,
            }
    })
}

/// The seconds and the rest of a `timespec` or `timeval` that the program passes, if it is there.
fn read_time(address: usize) -> Option<[i64; 2]> {
    let is_there =
        address != 0 && [address, address.wrapping_add(8)].into_iter().all(unwind::is_readable);
    // SAFETY: both words can be read.
    is_there.then(|| unsafe { (address as *const [i64; 2]).read_unaligned() })
}

impl Period {
    /// `last_wake_ns` is the thread's memory of its last [`Period::WakeTime`].
    pub fn nanoseconds(self, last_wake_ns: &Cell<u64>) -> Option<u64> {
        match self {
            Self::Unknown => None,
            Self::Nanoseconds(period) => Some(period),
            Self::WakeTime(address) => {
                let [seconds, rest] = read_time(address)?;
                let wake = nanoseconds(seconds, rest);
                let last = Some(last_wake_ns.replace(wake)).filter(|&last| last != 0)?;
                wake.checked_sub(last)
            }
            Self::Scheduler => {
                let mut attributes = std::mem::MaybeUninit::<libc::sched_attr>::uninit();
                let (room, bytes) = (attributes.as_mut_ptr(), size_of::<libc::sched_attr>());
                // SAFETY: the kernel fills that many bytes if it succeeds.
                unsafe {
                    syscalls::syscall!(Sysno::sched_getattr, 0, room, bytes, 0).ok()?;
                    Some(attributes.assume_init().sched_deadline)
                }
            }
            Self::Audio { function, device, frames } => alsa::duration_ns(function, device, frames),
        }
        .filter(|&period| period > 0)
    }
}
