//! Finds where on a stack the real-time context begins.

use std::sync::Arc;

use crate::finding::{Finding, Frame};
use crate::pattern::thunk_target;
use crate::record::{self, Event};

impl Frame {
    fn is_named(&self, name: &str) -> bool {
        self.function.as_deref().is_some_and(|own| own == name || thunk_target(own) == Some(name))
    }
}

impl Finding {
    /// The frames from the caller of the intercepted function out to the context's own function,
    /// as far as the stack shows where that is.
    pub fn frames_in_context(&self) -> &[Arc<Frame>] {
        let frames = self.stack.get(usize::from(self.event == Event::LibraryCall)..);
        let frames = frames.unwrap_or_default();
        let first = frames.iter().position(|frame| !frame.is_system()).unwrap_or(frames.len());
        // We are what calls a callback that we detected.
        let wrapper = frames[first..].iter().position(|frame| frame.is_ours());
        let frames = &frames[..wrapper.map_or(frames.len(), |at| first + at)];
        let Some(context) = &self.context else { return frames };
        let in_file = |frame: &Arc<Frame>| frame.is_in(context.file.as_deref());
        let named = |frame: &Arc<Frame>| frame.is_named(&context.name);
        let last = if context.is_thread() {
            // Its name is not a function's, and its start routine may have made a tail call.
            frames.iter().rposition(|frame| in_file(frame) || !frame.is_system())
        } else {
            frames.iter().rposition(named).or_else(|| frames.iter().rposition(in_file))
        };
        &frames[..last.map_or(frames.len(), |at| at + 1)]
    }

    /// The frames that surely stay the same throughout one call of the context.
    pub fn frames_outside_context(&self) -> &[Arc<Frame>] {
        let context = self.context.as_ref().filter(|context| !context.is_thread());
        let Some(context) = context else { return &[] };
        let named = |frame: &Arc<Frame>| frame.is_named(&context.name);
        // An annotated context may outlast the function that entered it.
        let is_callback = context.api != record::Context::ANNOTATED;
        let in_file = |frame: &Arc<Frame>| is_callback && frame.is_in(context.file.as_deref());
        let last = self.stack.iter().rposition(named);
        let last = last.or_else(|| self.stack.iter().rposition(in_file));
        let frames = last.map_or_default(|at| &self.stack[at..]);
        // A function has the same address as those that it was inlined into.
        frames.iter().position(|frame| !frame.inlined).map_or(&[], |at| &frames[at + 1..])
    }
}
