//! Tells the functions that are worth evaluating in full.

use rustc_hash::FxHashMap;

use crate::code::{Code, Part, Region};
use crate::function::Exit;
use crate::judge::Callee;
use crate::memory::Snapshot;

/// Whether each function leads to an indirect call by direct ones.
#[derive(Default)]
pub struct Leads(FxHashMap<u64, bool>);

impl Leads {
    pub fn region(&mut self, region: &Region, code: &mut Code<'_>, memory: &Snapshot<'_>) -> bool {
        calls(region).any(|call| call.is_none_or(|entry| self.function(entry, code, memory)))
    }

    pub fn function(&mut self, entry: u64, code: &mut Code<'_>, memory: &Snapshot<'_>) -> bool {
        if let Some(&known) = self.0.get(&entry) {
            return known;
        }
        let (mut callers, mut leading) = (FxHashMap::<u64, Vec<u64>>::default(), Vec::new());
        let mut pending = vec![entry];
        self.0.insert(entry, false);
        while let Some(function) = pending.pop() {
            for call in calls(&code.whole(function, memory)) {
                let Some(callee) = call.filter(|callee| self.0.get(callee) != Some(&true)) else {
                    leading.push(function);
                    continue;
                };
                callers.entry(callee).or_default().push(function);
                if self.0.insert(callee, false).is_none() {
                    pending.push(callee);
                }
            }
        }
        while let Some(function) = leading.pop() {
            self.0.insert(function, true);
            leading.extend(callers.remove(&function).unwrap_or_default());
        }
        self.0[&entry]
    }
}

/// The entry of each function that a region calls, and None for each indirect call.
fn calls(region: &Region) -> impl Iterator<Item = Option<u64>> {
    let checked = region
        .function
        .blocks
        .iter()
        .zip(&region.parts)
        .filter(|(_, part)| **part == Part::Checked);
    checked.flat_map(|(block, _)| match &block.exit {
        Exit::Call { callees: None, .. } => vec![None],
        Exit::Call { callees: Some(callees), .. } => {
            callees.iter().filter_map(entry_of).map(Some).collect()
        }
        _ => Vec::new(),
    })
}

pub fn entry_of(callee: &Callee) -> Option<u64> {
    if let &Callee::Function(entry) = callee { Some(entry) } else { None }
}
