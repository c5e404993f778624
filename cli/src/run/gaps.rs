//! What a run did not check.

use indexmap::IndexSet;
use rtsan_core::finding::Context;
use rtsan_core::pattern::short_name;

use super::{Activity, Run};

/// A loose pattern can match hundreds of functions.
const MOST_NAMED: usize = 5;

impl Run {
    /// A sentence for each gap. Those about contexts are not saved, since another shard may fill them.
    pub fn gaps(&self) -> Vec<String> {
        let uncalled = self.names(|context, it| context.api == Context::FUNCTION && it.calls == 0);
        let uncalled = uncalled.map(|names| {
            format!(
                "{names}: never called, or inlined into every caller. \
                 Mark an inlined function noinline, or give its caller to --realtime"
            )
        });
        let cold = self.names(|_, it| it.calls > 0 && it.checked_calls() == 0);
        let cold = cold.map(|names| format!("{names}: every call fell within --warmup"));
        self.unchecked
            .iter()
            .cloned()
            .chain(self.threads.gaps())
            .chain(uncalled)
            .chain(cold)
            .collect()
    }

    fn names(&self, is_wanted: impl Fn(&Context, &Activity) -> bool) -> Option<String> {
        let wanted = self.contexts.iter().filter(|(context, it)| is_wanted(context, it));
        let names = IndexSet::<_>::from_iter(wanted.map(|(it, _)| short_name(&it.name)));
        let list = Vec::from_iter(names.iter().take(MOST_NAMED).cloned()).join(", ");
        match names.len() {
            0 => None,
            1..=MOST_NAMED => Some(list),
            all => Some(format!("{list} and {} more", all - MOST_NAMED)),
        }
    }
}
