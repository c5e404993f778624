//! What a checked process writes to the channel: raw addresses and bytes, never resolved text.
//!
//! A record is immutable. What changes later, such as how often a violation recurs, is in the
//! counters of its [`Entry`](crate::channel::Entry).

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use serde::{Deserialize, Serialize};

use crate::circumstance::Circumstance;
use crate::kind::Kind;
use crate::split_counter::SplitCounter;

/// Deeper stacks keep their innermost frames.
pub const MAX_FRAMES: usize = 256;

/// Where an entry starts in the channel, by which one record refers to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub NonZeroU32);

impl EntryId {
    /// The id that a counter holds, if it holds one.
    pub fn from_word(word: u64) -> Option<Self> {
        Some(Self(u32::try_from(word).ok()?.try_into().ok()?))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record<'a> {
    /// The first entry under `rtsan-run`: its flags, in the syntax of `RTSAN_OPTIONS`.
    Flags(&'a str),
    #[serde(borrow)]
    Process(Process<'a>),
    Module(Module<'a>),
    Context(Context<'a>),
    Violation(Violation<'a>),
    Notice(Notice<'a>),
    Progress(Progress),
    Samples(Samples<'a>),
    Lock(Lock),
    Holder(Holder<'a>),
    /// Holds the timing figures of the contexts that have this key, in any process.
    Figures(u64),
    /// This [held](Verdict::Held) violation is now to be judged.
    Confirmed(EntryId),
    Pause(Pause<'a>),
}

/// A program image with the runtime in it, written before its first context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process<'a> {
    pub pid: u32,
    /// The working folder at start-up, against which paths in the options are resolved.
    pub folder: &'a [u8],
    /// The program's path, if it has options, whose paths may depend on it.
    pub executable: &'a [u8],
    /// Its arguments as `/proc/self/cmdline` has them, which name the test that it runs. Empty if
    /// they cannot be read.
    pub command: &'a [u8],
    /// What the program's `__rtsan_default_options` returned.
    pub default_options: &'a [u8],
    /// The process's own `RTSAN_OPTIONS`.
    pub options: &'a [u8],
    /// What the program's `__rtsan_default_suppressions` returned.
    pub default_suppressions: &'a [u8],
}

impl Process<'_> {
    /// A longer command is cut short.
    pub const MAX_COMMAND_BYTES: usize = 1024;
}

/// An executable or library as it was loaded. It may be unloaded by the time this is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module<'a> {
    /// Absolute, except for the vDSO and [`Module::RUNTIME`].
    pub path: &'a [u8],
    /// What the loader added to the file's addresses.
    pub bias: u64,
    /// Empty if the module has none.
    pub build_id: &'a [u8],
    /// Stands in for a missing build id.
    pub stamp: Option<FileStamp>,
}

impl Module<'_> {
    /// Stands for the path of our shared library, which `rtsan-run` may preload from anywhere.
    pub const RUNTIME: &'static str = "librtsan.so";
}

/// Tells a file from a later one at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileStamp {
    pub size: u64,
    pub modified_ns: i64,
}

impl From<&std::fs::Metadata> for FileStamp {
    fn from(file: &std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let modified_ns = file.mtime().wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec());
        Self { size: file.size(), modified_ns }
    }
}

/// An address inside an instruction, so ready for lookup: return addresses are already less one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// A [`Module`] entry, or none for generated code.
    pub module: Option<EntryId>,
    /// The address in the module's file, or in memory if there is no module.
    pub offset: u64,
}

/// Code that must not block. Each process, and each load of a plugin, may write an equal one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Context<'a> {
    /// How we know that it is real-time: [`Context::ANNOTATED`], or a name such as `JACK`.
    pub api: &'a str,
    /// The client, plugin, function or thread. If empty, the function at `code` names it.
    pub name: &'a [u8],
    /// An address in the callback, which tells the file that it came from.
    pub code: Location,
}

impl Context<'_> {
    pub const ANNOTATED: &'static str = "annotated";

    /// The thread that has its own part of `CALLS`.
    pub const OWNER: usize = 0;
    pub const CALLS: SplitCounter = SplitCounter { own: 1, others: 2 };
    /// Calls of kind `wake` that were only counted.
    pub const WAKES: usize = 3;
    /// Those of all its calls that `--warmup` left unchecked.
    pub const WARMUP_CALLS: usize = 4;
    /// The id of its [`Record::Figures`], if its calls are timed.
    pub const FIGURES: usize = 5;
    /// For whole threads, how many are waiting for their first cycle.
    pub const UNPACED_THREADS: usize = 6;
    /// The number of the call at which to [`Pause`], or `u64::MAX` if there will be none. The thread
    /// that pauses sets it to zero, and waits until `rtsan-run` changes that.
    pub const NEXT_PAUSE: usize = 7;
    /// Calls that returned with another floating-point mode than they began with.
    pub const MODE_CHANGES: usize = 8;
    /// Counted only with `--timing`.
    pub const FAILED_TRY_LOCKS: usize = 9;
    pub const COUNTERS: usize = 10;
}

/// What was seen, which decides the headline of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// The first frame is our interceptor, which `function` names.
    LibraryCall,
    SystemCall,
    BlockingCall,
    /// `function` is an exit or enable hook that was called with nothing to end.
    Unbalanced,
    PageFault,
    Deadline,
    Denormal,
}

