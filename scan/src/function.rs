//! The control flow of one function, with its cold parts and jump tables.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::constants::{State, Table, Value};
use crate::ir::{Flow, Op, Operand, Ops, Test};
use crate::judge::{self, Callee, Obstacle};
use crate::program::View;

/// Bounds the memory that one function takes while it is analysed.
const MOST_BLOCKS: usize = 50_000;

pub struct Function {
    /// The first is the entry.
    pub blocks: Vec<BasicBlock>,
}

/// Instructions of which only the last can jump or call.
pub struct BasicBlock {
    pub start: u64,
    /// The last byte of the last instruction, which is how stacks name a call too.
    pub site: u64,
    pub ops: Vec<Op>,
    pub exit: Exit,
    /// Indices of blocks.
    pub next: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// To any of the next blocks, of which this has the address.
    Jump(Operand),
    /// To the first of the next blocks if the test holds, and else to the second.
    Branch(Test),
    /// Nothing follows a call that never returns, or a tail call.
    Call {
        target: Operand,
        callees: Option<Vec<Callee>>,
        is_tail: bool,
    },
    SystemCall(Callee),
    Return,
    Trap,
    Lost(Obstacle),
}

impl Function {
    /// Takes what it decodes and evaluates off `budget`.
    pub fn at(entry: u64, view: &View<'_, '_>, budget: &mut usize) -> Self {
        let View(program, _) = view;
        let parts = program.bounds(entry).into_iter().chain(program.cold_part(entry)).collect();
        let mut builder = Builder {
            view,
            budget,
            entry,
            parts,
            drafts: Vec::new(),
            blocks: Vec::new(),
            by_start: FxHashMap::default(),
            pending: BTreeSet::new(),
            instructions: None,
        };
        let first = builder.block_at(entry, None);
        builder.reach(first, usize::MAX, State::at_entry());
        while let Some((_, index)) = builder.pending.pop_first() {
            builder.evaluate(index);
        }
        let mut function = Self { blocks: builder.blocks };
        function.share_tails();
        function
    }

    /// A block that runs into another one was decoded on its own. Where that made no difference,
    /// this ends it there, so that a loop is one cycle of blocks.
    fn share_tails(&mut self) {
        let mut order = Vec::from_iter(0..self.blocks.len());
        order.sort_by_key(|&index| (self.blocks[index].site, self.blocks[index].start));
        for &pair in order.array_windows::<2>() {
            let Ok([long, short]) = self.blocks.get_disjoint_mut(pair) else { continue };
            if (long.site, &long.exit, &long.next) == (short.site, &short.exit, &short.next)
                && short.start <= short.site
                && long.ops.ends_with(&short.ops)
            {
                long.ops.truncate(long.ops.len() - short.ops.len());
                (long.exit, long.next) =
                    (Exit::Jump(Operand::Constant(short.start)), vec![pair[1]]);
                long.site = short.start.wrapping_sub(1);
            }
        }
    }

    /// The blocks that end in the call at `site`.
    pub fn calls_at(&self, site: u64) -> impl Iterator<Item = usize> {
        let is_it = move |block: &BasicBlock| {
            block.site == site && matches!(block.exit, Exit::Call { .. } | Exit::SystemCall(_))
        };
        (0..self.blocks.len()).filter(move |&index| is_it(&self.blocks[index]))
    }
}

/// What a block needs only while the function is analysed.
struct Draft {
    /// None if the block ends where its code cannot be decoded.
    flow: Option<Flow>,
    state: Option<State>,
    /// The one block that has led here so far.
    only_from: Option<usize>,
}

struct Builder<'a, 'b> {
    view: &'b View<'a, 'b>,
    budget: &'b mut usize,
    entry: u64,
    /// Where the function is known to have code.
    parts: Vec<Range<u64>>,
    blocks: Vec<BasicBlock>,
    drafts: Vec<Draft>,
    /// A conditional tail call is a block with no instruction, told apart by the site of its branch.
    by_start: FxHashMap<(u64, Option<u64>), usize>,
    pending: BTreeSet<(u64, usize)>,
    /// The start of each instruction in `parts`, and each constant that they load.
    instructions: Option<[FxHashSet<u64>; 2]>,
}

impl Builder<'_, '_> {
    fn is_own(&self, address: u64) -> bool {
        self.parts.iter().any(|part| part.contains(&address))
    }

