//! A thread's stack of open scopes, from which follows whether it is being checked.
//!
//! A signal handler may push and pop at any instruction, so a slot is claimed before it is filled.

mod entry;
mod liveness;

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use self::entry::{JumpTarget, Watch};
pub use self::entry::{Role, Scope};
use self::liveness::Anchor;
use crate::arch;
use crate::thread::{CHECKING, TRAPPING, untrapped};
use crate::timing::{self, End};

const CAPACITY: usize = 128;
/// Deeper scopes are only counted, which leaves slots to suspend checking in intercepted calls.
const USUAL_CAPACITY: usize = CAPACITY - 32;

/// Scopes of one role that are not in the stack.
#[derive(Default)]
struct Unlisted {
    /// Open, but too deep to have a slot.
    overflow: Cell<u32>,
    /// Ended by us when their code was left. A program may still call the exit hook for them.
    ended: Cell<u32>,
}

/// The index of the innermost scope. Slot 0 is never pushed or popped.
/// It is kept in bytes, which saves the hooks a multiplication.
struct Top(Cell<usize>);

const SLOT_BYTES: usize = size_of::<Scope>();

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
    /// The thread's own, which are closer this way than through its thread pointer.
    gates: Cell<Option<&'static Cell<u16>>>,
    /// Which gates may be open, whatever is on top.
    permitted: Cell<u16>,
    trap_ready: Cell<bool>,
    trap_paused: Cell<bool>,
    /// Disabled scopes that are not watched.
    disabled: Cell<u32>,
    /// Set while any scope may be watched.
    watching: Cell<bool>,
    annotated: Unlisted,
    disables: Unlisted,
    slots: [Cell<Scope>; CAPACITY],
    anchors: [Cell<Anchor>; CAPACITY],
}

impl Scopes {
    /// Called before anything else, on the thread that the stack is for.
    pub fn connect(&self) {
        self.gates.set(Some(&arch::local().gates));
    }

    /// # Safety
    /// `offset` is that of a slot.
    #[inline(always)]
    unsafe fn slot_at(&self, offset: usize) -> &Cell<Scope> {
        // SAFETY: the caller's promise.
        unsafe { &*self.slots.as_ptr().byte_add(offset) }
    }

    #[inline(always)]
    fn innermost(&self) -> Scope {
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
        self.slots[index % CAPACITY].get()
    }

