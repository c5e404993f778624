//! The state of a thread that has been real-time. Each feature keeps its own state elsewhere.

use std::cell::Cell;
use std::mem::offset_of;

use super::notice;
use super::recent::Recent;
use super::returns::Returns;
use super::scope::Scopes;
use crate::sys::pool::{Lease, Pool};
use crate::sys::{Private, Untrapped, arch, exit_key, local, process, sandbox};
use crate::unwind::{Memory, Unwinder};

static STATES: Pool = Pool::new(size_of::<Thread>());

/// All zeros is its first state.
#[repr(C, align(64))]
pub struct Thread {
    /// First, where the entry hook needs no offset to it.
    pub recent: Recent,
    id: Cell<u32>,
    /// The process generation in which `id` was read.
    generation: Cell<u32>,
    pub scopes: Scopes,
    walks: Memory,
    lease: Cell<Option<&'static Lease>>,
    /// Last, as it stays when this goes to another thread.
    pub returns: Returns,
}

/// This thread's state, if it has one.
#[inline(always)]
pub fn get() -> Option<&'static Thread> {
    // SAFETY: the pointer is null or what `attach` stored.
    unsafe { arch::thread_state().cast::<Thread>().as_ref() }
}

/// This thread's state, made if need be. None if the thread cannot be checked.
pub fn get_or_attach(untrapped: &Untrapped) -> Option<&'static Thread> {
    if sandbox::forbids_checking() {
        notice::note_failure();
        forget();
        return None;
    }
    let thread = get().or_else(|| untrapped.privately(attach))?;
    let generation = process::generation();
    if thread.generation.replace(generation) != generation {
        thread.id.set(process::thread_id(untrapped));
        thread.recent.clear();
    }
    Some(thread)
}

#[cold]
fn attach(private: &Private) -> Option<&'static Thread> {
    // A signal handler may have got here first.
    if get().is_some() {
        return get();
    }
    let Some(lease) = STATES.take(private) else {
        notice::give_up(private, "there is no memory left to check one more thread");
        return None;
    };
    let memory = lease.range().start as *mut u8;
    // SAFETY: the memory is never unmapped and is this thread's until `detach`. Zeros are valid.
    let thread = unsafe {
        memory.write_bytes(0, if lease.is_reused() { offset_of!(Thread, returns) } else { 0 });
        &*memory.cast::<Thread>()
    };
    thread.lease.set(Some(lease));
    thread.scopes.connect(&local().checking);
    exit_key::watch_this_thread(private);
    local().thread.set(memory.cast_const().cast());
    local().known.set(true);
    Some(thread)
}

/// Has memory ready for the next thread that needs it.
pub fn reserve(private: &Private) {
    if let Some(lease) = STATES.take(private) {
        // SAFETY: nobody else has the memory, and zeros are its first state.
        unsafe { (lease.range().start as *mut u8).write_bytes(0, offset_of!(Thread, returns)) };
        lease.give_back_unused();
    }
}

/// Stops checking this thread.
#[cold]
pub fn forget() {
    let local = local();
    local.known.set(false);
    local.thread.set(std::ptr::null());
    local.checking.set(false);
}

/// Ends whatever scopes the exiting thread still has, and lets another thread have its memory.
pub fn detach(_: &Private) {
    let reusable = get().filter(|thread| thread.returns.are_mostly_free());
    forget();
    if let Some(lease) = reusable.and_then(|thread| thread.lease.get()) {
        lease.give_back();
    }
}

impl Thread {
    #[inline]
    pub fn id(&self) -> u32 {
        self.id.get()
    }

    /// Tells this thread from the others that are alive, in this process and in its relatives.
    pub fn key(&self) -> u64 {
        rtsan_core::hash::mix(std::ptr::from_ref(self).addr() as u64, process::generation().into())
    }

    #[inline(always)]
    pub fn unwinder<'a>(&'a self, untrapped: &'a Untrapped) -> Unwinder<'a> {
        Unwinder { untrapped, memory: &self.walks, callers: &self.scopes }
    }
}
