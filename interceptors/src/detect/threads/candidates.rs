//! Notices the threads that look real-time and are not checked, so that the summary can name them.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use rtsan_core::hash::mix;
use rtsan_core::record::Topic;

use super::meaning::{self, Period, WAITS};
use super::step::Call;
use crate::checks::timing::locks::GlibcMutex;
use crate::detect::table;
use crate::state::{notice, runtime};
use crate::sys::local::{Zeroed, per_thread};
use crate::sys::process::ThreadName;
use crate::sys::{Private, Untrapped, sandbox};

/// How often something must happen to count as the thread's routine.
const TIMES: u32 = 8;
const IS_WOKEN: &str = "real-time code wakes it in every cycle";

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

/// What a thread that is not checked keeps doing.
struct Routine {
    calls: Cell<usize>,
    last_wake_ns: Cell<u64>,
    last_period_ns: Cell<u64>,
}

// SAFETY: so are all its fields.
unsafe impl Zeroed for Routine {}

per_thread!(fn routine() -> Routine = "__rtsan_routine");

fn woken(object: usize) -> &'static Woken {
    &WOKEN[mix(0, object as u64) as usize % WOKEN.len()]
}

/// Called for what a thread does in a context, during the call of this number.
#[inline(always)]
pub fn in_context(untrapped: &Untrapped, call: u64, name: &str, object: impl Fn() -> usize) {
    if name == "pthread_mutex_unlock" {
        return before_unlock(untrapped, object());
    }
    let wakes = matches!(
        name,
        "sem_post"
            | "pthread_cond_signal"
            | "pthread_cond_broadcast"
            | "cnd_signal"
            | "cnd_broadcast"
            | "futex"
    );
    if wakes {
        before_wake(call, object());
    }
}

fn before_wake(call: u64, object: usize) {
    let woken = woken(object);
    if woken.streak.load(Relaxed) >= TIMES {
        return;
    }
    // A callback may leave out the wake of a thread that is still busy.
    let streak = match call.wrapping_sub(woken.call.swap(call, Relaxed)) {
        _ if woken.object.swap(object, Relaxed) != object => 1,
        0 => woken.streak.load(Relaxed),
        1..=4 => woken.streak.load(Relaxed) + 1,
        _ => 1,
    };
    woken.streak.store(streak, Relaxed);
    if streak == TIMES {
        table::divert(WAITS);
    }
}

/// Csound's callback wakes its engine by unlocking a mutex that the engine has locked.
fn before_unlock(untrapped: &Untrapped, mutex: usize) {
    static HANDOVERS: AtomicU32 = AtomicU32::new(0);
    // SAFETY: the program is about to unlock it.
    if let Some(owner) = unsafe { &*(mutex as *const GlibcMutex) }.other_owner()
        && HANDOVERS.fetch_add(1, Relaxed) == TIMES
        && !sandbox::forbids_files()
    {
        untrapped.privately(|private| {
            if let Ok(name) = std::fs::read(format!("/proc/self/task/{owner}/comm")) {
                tell(private, name.trim_suffix(b"\n"), IS_WOKEN);
            }
        });
    }
}

/// Called for what a thread does that is not checked.
#[inline]
pub fn outside(untrapped: &Untrapped, &Call { name, arguments, .. }: &Call<'_>) {
    let is_woken = |object| {
        woken(object).object.load(Relaxed) == object && woken(object).streak.load(Relaxed) >= TIMES
    };
    let (reason, times) = match name {
        "clock_nanosleep" if keeps_period(untrapped, arguments) => {
            ("it wakes at a fixed period", TIMES)
        }
        "pa_stream_write" => ("it writes to a PulseAudio stream", TIMES),
        _ if meaning::event(name, arguments).is_some_and(|it| is_woken(it.object)) => (IS_WOKEN, 1),
        _ => return,
    };
    routine().calls.update(|calls| calls + 1);
    if routine().calls.get() == times as usize {
        untrapped.privately(|it| tell(it, ThreadName::current(it).bytes(), reason));
    }
}

/// Python, for one, makes every sleep absolute, but at no fixed distance from the last.
fn keeps_period(untrapped: &Untrapped, [_, flags, time, ..]: [usize; 6]) -> bool {
    let is_told = routine().calls.get() >= TIMES as usize;
    if is_told || flags as libc::c_int & libc::TIMER_ABSTIME == 0 {
        return false;
    }
    let period = Period::WakeTime(time).nanoseconds(untrapped, &routine().last_wake_ns);
    period.is_some_and(|period| routine().last_period_ns.replace(period) == period)
}

fn tell(private: &Private, name: &[u8], reason: &str) {
    if runtime::get().is_some_and(|it| it.reader().is_some()) {
        let name = String::from_utf8_lossy(name);
        notice::tell(private, Topic::ThreadLeft, format_args!("{name}\t{reason}"));
    }
}
