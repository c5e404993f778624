//! Records violations: a new stack in the channel, and one that is there already by a count.

use std::borrow::Cow;
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::ops::ControlFlow::{Break, Continue};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rtsan_core::circumstance::Circumstance;
use rtsan_core::hash::mix;
use rtsan_core::kind::Kind;
use rtsan_core::record::{EntryId, Event, Location, MAX_FRAMES, Record, Verdict, Violation};
use rtsan_core::split_counter::SplitCounter;
use rustc_hash::FxHasher;

use crate::loader::ByAddress;
use crate::state::context::Context;
use crate::state::thread::Thread;
use crate::state::{locations, runtime};
use crate::sys::index::Index;
use crate::sys::list::List;
use crate::sys::local::per_thread;
use crate::sys::{Private, Start, Untrapped, clock, process};

/// What a thread did, and where.
#[derive(Clone, Copy)]
pub struct Cause<'a> {
    pub event: Event,
    pub kind: Kind,
    pub function: &'a [u8],
    /// As in a [`Violation`].
    pub system_call: &'a str,
    pub circumstance: Option<Circumstance>,
    /// An address to show as the innermost frame.
    pub interceptor: Option<usize>,
    /// For a lock, the arguments of which one is its address.
    pub lock: [usize; 2],
    pub start: Start,
    /// The addresses of a stack that is gone, to show instead of the one at `start`.
    pub saved: &'a [usize],
}

impl<'a> Cause<'a> {
    #[inline(always)]
    pub fn new(event: Event, kind: Kind, function: &'a [u8], start: Start) -> Self {
        Self {
            event,
            kind,
            function,
            system_call: "",
            circumstance: None,
            interceptor: None,
            lock: [0; 2],
            start,
            saved: &[],
        }
    }

    /// Something that is no call, and is named after its kind.
    pub fn of_kind(event: Event, kind: Kind, start: Start) -> Self {
        Self::new(event, kind, <&str>::from(kind).as_bytes(), start)
    }
}

/// Who gets a violation. Each has records of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recipient {
    User,
    /// A test that asked for it.
    Capture,
    /// The whole thread of this number, which [holds](Verdict::Held) it.
    Holder(u64),
}

/// A stack that is in the channel.
pub struct RecordedStack {
    pub id: EntryId,
    pub counters: &'static [AtomicU64; Violation::COUNTERS],
    /// The thread that recorded it, which has counters of its own.
    first_thread: u32,
    /// The call in which it last occurred, for each of a few threads that may take turns.
    latest_calls: [AtomicU64; 4],
    /// Where its holder last put it in its log.
    pub place_in_log: AtomicUsize,
}

impl RecordedStack {
    #[inline]
    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.counters)
    }

    pub fn set_verdict(&self, verdict: Verdict) {
        self.counters[Violation::VERDICT].store(verdict as u64, Release);
    }

    /// Counts occurrences in one call of a context. Returns whether they are the first of the
    /// thread that recorded it.
    #[inline(always)]
    pub fn count(&self, thread_id: u32, call: u64, times: u64) -> bool {
        let is_first_thread = thread_id == self.first_thread;
        let add =
            |counter: SplitCounter, amount| counter.add(self.counters, is_first_thread, amount);
        let is_first = add(Violation::COUNT, times) == 0 && is_first_thread;
        let latest = &self.latest_calls[thread_id as usize % self.latest_calls.len()];
        let this_call = call << 32 | u64::from(thread_id);
        if is_first || latest.load(Relaxed) != this_call {
            latest.store(this_call, Relaxed);
            // A race can only leave the number of another thread's latest call.
            let last = &self.counters[Violation::LAST_CALL];
            last.store(last.load(Relaxed).max(call), Relaxed);
            add(Violation::CALLS, 1);
        }
        is_first
    }

    /// The same for the stack's holder, even if it has since learnt that a fork changed its id.
    #[inline]
    pub fn count_held(&self, call: u64, times: u64) -> bool {
        self.count(self.first_thread, call, times)
    }

    /// Takes back every occurrence. Only a stack's holder does this, and nobody else counts it.
    pub fn uncount(&self) {
        for counter in [Violation::COUNT.own, Violation::CALLS.own, Violation::LAST_CALL] {
            self.counters[counter].store(0, Release);
        }
    }
}

static ALL: List<RecordedStack> = List::new();

/// Every stack that this process has recorded, the newest first.
pub fn all() -> impl Iterator<Item = &'static RecordedStack> {
    ALL.iter()
}

per_thread!(fn latest_lock() -> Cell<usize> = "__rtsan_latest_lock");

/// The violation of kind `lock` that this thread has made since the last time.
pub fn take_latest_lock() -> Option<EntryId> {
    EntryId::from_word(latest_lock().take() as u64)
}

/// The record of the stack of `cause`, which is written if it is new. None if there is no room.
#[inline(always)]
pub fn find(
    untrapped: &Untrapped,
    thread: &Thread,
    cause: &Cause<'_>,
    context: Option<&Context>,
    recipient: Recipient,
) -> Option<&'static RecordedStack> {
    let seed = seed(cause, context, recipient);
    let recalled = match cause.saved {
        [] => thread.unwinder(untrapped).recall(&cause.start, seed),
        _ => None,
    };
    let stack = match recalled {
        // SAFETY: the thread remembers only the addresses that `look_up` gives it.
        Some(address) => unsafe { NonNull::with_exposed_provenance(address).as_ref() },
        None => look_up(untrapped, thread, cause, context, recipient, seed)?,
    };
    if cause.kind == Kind::Lock {
        latest_lock().set(stack.id.0.get() as usize);
    }
    Some(stack)
}

