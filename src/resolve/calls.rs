//! Marks the frames whose blame depends on how they were called, or on how they call.

use std::sync::Arc;

use super::Resolver;
use crate::finding::{Finding, Frame, Owner};
use crate::record::Event;

impl Resolver {
    pub(super) fn examine_calls(&mut self, finding: &mut Finding) {
        let chosen = finding.context.as_ref().filter(|context| context.is_chosen());
        let chosen = chosen.and_then(|context| context.file.as_deref());
        let plugin = self.mark_plugin(&mut finding.stack, chosen);
        let callback = finding.context.as_ref().and_then(|context| context.file.as_deref());
        self.origins.disown_outsiders(&mut finding.stack, &[callback, plugin.as_deref()]);
        if finding.event == Event::LibraryCall {
            self.mark_pointer_call(&mut finding.stack);
        }
    }

    /// A host is to blame for the libraries that it calls, but not for its plugins. Returns the path
    /// of the innermost one.
    fn mark_plugin(&self, stack: &mut [Arc<Frame>], chosen: Option<&str>) -> Option<String> {
        let linkage = |frame: &Frame| self.files[self.file_of(frame)?].linkage();
        let plugin = stack.array_windows().find_map(|[callee, caller]| {
            let module = callee.module.as_ref().filter(|it| !caller.is_in(Some(&it.path)))?;
            let is_hosts = caller.owner == Some(Owner::User) || caller.is_in(chosen);
            (is_hosts && !module.is_system() && linkage(callee)?.is_plugin_of(linkage(caller)?))
                .then(|| module.path.clone())
        });
        let is_its = |frame: &Frame| frame.owner.is_none() && frame.is_in(plugin.as_deref());
        for frame in stack.iter_mut().filter(|frame| is_its(frame)) {
            Arc::make_mut(frame).owner = Some(Owner::Plugin);
        }
        plugin
    }

    fn mark_pointer_call(&mut self, stack: &mut [Arc<Frame>]) {
        let is_program = |frame: &Frame| frame.module.as_ref().is_some_and(|it| !it.is_system());
        let Some(caller) = stack.iter().find(|frame| is_program(frame)).cloned() else { return };
        // Installed code calls its allocator through pointers, and Rust's compiler keeps the address
        // of any function of libc in a register.
        let is_usual = caller.module.as_ref().is_some_and(|module| module.is_installed())
            || caller.source.as_ref().is_some_and(|source| source.file.ends_with(".rs"));
        let file = self.file_of(&caller).filter(|_| !is_usual);
        if file.is_some_and(|file| self.files[file].calls_pointer(caller.offset)) {
            for frame in stack.iter_mut().filter(|frame| frame.address == caller.address) {
                Arc::make_mut(frame).indirect = true;
            }
        }
    }

    fn file_of(&self, frame: &Frame) -> Option<usize> {
        let module = frame.module.as_ref()?;
        self.files.iter().rposition(|file| {
            (&file.module.path, &file.module.build_id) == (&module.path, &module.build_id)
        })
    }
}
