//! Whether anyone still reads the log. A writer must know, or its findings would be lost.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::SeqCst;

use super::{Channel, word};

/// The bits of a robust mutex's first word that hold its owner. The kernel clears them when that
/// thread dies, however it dies.
const OWNER: u64 = 0x3fff_ffff;
/// It stops all checking, so a stray write must not pass for it.
const TIME_UP: u64 = u64::from_le_bytes(*b"time up!");

impl Channel {
    /// Says that the reader is there for as long as this thread lives.
    pub(super) fn attend(&self) {
        const { assert!(size_of::<libc::pthread_mutex_t>() <= (word::FIRST_ENTRY - word::PRESENCE) * 8) };
        let mutex = self.memory.first_segment()[word::PRESENCE..].as_ptr().cast_mut().cast();
        let mut attributes = MaybeUninit::uninit();
        // SAFETY: the mutex has room and is never unmapped. It is never unlocked either, so libc
        // never reads back what the program could have scribbled there.
        unsafe {
            libc::pthread_mutexattr_init(attributes.as_mut_ptr());
            libc::pthread_mutexattr_setrobust(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_ROBUST);
            libc::pthread_mutexattr_setpshared(
                attributes.as_mut_ptr(),
                libc::PTHREAD_PROCESS_SHARED,
            );
            libc::pthread_mutex_init(mutex, attributes.as_ptr());
            libc::pthread_mutex_lock(mutex);
        }
    }

    /// The reader calls this before its last drain. A writer that appends and then finds the reader
    /// gone reports by itself, so a finding may come out twice but is never lost.
    pub fn close(&self) {
        self.control(word::CLOSED).store(1, SeqCst);
    }

    /// Says that a file will show where the time of calls goes, which is not worth sampling otherwise.
    pub fn ask_for_samples(&self) {
        self.control(word::WANTS_SAMPLES).store(1, SeqCst);
    }

    pub fn wants_samples(&self) -> bool {
        self.control(word::WANTS_SAMPLES).load(SeqCst) != 0
    }

    /// Says that `--duration` is over. What the program does from now on, it does at our request.
    pub fn call_time(&self) {
        self.control(word::TIME_UP).store(TIME_UP, SeqCst);
    }

    #[inline]
    pub fn time_is_up(&self) -> bool {
        self.control(word::TIME_UP).load(SeqCst) == TIME_UP
    }

    #[inline]
    pub fn reader_is_gone(&self) -> bool {
        self.control(word::CLOSED).load(SeqCst) != 0
            || self.control(word::PRESENCE).load(SeqCst) & OWNER == 0
    }
}