/// The first occurrence of a stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation<'a> {
    pub event: Event,
    pub kind: Kind,
    pub function: &'a [u8],
    /// The call that libc's `syscall` was asked to make, if that is the function. Otherwise empty.
    pub system_call: &'a str,
    pub circumstance: Option<Circumstance>,
    /// The [`Process`] whose options apply. After a `fork`, `pid` differs from that record's.
    pub process: EntryId,
    pub pid: u32,
    pub thread_id: u32,
    pub thread_name: &'a [u8],
    /// The innermost [`Context`].
    pub context: Option<EntryId>,
    /// `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// A test asked for this violation, so it gets a verdict but is not reported or counted.
    pub captured: bool,
    /// Innermost first.
    pub frames: Cow<'a, [Location]>,
    /// The index in `frames` of the innermost trampoline to which a signal handler returns.
    pub signal_frame: Option<usize>,
}

impl Violation<'_> {
    /// How often this stack occurred.
    pub const COUNT: SplitCounter = SplitCounter { own: 0, others: 4 };
    /// In how many calls of its context it occurred.
    pub const CALLS: SplitCounter = SplitCounter { own: 1, others: 5 };
    /// The number, from 1, of the last call of its context in which it occurred.
    pub const LAST_CALL: usize = 2;
    /// A [`Verdict`], set by whoever symbolizes once the report is out. A halting thread waits
    /// for it.
    pub const VERDICT: usize = 3;
    pub const COUNTERS: usize = 6;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u64)]
pub enum Verdict {
    Pending,
    Reported,
    Suppressed,
    /// It occurred on a whole thread, and may yet turn out to be set-up or clean-up. It is judged
    /// once it is [confirmed](Record::Confirmed), or at the end if it [stands](Verdict::stands).
    Held,
}

impl Verdict {
    /// The verdict in a violation's counters.
    #[inline]
    pub fn of(counters: &[AtomicU64; Violation::COUNTERS]) -> Self {
        Self::from_repr(counters[Violation::VERDICT].load(Acquire)).unwrap_or(Self::Reported)
    }

    /// Whether a violation that is still held at the end counts. Its thread keeps the count at what
    /// would be right if it never ran again.
    pub fn stands(counters: &[AtomicU64; Violation::COUNTERS]) -> bool {
        Self::of(counters) == Self::Held && Violation::COUNT.get(counters) > 0
    }
}

/// Where a thread shows a callback, or a call that has a deadline, so that `rtsan-run` sees if it never ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// As in a [`Violation`].
    pub process: EntryId,
    pub pid: u32,
}

