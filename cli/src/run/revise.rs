//! Brings a saved run up to date with what is known now.

use std::sync::Arc;

use rtsan_core::finding::Finding;
use rtsan_core::options::Options;
use rtsan_core::resolve::Resolver;

use super::{Run, Stack};

impl Run {
    /// Adds the symbols that have been installed since, and applies the options for other people's
    /// code.
    pub fn revise(&mut self, resolver: &mut Resolver, options: &Options) {
        let mut changed = Vec::new();
        for (Stack(saved), tally) in std::mem::take(&mut self.stacks) {
            let mut finding = Finding::clone(&saved);
            if options.symbolize {
                resolver.add_symbols(&mut finding);
            }
            finding.apply_third_party(options);
            let finding = Arc::new(finding);
            changed.extend((finding.stack != saved.stack).then(|| finding.clone()));
            self.stacks.entry(Stack(finding)).or_default().merge(tally);
        }
        self.read_sources_of(&changed);
    }
}