/// A hash of all that tells two records apart, but for their frames.
#[inline(always)]
fn seed(cause: &Cause<'_>, context: Option<&Context>, recipient: Recipient) -> u64 {
    let recipient = match recipient {
        Recipient::User => 0,
        Recipient::Capture => 1,
        Recipient::Holder(number) => number,
    };
    let circumstance = cause.circumstance.map_or(0, |it| it as u64 + 1);
    let tags = cause.event as u64 | (cause.kind as u64) << 8 | circumstance << 16;
    let mut hasher = FxHasher::with_seed(context.map_or(0, |it| it.identity as usize));
    (recipient, tags).hash(&mut hasher);
    hasher.write(cause.function);
    if !cause.system_call.is_empty() {
        hasher.write(cause.system_call.as_bytes());
    }
    hasher.finish()
}

/// Walks the stack to find its record.
#[inline(never)]
fn look_up(
    untrapped: &Untrapped,
    thread: &Thread,
    cause: &Cause<'_>,
    context: Option<&Context>,
    recipient: Recipient,
    seed: u64,
) -> Option<&'static RecordedStack> {
    static BY_ADDRESSES: ByAddress<RecordedStack> = ByAddress::new();
    let hash = match cause.saved {
        [] => hash_stack(untrapped, thread, cause.start, seed),
        saved => saved.iter().fold(seed, |hash, &address| mix(hash, address as u64)),
    };
    let stack = BY_ADDRESSES.get(hash).or_else(|| {
        let find = |private: &_| find_or_append(private, thread, cause, context, recipient, seed);
        Some(BY_ADDRESSES.insert(untrapped, hash, untrapped.privately(find)?))
    })?;
    if cause.saved.is_empty() {
        let address = NonNull::from_ref(stack).expose_provenance();
        thread.unwinder(untrapped).remember(&cause.start, seed, address);
    }
    Some(stack)
}

/// Folds the addresses of the stack at `start` into `seed`.
pub fn hash_stack(untrapped: &Untrapped, thread: &Thread, start: Start, seed: u64) -> u64 {
    let (hash, _) = thread.unwinder(untrapped).fold(start, (seed, 0), |(hash, depth), step| {
        (*hash, *depth) = (mix(*hash, step.address as u64), *depth + 1);
        if *depth < MAX_FRAMES { Continue(()) } else { Break(()) }
    });
    hash
}

#[cold]
fn find_or_append(
    private: &Private,
    thread: &Thread,
    cause: &Cause<'_>,
    context: Option<&Context>,
    recipient: Recipient,
    seed: u64,
) -> Option<&'static RecordedStack> {
    static BY_PLACES: Index<&RecordedStack> = Index::new();
    let runtime = runtime::get()?;
    let stack = match cause.saved {
        [] => Located::new(private, thread, cause.interceptor, cause.start),
        saved => Located::of_addresses(private, saved),
    };
    let append = || {
        let name = process::ThreadName::current(private);
        let violation = Violation {
            event: cause.event,
            kind: cause.kind,
            function: cause.function,
            system_call: cause.system_call,
            circumstance: cause.circumstance,
            process: runtime.process_entry(private)?,
            pid: process::id(private),
            thread_id: process::thread_id(private),
            thread_name: name.bytes(),
            context: context.and_then(|context| context.id),
            time_ns: clock::now(),
            captured: recipient == Recipient::Capture,
            frames: Cow::Borrowed(stack.frames()),
            signal_frame: stack.signal_frame,
        };
        let mut counters = [0; Violation::COUNTERS];
        if let Recipient::Holder(_) = recipient {
            counters[Violation::VERDICT] = Verdict::Held as u64;
        }
        let entry = runtime.append(private, &Record::Violation(violation), &counters)?;
        let (latest_calls, place_in_log) = Default::default();
        let counters = entry.counters.first_chunk()?;
        let (id, first_thread) = (entry.id, thread.id());
        ALL.push(private, RecordedStack { id, counters, first_thread, latest_calls, place_in_log })
    };
    BY_PLACES.get_or_insert(private, mix(seed, stack.hash), append).copied()
}

/// The frames to show for a stack.
pub struct Located {
    buffer: [Location; MAX_FRAMES],
    depth: usize,
    /// It does not depend on where modules are loaded.
    hash: u64,
    signal_frame: Option<usize>,
}

impl Located {
    pub fn new(
        private: &Private,
        thread: &Thread,
        interceptor: Option<usize>,
        start: Start,
    ) -> Self {
        let mut this = Self::of_addresses(private, interceptor.as_slice());
        thread.unwinder(private).trace(private, start, &mut |step| {
            this.signal_frame = this.signal_frame.or(step.is_signal.then_some(this.depth));
            if !step.is_stub() {
                this.add(private, step.address);
            }
            if this.depth < MAX_FRAMES { Continue(()) } else { Break(()) }
        });
        this
    }

    pub fn of_addresses(private: &Private, addresses: &[usize]) -> Self {
        let buffer = [Location::default(); MAX_FRAMES];
        let mut this = Self { buffer, depth: 0, hash: 0, signal_frame: None };
        addresses.iter().take(MAX_FRAMES).for_each(|&address| this.add(private, address));
        this
    }

    fn add(&mut self, private: &Private, address: usize) {
        let (location, place) = locations::locate(private, address);
        self.buffer[self.depth] = location;
        (self.hash, self.depth) = (mix(self.hash, place), self.depth + 1);
    }

    pub fn frames(&self) -> &[Location] {
        &self.buffer[..self.depth]
    }
}
