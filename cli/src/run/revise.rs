//! Brings a saved run up to date with what is known now.

use std::collections::BTreeMap;
use std::sync::Arc;

use rtsan_core::finding::{Context, Finding};
use rtsan_core::options::Options;
use rtsan_core::resolve::Resolver;

use super::{Run, Stack};

impl Run {
    /// Adds the symbols that have been installed since, and applies the options for other people's
    /// code.
    pub fn revise(&mut self, resolver: &mut Resolver, options: &Options) {
        let named = if options.symbolize { self.name_contexts(resolver) } else { BTreeMap::new() };
        let mut changed = Vec::new();
        for (Stack(saved), tally) in std::mem::take(&mut self.stacks) {
            let mut finding = Finding::clone(&saved);
            if options.symbolize {
                resolver.add_symbols(&mut finding);
            }
            finding.context = finding.context.map(|it| named.get(&it).cloned().unwrap_or(it));
            finding.apply_third_party(options);
            let finding = Arc::new(finding);
            changed.extend((finding.stack != saved.stack).then(|| finding.clone()));
            self.stacks.entry(Stack(finding)).or_default().merge(tally);
        }
        self.read_sources_of(&changed);
    }

    /// Returns the new form of each context that had only an offset for a name.
    fn name_contexts(&mut self, resolver: &mut Resolver) -> BTreeMap<Context, Context> {
        let mut named = BTreeMap::new();
        for (saved, activity) in std::mem::take(&mut self.contexts) {
            let frames = self.stacks.keys().flat_map(|stack| &stack.0.stack);
            let context = resolver.renamed(&saved, frames.filter_map(|it| it.module.as_ref()));
            self.contexts
                .entry(context.clone().unwrap_or(saved.clone()))
                .or_default()
                .merge(&activity);
            named.extend(context.map(|context| (saved, context)));
        }
        named
    }
}