    /// Whether a jump to `target` is a tail call.
    fn is_another_function(&self, target: u64) -> bool {
        let View(program, memory) = self.view;
        let is_in_hot_part = self.parts.first().is_some_and(|hot| hot.contains(&target));
        if is_in_hot_part || target == self.entry {
            return false;
        }
        // What was taken for a cold part may be a function that has a meaning of its own.
        match self.is_own(target) {
            true => program.callee(target, memory) != Callee::Function(target),
            false => program.starts_function(target, memory) || !program.is_code(target),
        }
    }

    fn spend(&mut self, work: usize) -> bool {
        *self.budget = self.budget.saturating_sub(work);
        *self.budget > 0 && self.blocks.len() < MOST_BLOCKS
    }

    fn block_at(&mut self, start: u64, tail_call_from: Option<u64>) -> usize {
        if let Some(&known) = self.by_start.get(&(start, tail_call_from)) {
            return known;
        }
        let View(program, _) = self.view;
        let (mut ops, mut address) = (Ops::default(), start);
        let mut exit = Exit::Trap;
        let (site, flow) = loop {
            if let Some(site) = tail_call_from {
                break (site, Some(Flow::Jump(Operand::Constant(start))));
            }
            if !self.spend(1) {
                exit = Exit::Lost(Obstacle::TooMuchCode);
                break (address, None);
            }
            match program.decode(address, &mut ops) {
                Some((Flow::Next, next)) if self.parts.iter().all(|part| part.end != next) => {
                    address = next
                }
                // Hand-written code may run on into the next function.
                Some((Flow::Next, next)) => {
                    break (next - 1, Some(Flow::Jump(Operand::Constant(next))));
                }
                Some((flow, next)) => break (next - 1, Some(flow)),
                None => {
                    exit = Exit::Lost(program.obstacle_at(address));
                    break (address, None);
                }
            }
        };
        let own_start = tail_call_from.map_or(start, |site| site + 1);
        self.blocks.push(BasicBlock { start: own_start, site, ops: ops.0, exit, next: Vec::new() });
        self.drafts.push(Draft { flow, state: None, only_from: None });
        self.by_start.insert((start, tail_call_from), self.blocks.len() - 1);
        self.blocks.len() - 1
    }

    /// Lets `state` flow into a block.
    fn reach(&mut self, index: usize, from: usize, mut state: State) {
        let draft = &mut self.drafts[index];
        match &draft.state {
            None => draft.only_from = Some(from),
            Some(_) if draft.only_from == Some(from) => {}
            Some(old) => {
                draft.only_from = None;
                let new = std::mem::replace(&mut state, old.clone());
                state.join(&new);
            }
        }
        if draft.state.as_ref() != Some(&state) {
            draft.state = Some(state);
            self.pending.insert((self.blocks[index].start, index));
        }
    }

    fn follow(&mut self, from: usize, target: u64, state: State) {
        let tail_call_from = self.is_another_function(target).then_some(self.blocks[from].site);
        let index = self.block_at(target, tail_call_from);
        self.blocks[from].next.push(index);
        // Both ways out of a branch may lead to one block, which then has two ways in.
        self.reach(index, from * 2 + usize::from(self.blocks[from].next.len() == 2), state);
    }

    fn evaluate(&mut self, index: usize) {
        let Draft { flow: Some(flow), state: Some(state), .. } = &self.drafts[index] else {
            return;
        };
        let (flow, mut state) = (*flow, state.clone());
        self.blocks[index].next.clear();
        if !self.spend(1 + self.blocks[index].ops.len() / 8) {
            self.blocks[index].exit = Exit::Lost(Obstacle::TooMuchCode);
            return;
        }
        self.blocks[index].ops.iter().for_each(|op| state.apply(op, self.view));
        let after = self.blocks[index].site + 1;
        self.blocks[index].exit = match flow {
            Flow::Return(_) => Exit::Return,
            Flow::Trap | Flow::Next => Exit::Trap,
            Flow::Branch(test, target) => {
                let decided = state.decide(test);
                for (taken, target) in [(true, target), (false, after)] {
                    if decided != Some(!taken) {
                        let mut state = state.clone();
                        state.assume(test, taken);
                        self.follow(index, target, state);
                    }
                }
                if decided.is_some() { Exit::Jump(Operand::Unknown) } else { Exit::Branch(test) }
            }
            Flow::Jump(target) => self.jump(index, target, state),
            Flow::Call(target) => self.call(index, target, false, state),
            Flow::SystemCall => {
                let View(program, _) = self.view;
                let convention = program.processor.convention();
                let known = |register| state.get(Operand::Register(register)).known();
                let (number, arguments) =
                    (convention.system_call_number, convention.system_call_arguments);
                let callee =
                    judge::system_call(program.processor, known(number), arguments.map(known));
                convention
                    .system_call_clobbers
                    .iter()
                    .for_each(|&it| state.set(it, Value::Unknown));
                state.forget_slots();
                if callee != Callee::Fatal {
                    self.follow(index, after, state);
                }
                Exit::SystemCall(callee)
            }
        };
    }

