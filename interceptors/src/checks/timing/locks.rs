//! Who else takes the mutexes that real-time code locks, for `--timing`.
//!
//! A mutex is followed from its first violation on. Until there is one, other threads pay nothing.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use rtsan_core::hash::mix;
use rtsan_core::record::{Context as Counter, EntryId, Holder, Lock, Record, Taker};
use syscalls::{Sysno, syscall};

use super::records::Records;
use crate::report::{Located, hash_stack};
use crate::state::context::Context;
use crate::state::runtime::{self, Runtime};
use crate::state::thread;
use crate::sys::index::Index;
use crate::sys::list::Link;
use crate::sys::{Private, Start, Untrapped, clock, process, sandbox};

static RECORDS: Records =
    Records::new(10_000, "there were too many mutexes and holders to follow, so some are missing");
static ARE_FOLLOWED: AtomicBool = AtomicBool::new(false);
static MUTEXES: Index<Mutex> = Index::new();

pub(super) fn configure(runtime: &Runtime) {
    ARE_FOLLOWED.store(runtime.options.timing && runtime.had_reader(), Relaxed);
}

#[inline]
pub fn are_followed() -> bool {
    ARE_FOLLOWED.load(Relaxed)
}

/// The start of glibc's `pthread_mutex_t`, which static initializers have made part of its ABI.
#[repr(C)]
pub struct GlibcMutex {
    word: AtomicU32,
    /// Of a recursive one.
    depth: AtomicU32,
    owner: AtomicU32,
    users: AtomicU32,
    kind: AtomicU32,
}

impl GlibcMutex {
    fn key(&self) -> u64 {
        mix(std::ptr::from_ref(self).addr() as u64, process::generation().into())
    }

    pub fn followed(&self) -> Option<&'static Mutex> {
        MUTEXES.get(self.key())
    }

    /// Whether its owner has locked it more than once.
    pub fn is_nested(&self) -> bool {
        self.depth.load(Relaxed) > 1
    }

    /// The id of the thread that has locked it, unless that is this one.
    pub fn other_owner(&self) -> Option<u32> {
        let owner = self.owner.load(Relaxed);
        (owner != 0 && thread::get()?.id() != owner).then_some(owner)
    }

    /// Whether its holder is raised to the priority of those who need it.
    fn lends_priority(&self) -> bool {
        const INHERITS_OR_PROTECTS: u32 = 32 | 64;
        self.kind.load(Relaxed) & INHERITS_OR_PROTECTS != 0
    }

    /// Follows it for the sake of `violation`, and gives the counters of that [`Lock`].
    pub fn follow(
        &self,
        untrapped: &Untrapped,
        violation: EntryId,
    ) -> Option<&'static [AtomicU64]> {
        let record = |private: &Private| {
            let name = mix(std::ptr::from_ref(self).addr() as u64, process::id(private).into());
            let (taker, lends_priority) = (taker(private, name), self.lends_priority());
            let lock = Record::Lock(Lock { violation, taker, lends_priority });
            let counters = runtime::get()?.append(private, &lock, &[0; Lock::COUNTERS])?.counters;
            let since_ns = self.other_owner().map_or(0, |_| clock::now()).into();
            let mutex = || Some(Mutex { name, since_ns, worst_hold_ns: Link::new() });
            MUTEXES.get_or_insert(private, self.key(), mutex)?;
            Some(counters)
        };
        let key = mix(mix(self.key(), violation.0.get().into()), thread::get()?.id().into());
        RECORDS.counters(untrapped, key, record)
    }
}

/// Only the thread that holds the mutex changes it.
pub struct Mutex {
    name: u64,
    /// When it was taken, or zero.
    since_ns: AtomicU64,
    /// The counter of the [`Holder`] that has it. None if it was taken before it was followed.
    worst_hold_ns: Link<AtomicU64>,
}

impl Mutex {
    /// The counter for this thread's taking the mutex at `start`.
    pub fn holder(&self, untrapped: &Untrapped, start: Start) -> Option<&'static AtomicU64> {
        let thread = thread::get_or_attach(untrapped)?;
        let key = hash_stack(untrapped, thread, start, mix(self.name, thread.id().into()));
        let record = |private: &Private| {
            let (stack, name) =
                (Located::new(private, thread, None, start), process::ThreadName::current(private));
            let (taker, frames) = (taker(private, self.name), Cow::Borrowed(stack.frames()));
            let holder = Record::Holder(Holder { taker, thread_name: name.bytes(), frames });
            Some(runtime::get()?.append(private, &holder, &[0])?.counters)
        };
        RECORDS.counters(untrapped, key, record)?.first()
    }

    pub fn note_taken(&self, holder: Option<&'static AtomicU64>) {
        self.worst_hold_ns.set(holder);
        self.since_ns.store(clock::now(), Relaxed);
    }

    /// Called before the code at `start` lets it go.
    pub fn note_released(&self, untrapped: &Untrapped, start: Start) {
        let (now_ns, since_ns) = (clock::now(), self.since_ns.swap(0, Relaxed));
        let holder = self.worst_hold_ns.get();
        self.worst_hold_ns.set(None);
        if since_ns != 0
            && let Some(worst_ns) = holder.or_else(|| self.holder(untrapped, start))
        {
            worst_ns.fetch_max(now_ns.saturating_sub(since_ns), Relaxed);
        }
    }
}

fn innermost_context() -> Option<&'static Context> {
    thread::get()?.scopes.iter().find_map(|(_, scope)| scope.context)
}

pub fn count_failed_try() {
    if let Some(context) = innermost_context() {
        context.add(Counter::FAILED_TRY_LOCKS, 1);
    }
}

fn taker(private: &Private, mutex: u64) -> Taker {
    let mut priority = 0_u32;
    if !sandbox::is_on() {
        // SAFETY: a `sched_param` is one such number.
        let _ = unsafe { syscall!(Sysno::sched_getparam, 0, &raw mut priority) };
    }
    let is_in_context = innermost_context().is_some();
    Taker { mutex, thread_id: process::thread_id(private), priority, is_in_context }
}
