//! Tells the functions that are worth evaluating in full.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Code, Part, Region};
use crate::function::{BasicBlock, Exit};
use crate::judge::Callee;
use crate::memory::Snapshot;

/// What leads to an indirect call by direct ones.
#[derive(Default)]
pub struct Leads {
    /// By entry.
    functions: FxHashMap<u64, bool>,
    /// By the site and the target of a branch.
    loops: FxHashMap<(u64, u64), bool>,
}

impl Leads {
    pub fn region(&mut self, region: &Region, code: &mut Code<'_>, memory: &Snapshot<'_>) -> bool {
        calls(region).any(|call| call.is_none_or(|entry| self.function(entry, code, memory)))
    }

    /// For the innermost loop that has the branch between two blocks. Takes its work off `steps`.
    pub fn loop_through(
        &mut self,
        from: usize,
        to: usize,
        region: &Region,
        code: &mut Code<'_>,
        memory: &Snapshot<'_>,
        steps: &mut usize,
    ) -> bool {
        let blocks = &region.function.blocks;
        let key = (blocks[from].site, blocks[to].start);
        if let Some(&known) = self.loops.get(&key) {
            return known;
        }
        // The loop has the blocks on the ways from the branch's target back to the branch.
        let (mut ways_in, mut pending) = (FxHashMap::from_iter([(to, Vec::new())]), vec![to]);
        while let Some(at) = pending.pop() {
            for &next in blocks[at].next.iter().filter(|&&next| at != from && next != to) {
                let ways = ways_in.entry(next).or_default();
                pending.extend(ways.is_empty().then_some(next));
                ways.push(at);
                *steps = steps.saturating_sub(1);
            }
        }
        let (mut body, mut pending) = (FxHashSet::default(), vec![from]);
        while let Some(at) = pending.pop() {
            body.insert(at);
            pending.extend(ways_in.remove(&at).unwrap_or_default());
        }
        let checked = body.into_iter().filter(|&index| region.parts[index] == Part::Checked);
        let mut calls = checked.flat_map(|index| calls_of(&blocks[index]));
        let leads = calls.any(|call| call.is_none_or(|entry| self.function(entry, code, memory)));
        self.loops.insert(key, leads);
        leads
    }

    pub fn function(&mut self, entry: u64, code: &mut Code<'_>, memory: &Snapshot<'_>) -> bool {
        if let Some(&known) = self.functions.get(&entry) {
            return known;
        }
        let (mut callers, mut leading) = (FxHashMap::<u64, Vec<u64>>::default(), Vec::new());
        let mut pending = vec![entry];
        self.functions.insert(entry, false);
        while let Some(function) = pending.pop() {
            for call in calls(&code.whole(function, memory)) {
                let Some(callee) = call.filter(|callee| self.functions.get(callee) != Some(&true))
                else {
                    leading.push(function);
                    continue;
                };
                callers.entry(callee).or_default().push(function);
                if self.functions.insert(callee, false).is_none() {
                    pending.push(callee);
                }
            }
        }
        while let Some(function) = leading.pop() {
            self.functions.insert(function, true);
            leading.extend(callers.remove(&function).unwrap_or_default());
        }
        self.functions[&entry]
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
    checked.flat_map(|(block, _)| calls_of(block))
}

fn calls_of(block: &BasicBlock) -> Vec<Option<u64>> {
    match &block.exit {
        Exit::Call { callees: None, .. } => vec![None],
        Exit::Call { callees: Some(callees), .. } => {
            callees.iter().filter_map(entry_of).map(Some).collect()
        }
        _ => Vec::new(),
    }
}

pub fn entry_of(callee: &Callee) -> Option<u64> {
    if let &Callee::Function(entry) = callee { Some(entry) } else { None }
}
