//! Turns a record of raw addresses into a [`Finding`].

mod calls;
mod file;
mod saved;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::file::File;
use crate::blame::Origins;
use crate::channel::{Body, Channel, EntryId};
use crate::finding::{Context, Finding, Frame, Module, Owner};
use crate::record::{self, Event, Location, MAX_FRAMES, Record, Violation};
use crate::symbolize::{DebugFiles, Identity, demangle};

/// Remembers what it has read, so it serves one channel only.
#[derive(Default)]
pub struct Resolver {
    debug_files: DebugFiles,
    origins: Origins,
    files: Vec<File>,
    file_numbers: FxHashMap<Identity, usize>,
    /// None for an entry that is not a whole module record.
    loads: FxHashMap<EntryId, Option<Load>>,
    frames: FxHashMap<(Location, bool), Vec<Arc<Frame>>>,
    /// What is known now of the frames of saved findings, by file, offset and address.
    renewed: FxHashMap<(usize, u64, u64), Vec<Arc<Frame>>>,
}

#[derive(Clone, Copy)]
struct Load {
    file: usize,
    bias: u64,
}

impl Resolver {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_debug_files(debug_files: DebugFiles) -> Self {
        Self { debug_files, ..Self::default() }
    }

    /// Without `symbolize` no file is read, and frames have only module and offset.
    pub fn finding(
        &mut self,
        channel: &Channel,
        violation: &Violation<'_>,
        symbolize: bool,
    ) -> Finding {
        let function = demangle(&String::from_utf8_lossy(violation.function)).into_owned();
        let stubs = usize::from(violation.event == Event::LibraryCall);
        let mut stack = Vec::with_capacity(violation.frames.len().min(MAX_FRAMES) + 1);
        for (number, &location) in violation.frames.iter().take(MAX_FRAMES).enumerate() {
            let start = stack.len();
            stack.extend_from_slice(self.frames(channel, location, symbolize && number >= stubs));
            if number < stubs {
                Arc::make_mut(&mut stack[start]).function = Some(function.clone());
            } else if violation.signal_frame == Some(number) {
                Arc::make_mut(&mut stack[start]).signal = true;
            }
        }
        let body = violation.context.and_then(|id| Some(channel.get(id).ok()?.1));
        let context = match body.as_ref().map(Body::record) {
            Some(Ok(Record::Context(context))) => {
                self.restore_callback(channel, &context, &mut stack, stubs, symbolize);
                Some(self.named_context(channel, &context, symbolize))
            }
            _ => None,
        };
        hide_wrappers(&mut stack, stubs);
        let mut finding = Finding {
            event: violation.event,
            kind: violation.kind,
            function,
            system_call: Some(violation.system_call).filter(|it| !it.is_empty()).map(String::from),
            circumstance: violation.circumstance,
            pid: violation.pid,
            thread_id: violation.thread_id,
            thread_name: String::from_utf8_lossy(violation.thread_name).into(),
            context,
            stack,
            test: None,
            allowed: false,
        };
        if symbolize {
            self.examine_calls(&mut finding);
        }
        finding
    }

    pub fn context(&mut self, channel: &Channel, context: &record::Context<'_>) -> Context {
        self.named_context(channel, context, true)
    }

    /// The frames at `locations`, with one more for each inlined function.
    pub fn stack(
        &mut self,
        channel: &Channel,
        locations: &[Location],
        symbolize: bool,
    ) -> Vec<Arc<Frame>> {
        let mut stack = Vec::with_capacity(locations.len().min(MAX_FRAMES) + 1);
        for &location in locations.iter().take(MAX_FRAMES) {
            stack.extend_from_slice(self.frames(channel, location, symbolize));
        }
        hide_wrappers(&mut stack, 0);
        stack
    }

