//! Finds where a plugin has called back into its host, as it does to queue an event.

use std::sync::Arc;

use crate::finding::{Finding, Frame};

impl Finding {
    /// Those of the `frames` in a plugin's context that lie in a function of its host.
    pub(super) fn in_hosts_function<'a>(
        &self,
        frames: &'a [Arc<Frame>],
    ) -> Option<&'a [Arc<Frame>]> {
        let plugin = self.context.as_ref().filter(|it| it.is_plugin())?.file.as_deref();
        let called = &frames[..frames.iter().position(|frame| frame.is_in(plugin))?];
        let is_hosts = |frame: &Arc<Frame>| {
            // The loader may bind a plugin's templates and `operator new` to its host's copies.
            let module = frame.module.as_ref().filter(|_| !frame.is_system());
            module.is_some_and(|it| !it.is_carrier())
                && self.frames_outside_context().iter().any(|it| it.shares_module_with(frame))
        };
        Some(&called[..=called.iter().rposition(is_hosts)?])
    }
}
