//! A thread's stack of open scopes, from which follows whether it is being checked.
//!
//! A signal handler may push and pop at any instruction, so a slot is claimed before it is filled.

mod liveness;

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use self::liveness::Anchor;
use crate::arch;
use crate::call::Return;
use crate::context::Context;
use crate::thread::{CHECKING, TRAPPING, untrapped};
use crate::timing::{self, End};
use crate::unwind::Frame;

const CAPACITY: usize = 128;
/// Deeper annotated scopes are only counted, which leaves slots for those that need one.
const ANNOTATED_CAPACITY: usize = CAPACITY - 32;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Role {
    /// Nothing is checked in it, until a context opens. So is the bottom of the stack.
    Suspended = 0,
    /// A context from the entry hooks.
    Annotated,
    /// A context that we found ourselves.
    Detected,
    /// Nothing is checked in it, not even contexts.
    Disabled,
    /// Like `Suspended`, and callbacks that we detect do not count as real-time in it.
    Offline,
    /// A whole thread as a context, under all its other scopes.
    Thread,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Watch {
    /// It ends by its exit hook.
    No = 0,
    /// It may have been left without that, so look at the stack before trusting it.
    Yes,
    /// The function that opened it had returned, so the stack tells nothing.
    Never,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scope {
    pub role: Role,
    /// Zero, or which stopwatch measures it. With one, it is never plainly popped.
    pub stopwatch: u8,
    watch: Watch,
    /// `frame` is the caller of the scope's function, not the function itself.
    by_caller: bool,
    /// Its own function called `setjmp` in it.
    holds_jump: bool,
    /// Which gates may be open while it is on top.
    gates: u16,
    pub frame: Frame,
    /// None for a context that is not checked, as it is still warming up.
    pub context: Option<&'static Context>,
    /// Which call of its context this is, from 1.
    pub call: u64,
    pub returns_through: Option<&'static Return>,
}

impl Scope {
    /// A scope that the function of `frame` opens.
    #[inline(always)]
    pub fn new(role: Role, frame: Frame) -> Self {
        let watch = Watch::No;
        Self {
            role,
            stopwatch: 0,
            watch,
            by_caller: false,
            holds_jump: false,
            gates: 0,
            frame,
            context: None,
            call: 0,
            returns_through: None,
        }
    }

    /// A scope for a function that `caller` calls. If nothing will end it, it is `watched`.
    #[inline]
    pub fn around_call(
        role: Role,
        caller: Frame,
        returns_through: Option<&'static Return>,
        watched: bool,
    ) -> Self {
        let watch = if watched { Watch::Yes } else { Watch::No };
        Self { watch, by_caller: true, returns_through, ..Self::new(role, caller) }
    }

    /// The scope of a whole thread, which no jump or exception leaves.
    pub fn of_thread() -> Self {
        Self { watch: Watch::Never, ..Self::new(Role::Thread, Frame { pc: 0, sp: 0, fp: 0 }) }
    }

    pub fn with_stopwatch(self, stopwatch: u8) -> Self {
        Self { stopwatch, ..self }
    }

    /// Whether it only keeps the inside of a call that was judged from being judged again.
    pub fn is_intercepted_call(&self) -> bool {
        self.role == Role::Suspended && self.by_caller
    }

    #[inline]
    pub fn is_watched(&self) -> bool {
        self.watch == Watch::Yes
    }

    /// A scope that may be gone must not close the gates, or we would never find out.
    #[inline(always)]
    fn gates_above(&self, below: impl FnOnce() -> u16) -> u16 {
        match self.role {
            _ if self.context.is_some() => CHECKING | TRAPPING,
            // Its waits must be seen while it warms up.
            Role::Thread => CHECKING | TRAPPING,
            Role::Disabled => below(),
            _ if self.is_watched() => below(),
            _ => 0,
        }
    }
}

/// Scopes of one role that are not in the stack.
#[derive(Default)]
struct Unlisted {
    /// Open, but too deep to have a slot.
    overflow: Cell<u32>,
    /// Ended by us when their code was left. A program may still call the exit hook for them.
    ended: Cell<u32>,
}

/// All zeros is an empty stack.
#[repr(C)]
pub struct Scopes {
    /// The index of the innermost scope. Slot 0 is never pushed or popped.
    top: Cell<usize>,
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
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.top.get()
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
        let innermost = self.get(self.top.get());
        let disabled = self.disabled.get() > 0 || (self.watching.get() && self.any(Role::Disabled));
        (innermost.context.is_some() && !disabled).then_some(innermost)
    }

    #[inline(always)]
    pub fn push(&self, mut scope: Scope) {
        let below = self.top.get();
        let counted = matches!(scope.role, Role::Annotated | Role::Disabled);
        if below + 1 >= if counted { ANNOTATED_CAPACITY } else { CAPACITY } {
            return self.overflow(scope.role);
        }
        scope.gates = scope.gates_above(|| self.get(below).gates);
        self.top.set(below + 1);
        compiler_fence(SeqCst);
        self.slots[below + 1].set(scope);
        if scope.is_watched() {
            self.watching.set(true);
        }
        if scope.role == Role::Disabled {
            self.disabled.update(|count| count + 1);
            self.permitted.set(0);
        }
        self.open_gates(scope.gates);
    }

    #[cold]
    fn overflow(&self, role: Role) {
        self.unlisted(role).inspect(|unlisted| unlisted.overflow.update(|count| count + 1));
        self.recompute();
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
        let top = self.top.get();
        let scope = self.get(top);
        // One comparison tests both bytes.
        let is_unmeasured = u16::from_le_bytes([scope.role as u8, scope.stopwatch]) == role as u16;
        let plain = is_unmeasured && !scope.is_watched() && top + 1 < ANNOTATED_CAPACITY;
        if plain {
            self.top.set(top - 1);
            if role == Role::Disabled {
                self.disabled.update(|count| count.saturating_sub(1));
                self.permit();
            }
            self.open_gates(self.get(top - 1).gates);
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
        self.top.update(|top| top - 1);
        self.recompute();
        if let Some(thread) = arch::local().thread.get().filter(|_| scope.stopwatch != 0) {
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
        self.trap_ready.get() && self.disabled.get() == 0 && self.get(self.top.get()).gates != 0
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
        self.open_gates(self.get(self.top.get()).gates);
    }

    #[inline(always)]
    fn permit(&self) {
        let trapping = if self.trap_ready.get() && !self.trap_paused.get() { TRAPPING } else { 0 };
        self.permitted.set(if self.disabled.get() == 0 { CHECKING | trapping } else { 0 });
    }

    #[inline(always)]
    fn open_gates(&self, gates: u16) {
        compiler_fence(SeqCst);
        arch::local().gates.set(gates & self.permitted.get());
        compiler_fence(SeqCst);
    }
}
