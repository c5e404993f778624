//! Who else takes the mutexes that real-time code locks, for `--timing`.
//!
//! A mutex is followed from its first violation on. Until there is one, other threads pay nothing.

use std::borrow::Cow;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};

use rtsan_core::hash::mix;
use rtsan_core::record::{Context as Counter, EntryId, Holder, Lock, MAX_FRAMES, Record, Taker};
use syscalls::{Sysno, syscall};

use crate::report::Located;
use crate::state::runtime::{self, Runtime};
use crate::state::{notice, thread};
use crate::sys::index::Index;
use crate::sys::{Private, Start, Untrapped, clock, process, sandbox};

/// A program that keeps making mutexes or threads must not fill the channel.
const MOST_RECORDS: u32 = 10_000;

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
pub struct Raw {
    word: AtomicU32,
    /// Of a recursive one.
    depth: AtomicU32,
    owner: AtomicU32,
    users: AtomicU32,
    kind: AtomicU32,
}

impl Raw {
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

    pub fn is_held_by_another(&self) -> bool {
        let owner = self.owner.load(Relaxed);
        owner != 0 && thread::get().is_some_and(|thread| thread.id() != owner)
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
        static LOCKS: Index<&[AtomicU64]> = Index::new();
        let record = |private: &Private| {
            let name = mix(std::ptr::from_ref(self).addr() as u64, process::id(private).into());
            let (taker, lends_priority) = (taker(private, name), self.lends_priority());
            let lock = Record::Lock(Lock { violation, taker, lends_priority });
            let counters = append(private, &lock, &[0; Lock::COUNTERS])?;
            let since_ns = if self.is_held_by_another() { clock::now() } else { 0 }.into();
            let mutex = || Some(Mutex { name, since_ns, worst_hold_ns: AtomicPtr::default() });
            MUTEXES.get_or_insert(private, self.key(), mutex)?;
            Some(counters)
        };
        let key = mix(mix(self.key(), violation.0.get().into()), thread::get()?.id().into());
        LOCKS
            .get_or_insert(untrapped, key, || has_room().then(|| untrapped.privately(record))?)
            .copied()
    }
}

/// Only the thread that holds the mutex changes it.
pub struct Mutex {
    name: u64,
    /// When it was taken, or zero.
    since_ns: AtomicU64,
    /// The counter of the [`Holder`] that has it. Null if it was taken before it was followed.
    worst_hold_ns: AtomicPtr<AtomicU64>,
}

impl Mutex {
    /// The counter for this thread's taking the mutex at `start`.
    pub fn holder(&self, untrapped: &Untrapped, start: Start) -> Option<&'static AtomicU64> {
        static HOLDERS: Index<&AtomicU64> = Index::new();
        let thread = thread::get_or_attach(untrapped)?;
        let seed = (mix(self.name, thread.id().into()), 0);
        let (key, _) = thread.unwinder(untrapped).fold(start, seed, |(hash, depth), step| {
            (*hash, *depth) = (mix(*hash, step.address as u64), *depth + 1);
            if *depth < MAX_FRAMES { Continue(()) } else { Break(()) }
        });
        let record = |private: &Private| {
            let (stack, name) =
                (Located::new(private, thread, None, start), process::ThreadName::current(private));
            let (taker, frames) = (taker(private, self.name), Cow::Borrowed(stack.frames()));
            let holder = Record::Holder(Holder { taker, thread_name: name.bytes(), frames });
            append(private, &holder, &[0])?.first()
        };
        HOLDERS
            .get_or_insert(untrapped, key, || has_room().then(|| untrapped.privately(record))?)
            .copied()
    }

    pub fn note_taken(&self, holder: Option<&'static AtomicU64>) {
        let counter = holder.map_or(std::ptr::null(), std::ptr::from_ref);
        self.worst_hold_ns.store(counter.cast_mut(), Relaxed);
        self.since_ns.store(clock::now(), Relaxed);
    }

    /// Called before the code at `start` lets it go.
    pub fn note_released(&self, untrapped: &Untrapped, start: Start) {
        let (now_ns, since_ns) = (clock::now(), self.since_ns.swap(0, Relaxed));
        // SAFETY: the pointer is null or to a counter in the channel, which stays mapped.
        let holder = unsafe { self.worst_hold_ns.swap(std::ptr::null_mut(), Relaxed).as_ref() };
        if since_ns != 0
            && let Some(worst_ns) = holder.or_else(|| self.holder(untrapped, start))
        {
            worst_ns.fetch_max(now_ns.saturating_sub(since_ns), Relaxed);
        }
    }
}

/// Counts it for the innermost context.
pub fn count_failed_try() {
    let mut scopes = thread::get().into_iter().flat_map(|thread| thread.scopes.iter());
    if let Some(context) = scopes.find_map(|(_, scope)| scope.context) {
        context.add(Counter::FAILED_TRY_LOCKS, 1);
    }
}

fn taker(private: &Private, mutex: u64) -> Taker {
    let mut priority = 0_u32;
    if !sandbox::is_on() {
        // SAFETY: a `sched_param` is one such number.
        let _ = unsafe { syscall!(Sysno::sched_getparam, 0, &raw mut priority) };
    }
    let is_in_context =
        thread::get().is_some_and(|it| it.scopes.iter().any(|(_, scope)| scope.context.is_some()));
    Taker { mutex, thread_id: process::thread_id(private), priority, is_in_context }
}

static RECORDS: AtomicU32 = AtomicU32::new(0);

fn has_room() -> bool {
    RECORDS.load(Relaxed) < MOST_RECORDS
}

fn append(
    private: &Private,
    record: &Record<'_>,
    counters: &[u64],
) -> Option<&'static [AtomicU64]> {
    if RECORDS.fetch_add(1, Relaxed) + 1 == MOST_RECORDS {
        let sentence = "there were too many mutexes and holders to follow, so some are missing";
        notice::unchecked(private, sentence);
    }
    Some(runtime::get()?.append(private, record, counters)?.counters)
}
