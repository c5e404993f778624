//! Contexts: the code that must not block, and opening and closing them on a thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rtsan_core::channel::EntryId;
use rtsan_core::hash::mix_bytes;
use rtsan_core::record::{self, Record};

use crate::index::Index;
use crate::private::privately;
use crate::scope::{Role, Scope};
use crate::thread::{self, Thread};
use crate::unwind::{Frame, Start};
use crate::{arch, arena, modules, runtime, timing};

pub struct Context {
    counters: &'static [AtomicU64; record::Context::COUNTERS],
    /// None if the channel was full.
    pub id: Option<EntryId>,
    /// The same for a plugin that is loaded again.
    pub identity: u64,
    warmup: u64,
    /// Empty unless durations are kept.
    pub histograms: &'static [AtomicU64],
    /// An address in its function, where that was last loaded.
    code: AtomicUsize,
}

/// How much audio one call of a callback makes, which is how long it may take.
#[derive(Clone, Copy)]
pub struct Block {
    frames: u32,
    sample_rate: f64,
}

impl Block {
    pub const UNKNOWN: Self = Self::new(0, 0.0);

    pub const fn new(frames: u32, sample_rate: f64) -> Self {
        Self { frames, sample_rate }
    }

    pub fn budget_ns(self) -> Option<u64> {
        (self.frames > 0 && self.sample_rate > 0.0)
            .then(|| (f64::from(self.frames) * 1e9 / self.sample_rate) as u64)
    }
}

static CONTEXTS: Index<Context> = Index::new();
static SPARE_COUNTERS: [AtomicU64; record::Context::COUNTERS] = [const { AtomicU64::new(0) }; _];
/// Stands in when memory runs out: its violations are still reported, without a name.
static NAMELESS: Context = Context {
    counters: &SPARE_COUNTERS,
    id: None,
    identity: 0,
    warmup: 0,
    histograms: &[],
    code: AtomicUsize::new(0),
};

impl Context {
    /// The context of a callback at `code`. If `name` is empty, the function's own is used.
    pub fn detected(api: &'static str, name: &[u8], code: usize) -> &'static Self {
        privately(|| Self::intern(api, name, code)).unwrap_or(&NAMELESS)
    }

    fn intern(api: &'static str, name: &[u8], address: usize) -> Option<&'static Self> {
        let runtime = runtime::start()?;
        let (code, place) = modules::locate(address);
        let identity = mix_bytes(mix_bytes(place, api.as_bytes()), name);
        if let Some(known) = CONTEXTS.get(identity) {
            known.code.store(address, Relaxed);
            return Some(known);
        }
        runtime.process_entry();
        let record = Record::Context(record::Context { api, name, code });
        let more =
            usize::from(timing::keeps_histograms(&runtime.options)) * rtsan_core::timing::COUNTERS;
        let entry =
            runtime.append(&record, std::iter::repeat_n(0, record::Context::COUNTERS + more));
        let (counters, histograms) = entry
            .and_then(|entry| entry.counters.split_first_chunk())
            .unwrap_or((&SPARE_COUNTERS, &[]));
        let context = Self {
            counters,
            id: entry.map(|entry| entry.id),
            identity,
            warmup: runtime.options.warmup,
            histograms,
            code: address.into(),
        };
        Some(CONTEXTS.insert(identity, arena::keep(context)?))
    }

    /// Runs a callback as this context.
    #[inline(always)]
    pub fn run<R>(&'static self, block: impl FnOnce() -> Block, callback: impl FnOnce() -> R) -> R {
        let frame = arch::current_frame();
        let thread = self.detecting();
        thread.inspect(|thread| self.begin(thread, || Scope::new(Role::Detected, frame), block));
        let result = callback();
        end_scope_of(frame);
        result
    }

    /// Opens this context until [`close`](Self::close), for APIs whose cycle is not a function.
    pub fn open(&'static self, block: impl FnOnce() -> Block) {
        self.close();
        if let Some(thread) = self.detecting() {
            self.begin(thread, || Scope::new(Role::Detected, self.no_frame()), block);
        }
    }

    /// Like [`open`](Self::open), for a cycle that is rendered [`offline`].
    pub fn open_offline(&'static self) {
        self.close();
        if let Some(thread) = thread::current() {
            thread.scopes.push(Scope::new(Role::Offline, self.no_frame()));
        }
    }

    pub fn close(&'static self) {
        end_scope_of(self.no_frame());
    }

    /// Tells this context's scope from others, and is on no stack.
    fn no_frame(&'static self) -> Frame {
        Frame { pc: 0, sp: std::ptr::from_ref(self).addr(), fp: 0 }
    }

    /// The thread on which a detected callback is about to run, unless it runs offline.
    #[inline(always)]
    pub fn detecting(&self) -> Option<&'static Thread> {
        thread::current()
            .filter(|thread| !(thread.scopes.any(Role::Offline) && is_still_offline(thread)))
    }

    /// Counts a call of this context, and opens `scope` for it.
    #[inline(always)]
    pub fn begin(
        &'static self,
        thread: &Thread,
        scope: impl FnOnce() -> Scope,
        block: impl FnOnce() -> Block,
    ) {
        // Each way makes its own scope, which keeps the quick one's out of memory.
        if timing::is_on() || !thread.take_fuel() {
            return self.begin_slowly(thread, scope(), block);
        }
        thread.scopes.push(self.counted(thread, scope()));
    }

    #[cold]
    #[inline(never)]
    fn begin_slowly(&'static self, thread: &Thread, scope: Scope, block: impl FnOnce() -> Block) {
        thread::untrapped(|| {
            if !thread.take_fuel() {
                thread.prepare();
            }
            let below = thread.scopes.depth();
            thread.scopes.push(self.counted(thread, scope));
            if timing::is_on() && thread.scopes.depth() > below {
                timing::start(thread, below + 1, block);
            }
        });
    }

    /// `scope`, as the next call of this context.
    #[inline(always)]
    fn counted(&'static self, thread: &Thread, scope: Scope) -> Scope {
        self.counted_by(thread, scope, |call| call)
    }

    /// The same, where `place` tells from the call's number how far into the warm-up it is.
    #[inline(always)]
    pub fn counted_by(
        &'static self,
        thread: &Thread,
        mut scope: Scope,
        place: impl FnOnce(u64) -> u64,
    ) -> Scope {
        scope.call = self.count_call(thread.id.get().into());
        scope.context = (place(scope.call) > self.warmup).then_some(self);
        if scope.context.is_none() {
            self.counters[record::Context::WARMUP_CALLS].fetch_add(1, Relaxed);
        }
        scope
    }

    pub fn code(&self) -> usize {
        self.code.load(Relaxed)
    }

    /// Most contexts run on one thread, which can count without an atomic instruction.
    #[inline(always)]
    fn count_call(&self, thread_id: u64) -> u64 {
        use record::Context as Counter;
        let (own, others) =
            (&self.counters[Counter::OWNER_CALLS], &self.counters[Counter::OTHER_CALLS]);
        let owner = &self.counters[Counter::OWNER];
        let known = owner.load(Relaxed);
        if known == thread_id
            || (known == 0 && owner.compare_exchange(0, thread_id, Relaxed, Relaxed).is_ok())
        {
            let calls = own.load(Relaxed).wrapping_add(1);
            own.store(calls, Relaxed);
            calls.wrapping_add(others.load(Relaxed))
        } else {
            others.fetch_add(1, Relaxed).wrapping_add(1).wrapping_add(own.load(Relaxed))
        }
    }

    /// Whether its calls are past `--warmup`.
    pub fn is_warm(&self) -> bool {
        let calls = |counter: usize| self.counters[counter].load(Relaxed);
        calls(record::Context::OWNER_CALLS).saturating_add(calls(record::Context::OTHER_CALLS))
            >= self.warmup
    }

    /// The count of calls that only `thread` writes, if it is the owner.
    pub fn counter_of(&self, thread: &Thread) -> Option<&'static AtomicU64> {
        let owner = self.counters[record::Context::OWNER].load(Relaxed);
        (owner == u64::from(thread.id.get()))
            .then_some(&self.counters[record::Context::OWNER_CALLS])
    }

