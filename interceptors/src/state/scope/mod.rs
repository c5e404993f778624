//! A thread's stack of open scopes, from which follows whether it is being checked.
//!
//! A signal handler may push and pop at any instruction, so a slot is claimed before it is filled.

mod entry;
mod liveness;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use self::entry::{JumpTarget, Watch};
pub use self::entry::{Role, Scope};
use self::liveness::Anchor;
use super::returns::Return;
use crate::sys::Frame;
use crate::unwind::Callers;

const CAPACITY: usize = 128;
/// Deeper scopes are only counted, which leaves slots to suspend checking in intercepted calls.
const USUAL_CAPACITY: usize = CAPACITY - 32;

/// How a scope ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Returned,
    /// By an exception or a jump, we don't know when.
    Abandoned,
}

/// Scopes of one role that are not in the stack.
#[derive(Default)]
struct Unlisted {
    /// Open, but too deep to have a slot.
    overflow: Cell<u32>,
    /// Ended by us when their code was left. A program may still call the exit hook for them.
    ended: Cell<u32>,
}

/// The index of the innermost scope. Slot 0 is never pushed or popped.
/// It is kept in bytes, which saves the hooks a shift.
struct Top(Cell<usize>);

/// Its size is a power of two, so that an index is a shift away from an offset.
#[repr(align(64))]
struct Slot(Cell<Scope>);

const SLOT_BYTES: usize = size_of::<Slot>();

impl Top {
    #[inline(always)]
    fn get(&self) -> usize {
        self.0.get() / SLOT_BYTES
    }

    fn set(&self, index: usize) {
        self.0.set(index % CAPACITY * SLOT_BYTES);
    }
}

/// All zeros is an empty stack, once it is [connected](Self::connect).
#[repr(C)]
pub struct Scopes {
    top: Top,
    /// The byte that the stubs test, which is closer this way than through the thread pointer.
    gate: Cell<Option<&'static Cell<bool>>>,
    /// Whether the gate may be open, whatever is on top.
    permitted: Cell<bool>,
    /// For each way to end, a bit for each stopwatch whose scope has ended so.
    ended: [Cell<u32>; 2],
    /// Disabled scopes that are not watched.
    disabled: Cell<u32>,
    /// Set while any scope may be watched.
    watching: Cell<bool>,
    annotated: Unlisted,
    disables: Unlisted,
    slots: [Slot; CAPACITY],
    anchors: [Cell<Anchor>; CAPACITY],
}

impl Scopes {
    /// Called before anything else, with the thread's own `checking` byte.
    pub fn connect(&self, gate: &'static Cell<bool>) {
        self.gate.set(Some(gate));
        self.permitted.set(true);
    }

    /// # Safety
    /// `offset` is that of a slot.
    #[inline(always)]
    unsafe fn slot_at(&self, offset: usize) -> &Cell<Scope> {
        // SAFETY: the caller's promise.
        unsafe { &(*self.slots.as_ptr().byte_add(offset)).0 }
    }

    #[inline(always)]
    pub fn innermost(&self) -> Scope {
        // SAFETY: the top is always a slot.
        unsafe { self.slot_at(self.top.0.get()) }.get()
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.top.get()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.top.0.get() == 0
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Scope {
        self.slots[index % CAPACITY].0.get()
    }

    /// The open scopes with their indices, innermost first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, Scope)> {
        (1..self.top.get() + 1).rev().map(|index| (index, self.get(index)))
    }

    #[inline(always)]
    pub fn position(&self, is_it: impl Fn(&Scope) -> bool) -> Option<usize> {
        self.iter().find(|(_, scope)| is_it(scope)).map(|(index, _)| index)
    }

    #[inline]
    pub fn any(&self, role: Role) -> bool {
        self.position(|scope| scope.role == role).is_some()
    }

    #[inline]
    pub fn is_disabled(&self) -> bool {
        self.disabled.get() > 0 || (self.watching.get() && self.any(Role::Disabled))
    }

    #[inline(always)]
    pub fn push(&self, scope: Scope) {
        if !self.try_push(scope.role, || scope) {
            self.overflow(scope.role);
        }
    }

    /// If a scope of `role` has room, pushes the one that `make` gives. Returns whether it did.
    #[inline(always)]
    pub fn try_push(&self, role: Role, make: impl FnOnce() -> Scope) -> bool {
        let slot = self.top.0.get() + SLOT_BYTES;
        let capacity = if role == Role::Suspended { CAPACITY } else { USUAL_CAPACITY };
        let Some(mut scope) = (slot < capacity * SLOT_BYTES).then(make) else { return false };
        scope.gate = scope.gate_above(|| self.innermost().gate);
        self.top.0.set(slot);
        compiler_fence(SeqCst);
        // SAFETY: it is below the capacity.
        unsafe { self.slot_at(slot) }.set(scope);
        if scope.is_watched() {
            self.watching.set(true);
        }
        if scope.role == Role::Disabled {
            self.disabled.update(|count| count + 1);
            self.permitted.set(false);
        }
        self.set_gate(scope.gate);
        true
    }

    #[cold]
    fn overflow(&self, role: Role) {
        if let Some(unlisted) = self.unlisted(role) {
            unlisted.overflow.update(|count| count + 1);
        }
        self.replace(self.top.get(), Scope { overflowed: true, ..self.innermost() });
    }

    #[inline(always)]
    fn unlisted(&self, role: Role) -> Option<&Unlisted> {
        match role {
            Role::Annotated => Some(&self.annotated),
            Role::Disabled => Some(&self.disables),
            _ => None,
        }
    }

