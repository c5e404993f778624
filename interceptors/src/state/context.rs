//! Contexts: the code that must not block, and the counts of its calls.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rtsan_core::hash::{mix, mix_bytes};
use rtsan_core::options::Warmup;
use rtsan_core::record::{self, Context as Counter, EntryId, Record};

use super::locations;
use super::runtime::{self, Runtime};
use crate::loader;
use crate::sys::index::Index;
use crate::sys::{Private, Untrapped, clock};

type Counters = [AtomicU64; Counter::COUNTERS];

pub struct Context {
    counters: &'static Counters,
    /// None if the channel was full.
    pub id: Option<EntryId>,
    /// The same for a plugin that is loaded again.
    pub identity: u64,
    /// All its later calls are past `--warmup`, and none of them will pause for the scan.
    is_warm: AtomicBool,
    /// Empty unless its calls are timed.
    pub figures: &'static [AtomicU64],
    /// An address in its function, where that was last loaded.
    code: AtomicUsize,
    pub api: &'static str,
    /// Empty if its function names it.
    pub name: &'static [u8],
}

static CONTEXTS: Index<Context> = Index::new();
static SPARE_COUNTERS: Counters = [const { AtomicU64::new(0) }; _];
/// Stands in when memory runs out: its violations are still reported, without a name.
pub static NAMELESS: Context = Context::nameless();

pub fn any_is_known() -> bool {
    !CONTEXTS.is_empty()
}

impl Context {
    pub const fn nameless() -> Self {
        Self {
            counters: &SPARE_COUNTERS,
            id: None,
            identity: 0,
            is_warm: AtomicBool::new(true),
            figures: &[],
            code: AtomicUsize::new(0),
            api: "",
            name: b"",
        }
    }

    /// The context of the code at `address`. If `name` is empty, the function's own is used.
    pub fn of(private: &Private, api: &'static str, name: &[u8], address: usize) -> &'static Self {
        let Some(runtime) = runtime::get() else { return &NAMELESS };
        runtime.process_entry(private);
        let (code, place) = locations::locate(private, address);
        let identity = mix_bytes(mix_bytes(place, api.as_bytes()), name);
        let make = || {
            let record = Record::Context(record::Context { api, name, code });
            let figures = share_figures(private, runtime, identity, address);
            let mut counters = [0; Counter::COUNTERS];
            counters[Counter::FIGURES] = figures.map_or(0, |id| id.0.get().into());
            let is_scanned = runtime.options.scan && runtime.had_reader();
            counters[Counter::NEXT_PAUSE] = if is_scanned { 1 } else { u64::MAX };
            let (entry, channel) = (runtime.append(private, &record, &counters), runtime.channel());
            let lacks_figures = runtime.options.keeps_figures() && figures.is_none();
            if let Some(channel) = channel.filter(|_| entry.is_none() || lacks_figures) {
                channel.count_lost_context();
            }
            Some(Self {
                counters: entry.and_then(|it| it.counters.first_chunk()).unwrap_or(&SPARE_COUNTERS),
                id: entry.map(|entry| entry.id),
                identity,
                is_warm: (runtime.options.warmup == Warmup::Calls(0) && !is_scanned).into(),
                figures: figures.and_then(|id| channel?.figures(id)).unwrap_or_default(),
                code: address.into(),
                api,
                name: name.to_vec().leak(),
            })
        };
        let Some(context) = CONTEXTS.get_or_insert(private, identity, make) else {
            return &NAMELESS;
        };
        context.code.store(address, Relaxed);
        context
    }

    /// See [`record::Context::NEXT_PAUSE`].
    pub fn next_pause(&self) -> &AtomicU64 {
        &self.counters[Counter::NEXT_PAUSE]
    }

    pub fn code(&self) -> usize {
        self.code.load(Relaxed)
    }

    /// Counts a call, and returns its number from 1. Most contexts run on one thread, which can
    /// count without an atomic instruction.
    #[inline(always)]
    pub fn count_call(&self, thread_id: u32) -> u64 {
        let (calls, is_owner) = (Counter::CALLS, self.claim(thread_id));
        let rest = self.counters[if is_owner { calls.others } else { calls.own }].load(Relaxed);
        calls.add(self.counters, is_owner, 1).wrapping_add(rest).wrapping_add(1)
    }

    /// Whether this thread is the first that ran the context.
    #[inline(always)]
    fn claim(&self, thread_id: u32) -> bool {
        let (owner, thread_id) = (&self.counters[Counter::OWNER], thread_id.into());
        let known = owner.load(Relaxed);
        known == thread_id
            || (known == 0 && owner.compare_exchange(0, thread_id, Relaxed, Relaxed).is_ok())
    }

    #[inline(always)]
    pub fn is_warm(&self) -> bool {
        self.is_warm.load(Relaxed)
    }

    /// Whether the call of this number is past `--warmup`. One that is not is counted as such.
    #[inline(always)]
    pub fn checks_call(&self, call: u64) -> bool {
        self.is_warm() || self.checks_early_call(call)
    }

    #[cold]
    fn checks_early_call(&self, call: u64) -> bool {
        let is_checked = self.is_past_warm_up(call);
        self.is_warm.store(is_checked && self.next_pause().load(Relaxed) == u64::MAX, Relaxed);
        is_checked
    }

    /// Like [`checks_call`](Self::checks_call), where each thread numbers its own calls.
    pub fn is_past_warm_up(&self, call: u64) -> bool {
        let is_past = runtime::get().is_none_or(|runtime| match runtime.options.warmup {
            Warmup::Calls(calls) => call > calls,
            Warmup::Time(time) => u128::from(clock::now() - runtime.started_ns) >= time.as_nanos(),
        });
        if !is_past {
            self.add(Counter::WARMUP_CALLS, 1);
        }
        is_past
    }

    /// Changes one of the counters that [`record::Context`] names.
    #[inline]
    pub fn add(&self, counter: usize, amount: i64) {
        self.counters[counter].fetch_add(amount.cast_unsigned(), Relaxed);
    }

    /// A count of calls that only this thread writes: the context's own if the thread ran it first,
    /// or else that of an equal record, which the reader merges. There is one of those for each
    /// `thread_key`, so they are as few as the threads that are alive at once.
    pub fn own_counter(
        &self,
        untrapped: &Untrapped,
        thread_id: u32,
        thread_key: u64,
    ) -> Option<&'static AtomicU64> {
        static TWINS: Index<&AtomicU64> = Index::new();
        if self.claim(thread_id) {
            return Some(&self.counters[Counter::CALLS.own]);
        }
        let twin = |private: &Private| {
            let runtime = runtime::get()?;
            let (_, body) = runtime.channel()?.get(self.id?).ok()?;
            let entry = runtime.append(private, &body.record().ok()?, &[0; Counter::COUNTERS])?;
            entry.counters.get(Counter::CALLS.own)
        };
        TWINS
            .get_or_insert(untrapped, mix(self.identity, thread_key), || untrapped.privately(twin))
            .copied()
    }
}

/// An `identity` does not tell two programs without a build id apart, so their files do.
fn share_figures(
    private: &Private,
    runtime: &Runtime,
    identity: u64,
    address: usize,
) -> Option<EntryId> {
    let channel = runtime.channel().filter(|_| runtime.options.keeps_figures())?;
    let file = loader::find(address).map(|module| module.file(private));
    channel.share_figures(BuildHasherDefault::<DefaultHasher>::new().hash_one((identity, file)))
}
