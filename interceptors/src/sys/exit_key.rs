//! The thread key whose destructor tells us that a thread ends.
//!
//! glibc has room for the values of 32 keys in each thread, and allocates for any more. We take one
//! of those, so that our own use never allocates, and hand it over if the program needs them all.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use libc::pthread_key_t;

use super::Private;

const KEYS_WITHOUT_ALLOCATION: pthread_key_t = 32;
const NONE: pthread_key_t = pthread_key_t::MAX;

type Destructor = unsafe extern "C" fn(*mut c_void);

static KEY: AtomicU32 = AtomicU32::new(NONE);
static DESTRUCTOR: OnceLock<Destructor> = OnceLock::new();
static HANDED_OVER: OnceLock<()> = OnceLock::new();

/// Called at start-up, so that our destructor runs before those of the program.
pub fn create(private: &Private, destructor: Destructor) {
    let _ = DESTRUCTOR.set(destructor);
    KEY.store(new_key(private, Some(destructor)), Relaxed);
}

fn new_key(_: &Private, destructor: Option<Destructor>) -> pthread_key_t {
    let mut key = NONE;
    // SAFETY: `key` is writable, and the destructor ignores its argument.
    unsafe { libc::pthread_key_create(&raw mut key, destructor) };
    key
}

/// Has the destructor run when this thread ends.
pub fn watch_this_thread(_: &Private) {
    // SAFETY: libc refuses a key that is not live, and the value is never read.
    unsafe { libc::pthread_setspecific(KEY.load(Relaxed), std::ptr::dangling()) };
}

/// Called before the program makes a key. Other threads that are watched already will end unseen,
/// which only leaks their state.
pub fn make_room(private: &Private) {
    let ours = KEY.load(Relaxed);
    if ours >= KEYS_WITHOUT_ALLOCATION {
        return;
    }
    let next = new_key(private, DESTRUCTOR.get().copied());
    let hands_over = next >= KEYS_WITHOUT_ALLOCATION && HANDED_OVER.set(()).is_ok();
    if hands_over {
        KEY.store(next, Relaxed);
    }
    // SAFETY: we made both keys, and use this one no more.
    unsafe { libc::pthread_key_delete(if hands_over { ours } else { next }) };
}
