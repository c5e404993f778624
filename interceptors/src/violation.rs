//! Judges what a thread did, and records it: a new stack in the channel, a known one by a count.

use std::borrow::Cow;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use rtsan_core::channel::EntryId;
use rtsan_core::hash::{mix, mix_bytes};
use rtsan_core::kind::Kind;
use rtsan_core::record::{Event, Location, MAX_FRAMES, Record, Verdict, Violation};

use crate::index::{ByAddress, Index};
use crate::private::privately;
use crate::realtime::threads;
use crate::runtime::{self, Runtime};
use crate::scope::{Role, Scope};
use crate::thread::Thread;
use crate::unwind::{self, Start};
use crate::{arena, capture, ending, modules, process, reporter, timing};

pub struct Cause<'a> {
    pub event: Event,
    pub kind: Kind,
    pub function: &'a [u8],
    /// As in a [`Violation`].
    pub system_call: &'a str,
    /// An address to show as the innermost frame.
    pub interceptor: Option<usize>,
}

/// A stack that is in the channel.
pub struct Known {
    pub id: EntryId,
    pub counters: &'static [AtomicU64; Violation::COUNTERS],
    /// The call in which it last occurred, for each of a few threads that may take turns.
    latest_calls: [AtomicU64; 4],
    /// The one that this process found before.
    earlier: AtomicPtr<Known>,
    /// While it is [held](Verdict::Held), the one that its thread held before.
    pub held_before: AtomicPtr<Known>,
}

impl Known {
    #[inline]
    pub fn verdict(&self) -> Verdict {
        Verdict::from_repr(self.counters[Violation::VERDICT].load(Acquire))
            .unwrap_or(Verdict::Reported)
    }
}

static BY_ADDRESSES: ByAddress<Known> = ByAddress::new();
/// By a hash that outlasts the unloading of a module.
static STACKS: Index<Known> = Index::new();
static NEWEST: AtomicPtr<Known> = AtomicPtr::new(std::ptr::null_mut());

/// The list that starts at `first` and goes on by the link that `next` picks.
pub fn listed(
    first: &AtomicPtr<Known>,
    next: fn(&Known) -> &AtomicPtr<Known>,
) -> impl Iterator<Item = &'static Known> + use<> {
    // SAFETY: a list holds only entries that the arena keeps for good.
    let follow = |link: &AtomicPtr<Known>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(first), move |known| follow(next(known)))
}

/// Every stack that this process knows, the newest first.
pub fn all() -> impl Iterator<Item = &'static Known> {
    listed(&NEWEST, |known| &known.earlier)
}

/// Whether `rtsan-run`, which works in order, has yet to print one of our reports.
pub fn any_is_unprinted() -> bool {
    let is_printable = |verdict: &Verdict| matches!(verdict, Verdict::Pending | Verdict::Reported);
    all().map(Known::verdict).find(is_printable) == Some(Verdict::Pending)
}

/// The one policy: whether `cause` is a violation here. Returns whether the thread was being
/// checked at all.
#[inline]
pub fn check(thread: &Thread, cause: &Cause<'_>, start: Start) -> bool {
    thread.scopes.prune(thread, start, false);
    let (Some(scope), Some(runtime)) = (thread.scopes.checked(), runtime::get()) else {
        return threads::are_checked() && threads::warm_up::hold(thread, cause, start);
    };
    if threads::is_not_its_own(thread, &scope, start) {
        return false;
    }
    if matches!(cause.kind, Kind::Io | Kind::Syscall) {
        timing::enters_kernel(thread);
    }
    if runtime.options.policy.fails(cause.kind, thread.scopes.any(Role::Annotated)) {
        record(thread, cause, start, Some(scope));
    } else if cause.kind == Kind::Wake {
        scope.context.inspect(|context| context.count_wake());
    }
    true
}

/// Records a violation in the context of `scope`, and reports or halts if that is up to us.
pub fn record(thread: &Thread, cause: &Cause<'_>, start: Start, scope: Option<Scope>) {
    let Some(runtime) = runtime::get() else { return };
    let captured = !thread.capture.get().is_null();
    if runtime.channel().time_is_up() && !captured {
        return;
    }
    let Some((known, is_first)) = count(runtime, thread, cause, start, scope, None) else {
        return ending::drop_violation(runtime, cause);
    };
    runtime.channel().ring();
    let act = || act_on_verdict(runtime, thread, cause, known, is_first);
    if is_first { ending::delaying_exit(act) } else { act() }
}

#[inline]
fn act_on_verdict(
    runtime: &Runtime,
    thread: &Thread,
    cause: &Cause<'_>,
    known: &Known,
    is_first: bool,
) {
    let captured = !thread.capture.get().is_null();
    let halts = runtime.halts && cause.event != Event::Unbalanced;
    if reporter::settle(runtime, known, captured || halts, captured, is_first) != Verdict::Reported
    {
        return;
    }
    if captured {
        return capture::add(thread, known, cause);
    }
    ending::after_report(runtime, halts);
}