    /// The count of calls in a new copy of its record. Must run privately.
    pub fn twin_counter(&self) -> Option<&'static AtomicU64> {
        let runtime = runtime::get()?;
        let (_, body) = runtime.channel().get(self.id?).ok()?;
        let twin = runtime
            .append(&body.record().ok()?, std::iter::repeat_n(0, record::Context::COUNTERS))?;
        twin.counters.get(record::Context::OWNER_CALLS)
    }

    pub fn count_wake(&self) {
        self.counters[record::Context::WAKES].fetch_add(1, Relaxed);
    }
}

pub fn any_is_known() -> bool {
    !CONTEXTS.is_empty()
}

/// Runs a render that its API marks as offline: nothing in it is real-time unless annotated.
#[inline(always)]
pub fn offline<R>(render: impl FnOnce() -> R) -> R {
    within(thread::current(), Role::Offline, render)
}

/// An exception or a `longjmp` may have left the offline render.
#[cold]
#[inline(never)]
fn is_still_offline(thread: &Thread) -> bool {
    thread.scopes.prune(thread, Start::caller(arch::current_frame()), false);
    thread.scopes.any(Role::Offline)
}

/// Runs a plugin's set-up, which may warm up by calling its own callback. That is only real-time if
/// the host does the setting up in a context.
#[inline(always)]
pub fn preparing<R>(set_up: impl FnOnce() -> R) -> R {
    if arch::local().is_checking() { set_up() } else { offline(set_up) }
}

/// Runs calls that we make ourselves, or have already judged.
#[inline(always)]
pub fn unchecked<R>(work: impl FnOnce() -> R) -> R {
    let local = arch::local();
    within(local.thread.get().filter(|_| local.is_checking()), Role::Suspended, work)
}

#[inline(always)]
fn within<R>(thread: Option<&Thread>, role: Role, work: impl FnOnce() -> R) -> R {
    let frame = arch::current_frame();
    thread.inspect(|thread| thread.scopes.push(Scope::new(role, frame)));
    let result = work();
    thread.inspect(|_| end_scope_of(frame));
    result
}

#[inline(always)]
fn end_scope_of(frame: Frame) {
    if let Some(thread) = arch::thread() {
        thread.end(|scope| (scope.frame.sp, scope.frame.pc) == (frame.sp, frame.pc));
    }
}
