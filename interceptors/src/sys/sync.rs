//! Waiting, in ways that a forked child never does in vain.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use once_cell::race::OnceBox;
use rustix::thread::futex;

use super::{Private, Untrapped, process};

const CONTENDED: u32 = 1;

/// Polls until `is_done`, for about as long as `patience`. Returns whether it is.
pub fn wait_until(_: &Untrapped, patience: Duration, is_done: impl Fn() -> bool) -> bool {
    const STEP: futex::Timespec = futex::Timespec { tv_sec: 0, tv_nsec: 250_000 };
    (0..=patience.as_nanos() / STEP.tv_nsec as u128).any(|round| {
        if round > 0 {
            // A sandbox that lets us check allows this call, but maybe no other way to sleep.
            let _ = futex::wait(&AtomicU32::new(0), futex::Flags::PRIVATE, 0, Some(&STEP));
        }
        is_done()
    })
}

/// A value that is made when it is first needed. Threads that race each make one, since waiting
/// for another, as `OnceLock` does, would never end in a forked child.
pub struct Once<T>(OnceBox<T>);

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(make()))
    }
}

pub struct Lock<T> {
    /// Zero, or twice the holder's process generation, plus [`CONTENDED`].
    state: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the lock reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
}

/// Another thread held the lock when this process was forked, so the value may be half changed.
pub struct Torn<'a, T>(Guard<'a, T>);

impl<'a, T> Torn<'a, T> {
    /// Leaks the old value, which cannot even be dropped safely.
    pub fn replace(mut self, value: T) -> Guard<'a, T> {
        std::mem::forget(std::mem::replace(&mut *self.0, value));
        self.0
    }

    /// For a value that is usable whichever of its words were changed.
    pub fn keep(self) -> Guard<'a, T> {
        self.0
    }
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { state: AtomicU32::new(0), value: UnsafeCell::new(value) }
    }

    pub fn lock<'a>(&'a self, _: &'a Private) -> Result<Guard<'a, T>, Torn<'a, T>> {
        let held = process::generation() << 1;
        let mut wanted = held;
        loop {
            let state = self.state.load(Relaxed);
            if state & !CONTENDED != held {
                if self.state.compare_exchange(state, wanted, Acquire, Relaxed).is_ok() {
                    let guard = Guard { lock: self };
                    return if state == 0 { Ok(guard) } else { Err(Torn(guard)) };
                }
            } else if self.state.compare_exchange(state, held | CONTENDED, Relaxed, Relaxed).is_ok()
            {
                wanted = held | CONTENDED;
                let _ = futex::wait(&self.state, futex::Flags::PRIVATE, wanted, None);
            }
        }
    }
}

#[cold]
#[inline(never)]
fn wake(state: &AtomicU32) {
    let _ = futex::wake(state, futex::Flags::PRIVATE, 1);
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        if self.lock.state.swap(0, Release) & CONTENDED != 0 {
            wake(&self.lock.state);
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.lock.value.get() }
    }
}
