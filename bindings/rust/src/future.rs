//! Puts each poll of a future in a scope, since a task may change threads between polls.

use core::pin::Pin;
use core::task::{Context, Poll};

use crate::{DisabledScope, NonblockingScope};

pub struct EachPoll<F, const NONBLOCKING: bool>(F);

/// The scope is a real-time context if `NONBLOCKING`, and otherwise a disabled one.
#[inline(always)]
pub fn each_poll<const NONBLOCKING: bool, F: Future>(future: F) -> EachPoll<F, NONBLOCKING> {
    EachPoll(future)
}

impl<F: Future, const NONBLOCKING: bool> Future for EachPoll<F, NONBLOCKING> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: the field is private, and nothing moves it out.
        let future = unsafe { self.map_unchecked_mut(|this| &mut this.0) };
        if NONBLOCKING {
            let _scope = NonblockingScope::enter();
            future.poll(context)
        } else {
            let _scope = DisabledScope::enter();
            future.poll(context)
        }
    }
}