    fn jump(&mut self, index: usize, target: Operand, state: State) -> Exit {
        let targets = match state.get(target) {
            Value::Known(address) if self.is_another_function(address) => Vec::new(),
            Value::Known(address) => vec![address],
            Value::Either(both) if both.iter().all(|&it| self.is_own(it)) => both.into(),
            Value::Entry(table) => self.cases(table),
            _ => Vec::new(),
        };
        if targets.is_empty() {
            return self.call(index, target, true, state);
        }
        targets.into_iter().for_each(|target| self.follow(index, target, state.clone()));
        Exit::Jump(target)
    }

    /// The targets of a jump table. Empty if it is a table of functions instead.
    fn cases(&mut self, table: Table) -> Vec<u64> {
        let (view, parts) = (self.view, self.parts.clone());
        let [starts, constants] = self.instructions();
        let is_own = |target: &u64| parts.iter().any(|part| part.contains(target));
        // A case that cannot occur may point at the end of the function.
        let is_end = |target: &u64| !is_own(target) && parts.iter().any(|part| part.end == *target);
        // With no check of the index, as for a Rust enum, the table ends at the first entry that is
        // no case, or where something else that the function uses begins.
        let is_in_table = |index: usize, target: &u64| match table.index.is_checked {
            true => starts.contains(target) || !is_own(target) && view.0.is_code(*target),
            false => {
                starts.contains(target)
                    && (index == 0 || !constants.contains(&table.address_of(index)))
            }
        };
        let entries = table.entries(view).enumerate().map_while(|(index, entry)| {
            entry.known().filter(|target| is_end(target) || is_in_table(index, target))
        });
        let mut targets = Vec::from_iter(entries.filter(|target| !is_end(target)));
        if targets.iter().all(|&target| self.is_another_function(target)) {
            return Vec::new();
        }
        self.spend(targets.len());
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    fn instructions(&mut self) -> &[FxHashSet<u64>; 2] {
        self.instructions.get_or_insert_with(|| {
            let [mut starts, mut constants] = [FxHashSet::default(), FxHashSet::default()];
            let mut ops = Ops::default();
            for part in &self.parts {
                let mut address = part.start;
                while address < part.end && *self.budget > 0 {
                    *self.budget -= 1;
                    let Some((_, next)) = self.view.0.decode(address, &mut ops) else { break };
                    starts.insert(std::mem::replace(&mut address, next));
                    constants.extend(ops.0.drain(..).filter_map(|op| match op {
                        Op::Compute { left: Operand::Constant(it), .. }
                        | Op::Compute { right: Operand::Constant(it), .. } => Some(it),
                        _ => None,
                    }));
                }
            }
            [starts, constants]
        })
    }

    fn call(&mut self, index: usize, target: Operand, is_tail: bool, mut state: State) -> Exit {
        let View(program, memory) = self.view;
        let convention = program.processor.convention();
        let argument = |index: usize| {
            let register = convention.arguments.get(index);
            register.map_or(Value::Unknown, |&register| state.get(Operand::Register(register)))
        };
        let callees = program.callees_of(state.get(target), memory).map(|callees| {
            let each =
                callees.into_iter().map(|callee| program.with_arguments(callee, argument, memory));
            Vec::from_iter(each.flatten())
        });
        self.spend(callees.as_ref().map_or(0, Vec::len));
        let is_tail = is_tail || callees.as_deref() == Some(&[Callee::Leaves]);
        let returns =
            callees.as_ref().is_none_or(|all| all.iter().any(|it| program.may_return(it, memory)));
        // A call at the very end of a function is one that the compiler knew not to return.
        let after = self.blocks[index].site + 1;
        let is_last =
            self.parts.iter().any(|part| part.end == after) || self.is_another_function(after);
        if returns && !is_tail && !is_last {
            state.return_from_call(convention);
            self.follow(index, after, state);
        }
        Exit::Call { target, callees, is_tail: is_tail && returns }
    }
}
