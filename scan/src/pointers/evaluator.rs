//! Takes the paths through a function, and through those that it calls, in bounded time.

use rustc_hash::{FxHashMap, FxHashSet};

use super::leads::{Leads, entry_of};
use super::targets::Targets;
use crate::code::{Code, Part, Region};
use crate::function::{BasicBlock, Exit};
use crate::ir::{Operand, STACK_POINTER};
use crate::machine::{Machine, Registers, Word};
use crate::memory::Snapshot;
use crate::roots::Root;

const STEPS_OF_A_PASS: usize = 2_000_000;
/// The last steps of a pass are kept for the path that the program takes.
const RESERVED_STEPS: usize = STEPS_OF_A_PASS / 4;
/// A function that has had this many steps for each turn is entered only where the program will.
const STEPS_OF_A_TURN: usize = 400;
/// A function that leads to no indirect call matters only for its result, as a getter does.
const STEPS_OF_A_GETTER: usize = 1000;
/// The same goes for a loop, which may be a search.
const TURNS_OF_A_SEARCH: u16 = 8;
const DEEPEST_CALL: usize = 64;
/// How far a side path goes on after it has rejoined the path that it left.
const BLOCKS_AFTER_REJOINING: u8 = 3;

pub struct Evaluator<'a, 'b> {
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
    /// The site, target and first argument of each indirect call so far.
    objects: FxHashSet<(u64, u64, Option<u64>)>,
    /// The site of each call under way, and whether the program will make that call.
    stack: Vec<(u64, bool)>,
}

struct Path {
    block: usize,
    registers: Registers,
    mark: usize,
    /// 0 for the path that the values lead to, 1 for those that branch off it, and so on.
    rank: u16,
}