    /// Pops the innermost scope if it plainly is the one that an exit hook for `role` ends.
    #[inline(always)]
    pub fn pop(&self, role: Role) -> bool {
        // The usual case, in which all is constant.
        if role == Role::Annotated && self.top.0.get() == SLOT_BYTES && self.get(1).is_plainly(role)
        {
            self.top.0.set(0);
            self.set_gate(false);
            return true;
        }
        let plain = role != Role::Suspended && self.innermost().is_plainly(role);
        if plain {
            // Slot 0 is suspended, so there is one below.
            self.top.0.update(|top| top - SLOT_BYTES);
            if role == Role::Disabled {
                self.disabled.update(|count| count.saturating_sub(1));
                self.permitted.set(self.disabled.get() == 0);
            }
            self.set_gate(self.innermost().gate);
        }
        plain
    }

    /// Ends the innermost scope of `role`, wherever it is. Returns false if there is none to end.
    pub fn remove_innermost(&self, role: Role) -> bool {
        let take = |count: &Cell<u32>| count.replace(count.get().saturating_sub(1)) > 0;
        let unlisted = self.unlisted(role);
        if unlisted.is_some_and(|unlisted| take(&unlisted.overflow)) {
            self.recompute();
            return true;
        }
        let index = self.position(|scope| scope.role == role);
        if let Some(index) = index {
            self.remove(index, End::Returned);
        }
        index.is_some() || unlisted.is_some_and(|unlisted| take(&unlisted.ended))
    }

    /// Ends the scope at `index`, and leaves those above it open.
    pub fn remove(&self, index: usize, end: End) {
        let scope = self.get(index);
        for above in index..self.top.get() {
            self.slots[above].0.set(self.get(above + 1));
            self.anchors[above].set(self.anchors[above + 1].get());
        }
        self.top.set(self.top.get() - 1);
        self.recompute();
        if let Some(stopwatch) = scope.stopwatch.checked_sub(1) {
            self.ended[end as usize].update(|ended| ended | 1 << stopwatch);
        }
    }

    /// A stopwatch whose scope has ended since the last time, innermost first, and how it ended.
    pub fn take_ended(&self) -> Option<(u8, End)> {
        let [returned, abandoned] = &self.ended;
        let stopwatch = (returned.get() | abandoned.get()).checked_ilog2()?;
        let end = if returned.get() & 1 << stopwatch == 0 { End::Abandoned } else { End::Returned };
        self.ended[end as usize].update(|ended| ended & !(1 << stopwatch));
        Some((stopwatch as u8 + 1, end))
    }

    /// Ends the scope that still refers to `slot`, whose call has returned on another thread.
    #[inline]
    pub fn forget(&self, slot: &Return) {
        if let Some(index) = self.position(|scope| scope.returns_by(slot)) {
            self.remove(index, End::Abandoned);
        }
    }

    /// Opens a scope under all the others. Returns whether there was room.
    pub fn insert_outermost(&self, scope: Scope) -> bool {
        let top = self.top.get();
        if top + 1 >= CAPACITY {
            return false;
        }
        self.top.set(top + 1);
        compiler_fence(SeqCst);
        for index in (1..=top).rev() {
            self.slots[index + 1].0.set(self.get(index));
            self.anchors[index + 1].set(self.anchors[index].get());
        }
        self.replace(1, scope);
        true
    }

    pub fn replace(&self, index: usize, scope: Scope) {
        self.slots[index].0.set(scope);
        self.recompute();
    }

    /// Ends the scope at `index` if it is the innermost and is not timed. Returns whether it did.
    #[inline(always)]
    pub fn pop_at(&self, index: usize) -> bool {
        let is_plain = self.top.get() == index && self.get(index).stopwatch == 0;
        if is_plain {
            self.top.set(index - 1);
            self.set_gate(self.get(index - 1).gate);
        }
        is_plain
    }

    /// Ends the scope at `index`, and all that were left open above it.
    pub fn truncate(&self, index: usize) {
        for top in (index..=self.top.get()).rev() {
            self.remove(top, if top == index { End::Returned } else { End::Abandoned });
        }
    }

    /// Derives everything from the slots again, after a change that was no plain push or pop.
    #[cold]
    fn recompute(&self) {
        let (mut gate, mut disabled, mut watching) = (false, self.disables.overflow.get(), false);
        for Slot(slot) in &self.slots[1..=self.top.get()] {
            let scope = slot.get();
            gate = scope.gate_above(|| gate);
            slot.set(Scope { gate, ..scope });
            disabled += u32::from(scope.role == Role::Disabled && !scope.is_watched());
            watching |= scope.is_watched();
        }
        self.disabled.set(disabled);
        self.watching.set(watching);
        self.permitted.set(disabled == 0);
        self.set_gate(gate);
    }

    #[inline(always)]
    fn set_gate(&self, is_open: bool) {
        compiler_fence(SeqCst);
        // SAFETY: a stack is connected before it is used.
        unsafe { self.gate.get().unwrap_unchecked() }.set(is_open & self.permitted.get());
        compiler_fence(SeqCst);
    }
}

impl Callers for Scopes {
    fn caller_at(&self, sp: usize) -> Option<Frame> {
        let calls = self.iter().filter(|(_, scope)| scope.returns_through.is_some());
        calls.map(|(_, scope)| scope.frame).find(|caller| caller.sp == sp)
    }
}
