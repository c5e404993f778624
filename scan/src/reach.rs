//! The call graph of one context, and the shortest chains from it to what blocks.

use std::collections::VecDeque;
use std::rc::Rc;

use indexmap::IndexMap;
use rtsan_core::kind::Kind;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::code::{Code, Part, Region};
use crate::constants::Value;
use crate::function::Exit;
use crate::judge::{Call, Callee, Obstacle};
use crate::memory::Snapshot;
use crate::pointers::Targets;
use crate::roots::Root;

/// A longer chain keeps its innermost calls, as a stack does.
const LONGEST_CHAIN: usize = rtsan_core::record::MAX_FRAMES;

/// All that one context can reach.
#[derive(Default)]
pub struct Reach {
    /// The places from which the scan could not go on, the nearest first.
    pub gaps: Vec<(u64, Obstacle)>,
    /// How many indirect calls were followed to the targets that the program had for them.
    pub followed: usize,
    /// How many paths end in an abort, a panic or a throw, and so were left out.
    pub fatal: usize,
    /// The roots come first, and the rest in the order of their distance from them.
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    /// The first call of it that was found, and the node that has that.
    caller: Option<(Step, usize)>,
    is_root: bool,
    edges: Vec<(Step, Edge)>,
}

enum Edge {
    Node(usize),
    Blocking(Rc<Call>),
}

/// One call in a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The last byte of the instruction.
    pub site: u64,
    /// It leaves no frame on a real stack.
    pub is_tail: bool,
}

/// A way from a context to a call that blocks.
#[derive(Debug)]
pub struct Chain {
    pub call: Rc<Call>,
    /// The innermost first.
    pub steps: Vec<Step>,
    /// The index in `steps` of the call that is to blame.
    pub blamed: usize,
}

/// What a thread's own waiting consists of, besides the call in which it waits.
fn is_part_of_wait(wait: &Call, other: &Call) -> bool {
    match wait.function.as_str() {
        name if name.contains("cond_") || name.starts_with("cnd_") => {
            other.function.starts_with("pthread_mutex_") || other.function.starts_with("mtx_")
        }
        name if name.contains("poll") || name.contains("select") => {
            other.function.ends_with("read")
        }
        _ => false,
    }
}

struct Walk<'a, 'b> {
    code: &'b mut Code<'a>,
    memory: &'b Snapshot<'b>,
    targets: &'b Targets,
    reach: Reach,
    /// The node of each function.
    nodes: FxHashMap<u64, usize>,
    pending: VecDeque<(usize, u64)>,
    gaps: IndexMap<u64, Obstacle, FxBuildHasher>,
    followed: FxHashSet<u64>,
    fatal: FxHashSet<u64>,
}

impl Reach {
    pub(crate) fn lost(address: u64, obstacle: Obstacle) -> Self {
        Self { gaps: vec![(address, obstacle)], ..Self::default() }
    }

    pub(crate) fn from(
        code: &mut Code<'_>,
        roots: &[Root],
        targets: &Targets,
        memory: &Snapshot<'_>,
    ) -> Self {
        let (nodes, pending, gaps, followed, fatal) = Default::default();
        let mut walk = Walk {
            code,
            memory,
            targets,
            reach: Self::default(),
            nodes,
            pending,
            gaps,
            followed,
            fatal,
        };
        // In a cycle each root is called by the next, which thus comes first.
        let mut caller = None;
        for (node, root) in roots.iter().rev().enumerate() {
            walk.reach.nodes.push(Node { caller, is_root: true, edges: Vec::new() });
            caller = root.waits_at.map(|site| (Step { site, is_tail: false }, node));
        }
        let wait = roots.first().and_then(|root| {
            let function = &root.region.function;
            let block = &function.blocks[function.calls_at(root.waits_at?).next()?];
            let Exit::Call { callees: Some(callees), .. } = &block.exit else { return None };
            if let [Callee::Blocking(call)] = &callees[..] { Some(call.clone()) } else { None }
        });
        for (node, root) in roots.iter().rev().enumerate() {
            walk.visit(node, &root.region, root.waits_at);
            let edges = &mut walk.reach.nodes[node].edges;
            edges.retain(|(_, edge)| match (edge, &wait) {
                (Edge::Blocking(call), Some(wait)) => !is_part_of_wait(wait, call),
                _ => true,
            });
        }
        while let Some((node, entry)) = walk.pending.pop_front() {
            let region = walk.code.whole(entry, memory);
            walk.visit(node, &region, None);
        }
        let (followed, fatal) = (walk.followed.len(), walk.fatal.len());
        Self { gaps: walk.gaps.into_iter().collect(), followed, fatal, nodes: walk.reach.nodes }
    }

