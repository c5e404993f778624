//! Finds the targets of indirect calls, by evaluating a context's code on the memory of the paused
//! program.
//!
//! In each function it first takes the path that the program is about to take, so a loop over a
//! list of objects sees each of them. It then takes the other side of each branch, with the values
//! that it had there. So it also finds the target of a virtual call that never runs.

mod leads;

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::leads::Leads;
use self::leads::entry_of;
use crate::arrival::arrive;
use crate::code::{Code, Part, Region};
use crate::function::{Block, Exit};
use crate::ir::{Operand, STACK_POINTER};
use crate::machine::{Machine, Registers, Thread, Word};
use crate::memory::Snapshot;
use crate::roots::Root;

/// How many turns of a loop each pass takes. The first pass sees all the code once, before a later
/// one can spend its steps on a loop over samples.
const TURNS: [u16; 3] = [2, 16, 256];
const STEPS_OF_A_PASS: usize = 2_000_000;
/// A function gets this many steps for each turn, besides those that it takes to see all of it.
const STEPS_OF_A_TURN: usize = 2000;
/// A function that leads to no indirect call matters only for its result, as a getter does.
const STEPS_OF_A_GETTER: usize = 1000;
const DEEPEST_CALL: usize = 64;
/// How far a side path goes on after it has rejoined the path that it left.
const BLOCKS_AFTER_REJOINING: u8 = 3;

/// What is known about the indirect calls of one context, from all its pauses so far.
#[derive(Default)]
pub struct Targets {
    by_site: FxHashMap<u64, BTreeSet<u64>>,
    /// For each site, whether a target was found when its function was called from some other site.
    callers: FxHashMap<u64, FxHashMap<u64, bool>>,
}

impl Targets {
    pub(crate) fn of(&self, site: u64) -> impl Iterator<Item = u64> {
        self.by_site.get(&site).into_iter().flatten().copied()
    }

    pub(crate) fn is_followed(&self, site: u64) -> bool {
        self.callers.get(&site).is_some_and(|callers| callers.values().all(|&found| found))
    }
}

/// Adds to `targets` what the indirect calls from `roots` lead to, with the program as it is now.
pub fn find(
    code: &mut Code<'_>,
    leads: &mut Leads,
    roots: &[Root],
    thread: &Thread,
    memory: &Snapshot<'_>,
    targets: &mut Targets,
) {
    let Some(first) = roots.first() else { return };
    if !roots.iter().any(|root| leads.region(&root.region, code, memory)) {
        return;
    }
    let mut machine = Machine::new(memory, thread.stack_pointer);
    // A patched function has run its first instructions elsewhere, so any block of it will do.
    let blocks = first.region.function.blocks.iter().enumerate();
    let goals = FxHashMap::from_iter(
        blocks
            .rev()
            .filter(|&(index, _)| first.region.parts[index] != Part::Outside)
            .map(|(index, block)| (block.start, index)),
    );
    let arrival =
        arrive(thread, |address| goals.contains_key(&address), &code.program, &mut machine, memory);
    let (start, registers) = arrival
        .map_or((first.resumes_at, Registers::UNKNOWN), |(at, registers)| (goals[&at], registers));

    let mut evaluator = Evaluator {
        code,
        leads,
        memory,
        machine,
        targets,
        turns: 0,
        steps: 0,
        getter_steps: None,
        was_cut_short: false,
        spent: FxHashMap::default(),
        no_getters: FxHashSet::default(),
        stack: Vec::new(),
    };
    let mark = evaluator.machine.mark();
    for turns in TURNS {
        (evaluator.turns, evaluator.steps, evaluator.was_cut_short) =
            (turns, STEPS_OF_A_PASS, false);
        evaluator.spent.clear();
        evaluator.machine.rewind(mark);
        evaluator.roots(roots, start, registers.clone());
        if !evaluator.was_cut_short || evaluator.steps == 0 {
            break;
        }
    }
}

struct Evaluator<'a, 'b> {
    code: &'b mut Code<'a>,
    leads: &'b mut Leads,
    memory: &'b Snapshot<'b>,
    machine: Machine<'b>,
    targets: &'b mut Targets,
    turns: u16,
    /// What is left of this pass.
    steps: usize,
    /// Inside a getter, the value of `steps` at which it is given up.
    getter_steps: Option<usize>,
    /// Whether a pass with more turns could find more.
    was_cut_short: bool,
    /// The steps that each function has taken in this pass.
    spent: FxHashMap<u64, usize>,
    no_getters: FxHashSet<u64>,
    /// The sites of the calls under way.
    stack: Vec<u64>,
}