    /// The open scopes with their indices, innermost first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, Scope)> {
        (1..self.top.get() + 1).rev().map(|index| (index, self.get(index)))
    }

    #[inline]
    pub fn position(&self, is_it: impl Fn(&Scope) -> bool) -> Option<usize> {
        self.iter().find(|(_, scope)| is_it(scope)).map(|(index, _)| index)
    }

    #[inline]
    pub fn any(&self, role: Role) -> bool {
        self.position(|scope| scope.role == role).is_some()
    }

    /// The context to blame for what the thread does now, if it is being checked.
    #[inline]
    pub fn checked(&self) -> Option<Scope> {
        let innermost = self.innermost();
        let disabled = self.disabled.get() > 0 || (self.watching.get() && self.any(Role::Disabled));
        (innermost.context.is_some() && !disabled).then_some(innermost)
    }

    #[inline(always)]
    pub fn push(&self, scope: Scope) {
        if !self.try_push(scope.role, || Some(scope)) {
            self.overflow(scope.role);
        }
    }

    /// Whether the innermost scope is a context, or lies in one without suspending it.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.innermost().gates != 0
    }

    /// If a scope of `role` has room, pushes the one that `make` may give. Returns whether it did.
    #[inline(always)]
    pub fn try_push(&self, role: Role, make: impl FnOnce() -> Option<Scope>) -> bool {
        let slot = self.top.0.get() + SLOT_BYTES;
        let capacity = if role == Role::Suspended { CAPACITY } else { USUAL_CAPACITY };
        let Some(mut scope) = (slot < capacity * SLOT_BYTES).then(make).flatten() else {
            return false;
        };
        scope.gates = scope.gates_above(|| self.innermost().gates);
        self.top.0.set(slot);
        compiler_fence(SeqCst);
        // SAFETY: it is below the capacity.
        unsafe { self.slot_at(slot) }.set(scope);
        if scope.is_watched() {
            self.watching.set(true);
        }
        if scope.role == Role::Disabled {
            self.disabled.update(|count| count + 1);
            self.permitted.set(0);
        }
        self.open_gates(scope.gates);
        true
    }

    #[cold]
    fn overflow(&self, role: Role) {
        self.unlisted(role).inspect(|unlisted| unlisted.overflow.update(|count| count + 1));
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
            self.open_gates(0);
            return true;
        }
        let plain = role != Role::Suspended && self.innermost().is_plainly(role);
        if plain {
            // Slot 0 is suspended, so there is one below.
            self.top.0.update(|top| top - SLOT_BYTES);
            if role == Role::Disabled {
                self.disabled.update(|count| count.saturating_sub(1));
                self.permit();
            }
            self.open_gates(self.innermost().gates);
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
        index.map(|index| self.remove(index, End::Returned)).is_some()
            || unlisted.is_some_and(|unlisted| take(&unlisted.ended))
    }

    /// Ends the scope at `index`, and leaves those above it open.
    pub fn remove(&self, index: usize, end: End) {
        let scope = self.get(index);
        for above in index..self.top.get() {
            self.slots[above].set(self.get(above + 1));
            self.anchors[above].set(self.anchors[above + 1].get());
        }
        self.top.set(self.top.get() - 1);
        self.recompute();
        if let Some(thread) = arch::thread().filter(|_| scope.stopwatch != 0) {
            untrapped(|| timing::stop(thread, scope, end));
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
            self.slots[index + 1].set(self.get(index));
            self.anchors[index + 1].set(self.anchors[index].get());
        }
        self.replace(1, scope);
        true
    }

    pub fn replace(&self, index: usize, scope: Scope) {
        self.slots[index].set(scope);
        self.recompute();
    }

    /// Ends the scope at `index` and all above it.
    #[inline]
    pub fn truncate(&self, index: usize) {
        if self.top.get() != index || self.get(index).stopwatch != 0 {
            return self.truncate_slowly(index);
        }
        self.top.set(index - 1);
        self.open_gates(self.get(index - 1).gates);
    }

    #[cold]
    #[inline(never)]
    fn truncate_slowly(&self, index: usize) {
        untrapped(|| {
            for top in (index..=self.top.get()).rev() {
                self.remove(top, if top == index { End::Returned } else { End::Abandoned });
            }
        });
    }

    /// Derives everything from the slots again, after a change that was no plain push or pop.
    #[cold]
    fn recompute(&self) {
        let (mut gates, mut disabled, mut watching) = (0, self.disables.overflow.get(), false);
        for slot in &self.slots[1..=self.top.get()] {
            let scope = slot.get();
            gates = scope.gates_above(|| gates);
            slot.set(Scope { gates, ..scope });
            disabled += u32::from(scope.role == Role::Disabled && !scope.is_watched());
            watching |= scope.is_watched();
        }
        self.disabled.set(disabled);
        self.watching.set(watching);
        self.refresh();
    }

    /// Says whether a trapped system call would be safe on this thread.
    pub fn set_trap_ready(&self, ready: bool) {
        self.trap_ready.set(ready);
        self.refresh();
    }

    /// Whether the program's next system call would be trapped.
    pub fn traps(&self) -> bool {
        self.trap_ready.get() && self.disabled.get() == 0 && self.is_open()
    }

    #[inline]
    pub fn is_trap_paused(&self) -> bool {
        self.trap_paused.get()
    }

    /// Returns the old setting.
    #[inline]
    pub fn pause_trap(&self, paused: bool) -> bool {
        let old = self.trap_paused.replace(paused);
        self.refresh();
        old
    }

    #[inline]
    pub fn refresh(&self) {
        self.permit();
        self.open_gates(self.innermost().gates);
    }

    #[inline(always)]
    fn permit(&self) {
        let trapping = if self.trap_ready.get() && !self.trap_paused.get() { TRAPPING } else { 0 };
        self.permitted.set(if self.disabled.get() == 0 { CHECKING | trapping } else { 0 });
    }

    #[inline(always)]
    fn open_gates(&self, gates: u16) {
        compiler_fence(SeqCst);
        // SAFETY: a stack is connected before it is used.
        unsafe { self.gates.get().unwrap_unchecked() }.set(gates & self.permitted.get());
        compiler_fence(SeqCst);
    }
}