/// Counts one more occurrence of a stack, and tells whether it is the only one. With a `holder`, the
/// stack is [held](Verdict::Held), and shared with no other holder. None if there is no room.
#[inline]
pub fn count(
    runtime: &'static Runtime,
    thread: &Thread,
    cause: &Cause<'_>,
    start: Start,
    scope: Option<Scope>,
    holder: Option<u64>,
) -> Option<(&'static Known, bool)> {
    let captured = !thread.capture.get().is_null();
    let context = scope.and_then(|scope| scope.context).map_or(0, |context| context.identity);
    let tags = u64::from(captured) | (cause.event as u64) << 8 | (cause.kind as u64) << 16;
    let seed = mix_bytes(mix(context ^ holder.unwrap_or(0), tags), cause.function);
    let seed = mix_bytes(seed, cause.system_call.as_bytes());
    let verdict = if holder.is_some() { Verdict::Held } else { Verdict::Pending };

    let (hash, _) = unwind::fold(thread, start, (seed, 0), |(hash, depth), step| {
        (*hash, *depth) = (mix(*hash, step.address as u64), *depth + 1);
        if *depth < MAX_FRAMES { Continue(()) } else { Break(()) }
    });
    let add = || {
        let known = find_or_append(runtime, thread, cause, start, scope, seed, verdict)?;
        Some(BY_ADDRESSES.insert(hash, known))
    };
    let known = BY_ADDRESSES.get(hash).or_else(|| privately(add))?;

    let is_first = known.counters[Violation::COUNT].fetch_add(1, Relaxed) == 0;
    let call = scope.map_or(0, |scope| scope.call);
    let (latest, this_call) = (
        &known.latest_calls[thread.id.get() as usize % 4],
        mix(thread.id.get().into(), call << 32),
    );
    if latest.load(Relaxed) != this_call {
        latest.store(this_call, Relaxed);
        known.counters[Violation::LAST_CALL].fetch_max(call, Relaxed);
        known.counters[Violation::CALLS].fetch_add(1, Relaxed);
    }
    Some((known, is_first))
}

#[cold]
fn find_or_append(
    runtime: &'static Runtime,
    thread: &Thread,
    cause: &Cause<'_>,
    start: Start,
    scope: Option<Scope>,
    seed: u64,
    verdict: Verdict,
) -> Option<&'static Known> {
    let mut frames = [Location::default(); MAX_FRAMES];
    let (frames, hash, signal_frame) = locate_stack(thread, cause.interceptor, start, &mut frames);
    let hash = mix(seed, hash);
    if let Some(known) = STACKS.get(hash) {
        return Some(known);
    }
    let name = process::ThreadName::current();
    let violation = Violation {
        event: cause.event,
        kind: cause.kind,
        function: cause.function,
        system_call: cause.system_call,
        process: runtime.process_entry()?,
        pid: process::id(),
        thread_id: process::thread_id(),
        thread_name: name.bytes(),
        context: scope.and_then(|scope| scope.context?.id),
        time_ns: timing::now(),
        captured: !thread.capture.get().is_null(),
        frames: Cow::Borrowed(frames),
        signal_frame,
    };
    let mut counters = [0; Violation::COUNTERS];
    counters[Violation::VERDICT] = verdict as u64;
    let entry = runtime.append(&Record::Violation(violation), counters.into_iter())?;
    let known = arena::keep(Known {
        id: entry.id,
        counters: entry.counters.first_chunk()?,
        latest_calls: Default::default(),
        earlier: AtomicPtr::default(),
        held_before: AtomicPtr::default(),
    })?;
    known.earlier.store(NEWEST.swap(std::ptr::from_ref(known).cast_mut(), AcqRel), Release);
    Some(STACKS.insert(hash, known))
}

/// Fills `buffer` with the frames to show. Also returns a hash of them that does not depend on
/// where modules are loaded, and the index of the innermost signal frame. Must run privately.
pub fn locate_stack<'a>(
    thread: &Thread,
    interceptor: Option<usize>,
    start: Start,
    buffer: &'a mut [Location; MAX_FRAMES],
) -> (&'a [Location], u64, Option<usize>) {
    let (mut depth, mut hash, mut signal_frame) = (0, 0, None);
    let mut add = |address| {
        signal_frame = signal_frame.or(unwind::is_signal_frame(address).then_some(depth));
        let (location, place) = modules::locate(address);
        (buffer[depth], hash, depth) = (location, mix(hash, place), depth + 1);
        if depth < MAX_FRAMES { Continue(()) } else { Break(()) }
    };
    let _ = interceptor.map(&mut add);
    unwind::trace(thread, start, add);
    (&buffer[..depth], hash, signal_frame)
}
