//! Where the code of a context begins and ends: a function, a scope, or the cycle of a thread.

use std::rc::Rc;

use rtsan_core::record::Wait;

use crate::code::{Code, End, Nesting, Region};
use crate::function::Function;
use crate::judge::Obstacle;
use crate::memory::Snapshot;
use crate::program::Role;

/// Where a context has begun. A stack has the last byte of each call, the innermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    /// The address of a function that is real-time as a whole.
    Function(u64),
    /// The stack of the call that has opened a scope.
    Scope(Vec<u64>),
    /// The stack of the call in which a thread waits for its work.
    Cycle(Vec<u64>, Wait),
}

/// One frame of a context that has begun.
pub struct Root {
    pub region: Rc<Region>,
    /// The block at which it goes on.
    pub resumes_at: usize,
    /// The call that it is in, if that is part of the context's own waiting.
    pub waits_at: Option<u64>,
}

/// The innermost first. An error has the address at which the code could not be made out.
pub fn roots(
    code: &mut Code<'_>,
    start: &Start,
    memory: &Snapshot<'_>,
) -> Result<Vec<Root>, (u64, Obstacle)> {
    match start {
        &Start::Function(entry) => {
            Ok(vec![Root { region: code.whole(entry, memory), resumes_at: 0, waits_at: None }])
        }
        Start::Scope(stack) => scope(code, stack, memory),
        Start::Cycle(stack, _) => cycle(code, stack, memory),
    }
}

/// The function that has the call at `site`, and the blocks that follow the call.
fn frame(
    code: &mut Code<'_>,
    site: u64,
    memory: &Snapshot<'_>,
) -> Result<(Rc<Function>, Vec<usize>), (u64, Obstacle)> {
    let entry = code.program.bounds(site).map(|bounds| bounds.start);
    let whole = entry.map(|entry| code.function(entry, memory));
    let after = |function: &Function| {
        Vec::from_iter(
            function.calls_at(site).flat_map(|index| function.blocks[index].next.clone()),
        )
    };
    match whole.map(|function| (after(&function), function)) {
        Some((next, function)) if !next.is_empty() => Ok((function, next)),
        // The call is in a cold part or an exception handler, or its function's start is not known.
        _ if code.program.is_code(site) => Ok((code.function(site + 1, memory), vec![0])),
        _ => Err((site, code.program.obstacle_at(site))),
    }
}

/// The frames that are the program's own: the stack of a thread ends in libc.
fn own<'a>(code: &Code<'_>, stack: &'a [u64]) -> &'a [u64] {
    let is_own =
        |&site: &u64| !matches!(code.program.role_at(site), Some(Role::Libc | Role::Runtime));
    let stack = &stack[stack.iter().position(is_own).unwrap_or(stack.len())..];
    &stack[..stack.iter().position(|site| !is_own(site)).unwrap_or(stack.len())]
}

/// A scope that is still open when its function returns goes on in the caller.
fn scope(
    code: &mut Code<'_>,
    stack: &[u64],
    memory: &Snapshot<'_>,
) -> Result<Vec<Root>, (u64, Obstacle)> {
    let (mut roots, mut nestings) = (Vec::new(), vec![Nesting::default()]);
    for &site in own(code, stack) {
        let (function, next) = frame(code, site, memory)?;
        let starts = Vec::from_iter(
            next.iter().flat_map(|&block| nestings.iter().map(move |&it| (block, it))),
        );
        let region = code.region(function, &starts, End::ScopeOrReturn, memory);
        nestings = region.at_return.clone();
        roots.push(Root { region: Rc::new(region), resumes_at: next[0], waits_at: None });
        if nestings.is_empty() {
            break;
        }
    }
    Ok(roots)
}

/// The cycle is the outermost loop round the wait, since an inner one may only retry the wait.
fn cycle(
    code: &mut Code<'_>,
    stack: &[u64],
    memory: &Snapshot<'_>,
) -> Result<Vec<Root>, (u64, Obstacle)> {
    let (mut roots, mut outermost_loop) = (Vec::new(), None);
    for &site in own(code, stack) {
        let (function, next) = frame(code, site, memory)?;
        let starts = Vec::from_iter(next.iter().map(|&block| (block, Nesting::default())));
        let lap = code.region(function.clone(), &starts, End::Cycle(site), memory);
        if lap.ends {
            outermost_loop = Some((roots.len(), lap));
        }
        let starts = [&starts[..], &[(0, Nesting::default())]].concat();
        let region = Rc::new(code.region(function, &starts, End::Return, memory));
        roots.push(Root { region, resumes_at: next[0], waits_at: Some(site) });
    }
    if let Some((level, lap)) = outermost_loop {
        roots.truncate(level + 1);
        roots[level].region = Rc::new(lap);
    }
    Ok(roots)
}