struct Path {
    block: usize,
    registers: Registers,
    mark: usize,
    /// 0 for the path that the program takes, 1 for those that branch off it, and so on.
    rank: u16,
}

/// One call of a function.
struct Activation<'a> {
    region: &'a Region,
    /// For each block, how often it was entered, and the lowest rank of a path that did.
    visits: Vec<(u16, u16)>,
    side_paths: Vec<Path>,
    steps: usize,
}

impl Evaluator<'_, '_> {
    fn roots(&mut self, roots: &[Root], start: usize, mut registers: Registers) {
        for (level, root) in roots.iter().enumerate() {
            let start = if level == 0 { start } else { root.resumes_at };
            registers = self.run(&root.region, start, registers).unwrap_or(Registers::UNKNOWN);
        }
    }

    /// Takes every path through `region`. Leaves the machine as the first one to return left it.
    fn run(&mut self, region: &Region, block: usize, registers: Registers) -> Option<Registers> {
        let mark = self.machine.mark();
        let mut activation = Activation {
            region,
            visits: vec![(0, u16::MAX); region.parts.len()],
            side_paths: vec![Path { block, registers, mark, rank: 0 }],
            steps: region.parts.len() / 16,
        };
        let mut outcome: Option<(Registers, Vec<(u64, Word)>)> = None;
        while let Some(path) = activation.side_paths.pop().filter(|_| self.has_steps()) {
            self.machine.rewind(path.mark);
            let Some(registers) = self.take(path, &mut activation) else { continue };
            if outcome.is_none() && activation.side_paths.is_empty() {
                self.account(&activation);
                return Some(registers);
            }
            outcome.get_or_insert_with(|| (registers, self.machine.changes(mark)));
        }
        self.account(&activation);
        self.machine.rewind(mark);
        let (registers, changes) = outcome?;
        self.steps = self.steps.saturating_sub(changes.len());
        self.machine.replay(changes);
        Some(registers)
    }

    fn account(&mut self, activation: &Activation<'_>) {
        *self.spent.entry(activation.region.function.blocks[0].start).or_default() +=
            activation.steps;
        self.steps = self.steps.saturating_sub(activation.visits.len() / 16);
    }

    fn has_steps(&self) -> bool {
        self.steps > self.getter_steps.unwrap_or(0)
    }

    /// Returns the registers if the path returns.
    fn take(&mut self, path: Path, activation: &mut Activation<'_>) -> Option<Registers> {
        let (Path { block: mut index, mut registers, rank, .. }, region) =
            (path, activation.region);
        let mut grace = 0;
        while self.has_steps() && region.parts[index] != Part::Outside {
            let (visits, lowest_rank) = &mut activation.visits[index];
            // A side path that starts in known code would be one more turn of a loop that has ended.
            grace = if *lowest_rank < rank {
                u8::checked_sub(grace, 1)?
            } else {
                BLOCKS_AFTER_REJOINING
            };
            if *visits >= 2 * self.turns.max(8) {
                self.was_cut_short = true;
                return None;
            }
            (*visits, *lowest_rank) = (*visits + 1, rank.min(*lowest_rank));

            let block = &region.function.blocks[index];
            let work = block.ops.len() + 4;
            (self.steps, activation.steps) =
                (self.steps.saturating_sub(work), activation.steps + work);
            block.ops.iter().for_each(|op| self.machine.apply(&mut registers, op));
            let convention = self.code.program.processor.convention();
            let chosen = match block.exit {
                Exit::Return => return Some(registers),
                Exit::Branch(test) => {
                    registers.decide(test).map(|taken| block.next[usize::from(!taken)])
                }
                Exit::Jump(target) => {
                    let is_target = |&next: &usize| {
                        Some(region.function.blocks[next].start) == registers.get(target)
                    };
                    block.next.iter().copied().find(is_target)
                }
                Exit::Call { is_tail, .. } => {
                    self.call(block, region.parts[index], &mut registers);
                    if is_tail {
                        let popped = if convention.link.is_none() { 8 } else { 0 };
                        let top = registers.get(Operand::Register(STACK_POINTER));
                        registers.set(STACK_POINTER, top.map(|top| top.wrapping_add(popped)));
                        return Some(registers);
                    }
                    None
                }
                _ => {
                    convention.system_call_clobbers.iter().for_each(|&it| registers.set(it, None));
                    None
                }
            };
            index = self.choose(block, chosen, activation)?;
            for &block in
                block.next.iter().filter(|&&next| next != index && self.getter_steps.is_none())
            {
                if region.parts[block] != Part::Outside && activation.visits[block].1 > rank {
                    let (registers, mark) = (registers.clone(), self.machine.mark());
                    activation.side_paths.push(Path {
                        block,
                        registers,
                        mark,
                        rank: rank.saturating_add(1),
                    });
                    self.steps = self.steps.saturating_sub(8);
                }
            }
        }
        None
    }

