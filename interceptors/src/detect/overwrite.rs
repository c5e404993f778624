//! Changes one pointer in the program's data, however its page is protected.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use rustix::thread::futex::{self, WakeOp, WakeOpCmp};

use super::redirect;
use crate::checks::in_runtime;
use crate::loader::{self, Locked};
use crate::state::notice;

/// # Safety
/// `slot` is the address of a live, aligned word, which the program can take to hold `value`.
pub unsafe fn overwrite(slot: usize, value: usize) {
    let write = |locked: &Locked<'_>| {
        if is_writable(slot) {
            // SAFETY: the caller's promise.
            unsafe { AtomicUsize::from_ptr(slot as *mut usize) }.store(value, Release);
        } else if let Some(loaded) = locked.find(slot).filter(|it| it.image.is_read_only(slot)) {
            redirect::write(locked, loaded, [(slot, value)]);
        } else if let Err(error) = force(slot, value) {
            let sentence = format_args!(
                "a callback is not checked: the table that holds it cannot be changed: {error}"
            );
            notice::unchecked(locked, sentence);
        }
    };
    // The lock keeps another thread from protecting the page again under us.
    in_runtime(|untrapped| loader::locked(untrapped, write));
}

/// Has the kernel add 0 to the word, atomically, which fails where a store would fault.
fn is_writable(slot: usize) -> bool {
    // SAFETY: the word is live and aligned, and only the kernel uses the reference.
    let word = unsafe { AtomicU32::from_ptr(slot as *mut u32) };
    let nobody = AtomicU32::new(0);
    futex::wake_op(&nobody, futex::Flags::PRIVATE, 0, 0, word, WakeOp::Add, WakeOpCmp::Lt, 0, 0)
        .is_ok()
}

/// Writes as a debugger does, where the program chose the protection and we could not restore it.
fn force(slot: usize, value: usize) -> std::io::Result<()> {
    let memory = File::options().write(true).open("/proc/self/mem")?;
    memory.write_all_at(&value.to_ne_bytes(), slot as u64)
}