/// One call of a function.
struct Activation<'a> {
    region: &'a Region,
    /// For each block, how often it was entered, and the lowest rank of a path that did.
    visits: Vec<(u16, u16)>,
    /// None if only the first path is taken.
    side_paths: Option<Vec<Path>>,
    steps: usize,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    pub fn new(
        code: &'b mut Code<'a>,
        leads: &'b mut Leads,
        memory: &'b Snapshot<'b>,
        machine: Machine<'b>,
        targets: &'b mut Targets,
    ) -> Self {
        let (turns, steps, getter_steps, was_cut_short) = Default::default();
        let (spent, no_getters, objects, stack) = Default::default();
        Self {
            code,
            leads,
            memory,
            machine,
            targets,
            turns,
            steps,
            getter_steps,
            was_cut_short,
            spent,
            no_getters,
            objects,
            stack,
        }
    }

    /// Evaluates the context from the block `start`. Returns whether more turns could find more.
    pub fn pass(
        &mut self,
        turns: u16,
        roots: &[Root],
        start: usize,
        registers: &Registers,
    ) -> bool {
        (self.turns, self.steps, self.was_cut_short) = (turns, STEPS_OF_A_PASS, false);
        self.spent.clear();
        let (mark, objects, mut registers) =
            (self.machine.mark(), self.objects.len(), registers.clone());
        for (level, root) in roots.iter().enumerate() {
            let start = if level == 0 { start } else { root.resumes_at };
            registers =
                self.run(&root.region, start, registers, true).unwrap_or_else(Registers::unknown);
        }
        self.machine.rewind(mark);
        self.targets.steps += STEPS_OF_A_PASS - self.steps;
        self.was_cut_short && (objects == 0 || self.objects.len() > objects)
    }

    /// Leaves the machine as the first path to return has left it.
    fn run(
        &mut self,
        region: &Region,
        block: usize,
        registers: Registers,
        all_paths: bool,
    ) -> Option<Registers> {
        let mark = self.machine.mark();
        let visits = vec![(0, u16::MAX); region.parts.len()];
        let mut activation =
            Activation { region, visits, side_paths: all_paths.then(Vec::new), steps: 0 };
        self.spend(region.parts.len() / 16, &mut activation);
        let mut outcome: Option<(Registers, Vec<(u64, Word)>)> = None;
        let mut path = Some(Path { block, registers, mark, rank: 0 });
        while let Some(taken) = path {
            self.machine.rewind(taken.mark);
            let registers = self.take(taken, &mut activation);
            path = activation
                .side_paths
                .as_mut()
                .and_then(Vec::pop)
                .filter(|_| self.steps > RESERVED_STEPS);
            match registers.filter(|_| outcome.is_none()) {
                Some(registers) if !all_paths => return Some(registers),
                Some(registers) => outcome = Some((registers, self.machine.changes(mark))),
                None => {}
            }
        }
        *self.spent.entry(region.function.blocks[0].start).or_default() += activation.steps;
        self.machine.rewind(mark);
        let (registers, changes) = outcome?;
        self.spend(changes.len(), &mut activation);
        self.machine.replay(changes);
        Some(registers)
    }

    fn spend(&mut self, steps: usize, activation: &mut Activation<'_>) {
        self.steps = self.steps.saturating_sub(steps);
        activation.steps += steps;
    }

    fn has_steps(&self) -> bool {
        self.steps > self.getter_steps.unwrap_or(0)
    }

    /// Returns the registers if the path returns.
    fn take(&mut self, path: Path, activation: &mut Activation<'_>) -> Option<Registers> {
        let (Path { block: mut index, mut registers, rank, .. }, region) =
            (path, activation.region);
        let is_real = rank == 0 && self.stack.last().is_none_or(|&(_, is_real)| is_real);
        let mut grace = 0;
        while self.has_steps() && region.parts[index] != Part::Outside {
            let (visits, lowest_rank) = &mut activation.visits[index];
            // A side path that starts in known code would be one more turn of a loop that has ended.
            grace = if *lowest_rank < rank {
                u8::checked_sub(grace, 1)?
            } else {
                BLOCKS_AFTER_REJOINING
            };
            if *visits >= 2 * self.turns + if rank == 0 { 2 * TURNS_OF_A_SEARCH } else { 0 } {
                return None;
            }
            (*visits, *lowest_rank) = (*visits + 1, rank.min(*lowest_rank));

            let block = &region.function.blocks[index];
            self.spend(block.ops.len() + block.next.len() + 3, activation);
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
                    self.call(block, region.parts[index], is_real, &mut registers);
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
            index = self.choose(index, chosen, activation)?;
            let Some(side_paths) = &mut activation.side_paths else { continue };
            for &block in block.next.iter().filter(|&&next| next != index) {
                if region.parts[block] != Part::Outside && activation.visits[block].1 > rank {
                    let (registers, mark) = (registers.clone(), self.machine.mark());
                    side_paths.push(Path { block, registers, mark, rank: rank.saturating_add(1) });
                    self.steps = self.steps.saturating_sub(16);
                }
            }
        }
        None
    }

    /// The block that the values have `chosen`, unless that stays in a loop for too long.
    fn choose(
        &mut self,
        from: usize,
        chosen: Option<usize>,
        activation: &Activation<'_>,
    ) -> Option<usize> {
        let Activation { region, visits, .. } = activation;
        let next = region.function.blocks[from].next.iter().copied();
        let next = next.filter(|&next| region.parts[next] != Part::Outside);
        if let Some(chosen) = chosen.filter(|&chosen| region.parts[chosen] != Part::Outside) {
            let turns = visits[chosen].0;
            if turns < TURNS_OF_A_SEARCH.min(self.turns) || next.clone().count() == 1 {
                return Some(chosen);
            }
            let leads_on = self.getter_steps.is_none()
                && self.leads.loop_through(
                    from,
                    chosen,
                    region,
                    self.code,
                    self.memory,
                    &mut self.steps,
                );
            if turns < if leads_on { self.turns } else { TURNS_OF_A_SEARCH } {
                return Some(chosen);
            }
            self.was_cut_short |= leads_on;
        }
        next.min_by_key(|&next| visits[next].0)
    }

    fn call(&mut self, block: &BasicBlock, part: Part, is_real: bool, registers: &mut Registers) {
        let Exit::Call { target, callees, .. } = &block.exit else { return };
        let counts = part == Part::Checked && self.getter_steps.is_none();
        let (program, mark) = (&self.code.program, self.machine.mark());
        let convention = program.processor.convention();
        let mut entries = Vec::from_iter(callees.iter().flatten().filter_map(entry_of));
        if callees.as_ref().is_none_or(|all| all.len() > 1) {
            let is_function = |&address: &u64| {
                program.is_code(address)
                    && (program.bounds(address).is_none()
                        || program.starts_function(address, self.memory))
            };
            let address = registers.get(*target).filter(is_function);
            if counts && callees.is_none() {
                self.targets.add(
                    block.site,
                    self.stack.last().map_or(0, |&(site, _)| site),
                    address,
                );
                let object = registers.get(Operand::Register(convention.arguments[0]));
                self.objects.extend(address.map(|address| (block.site, address, object)));
            }
            // Of the functions in a table, the one that is called now comes last and leaves its mark.
            let current =
                address.and_then(|address| entry_of(&program.callee(address, self.memory)));
            self.steps = self.steps.saturating_sub(entries.len());
            entries.retain(|&entry| counts && Some(entry) != current);
            entries.extend(current);
        }
        let mut outcome = None;
        self.stack.push((block.site, is_real));
        for entry in entries {
            self.machine.rewind(mark);
            let mut registers = registers.clone();
            self.machine.call(&mut registers, convention, block.site + 1);
            outcome = match counts && self.leads.function(entry, self.code, self.memory) {
                _ if self.stack.len() > DEEPEST_CALL => None,
                true => self.enter(entry, is_real, registers),
                false => self.enter_getter(entry, registers),
            };
        }
        self.stack.pop();
        let before = std::mem::replace(registers, outcome.unwrap_or_else(Registers::unknown));
        registers.restore(&before, convention);
    }

    fn enter(&mut self, entry: u64, is_real: bool, registers: Registers) -> Option<Registers> {
        let allowance = usize::from(self.turns) * STEPS_OF_A_TURN;
        let is_spent = self.spent.get(&entry).is_some_and(|&spent| spent > allowance);
        self.was_cut_short |= is_spent;
        let all_paths = !is_spent && self.steps > RESERVED_STEPS;
        let region = (all_paths || is_real).then(|| self.code.whole(entry, self.memory))?;
        self.run(&region, 0, registers, all_paths)
    }

    fn enter_getter(&mut self, entry: u64, registers: Registers) -> Option<Registers> {
        let region =
            (!self.no_getters.contains(&entry)).then(|| self.code.whole(entry, self.memory))?;
        let outer = self.getter_steps;
        self.getter_steps = outer.or(Some(self.steps.saturating_sub(STEPS_OF_A_GETTER)));
        let outcome = self.run(&region, 0, registers, false);
        if outer.is_none() && self.steps > 0 && !self.has_steps() {
            self.no_getters.insert(entry);
        }
        self.getter_steps = outer;
        outcome
    }
}
