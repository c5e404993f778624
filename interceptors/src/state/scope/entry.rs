//! One scope.

use crate::state::context::Context;
use crate::state::returns::Return;
use crate::sys::Frame;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
pub(super) enum Watch {
    /// It ends by its exit hook.
    No = 0,
    /// It may have been left without that, so look at the stack before trusting it.
    Yes,
    /// The function that opened it had returned, so the stack tells nothing.
    Never,
}

/// Who has called `setjmp` since a scope opened.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(super) enum JumpTarget {
    None = 0,
    OtherFunction,
    OwnFunction,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scope {
    pub role: Role,
    /// Zero, or which stopwatch measures it. With one, it is never plainly popped.
    pub stopwatch: u8,
    pub(super) watch: Watch,
    /// Scopes that got no slot were opened in it.
    pub(super) overflowed: bool,
    /// Whether calls take the slow path while it is on top, unless checking is disabled.
    pub(super) gate: bool,
    /// `frame` is the caller of the scope's function, not the function itself.
    pub(super) by_caller: bool,
    pub(super) jump_target: JumpTarget,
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
            overflowed: false,
            by_caller: false,
            jump_target: JumpTarget::None,
            gate: false,
            frame,
            context: None,
            call: 0,
            returns_through: None,
        }
    }

    #[inline(always)]
    pub fn of_context(role: Role, frame: Frame, context: &'static Context, call: u64) -> Self {
        Self { context: Some(context), call, ..Self::new(role, frame) }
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
    pub fn of_thread(context: &'static Context, call: u64) -> Self {
        Self {
            watch: Watch::Never,
            ..Self::of_context(Role::Thread, Frame::default(), context, call)
        }
    }

    /// `context` is none for a call that is not checked.
    #[inline(always)]
    pub fn as_call(self, context: Option<&'static Context>, call: u64) -> Self {
        Self { context, call, ..self }
    }

    pub fn with_stopwatch(self, stopwatch: u8) -> Self {
        Self { stopwatch, ..self }
    }

    /// Whether it only keeps the inside of a call that was judged from being judged again.
    pub fn is_intercepted_call(&self) -> bool {
        self.role == Role::Suspended && self.by_caller
    }

    #[inline]
    pub fn returns_by(&self, slot: &Return) -> bool {
        self.returns_through.is_some_and(|own| std::ptr::eq(own, slot))
    }

    #[inline]
    pub fn is_watched(&self) -> bool {
        self.watch == Watch::Yes
    }

    /// Whether it has `role`, and nothing calls for more than a pop to end it.
    #[inline(always)]
    pub(super) fn is_plainly(&self, role: Role) -> bool {
        // These lie side by side, so that one comparison tests them all.
        let bytes = [self.role as u8, self.stopwatch, self.watch as u8, self.overflowed.into()];
        u32::from_le_bytes(bytes) == role as u32
    }

    /// A scope that may be gone must not close the gate, or we would never find out.
    #[inline(always)]
    pub(super) fn gate_above(&self, below: impl FnOnce() -> bool) -> bool {
        match self.role {
            _ if self.context.is_some() => true,
            Role::Disabled => below(),
            _ if self.is_watched() => below(),
            _ => false,
        }
    }
}