impl Progress {
    pub const THREAD: usize = 0;
    /// The id of a [`Context`].
    pub const CONTEXT: usize = 1;
    /// Which call of that it is, from 1. Zero if there is none.
    pub const CALL: usize = 2;
    /// When it overruns, by `CLOCK_MONOTONIC`. Zero while its time does not run.
    pub const DUE_NS: usize = 3;
    /// The block of a call that is due [by its budget](Self::BY_BUDGET). The rate is an `f64`.
    pub const FRAMES: usize = 4;
    pub const SAMPLE_RATE: usize = 5;
    pub const COUNTERS: usize = 6;

    /// In `DUE_NS`, for a call whose start was not timed.
    pub const BY_BUDGET: u64 = u64::MAX;
}

/// A thread that waits at the start of a context, while `rtsan-run` scans it. All addresses are in
/// the memory of its process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause<'a> {
    /// As in a [`Violation`].
    pub process: EntryId,
    pub pid: u32,
    pub context: EntryId,
    /// Which call of that it is, from 1.
    pub call: u64,
    /// An address in the context's function.
    pub code: u64,
    /// Set if the context lasts until the thread is back in the call that `stack` shows.
    pub wait: Option<Wait>,
    /// The return address, the stack pointer, the thread pointer, and the registers that a call
    /// preserves, by number.
    pub registers: Cow<'a, [u64]>,
    /// Where the thread has those on its stack, for as long as it waits.
    pub registers_at: u64,
    /// For a scope or a cycle, the last byte of each call that led to it, innermost first.
    pub stack: Cow<'a, [u64]>,
    /// Each [`Module`], in the loader's order.
    pub modules: Cow<'a, [EntryId]>,
    /// The path for which [`Module::RUNTIME`] stands.
    pub runtime: &'a [u8],
}

/// What else belongs to a thread's wait for its next cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Wait {
    Plain,
    /// The mutex of its condition.
    WithLock,
    /// The read of what its poll found ready, and the reply to a packet.
    WithTransfer,
}

/// A stack that the clock interrupted in a context. Its counters tell in how long a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Samples<'a> {
    pub context: EntryId,
    pub frames: Cow<'a, [Location]>,
}

impl Samples<'_> {
    /// One for each power of two.
    pub const COUNTERS: usize = 36;

    pub fn counter(duration_ns: u64) -> usize {
        (duration_ns.max(1).ilog2() as usize).min(Self::COUNTERS - 1)
    }
}

/// A thread that takes a mutex.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Taker {
    /// Tells the mutex from all others in the run.
    pub mutex: u64,
    pub thread_id: u32,
    /// Zero without a real-time policy.
    pub priority: u32,
    pub is_in_context: bool,
}

/// One of the mutexes that a [`Violation`] locks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub violation: EntryId,
    pub taker: Taker,
    /// Its holder inherits the priority of a waiter, or runs at a ceiling.
    pub lends_priority: bool,
}

impl Lock {
    pub const WAITS: usize = 0;
    pub const WORST_WAIT_NS: usize = 1;
    pub const COUNTERS: usize = 2;
}

/// A stack that takes the mutex of a [`Lock`]. Its one counter is its longest hold in nanoseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder<'a> {
    pub taker: Taker,
    pub thread_name: &'a [u8],
    pub frames: Cow<'a, [Location]>,
}

/// Something that the user must know about the checking itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice<'a> {
    pub topic: Topic,
    pub pid: u32,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// Part of the run was not checked, or not fully. The text is a sentence for the summary.
    Unchecked,
    /// We failed, and so does the run. The text is a sentence that names the cause.
    Failure,
    /// The text is a pattern from the options that matched a function or a thread.
    Matched,
    /// The text is the name that a thread took.
    ThreadName,
    /// The text is the name of a thread that looks real-time and is not checked, a tab, and why it
    /// looks so.
    ThreadLeft,
}
