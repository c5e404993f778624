//! Notices the threads that look real-time and are not checked, so that the summary can name them.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use rtsan_core::hash::mix;
use rtsan_core::record::Topic;

use super::choice;
use super::meaning::{self, WAITS};
use crate::state::scope::Scope;
use crate::state::{notice, runtime};
use crate::sys::Untrapped;
use crate::sys::local::per_thread;
use crate::sys::process::ThreadName;

/// How often something must happen to count as the thread's routine.
const TIMES: u32 = 8;

/// A semaphore, condition or futex that real-time code signals.
struct Woken {
    object: AtomicUsize,
    /// In how many calls of the context in a row, and which was the latest.
    streak: AtomicU32,
    call: AtomicU64,
}

static WOKEN: [Woken; 64] = [const {
    Woken { object: AtomicUsize::new(0), streak: AtomicU32::new(0), call: AtomicU64::new(0) }
}; _];

per_thread!(fn routine_calls() -> Cell<usize> = "__rtsan_routine_calls");

fn woken(object: usize) -> &'static Woken {
    &WOKEN[mix(0, object as u64) as usize % WOKEN.len()]
}

/// Called for what a thread does in the context of `scope`.
#[inline]
pub fn in_context(scope: &Scope, name: &str, arguments: [usize; 6]) {
    let wakes = matches!(
        name,
        "sem_post"
            | "pthread_cond_signal"
            | "pthread_cond_broadcast"
            | "cnd_signal"
            | "cnd_broadcast"
            | "futex"
    );
    let (object, woken) = (arguments[0], woken(arguments[0]));
    if !wakes || woken.streak.load(Relaxed) >= TIMES {
        return;
    }
    // A callback may leave out the wake of a thread that is still busy.
    let streak = match scope.call.wrapping_sub(woken.call.swap(scope.call, Relaxed)) {
        _ if woken.object.swap(object, Relaxed) != object => 1,
        0 => woken.streak.load(Relaxed),
        1..=4 => woken.streak.load(Relaxed) + 1,
        _ => 1,
    };
    woken.streak.store(streak, Relaxed);
    if streak == TIMES {
        choice::divert(WAITS);
    }
}

/// Called for what a thread does that is not checked.
#[inline]
pub fn outside(untrapped: &Untrapped, name: &str, arguments: [usize; 6]) {
    let is_woken = |object| {
        woken(object).object.load(Relaxed) == object && woken(object).streak.load(Relaxed) >= TIMES
    };
    let (reason, times) = match name {
        "clock_nanosleep" if arguments[1] as libc::c_int & libc::TIMER_ABSTIME != 0 => {
            ("it sleeps to one absolute time after another", TIMES)
        }
        "pa_stream_write" => ("it writes to a PulseAudio stream", TIMES),
        _ if meaning::event(name, arguments).is_some_and(|it| is_woken(it.object)) => {
            ("real-time code wakes it in every cycle", 1)
        }
        _ => return,
    };
    routine_calls().update(|calls| calls + 1);
    if routine_calls().get() == times as usize
        && runtime::get().is_some_and(|it| it.reader().is_some())
    {
        untrapped.privately(|private| {
            let name = ThreadName::current(private);
            notice::tell(
                private,
                Topic::ThreadLeft,
                format_args!("{}\t{reason}", String::from_utf8_lossy(name.bytes())),
            );
        });
    }
}
