//! The call graph of one context, and the shortest chains from it to what blocks.

use std::collections::VecDeque;
use std::rc::Rc;

use indexmap::IndexMap;
use rtsan_core::calls::{allocators, devices};
use rtsan_core::kind::Kind;
use rtsan_core::record::{Event, Wait};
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
    /// None unless the context is a cycle.
    wait: Option<Wait>,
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
    /// A number for the function that has that call.
    pub function: usize,
}

/// Whether `call` belongs to a thread's waiting, if the function with the loop or the wait makes it.
fn is_part_of(wait: Wait, call: &Call) -> bool {
    let parts: &[&str] = match wait {
        Wait::Plain => &[],
        Wait::WithLock => &["mutex_", "mtx_", "Mutex::", "cond_", "cnd_", "Condvar::"],
        Wait::WithTransfer => &["recv", "send"],
    };
    let rearms_timer = ["timerfd_settime", "timer_settime", "setitimer"];
    parts.iter().chain(&rearms_timer).any(|part| call.function.contains(part))
        || wait == Wait::WithTransfer && ["read", "eventfd_read"].contains(&&*call.function)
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
        wait: Option<Wait>,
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
        for (node, root) in roots.iter().rev().enumerate() {
            walk.visit(node, &root.region, root.waits_at);
        }
        while let Some((node, entry)) = walk.pending.pop_front() {
            let region = walk.code.whole(entry, memory);
            walk.visit(node, &region, None);
        }
        let (followed, fatal) = (walk.followed.len(), walk.fatal.len());
        Self {
            gaps: walk.gaps.into_iter().collect(),
            followed,
            fatal,
            wait,
            nodes: walk.reach.nodes,
        }
    }

    /// A chain for each site that `is_own` and each kind of call that `counts`, if the one leads to
    /// the other through no further such site. The calls in the context's own function are all own.
    /// Of two chains to the same call, the nearer site's comes first.
    pub fn chains(
        &self,
        counts: impl Fn(&Call) -> bool,
        mut is_own: impl FnMut(u64) -> bool,
    ) -> Vec<Chain> {
        let counts = |call: &Call| {
            counts(call) && (self.wait.is_none() || devices::use_of(&call.function).is_none())
        };
        let mut callers = vec![Vec::new(); self.nodes.len()];
        let mut direct = Vec::new();
        for (node, Node { edges, .. }) in self.nodes.iter().enumerate() {
            for (step, edge) in edges {
                match edge {
                    Edge::Node(callee) => callers[*callee].push((node, *step)),
                    Edge::Blocking(call) if counts(call) => direct.push((node, *step, call, None)),
                    Edge::Blocking(_) => {}
                }
            }
        }
        // Of a `push_back`, say that it allocates rather than that it frees.
        let (mut freeing, mut pending): (VecDeque<_>, VecDeque<_>) = direct
            .into_iter()
            .partition(|(_, _, call, _)| allocators::ignores_null(&call.function));
        // Searches backwards from the blocking calls, so the first way to any place is the shortest.
        let mut ways: FxHashMap<(usize, Kind), (Step, Option<usize>)> = FxHashMap::default();
        let (mut chains, mut blamed) = (Vec::new(), FxHashSet::default());
        while let Some((node, step, call, callee)) =
            pending.pop_front().or_else(|| freeing.pop_front())
        {
            let is_outermost = self.nodes[node].is_root;
            // The chain of a function that is marked as blocking starts in it, but the mistake is the call.
            let is_mark = callee.is_none() && call.event == Event::BlockingCall;
            if !(is_outermost || !is_mark && is_own(step.site)) {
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
            } else if !(is_outermost && self.wait.is_some_and(|wait| is_part_of(wait, call)))
                && blamed.insert((step.site, call.kind))
            {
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
                chains.push(Chain { call: call.clone(), steps, blamed, function: node });
            }
        }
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
