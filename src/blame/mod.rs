//! Finds the frame that the user must change, or else whose code is at fault.
//!
//! [`Origins`] gives each frame an [`Owner`] from what is on the disk. The choice among the frames
//! needs nothing more, so a saved finding is blamed in the same way on any machine.

mod extent;
mod host;
mod installed;
mod origins;
mod system;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::origins::Origins;
use crate::circumstance::Circumstance;
use crate::finding::{Finding, Frame, Owner};
use crate::options::Options;
use crate::pattern::Pattern;
use crate::record::Event;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blame<'a> {
    /// The call site. None only if there is no stack.
    pub frame: Option<&'a Arc<Frame>>,
    /// The owner of the call site, if none of the user's code is between the context and the call.
    pub third_party: Option<&'a str>,
}

impl Frame {
    /// The framework or library that this is part of, if its source or its name tells.
    pub fn third_party(&self) -> Option<&str> {
        match &self.owner {
            Some(Owner::ThirdParty(name)) => Some(name),
            _ => None,
        }
    }

    fn shares_module_with(&self, other: &Self) -> bool {
        self.is_in(other.module.as_ref().map(|module| &*module.path))
    }

    /// Whether `pattern` matches its source file, its module or its function.
    fn matches(&self, pattern: &str) -> bool {
        let source = self.source.iter().map(|source| &*source.file);
        let module = self.module.iter().flat_map(|module| [&module.path, module.file_name()]);
        let for_paths = Pattern::for_paths(pattern);
        let is_it = |name: &String| Pattern::new(pattern).matches_function_itself(name);
        source.chain(module).any(|path| for_paths.matches_text(path))
            || self.function.as_ref().is_some_and(is_it)
    }
}

impl Finding {
    pub fn blame(&self) -> Blame<'_> {
        // The stack starts inside a function that is marked as blocking, but the mistake is the call.
        let is_marked = self.event == Event::BlockingCall;
        let marked =
            self.suspects().iter().position(|frame| !frame.is_ours()).filter(|_| is_marked);
        let caller = marked.and_then(|marked| self.own_frame(&self.suspects()[marked + 1..]));
        match caller.or_else(|| self.own_frame(self.suspects())) {
            Some(frame) => Blame { frame: Some(frame), third_party: None },
            None => self.blame_without_own_frame(),
        }
    }

    /// The frame with the mistake in it.
    pub fn call_site(&self) -> Option<&Arc<Frame>> {
        self.blame().frame
    }

    /// What `SUMMARY` names: the call site, but as in LLVM, a function of the user's that is marked
    /// as blocking rather than its caller.
    pub fn user_frame(&self) -> Option<&Arc<Frame>> {
        self.own_frame(self.suspects()).or_else(|| self.blame_without_own_frame().frame)
    }

    /// Applies the options `third_party` and `allow_third_party`.
    pub fn apply_third_party(&mut self, options: &Options) {
        for pattern in &options.third_party {
            let is_open = |frame: &Frame| frame.third_party().is_none() && !frame.is_system();
            for frame in self.stack.iter_mut().filter(|it| is_open(it) && it.matches(pattern)) {
                let name = pattern.trim_matches(['^', '$', '*', '/', ':']);
                let name = if name.is_empty() { pattern } else { name };
                Arc::make_mut(frame).owner = Some(Owner::ThirdParty(name.into()));
            }
        }
        self.allowed |= options.allow_third_party && self.blame().third_party.is_some();
    }

    /// A denormal is shown in any case, and fails only if it is denied.
    pub fn apply_policy(&mut self, options: &Options) {
        self.allowed |= self.event == Event::Denormal && !options.policy.fails(self.kind, true);
    }

    /// The frames that led to the call: those in the context, less what a signal interrupted and
    /// what is inside another interceptor of the same function. A host answers for its own functions.
    fn suspects(&self) -> &[Arc<Frame>] {
        let frames = self.frames_in_context();
        let frames = &frames[..frames.iter().position(|it| it.signal).unwrap_or(frames.len())];
        // An allocator or a sanitizer in the executable has frames of its own under ours.
        let is_interceptor = |frame: &Arc<Frame>| {
            frame.is_sanitizers()
                || (self.event == Event::LibraryCall
                    && frame.function.as_ref() == Some(&self.function))
        };
        let first_own = frames.iter().position(|it| it.owner.is_some() && !is_interceptor(it));
        let inner = &frames[..first_own.unwrap_or(frames.len())];
        let frames = &frames[inner.iter().rposition(is_interceptor).map_or(0, |at| at + 1)..];
        self.in_hosts_function(frames).unwrap_or(frames)
    }

    /// The innermost of `frames` that is surely the user's.
    fn own_frame<'a>(&self, frames: &'a [Arc<Frame>]) -> Option<&'a Arc<Frame>> {
        let chosen = self.context.as_ref().filter(|it| it.is_chosen());
        let chosen = chosen.and_then(|context| context.file.as_deref());
        let candidates = || {
            let frames = frames.iter();
            frames.filter(|it| it.third_party().is_none() && !it.implicit && !it.is_system())
        };
        let on_disk = || candidates().filter(|it| it.owner == Some(Owner::User));
        candidates().find(|frame| {
            let is_chosen = frame.owner.is_some() || frame.is_in(chosen);
            let is_neighbour = |other: &Arc<Frame>| other.shares_module_with(frame);
            match &frame.source {
                // A static library that was built without -g yields to the line that called it.
                None => {
                    is_chosen && !candidates().any(|it| it.source.is_some() && is_neighbour(it))
                }
                Some(_) if is_chosen => true,
                Some(_) if frame.module.as_ref().is_none_or(|it| it.is_third_party()) => false,
                // A library whose sources are missing, while the user's are here, came prebuilt.
                Some(source) => {
                    !source.file.starts_with('/')
                        || on_disk().next().is_none()
                        || on_disk().any(is_neighbour)
                }
            }
        })
    }

    fn blame_without_own_frame(&self) -> Blame<'_> {
        let (suspects, frames) = (self.suspects(), self.frames_in_context());
        let Some(Blame { frame, third_party }) = installed::worker(suspects) else {
            let is_callback = self.context.as_ref().is_some_and(|context| !context.is_thread());
            let outermost = || frames.iter().rfind(|it| !it.is_ours() && is_callback);
            let frame = (frames.iter().find(|frame| frame.signal))
                .or_else(outermost)
                .or_else(|| frames.iter().find(|frame| !frame.is_ours()));
            return Blame { frame: frame.or(self.stack.first()), third_party: None };
        };
        let pointer_call = suspects.iter().find(|frame| frame.indirect && !frame.is_system());
        match pointer_call.filter(|_| third_party.is_some()) {
            Some(caller) => Blame { frame: Some(caller), third_party: None },
            None => Blame { frame, third_party: third_party.filter(|_| self.shows_all_causes()) },
        }
    }

    /// Whether code that is not on the stack can be ruled out. It cannot if the whole callback was
    /// late, or if the stack ends before it reaches the context.
    fn shows_all_causes(&self) -> bool {
        let callback = self.context.as_ref().filter(|context| !context.is_thread());
        let file = callback.and_then(|context| context.file.as_deref());
        !matches!(self.event, Event::Deadline | Event::Unbalanced)
            && self.circumstance != Some(Circumstance::Unlocated)
            && (file.is_none() || self.stack.iter().any(|frame| frame.is_in(file)))
    }
}
