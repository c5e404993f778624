//! Turns a record of raw addresses into a [`Finding`].

#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::channel::{Body, Channel, EntryId};
use crate::finding::{Context, Finding, Frame, Module};
use crate::record::{self, Event, Location, MAX_FRAMES, Record, Violation};
use crate::symbolize::{Detail, Identity, Lookup, Symbol, Symbols, demangle, hexadecimal};

/// Remembers what it has read, so it serves one channel only.
pub struct Resolver {
    debug_folder: PathBuf,
    files: Vec<File>,
    file_numbers: FxHashMap<Identity, usize>,
    /// None for an entry that is not a whole module record.
    loads: FxHashMap<EntryId, Option<Load>>,
    frames: FxHashMap<(Location, bool), Vec<Arc<Frame>>>,
}

/// One build of a module, which any number of processes may have loaded.
struct File {
    identity: Identity,
    module: Arc<Module>,
    symbols: Option<Symbols>,
}

#[derive(Clone, Copy)]
struct Load {
    file: usize,
    bias: u64,
}

impl Default for Resolver {
    fn default() -> Self {
        Self::new()
    }
}

impl Resolver {
    pub fn new() -> Self {
        Self::with_debug_folder(crate::symbolize::DEBUG_FOLDER.into())
    }

    /// Looks for installed debug files in `debug_folder`.
    pub fn with_debug_folder(debug_folder: PathBuf) -> Self {
        Self {
            debug_folder,
            files: Vec::new(),
            file_numbers: FxHashMap::default(),
            loads: FxHashMap::default(),
            frames: FxHashMap::default(),
        }
    }

    /// Without `symbolize` no file is read, and frames have only module and offset.
    pub fn finding(
        &mut self,
        channel: &Channel,
        violation: &Violation<'_>,
        symbolize: bool,
    ) -> Finding {
        let function = demangle(&String::from_utf8_lossy(violation.function)).into_owned();
        let mut stack = match violation.frames.split_first() {
            Some((&stub, callers)) if violation.event == Event::LibraryCall => {
                let stub = Frame::clone(&self.frames(channel, stub, false)[0]);
                let mut stack = self.whole_stack(channel, callers, symbolize);
                stack.insert(0, Arc::new(Frame { function: Some(function.clone()), ..stub }));
                stack
            }
            _ => self.whole_stack(channel, &violation.frames, symbolize),
        };
        let stubs = usize::from(violation.event == Event::LibraryCall);
        let body = violation.context.and_then(|id| Some(channel.get(id).ok()?.1));
        let context = match body.as_ref().map(Body::record) {
            Some(Ok(Record::Context(context))) => {
                self.restore_callback(channel, &context, &mut stack, stubs, symbolize);
                Some(self.named_context(channel, &context, symbolize))
            }
            _ => None,
        };
        hide_wrappers(&mut stack, stubs);
        Finding {
            event: violation.event,
            kind: violation.kind,
            function,
            pid: violation.pid,
            thread_id: violation.thread_id,
            thread_name: String::from_utf8_lossy(violation.thread_name).into(),
            context,
            stack,
        }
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
        let mut stack = self.whole_stack(channel, locations, symbolize);
        hide_wrappers(&mut stack, 0);
        stack
    }

    fn whole_stack(
        &mut self,
        channel: &Channel,
        locations: &[Location],
        symbolize: bool,
    ) -> Vec<Arc<Frame>> {
        let mut stack = Vec::with_capacity(locations.len().min(MAX_FRAMES) + 1);
        for &location in locations.iter().take(MAX_FRAMES) {
            stack.extend_from_slice(self.frames(channel, location, symbolize));
        }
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
        let Some(load) = context.code.module.and_then(|id| self.load(channel, id)) else { return };
        let file = Some(self.files[load.file].module.path.as_str());
        let next = stack.iter().position(|frame| frame.is_in(file) && !frame.is_ours());
        let wrapper = (stubs..next.unwrap_or(stack.len())).find(|&at| stack[at].is_ours());
        if let Some(at) = wrapper.filter(|_| context.api != record::Context::ANNOTATED) {
            let callback = self.frames(channel, context.code, symbolize).last();
            stack.splice(at..at, callback.cloned());
        }
    }