    /// A callback that ends in a tail call has no frame, which would put the blame on its host. We
    /// know where it was, since our wrapper called it.
    fn restore_callback(
        &mut self,
        channel: &Channel,
        context: &record::Context<'_>,
        stack: &mut Vec<Arc<Frame>>,
        stubs: usize,
        symbolize: bool,
    ) {
        let callback = self.frames(channel, context.code, symbolize).last();
        let Some((callback, module)) = callback.and_then(|it| Some((it, it.module.as_ref()?)))
        else {
            return;
        };
        // The templates and libraries that it may have jumped to are compiled into the same file.
        let may_be_callback = |frame: &Arc<Frame>| {
            frame.is_in(Some(&module.path))
                && !frame.is_ours()
                && (callback.is_system() || !frame.is_system())
                && (callback.owner != Some(Owner::User) || frame.third_party().is_none())
        };
        let next = stack.iter().position(may_be_callback);
        let wrapper = (stubs..next.unwrap_or(stack.len())).find(|&at| stack[at].is_ours());
        if let Some(at) = wrapper.filter(|_| context.api != record::Context::ANNOTATED) {
            stack.insert(at, callback.clone());
        }
    }

    fn named_context(
        &mut self,
        channel: &Channel,
        context: &record::Context<'_>,
        symbolize: bool,
    ) -> Context {
        let frames = self.frames(channel, context.code, symbolize && context.name.is_empty());
        let frame = marked_function(frames);
        let name = match (context.name, &frame.function, &frame.module) {
            ([], Some(function), _) => function.clone(),
            ([], None, Some(module)) => format!("{}+{:#x}", module.file_name(), frame.offset),
            ([], None, None) => format!("{:#x}", frame.address),
            (name, ..) => demangle(&String::from_utf8_lossy(name)).into(),
        };
        let file = frame.module.as_ref().map(|module| module.path.clone());
        Context { api: context.api.to_owned(), name, file }
    }

    /// At least one frame, innermost first.
    fn frames(&mut self, channel: &Channel, location: Location, symbolize: bool) -> &[Arc<Frame>] {
        let key = (location, symbolize);
        if !self.frames.contains_key(&key) {
            let offset = location.offset;
            let frames = match location.module.and_then(|id| self.load(channel, id)) {
                Some(Load { file, bias }) => {
                    let (file, address) = (&mut self.files[file], offset.wrapping_add(bias));
                    match symbolize {
                        true => file.look_up(offset, address, &self.debug_files, &mut self.origins),
                        false => vec![Arc::new(file.bare_frame(offset, address))],
                    }
                }
                None => vec![Arc::new(Frame { address: offset, offset, ..Frame::default() })],
            };
            self.frames.insert(key, frames);
        }
        &self.frames[&key]
    }

    fn load(&mut self, channel: &Channel, id: EntryId) -> Option<Load> {
        if let Some(&known) = self.loads.get(&id) {
            return known;
        }
        let load = channel.get(id).ok().and_then(|(_, body)| {
            let Ok(Record::Module(module)) = body.record() else { return None };
            let identity = Identity {
                path: OsStr::from_bytes(module.path).into(),
                build_id: module.build_id.to_vec(),
                stamp: module.stamp,
            };
            Some(Load { file: self.file_number(identity), bias: module.bias })
        });
        self.loads.insert(id, load);
        load
    }

    fn file_number(&mut self, identity: Identity) -> usize {
        *self.file_numbers.entry(identity).or_insert_with_key(|identity| {
            self.files.push(File::new(identity.clone()));
            self.files.len() - 1
        })
    }
}

/// Of the functions at the address where a context begins, the one that it is named after.
fn marked_function(frames: &[Arc<Frame>]) -> &Frame {
    // A guard of ours is inlined into the function that it marks. Clang's own call has no line to
    // itself, so it may seem to be in whatever was inlined next to it.
    let marked = frames.iter().rposition(|frame| frame.is_ours()).and_then(|at| frames.get(at + 1));
    marked.unwrap_or(&frames[frames.len() - 1])
}

/// Our frames round callbacks, threads and signal handlers tell the user nothing.
fn hide_wrappers(stack: &mut Vec<Arc<Frame>>, stubs: usize) {
    // If a handler returns to a trampoline of ours, only that shows where the signal came.
    let is_wrapper = |frame: &mut Arc<Frame>| {
        !frame.signal && frame.module.as_deref().is_some_and(Module::is_runtime)
    };
    stack.extract_if(stubs.min(stack.len()).., is_wrapper).for_each(drop);
}
