//! Finds the targets of indirect calls, by evaluating a context's code on the memory of the paused
//! program.
//!
//! In each function it first takes the path that the program is about to take, so a loop over a
//! list of objects sees each of them. It then takes the other side of each branch, with the values
//! that it had there. So it also finds the target of a virtual call that never runs.

mod evaluator;
mod leads;
mod targets;

use rustc_hash::FxHashMap;

use self::evaluator::Evaluator;
pub use self::leads::Leads;
pub use self::targets::Targets;
use crate::arrival::arrive;
use crate::code::{Code, Part};
use crate::machine::{Machine, Registers, Thread};
use crate::memory::Snapshot;
use crate::roots::Root;

/// How many turns of a loop each pass takes. The first pass sees all the code once, before a later
/// one can spend its steps on a loop over samples.
const TURNS: [u16; 3] = [2, 16, 256];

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
        .map_or((first.resumes_at, Registers::unknown()), |(at, registers)| {
            (goals[&at], registers)
        });

    let mut evaluator = Evaluator::new(code, leads, memory, machine, targets);
    for turns in TURNS {
        if !evaluator.pass(turns, roots, start, &registers) {
            break;
        }
    }
}