    /// The block that the values have `chosen`, unless that stays in a loop for too long.
    fn choose(
        &mut self,
        block: &Block,
        chosen: Option<usize>,
        activation: &Activation<'_>,
    ) -> Option<usize> {
        let counts = |&next: &usize| activation.region.parts[next] != Part::Outside;
        let turns = if self.getter_steps.is_some() { self.turns.max(8) } else { self.turns };
        match chosen.filter(counts) {
            Some(next) if activation.visits[next].0 < turns || block.next.len() == 1 => {
                return Some(next);
            }
            Some(_) => self.was_cut_short |= self.getter_steps.is_none(),
            None => {}
        }
        block.next.iter().copied().filter(counts).min_by_key(|&next| activation.visits[next].0)
    }

    fn call(&mut self, block: &Block, part: Part, registers: &mut Registers) {
        let Exit::Call { target, callees, .. } = &block.exit else { return };
        let counts = part == Part::Checked && self.getter_steps.is_none();
        let mut entries = Vec::from_iter(callees.iter().flatten().filter_map(entry_of));
        if callees.as_ref().is_none_or(|all| all.len() > 1) {
            let program = &self.code.program;
            let is_function = |&address: &u64| {
                program.is_code(address)
                    && (program.bounds(address).is_none()
                        || program.starts_function(address, self.memory))
            };
            let address = registers.get(*target).filter(is_function);
            if counts && callees.is_none() {
                let caller = self.stack.last().copied().unwrap_or(0);
                *self.targets.callers.entry(block.site).or_default().entry(caller).or_default() |=
                    address.is_some();
                self.targets.by_site.entry(block.site).or_default().extend(address);
            }
            // Of the functions in a table, the one that is called now comes last and leaves its mark.
            let current =
                address.and_then(|address| entry_of(&program.callee(address, self.memory)));
            entries.retain(|&entry| counts && Some(entry) != current);
            entries.extend(current);
        }
        let (convention, mark) = (self.code.program.processor.convention(), self.machine.mark());
        let mut outcome = None;
        for entry in entries {
            self.machine.rewind(mark);
            outcome = self.enter(entry, block.site, counts, registers);
        }
        let before = std::mem::replace(registers, outcome.unwrap_or(Registers::UNKNOWN));
        registers.restore(&before, convention);
    }

    fn enter(
        &mut self,
        entry: u64,
        site: u64,
        counts: bool,
        registers: &Registers,
    ) -> Option<Registers> {
        let is_getter = !(counts && self.leads.function(entry, self.code, self.memory));
        if self.stack.len() >= DEEPEST_CALL || (is_getter && self.no_getters.contains(&entry)) {
            return None;
        }
        let region = self.code.whole(entry, self.memory);
        let allowance = usize::from(self.turns) * STEPS_OF_A_TURN;
        if !is_getter && self.spent.get(&entry).is_some_and(|&spent| spent > allowance) {
            self.was_cut_short = true;
            return None;
        }
        let is_outermost_getter = is_getter && self.getter_steps.is_none();
        if is_outermost_getter {
            self.getter_steps = Some(self.steps.saturating_sub(STEPS_OF_A_GETTER));
        }
        let mut registers = registers.clone();
        self.machine.call(&mut registers, self.code.program.processor.convention(), site + 1);
        self.stack.push(site);
        let outcome = self.run(&Rc::clone(&region), 0, registers);
        self.stack.pop();
        if is_outermost_getter {
            if !self.has_steps() {
                self.no_getters.insert(entry);
            }
            self.getter_steps = None;
        }
        outcome
    }
}
