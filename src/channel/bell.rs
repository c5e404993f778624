//! How writers wake the reader. While the reader polls, a writer pays one load; only the first
//! violation after a quiet spell pays for a system call.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use rustix::thread::futex;

use super::{Channel, word};

const QUIET: u32 = 0;
const RUNG: u32 = 1;
const READER_ASLEEP: u32 = 2;

impl Channel {
    /// Tells the reader that an entry was added or a counter changed.
    #[inline]
    pub fn ring(&self) {
        if self.bell().load(Relaxed) != RUNG && self.bell().swap(RUNG, SeqCst) == READER_ASLEEP {
            self.wake_reader();
        }
    }

    /// Wakes the reader even from a [`nap`](Self::nap), for someone who is waiting on it.
    pub fn wake_reader(&self) {
        self.bell().store(RUNG, SeqCst);
        let _ = futex::wake(self.bell(), futex::Flags::empty(), u32::MAX >> 1);
    }

    /// Waits for `time` without making writers pay for a wake. Returns whether anyone has rung
    /// since the last wait. Read the log after each wait, whatever it returns.
    pub fn nap(&self, time: Duration) -> bool {
        self.wait(self.bell().load(SeqCst), time);
        self.bell().swap(QUIET, SeqCst) != QUIET
    }

    /// Waits until someone rings, or for `limit`: a program that scribbles on the bell could
    /// otherwise leave the reader asleep for good.
    pub fn sleep(&self, limit: Duration) -> bool {
        if self.bell().compare_exchange(QUIET, READER_ASLEEP, SeqCst, SeqCst).is_ok() {
            self.wait(READER_ASLEEP, limit);
        }
        self.bell().swap(QUIET, SeqCst) != READER_ASLEEP
    }

    fn wait(&self, state: u32, time: Duration) {
        let _ =
            futex::wait(self.bell(), futex::Flags::empty(), state, time.try_into().ok().as_ref());
    }

    #[inline]
    fn bell(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, lives as long as `self`, and is only used at this width.
        unsafe { AtomicU32::from_ptr(self.control(word::BELL).as_ptr().cast()) }
    }
}
