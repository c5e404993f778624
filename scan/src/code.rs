//! The functions of one process, each analysed once, and which of their blocks count.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::MOST_INSTRUCTIONS;
use crate::function::{Exit, Function};
use crate::judge::{Callee, Hook};
use crate::memory::Snapshot;
use crate::program::{Program, View};

/// Only a function this small is looked at as one that just opens or closes a scope.
const LONGEST_GUARD_BYTES: u64 = 160;
const DEEPEST_GUARD: u32 = 4;
/// Scopes in one function nest no deeper. More means a loop that the code does not really take.
const DEEPEST_NESTING: i8 = 4;

/// How many scopes were opened, less those that were closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Nesting {
    pub open: i8,
    pub disabled: i8,
}

impl Nesting {
    fn and(self, other: Self) -> Self {
        let sum = |one: i8, other: i8| (one + other).clamp(-DEEPEST_NESTING, DEEPEST_NESTING);
        Self { open: sum(self.open, other.open), disabled: sum(self.disabled, other.disabled) }
    }
}

/// Where the part of a function that counts ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Return,
    /// Or where the scope that is open at the start is closed.
    ScopeOrReturn,
    /// At the call with this site.
    Cycle(u64),
}

/// The part of a function that counts.
pub struct Region {
    pub function: Rc<Function>,
    /// For each block.
    pub parts: Vec<Part>,
    /// The sites at which a path ends in an abort, a panic or a throw.
    pub fatal: Vec<u64>,
    /// Whether any path gets to the end.
    pub ends: bool,
    /// For the paths that return.
    pub at_return: Vec<Nesting>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// It is not reached, or only on the way to an abort.
    Outside,
    Disabled,
    Checked,
}

pub struct Code<'a> {
    pub program: Program<'a>,
    budget: usize,
    functions: FxHashMap<u64, Rc<Function>>,
    wholes: FxHashMap<u64, Rc<Region>>,
    guards: FxHashMap<u64, Nesting>,
}

impl<'a> Code<'a> {
    pub fn new(program: Program<'a>) -> Self {
        let (functions, wholes, guards) = Default::default();
        Self { program, budget: MOST_INSTRUCTIONS, functions, wholes, guards }
    }

    pub fn function(&mut self, entry: u64, memory: &Snapshot<'_>) -> Rc<Function> {
        let analyse =
            || Rc::new(Function::at(entry, &View(&self.program, memory), &mut self.budget));
        self.functions.entry(entry).or_insert_with(analyse).clone()
    }

    /// The region of a function that is called.
    pub fn whole(&mut self, entry: u64, memory: &Snapshot<'_>) -> Rc<Region> {
        if let Some(known) = self.wholes.get(&entry) {
            return known.clone();
        }
        let function = self.function(entry, memory);
        let region =
            Rc::new(self.region(function, &[(0, Nesting::default())], End::Return, memory));
        self.wholes.insert(entry, region.clone());
        region
    }

    pub fn region(
        &mut self,
        function: Rc<Function>,
        starts: &[(usize, Nesting)],
        end: End,
        memory: &Snapshot<'_>,
    ) -> Region {
        self.region_at_depth(0, function, starts, end, memory)
    }

