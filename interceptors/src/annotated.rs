//! Opening an annotated context, which programs do millions of times a second.
//!
//! A thread remembers the functions that it entered lately, each with a call counter that no other
//! thread writes. Entering one of them again takes no call and no atomic instruction.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};

use rtsan_core::hash::mix;
use rtsan_core::record;

use crate::context::{Block, Context};
use crate::index::{ByAddress, Index};
use crate::private::privately;
use crate::scope::{Role, Scope};
use crate::thread::Thread;
use crate::unwind::Frame;
use crate::{modules, process, timing};

/// All zeros is an empty one.
pub struct Recent([Entered; 64]);

#[repr(align(32))]
struct Entered {
    /// Stands for the return address of the entry hook. The rest is set if this is not zero.
    key: Cell<usize>,
    context: Cell<Option<&'static Context>>,
    calls: Cell<Option<&'static AtomicU64>>,
}

impl Recent {
    #[inline(always)]
    fn slot(&self, return_address: usize) -> &Entered {
        &self.0[(return_address >> 4) % self.0.len()]
    }

    /// A forked child must not count in its parent's counters.
    pub fn clear(&self) {
        self.0.iter().for_each(|entered| entered.key.set(0));
    }
}

/// Returns false, having done nothing, if this needs [`enter`].
#[inline(always)]
pub fn enter_again(thread: &Thread, frame: Frame) -> bool {
    let entered = thread.recent.slot(frame.pc);
    let scope = || {
        // SAFETY: both are set before the key is, and never unset.
        let (context, calls) =
            unsafe { entered.context.get().zip(entered.calls.get()).unwrap_unchecked() };
        let count = calls.load(Relaxed).wrapping_add(1);
        calls.store(count, Relaxed);
        Scope::of_context(Role::Annotated, frame, context, count)
    };
    if entered.key.get() != modules::address_key(frame.pc) {
        return false;
    }
    // The usual case has a copy of its own, in which the slot is constant.
    if thread.scopes.is_empty() {
        thread.scopes.try_push(Role::Annotated, || thread.burn_fuel().then(scope))
    } else {
        less_likely();
        thread.scopes.try_push(Role::Annotated, || thread.take_fuel().then(scope))
    }
}

#[cold]
#[inline]
fn less_likely() {}

/// Opens the context of the function that called the entry hook from `frame`.
pub fn enter(thread: &Thread, frame: Frame) {
    static BY_ADDRESS: ByAddress<Context> = ByAddress::new();
    let key = modules::address_key(frame.pc);
    let hash = mix(0, frame.pc as u64);
    let context = BY_ADDRESS.get(hash).unwrap_or_else(|| {
        privately(|| {
            BY_ADDRESS
                .insert(hash, Context::detected(record::Context::ANNOTATED, b"", frame.pc - 1))
        })
    });
    context.begin(thread, || Scope::new(Role::Annotated, frame), || Block::UNKNOWN);

    let entered = thread.recent.slot(frame.pc);
    if entered.key.get() != key
        && context.is_warm()
        && !timing::is_on()
        && let Some(calls) = own_counter(thread, context)
    {
        entered.key.set(0);
        compiler_fence(SeqCst);
        entered.context.set(Some(context));
        entered.calls.set(Some(calls));
        compiler_fence(SeqCst);
        entered.key.set(key);
    }
}

/// The context's own counter if this thread ran it first. Otherwise that of an equal record, which
/// the reader merges. Those belong to the thread's block, so there are as few as there are blocks.
fn own_counter(thread: &Thread, context: &'static Context) -> Option<&'static AtomicU64> {
    static TWINS: Index<AtomicU64> = Index::new();
    context.counter_of(thread).or_else(|| {
        let block = mix(thread.private_stack() as u64, process::generation().into());
        let hash = mix(context.identity, block);
        TWINS.get(hash).or_else(|| privately(|| Some(TWINS.insert(hash, context.twin_counter()?))))
    })
}
