//! Ends the scopes that an exception, a `longjmp` or a cancellation left without their exit hook.
//!
//! A missing frame alone proves nothing, since a helper may open a scope and return. So when a
//! thread starts to unwind or jump, we note which scopes' frames are on the stack, and watch those.
//! A watched scope whose frame is later gone from the same stack has been left.

use std::ops::ControlFlow::{Break, Continue};

use super::{End, JumpTarget, Role, Scope, Scopes, Watch};
use crate::sys::Start;
use crate::unwind::{self, Function, Step, Unwinder};

/// How to know a watched scope's frame again.
#[derive(Clone, Copy, Default)]
pub(super) struct Anchor {
    function: Function,
    /// The stack pointer and address at which the function's caller goes on.
    caller_sp: usize,
    caller_pc: usize,
    /// The stack pointer of the outermost frame, which tells one coroutine's stack from another's.
    root: usize,
}

#[derive(Clone, Copy, Default)]
struct Search {
    /// The return address of the frame looked for.
    found: Option<usize>,
    /// The stack has frames on both sides of it.
    passed: bool,
    root: usize,
    /// Where that frame is, if it may or may not be in a fragment of the function looked for.
    doubtful: Option<usize>,
    /// The frame before.
    callee: Option<Step>,
}

impl Scopes {
    /// Called when the code at `start` may be about to leave frames without returning from them.
    pub fn watch(&self, unwinder: Unwinder<'_>, start: Start) {
        if self.position(|scope| scope.watch == Watch::No).is_none() {
            return;
        }
        self.prune(unwinder, start, false);
        for (index, scope) in self.iter().filter(|(_, scope)| scope.watch == Watch::No) {
            let Some(anchor) = anchor_of(unwinder, &scope) else { continue };
            let search = search(unwinder, start, &scope, anchor, true);
            let is_own = |address| {
                unwinder.untrapped.privately(|private| {
                    unwind::are_parts_of_one_function(private, address, scope.frame.pc - 1)
                })
            };
            let watch = match search.found.filter(|_| search.doubtful.is_none_or(is_own)) {
                Some(_) => Watch::Yes,
                None if scope.by_caller => Watch::Yes,
                None if search.passed => Watch::Never,
                None => continue,
            };
            let caller_pc = search.found.unwrap_or(anchor.caller_pc);
            self.anchors[index].set(Anchor { caller_pc, root: search.root, ..anchor });
            self.slots[index].0.set(Scope { watch, ..scope });
        }
        self.recompute();
    }

    /// Ends the watched scopes that the code at `start` is no longer in. An exit hook is `leaving`:
    /// it may be a tail call, made when the scope's frame has just gone.
    #[inline]
    pub fn prune(&self, unwinder: Unwinder<'_>, start: Start, leaving: bool) {
        if self.watching.get() {
            self.prune_watched(unwinder, start, leaving);
        }
    }

    #[cold]
    fn prune_watched(&self, unwinder: Unwinder<'_>, start: Start, leaving: bool) {
        for (index, scope) in self.iter().filter(|(_, scope)| scope.is_watched()) {
            // A fiber has returned from the call on another thread.
            if scope.returns_through.is_some_and(|slot| slot.is_free()) {
                self.abandon(index);
                continue;
            }
            let anchor = if scope.by_caller && scope.returns_through.is_none() {
                Anchor { caller_sp: scope.frame.sp, caller_pc: scope.frame.pc, ..Anchor::default() }
            } else {
                self.anchors[index].get()
            };
            let is_tail_call =
                leaving && (start.frame.sp, start.frame.pc) == (anchor.caller_sp, anchor.caller_pc);
            // The function was entered again, so the frame that we would find is the new one.
            // Its frame pointer tells nothing, as that register may hold any value.
            let superseded = self.iter().any(|(other, Scope { frame, .. })| {
                other > index && (frame.sp, frame.pc) == (scope.frame.sp, scope.frame.pc)
            });
            let search = search(unwinder, start, &scope, anchor, false);
            if !superseded && (is_tail_call || search.found == Some(anchor.caller_pc)) {
                return;
            }
            if superseded || search.root == anchor.root {
                if let Some(slot) = scope.returns_through {
                    slot.release();
                }
                self.abandon(index);
            } else if scope.by_caller
                && (scope.role == Role::Suspended || scope.returns_through.is_none())
            {
                // In doubt, check: a second report is better than none.
                self.abandon(index);
            }
        }
        self.recompute();
    }

    /// Called by `setjmp` from the frame at `sp`.
    pub fn mark_jump_target(&self, sp: usize) {
        for (index, scope) in self.iter() {
            let caller = if scope.frame.sp == sp {
                JumpTarget::OwnFunction
            } else {
                JumpTarget::OtherFunction
            };
            self.slots[index].0.set(Scope { jump_target: caller.max(scope.jump_target), ..scope });
        }
    }

    /// Ends the scopes that opened after the `setjmp` to which the frame at `sp` now goes back.
    /// Watching would not tell of that frame's own, nor of frames without unwind data.
    pub fn jump_within(&self, sp: usize) {
        for (index, scope) in self.iter().filter(|(_, scope)| !scope.by_caller) {
            let is_hooks = matches!(scope.role, Role::Annotated | Role::Disabled);
            let is_left = match scope.jump_target {
                JumpTarget::None if is_hooks => scope.frame.sp <= sp,
                JumpTarget::OwnFunction => false,
                // It may be a coroutine's, which a later jump resumes.
                _ => scope.frame.sp == sp,
            };
            if is_left {
                self.abandon(index);
            }
        }
    }

    fn abandon(&self, index: usize) {
        // Those without a slot were inside this one.
        for unlisted in [&self.annotated, &self.disables] {
            unlisted.ended.update(|count| count.saturating_add(unlisted.overflow.take()));
        }
        if let Some(unlisted) = self.unlisted(self.get(index).role) {
            unlisted.ended.update(|count| count.saturating_add(1));
        }
        self.remove(index, End::Abandoned);
    }
}

fn anchor_of(unwinder: Unwinder<'_>, scope: &Scope) -> Option<Anchor> {
    if scope.by_caller {
        return Some(Anchor {
            caller_sp: scope.frame.sp,
            caller_pc: scope.frame.pc,
            ..Anchor::default()
        });
    }
    let (function, caller_sp) = unwinder.describe(scope.frame)?;
    Some(Anchor { function, caller_sp, ..Anchor::default() })
}

/// Looks for the frame that `anchor` describes. Unless `to_the_root`, stops at a match.
fn search(
    unwinder: Unwinder<'_>,
    start: Start,
    scope: &Scope,
    anchor: Anchor,
    to_the_root: bool,
) -> Search {
    unwinder.fold(start, Search::default(), |search, step| {
        if let Some(callee) = search.callee {
            search.passed |= (callee.frame.sp..=step.frame.sp).contains(&anchor.caller_sp);
            if step.frame.sp == anchor.caller_sp
                && (scope.by_caller || callee.function.may_be(anchor.function))
            {
                search.found = Some(step.frame.pc);
                search.doubtful = (!scope.by_caller && callee.function != anchor.function)
                    .then_some(callee.address);
            }
        }
        search.callee = Some(step);
        search.root = step.frame.sp;
        if !to_the_root && search.found == Some(anchor.caller_pc) {
            Break(())
        } else {
            Continue(())
        }
    })
}