    fn region_at_depth(
        &mut self,
        depth: u32,
        function: Rc<Function>,
        starts: &[(usize, Nesting)],
        end: End,
        memory: &Snapshot<'_>,
    ) -> Region {
        let mut points: IndexSet<_, FxBuildHasher> = starts.iter().copied().collect();
        let (mut ways_in, mut ending) = (vec![Vec::new(); points.len()], Vec::new());
        let (mut fatal, mut at_return) = (Vec::new(), Vec::new());
        let mut at = 0;
        while let Some(&(index, before)) = points.get_index(at) {
            let block = &function.blocks[index];
            let after = before.and(self.nesting_of(depth, &block.exit, memory));
            let returns = matches!(block.exit, Exit::Return | Exit::Call { is_tail: true, .. });
            let is_call = matches!(block.exit, Exit::Call { .. } | Exit::SystemCall(_));
            let stops = match end {
                End::Return => false,
                End::ScopeOrReturn => after.open < 0,
                End::Cycle(site) => is_call && block.site == site,
            };
            if stops
                || (matches!(block.exit, Exit::Lost(_)) || returns) && !matches!(end, End::Cycle(_))
            {
                ending.push(at);
            } else if block.next.is_empty() && !returns && before.disabled <= 0 {
                fatal.push(block.site);
            }
            if returns && !stops && !at_return.contains(&after) {
                at_return.push(after);
            }
            for &next in block.next.iter().filter(|_| !stops) {
                let (next, _) = points.insert_full((next, after));
                ways_in.resize(points.len(), Vec::new());
                ways_in[next].push(at);
            }
            at += 1;
        }

        // Code that never gets to its end is not on its way to an abort: that is all there is to it.
        let ends = !ending.is_empty();
        // Neither is an endless loop, though one outside a thread's cycle is no part of that.
        if !matches!(end, End::Cycle(_)) {
            let is_last = |&at: &usize| function.blocks[points[at].0].next.is_empty();
            let last = (0..points.len()).filter(is_last).chain(ending.iter().copied());
            let can_stop = leading_to(last.collect(), &ways_in);
            ending.extend((0..points.len()).filter(|&at| !can_stop[at]));
        }
        let survives = if ends { leading_to(ending, &ways_in) } else { vec![true; points.len()] };
        let mut parts = vec![Part::Outside; function.blocks.len()];
        for (&(index, nesting), _) in points.iter().zip(survives).filter(|&(_, survives)| survives)
        {
            let part = if nesting.disabled > 0 { Part::Disabled } else { Part::Checked };
            parts[index] = part.max(parts[index]);
        }
        Region { function, parts, fatal, ends, at_return }
    }

    /// What a block's call does to the scopes of its caller.
    fn nesting_of(&mut self, depth: u32, exit: &Exit, memory: &Snapshot<'_>) -> Nesting {
        let Exit::Call { callees: Some(callees), .. } = exit else { return Nesting::default() };
        let (open, disabled) = match callees[..] {
            [Callee::Hook(Hook::Enter)] => (1, 0),
            [Callee::Hook(Hook::Exit)] => (-1, 0),
            [Callee::Hook(Hook::Disable)] => (0, 1),
            [Callee::Hook(Hook::Enable)] => (0, -1),
            [Callee::Function(entry)] if depth < DEEPEST_GUARD => {
                return self.guard(depth, entry, memory);
            }
            _ => (0, 0),
        };
        Nesting { open, disabled }
    }

    /// The constructor and destructor of a guard are functions of their own in unoptimized code.
    fn guard(&mut self, depth: u32, entry: u64, memory: &Snapshot<'_>) -> Nesting {
        if let Some(&known) = self.guards.get(&entry) {
            return known;
        }
        let mut nesting = Nesting::default();
        self.guards.insert(entry, nesting);
        if self
            .program
            .bounds(entry)
            .is_some_and(|it| it.end.wrapping_sub(entry) <= LONGEST_GUARD_BYTES)
        {
            let function = self.function(entry, memory);
            let region =
                self.region_at_depth(depth + 1, function, &[(0, nesting)], End::Return, memory);
            if let [always] = region.at_return[..] {
                nesting = always;
            }
        }
        self.guards.insert(entry, nesting);
        nesting
    }
}

/// For each point, whether some path leads from it to one of the `goals`.
fn leading_to(mut goals: Vec<usize>, ways_in: &[Vec<usize>]) -> Vec<bool> {
    let mut leads = vec![false; ways_in.len()];
    while let Some(at) = goals.pop() {
        if !std::mem::replace(&mut leads[at], true) {
            goals.extend(&ways_in[at]);
        }
    }
    leads
}
