//! One build of a module, which any number of processes may have loaded.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::blame::Origins;
use crate::finding::{Frame, Module};
use crate::symbolize::{
    Binary, DebugFiles, Detail, Identity, Linkage, Symbol, Symbols, hexadecimal,
};

pub(super) struct File {
    identity: Identity,
    pub(super) module: Arc<Module>,
    symbols: Option<Symbols>,
    binary: OnceCell<Binary>,
    linkage: OnceCell<Option<Linkage>>,
    pointer_calls: FxHashMap<u64, bool>,
}

impl File {
    pub(super) fn new(identity: Identity) -> Self {
        let module = Module {
            path: identity.path.to_string_lossy().into(),
            build_id: Some(hexadecimal(&identity.build_id)).filter(|id| !id.is_empty()),
            problem: None,
        };
        let (binary, linkage, pointer_calls) = Default::default();
        Self { identity, module: Arc::new(module), symbols: None, binary, linkage, pointer_calls }
    }

    pub(super) fn bare_frame(&self, offset: u64, address: u64) -> Frame {
        Frame { address, module: Some(self.module.clone()), offset, ..Frame::default() }
    }

    /// At least one frame, innermost first.
    pub(super) fn look_up(
        &mut self,
        offset: u64,
        address: u64,
        debug_files: &DebugFiles,
        origins: &mut Origins,
    ) -> Vec<Arc<Frame>> {
        let mut bare = self.bare_frame(offset, address);
        if self.identity.path.is_relative() {
            return vec![Arc::new(bare)];
        }
        // No user can change the system's lines. Inflating glibc's takes 50 ms, and downloading the
        // C++ library's takes longer.
        let detail = match &self.module {
            module if module.is_glibc() => Detail::Names,
            module if module.is_system() => Detail::LocalLines,
            _ => Detail::Lines,
        };
        let open = || Symbols::open(&self.identity, detail, debug_files);
        let mut lookup = self.symbols.get_or_insert_with(open).look_up(offset);
        if let problem @ Some(_) = lookup.problem {
            bare.module = Some(Arc::new(Module { problem, ..Module::clone(&self.module) }));
        }
        let outermost = lookup.symbols.pop().unwrap_or_default();
        let symbols = lookup.symbols.into_iter().map(|symbol| (symbol, true));
        let frame = |(Symbol { function, source, implicit }, inlined)| {
            let frame = Frame { function, source, inlined, implicit, ..bare.clone() };
            Arc::new(Frame { owner: origins.owner(&frame), ..frame })
        };
        symbols.chain([(outermost, false)]).map(frame).collect()
    }

    fn binary(&self) -> &Binary {
        self.binary.get_or_init(|| Binary::open(&self.identity))
    }

    pub(super) fn linkage(&self) -> Option<&Linkage> {
        self.linkage.get_or_init(|| Linkage::of(self.binary(), &self.identity)).as_ref()
    }

    pub(super) fn calls_pointer(&mut self, offset: u64) -> bool {
        let known = self.pointer_calls.get(&offset).copied();
        let calls_pointer = known.unwrap_or_else(|| self.binary().calls_pointer(offset));
        *self.pointer_calls.entry(offset).or_insert(calls_pointer)
    }
}