    fn named_context(
        &mut self,
        channel: &Channel,
        context: &record::Context<'_>,
        symbolize: bool,
    ) -> Context {
        let frames = self.frames(channel, context.code, symbolize && context.name.is_empty());
        // A guard of ours is inlined into the function that it marks. Clang's own call has no line
        // to itself, so it may seem to be in whatever was inlined next to it.
        let marked =
            frames.iter().rposition(|frame| frame.is_ours()).and_then(|at| frames.get(at + 1));
        let frame = marked.unwrap_or(&frames[frames.len() - 1]);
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
                    let file = &mut self.files[file];
                    let lookup = symbolize.then(|| file.look_up(offset, &self.debug_folder));
                    file.frames(offset, bias, lookup.unwrap_or_default())
                }
                None => vec![Arc::new(Frame { address: offset, offset, ..Frame::default() })],
            };
            self.frames.insert(key, frames);
        }
        &self.frames[&key]
    }

    fn load(&mut self, channel: &Channel, id: EntryId) -> Option<Load> {
        *self.loads.entry(id).or_insert_with(|| {
            let (_, body) = channel.get(id).ok()?;
            let Ok(Record::Module(module)) = body.record() else { return None };
            let identity = Identity {
                path: OsStr::from_bytes(module.path).into(),
                build_id: module.build_id.to_vec(),
                stamp: module.stamp,
            };
            let file = *self.file_numbers.entry(identity).or_insert_with_key(|identity| {
                self.files.push(File::new(identity.clone()));
                self.files.len() - 1
            });
            Some(Load { file, bias: module.bias })
        })
    }
}

/// Our frames round callbacks, threads and signal handlers tell the user nothing.
fn hide_wrappers(stack: &mut Vec<Arc<Frame>>, stubs: usize) {
    let is_wrapper =
        |frame: &mut Arc<Frame>| frame.module.as_deref().is_some_and(Module::is_runtime);
    stack.extract_if(stubs.min(stack.len()).., is_wrapper).for_each(drop);
}

impl File {
    fn new(identity: Identity) -> Self {
        let module = Module {
            path: identity.path.to_string_lossy().into(),
            build_id: Some(hexadecimal(&identity.build_id)).filter(|id| !id.is_empty()),
            problem: None,
        };
        Self { identity, module: Arc::new(module), symbols: None }
    }

    fn look_up(&mut self, offset: u64, debug_folder: &Path) -> Lookup {
        if self.identity.path.is_relative() {
            return Lookup::default();
        }
        // Inflating glibc's debug data takes 50 ms, for lines that no user can change.
        let detail = if self.module.is_glibc() { Detail::Names } else { Detail::Lines };
        let open = || Symbols::open(&self.identity, detail, debug_folder);
        self.symbols.get_or_insert_with(open).look_up(offset)
    }

    fn frames(&self, offset: u64, bias: u64, mut lookup: Lookup) -> Vec<Arc<Frame>> {
        let module = match lookup.problem {
            None => self.module.clone(),
            problem => Arc::new(Module { problem, ..Module::clone(&self.module) }),
        };
        let outermost = lookup.symbols.pop().unwrap_or_default();
        let symbols = lookup.symbols.into_iter().map(|symbol| (symbol, true));
        let frame = |(Symbol { function, source, implicit }, inlined)| {
            let (address, module) = (offset.wrapping_add(bias), Some(module.clone()));
            Arc::new(Frame { address, module, offset, function, source, inlined, implicit })
        };
        symbols.chain([(outermost, false)]).map(frame).collect()
    }
}
