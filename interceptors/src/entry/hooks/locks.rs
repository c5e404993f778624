//! Calls that take or release a mutex, while those are [followed](locks).

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rtsan_core::record::Lock;

use crate::checks::in_runtime;
use crate::checks::timing::locks::{self, GlibcMutex};
use crate::detect::table;
use crate::entry::call::Call;
use crate::report::take_latest_lock;
use crate::sys::{Untrapped, clock, local, untrapped};

const FUNCTIONS: &str = "pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock \
    pthread_mutex_trylock pthread_mutex_unlock pthread_cond_wait pthread_cond_timedwait \
    pthread_cond_clockwait";

pub fn lock(_: &Untrapped, call: &mut Call<'_>) {
    if locks::are_followed() && (local().is_checking() || mutex(call, 0).followed().is_some()) {
        take_latest_lock();
        call.replacement = Some(|call| take(call, 0));
    }
}

pub fn try_lock(untrapped: &Untrapped, call: &mut Call<'_>) {
    lock(untrapped, call);
    if locks::are_followed() && local().is_checking() {
        call.replacement = Some(|call| {
            let result = take(call, 0);
            if result as c_int == libc::EBUSY {
                locks::count_failed_try();
            }
            result
        });
    }
}

pub fn unlock(untrapped: &Untrapped, call: &mut Call<'_>) {
    if locks::are_followed()
        && let Some(followed) = mutex(call, 0).followed()
        && !mutex(call, 0).is_nested()
    {
        followed.note_released(untrapped, call.start());
    }
}

/// A wait on a condition releases its mutex, and takes it again.
pub fn wait(untrapped: &Untrapped, call: &mut Call<'_>) {
    if locks::are_followed()
        && let Some(followed) = mutex(call, 1).followed()
    {
        followed.note_released(untrapped, call.start());
        call.replacement = Some(|call| {
            take_latest_lock();
            take(call, 1)
        });
    }
}

/// The argument at `index`. Its fields may be read only while the mutex cannot be destroyed.
fn mutex(call: &mut Call<'_>, index: usize) -> &'static GlibcMutex {
    // SAFETY: the program passes a mutex.
    unsafe { &*(call.arguments()[index] as *const GlibcMutex) }
}

/// Our slow work comes first, so that the mutex is not held for any longer.
fn take(call: &mut Call<'_>, index: usize) -> usize {
    let (raw, violation) = (mutex(call, index), take_latest_lock());
    let (counters, holder) = in_runtime(|untrapped| {
        let counters = violation.and_then(|violation| raw.follow(untrapped, violation));
        if counters.is_some() {
            see_all_threads();
        }
        (counters, raw.followed().and_then(|it| it.holder(untrapped, call.start())))
    });
    let wait = counters.and_then(|it| raw.other_owner().map(|_| (it, clock::now())));
    let result = if call.site.direct { untrapped(|_| call.forward()) } else { call.forward() };
    if let Some((counters, began_ns)) = wait {
        counters[Lock::WAITS].fetch_add(1, Relaxed);
        counters[Lock::WORST_WAIT_NS].fetch_max(clock::now() - began_ns, Relaxed);
    }
    let has_it = match result as c_int {
        0 | libc::EOWNERDEAD => true,
        error => error == libc::ETIMEDOUT && index == 1,
    };
    if let Some(followed) = raw.followed().filter(|_| has_it && !raw.is_nested()) {
        followed.note_taken(holder);
    }
    result
}

fn see_all_threads() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.swap(true, Relaxed) {
        table::divert(FUNCTIONS);
    }
}
