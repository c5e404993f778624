//! The one policy: whether what a thread does is a violation, and who gets it if it is.

use rtsan_core::kind::{Kind, Policy};
use rtsan_core::record::{self, Event, Verdict};

use super::stacks::{self, Cause, Recipient};
use super::{capture, ending, held, reporter};
use crate::state::runtime;
use crate::state::scope::{Role, Scope, Scopes};
use crate::state::thread::Thread;
use crate::sys::Untrapped;

#[derive(Clone, Copy)]
enum Ruling {
    Unchecked,
    /// It is in the context of the scope at this index, and does not fail.
    Allowed(usize),
    Violation(usize),
}

#[inline(always)]
fn rule(policy: Policy, scopes: &Scopes, kind: Kind) -> Ruling {
    let index = match kind {
        // A function that was judged as a call still makes the page faults of its context.
        Kind::PageFault | Kind::Denormal => {
            scopes.position(|it| !it.is_intercepted_call()).unwrap_or(0)
        }
        _ => scopes.depth(),
    };
    if scopes.get(index).context.is_none() || scopes.is_disabled() {
        Ruling::Unchecked
    } else if policy.fails(kind, false) || (policy.fails(kind, true) && scopes.any(Role::Annotated))
    {
        Ruling::Violation(index)
    } else {
        Ruling::Allowed(index)
    }
}

/// Judges what the thread does now. Returns whether it was being checked at all.
#[inline(never)]
pub fn check(untrapped: &Untrapped, thread: &Thread, cause: &Cause<'_>) -> bool {
    let Some(runtime) = runtime::get() else { return false };
    thread.scopes.prune(thread.unwinder(untrapped), cause.start, false);
    match rule(runtime.options.policy, &thread.scopes, cause.kind) {
        Ruling::Unchecked => return false,
        Ruling::Violation(index) => {
            report(untrapped, thread, cause, Some(thread.scopes.get(index)))
        }
        Ruling::Allowed(index) => {
            if let Some(context) =
                thread.scopes.get(index).context.filter(|_| cause.kind == Kind::Wake)
            {
                context.add(record::Context::WAKES, 1);
            }
        }
    }
    true
}

/// Records a violation in the context of `scope`, and prints it or halts if that is up to us. It
/// is also for what needs no [`check`]: a call that has already ended too late, or a misused hook.
#[inline(always)]
pub fn report(untrapped: &Untrapped, thread: &Thread, cause: &Cause<'_>, scope: Option<Scope>) {
    let (Some(runtime), is_captured) = (runtime::get(), capture::is_on()) else { return };
    if !is_captured && runtime.channel().is_some_and(|channel| channel.time_is_up()) {
        return;
    }
    if let Some(scope) = scope.filter(|scope| scope.role == Role::Thread && !is_captured) {
        return held::hold(untrapped, thread, cause, scope.context);
    }
    let halts = runtime.halts && cause.event != Event::Unbalanced;
    let recipient = if is_captured { Recipient::Capture } else { Recipient::User };
    let context = scope.and_then(|scope| scope.context);
    let Some(stack) = stacks::find(untrapped, thread, cause, context, recipient) else {
        return ending::drop_violation(untrapped, runtime, halts);
    };
    let is_first = stack.count(thread.id(), scope.map_or(0, |scope| scope.call), 1);
    if !is_captured {
        return ending::publish(untrapped, runtime, stack, is_first, halts);
    }
    if reporter::await_capture(untrapped, runtime, stack) == Verdict::Reported {
        untrapped.privately(|private| capture::add(private, stack, cause));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::context::NAMELESS;
    use crate::sys::Frame;

    /// The role of the scope that `kind` violates under these scopes, outermost first.
    fn blamed(policy: Policy, open: &[Scope], kind: Kind) -> Option<Role> {
        // SAFETY: all zeros is an empty stack.
        let scopes = Box::new(unsafe { std::mem::zeroed::<Scopes>() });
        scopes.connect(Box::leak(Box::default()));
        open.iter().for_each(|&scope| scopes.push(scope));
        match rule(policy, &scopes, kind) {
            Ruling::Violation(index) => Some(scopes.get(index).role),
            Ruling::Allowed(_) | Ruling::Unchecked => None,
        }
    }

    fn context(role: Role) -> Scope {
        Scope::of_context(role, Frame::default(), &NAMELESS, 1)
    }

    #[test]
    fn the_innermost_context_is_blamed_unless_anything_disables_checking() {
        let [thread, detected] = [Role::Thread, Role::Detected].map(context);
        let [disabled, offline, warming] = [Role::Disabled, Role::Offline, Role::Detected]
            .map(|role| Scope::new(role, Frame::default()));
        let blamed = |open: &[Scope]| blamed(Policy::default(), open, Kind::Alloc);
        assert_eq!(blamed(&[thread]), Some(Role::Thread));
        assert_eq!(blamed(&[thread, detected]), Some(Role::Detected));
        for unchecked in [&[][..], &[disabled, detected], &[thread, offline], &[thread, warming]] {
            assert_eq!(blamed(unchecked), None);
        }
    }

    #[test]
    fn a_wake_fails_only_under_an_annotation() {
        let [annotated, detected] = [Role::Annotated, Role::Detected].map(context);
        assert_eq!(blamed(Policy::default(), &[detected], Kind::Wake), None);
        let both = [annotated, detected];
        assert_eq!(blamed(Policy::default(), &both, Kind::Wake), Some(Role::Detected));
    }

    #[test]
    fn only_a_page_fault_counts_inside_a_call_that_was_judged() {
        let mut policy = Policy::default();
        policy.deny(Kind::PageFault);
        let call = Scope::around_call(Role::Suspended, Frame::default(), None, false);
        let open = [context(Role::Annotated), call];
        assert_eq!(blamed(policy, &open, Kind::Alloc), None);
        assert_eq!(blamed(policy, &open, Kind::PageFault), Some(Role::Annotated));
        assert_eq!(blamed(Policy::default(), &open, Kind::PageFault), None);
    }
}