    /// A chain for each site that `is_own` and each kind of call that `counts`, if the one leads to
    /// the other through no further such site. The calls in the context's own function are all own.
    pub fn chains(
        &self,
        counts: impl Fn(&Call) -> bool,
        mut is_own: impl FnMut(u64) -> bool,
    ) -> Vec<Chain> {
        let mut callers = vec![Vec::new(); self.nodes.len()];
        let mut pending = VecDeque::new();
        for (node, Node { edges, .. }) in self.nodes.iter().enumerate() {
            for (step, edge) in edges {
                match edge {
                    Edge::Node(callee) => callers[*callee].push((node, *step)),
                    Edge::Blocking(call) if counts(call) => {
                        pending.push_back((node, *step, call, None))
                    }
                    Edge::Blocking(_) => {}
                }
            }
        }
        // Searches backwards from the blocking calls, so the first way to any place is the shortest.
        let mut ways: FxHashMap<(usize, Kind), (Step, Option<usize>)> = FxHashMap::default();
        let (mut chains, mut blamed) = (Vec::new(), FxHashSet::default());
        while let Some((node, step, call, callee)) = pending.pop_front() {
            let is_outermost = self.nodes[node].is_root;
            if !(is_outermost || is_own(step.site)) {
                if let std::collections::hash_map::Entry::Vacant(way) =
                    ways.entry((node, call.kind))
                {
                    way.insert((step, callee));
                    pending.extend(
                        callers[node]
                            .iter()
                            .map(|&(caller, step)| (caller, step, call, Some(node))),
                    );
                }
            } else if blamed.insert((step.site, call.kind)) {
                let inward = std::iter::successors(Some((step, callee)), |&(_, callee)| {
                    Some(ways[&(callee?, call.kind)])
                });
                let mut steps = Vec::from_iter(inward.map(|(step, _)| step).take(LONGEST_CHAIN));
                steps.reverse();
                let blamed = steps.len() - 1;
                let outward = std::iter::successors(self.nodes[node].caller, |&(_, caller)| {
                    self.nodes[caller].caller
                });
                steps.extend(outward.map(|(step, _)| step).take(LONGEST_CHAIN - steps.len()));
                chains.push(Chain { call: call.clone(), steps, blamed });
            }
        }
        chains.sort_by_key(|chain| (chain.steps.len(), chain.steps[chain.blamed].site));
        chains
    }
}

impl Walk<'_, '_> {
    fn visit(&mut self, node: usize, region: &Region, skipped: Option<u64>) {
        self.fatal.extend(&region.fatal);
        for (block, _) in region
            .function
            .blocks
            .iter()
            .zip(&region.parts)
            .filter(|(_, part)| **part == Part::Checked)
        {
            let step = Step {
                site: block.site,
                is_tail: matches!(block.exit, Exit::Call { is_tail: true, .. }),
            };
            match &block.exit {
                Exit::Call { .. } | Exit::SystemCall(_) if Some(block.site) == skipped => {}
                Exit::Call { callees: Some(callees), .. } => {
                    callees.iter().for_each(|it| self.add(node, step, it))
                }
                Exit::Call { callees: None, .. } => self.indirect(node, step),
                Exit::SystemCall(callee) => self.add(node, step, callee),
                Exit::Lost(obstacle) => self.add_gap(block.site, obstacle.clone()),
                _ => {}
            }
        }
    }

    fn indirect(&mut self, node: usize, step: Step) {
        if self.targets.is_followed(step.site) {
            self.followed.insert(step.site);
        } else {
            self.add_gap(step.site, Obstacle::IndirectCall);
        }
        for target in self.targets.of(step.site) {
            let callee = self.code.program.callee(target, self.memory);
            for callee in self.code.program.with_arguments(callee, |_| Value::Unknown, self.memory)
            {
                self.add(node, step, &callee);
            }
        }
    }

    fn add_gap(&mut self, site: u64, obstacle: Obstacle) {
        self.gaps.insert(site, obstacle);
    }

    fn add(&mut self, node: usize, step: Step, callee: &Callee) {
        let edge = match callee {
            Callee::Function(entry) => Edge::Node(*self.nodes.entry(*entry).or_insert_with(|| {
                self.reach.nodes.push(Node { caller: Some((step, node)), ..Node::default() });
                self.pending.push_back((self.reach.nodes.len() - 1, *entry));
                self.reach.nodes.len() - 1
            })),
            Callee::Blocking(call) => Edge::Blocking(call.clone()),
            Callee::Lost(obstacle) => return self.add_gap(step.site, obstacle.clone()),
            Callee::Depends(_) => return self.add_gap(step.site, Obstacle::IndirectCall),
            Callee::Hook(_) | Callee::Harmless | Callee::Fatal | Callee::Leaves => return,
        };
        self.reach.nodes[node].edges.push((step, edge));
    }
}
