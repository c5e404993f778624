//! Gives a saved finding the names and lines that have been installed since its run.

use std::path::Path;
use std::sync::Arc;

use super::{Resolver, marked_function};
use crate::finding::{Context, Finding, Frame, Module};
use crate::symbolize::Identity;

impl Resolver {
    /// Only a build id proves that a file is still the one that ran.
    pub fn add_symbols(&mut self, finding: &mut Finding) {
        let mut stack = Vec::new();
        for saved in finding.stack.chunk_by(|inner, _| inner.inlined) {
            let lacks_lines = saved.iter().all(|frame| frame.source.is_none());
            let renewed = lacks_lines.then(|| self.renew(&saved[0])).flatten();
            stack.extend(renewed.unwrap_or_else(|| saved.to_vec()));
        }
        finding.stack = stack;
    }

    /// `context` with its function's name, if it had only an offset. Its file must be among
    /// `modules`, which have the build ids.
    pub fn renamed<'a>(
        &mut self,
        context: &Context,
        mut modules: impl Iterator<Item = &'a Arc<Module>>,
    ) -> Option<Context> {
        let offset = u64::from_str_radix(context.name.rsplit_once("+0x")?.1, 16).ok()?;
        let module = modules.find(|module| Some(&module.path) == context.file.as_ref()).cloned();
        let frames = self.renew(&Frame { module, offset, ..Frame::default() })?;
        Some(Context { name: marked_function(&frames).function.clone()?, ..context.clone() })
    }

    /// The frames at an offset in a file that is still as it was when it ran.
    pub fn frames_in_file(&mut self, path: &Path, offset: u64) -> Vec<Arc<Frame>> {
        let stamp = path.metadata().ok().map(|file| (&file).into());
        let file = self.file_number(Identity { path: path.into(), build_id: Vec::new(), stamp });
        self.files[file].look_up(offset, offset, &self.debug_files, &mut self.origins)
    }

    fn renew(&mut self, saved: &Frame) -> Option<Vec<Arc<Frame>>> {
        let module = saved.module.as_deref().filter(|module| !module.is_system())?;
        let digits = module.build_id.as_deref()?;
        let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        let build_id = (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        let file =
            self.file_number(Identity { path: (&module.path).into(), build_id, stamp: None });
        let Frame { offset, address, signal, indirect, .. } = *saved;
        let frames = self.renewed.entry((file, offset, address)).or_insert_with(|| {
            self.files[file].look_up(offset, address, &self.debug_files, &mut self.origins)
        });
        frames.iter().find(|frame| frame.source.is_some())?;
        let renewed = |frame: &Arc<Frame>| match (&saved.owner, signal || indirect) {
            (None, false) => frame.clone(),
            (owner, _) => {
                let is_named = frame.third_party().is_some();
                let owner = owner.clone().filter(|_| !is_named).or(frame.owner.clone());
                Arc::new(Frame { owner, signal, indirect, ..Frame::clone(frame) })
            }
        };
        Some(frames.iter().map(renewed).collect())
    }
}
