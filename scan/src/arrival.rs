//! A thread pauses somewhere inside the runtime. This works out the registers with which it will
//! get to the program's code, so that no wrapper of a callback has to pass its arguments on.

use rustc_hash::FxHashSet;

use crate::decode::{Decoder, MOST_BYTES};
use crate::ir::{Flow, Ops};
use crate::machine::{Machine, Registers, Thread};
use crate::memory::Snapshot;
use crate::program::{Program, Role};

const MOST_STEPS: usize = 100_000;
/// A longer call is the runtime's own business, such as its set-up for a new thread, and is skipped.
const STEPS_OF_A_CALL: usize = 2000;
/// A return address may carry a signature in its upper bits.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

/// The outermost call that has not returned yet.
struct OpenCall {
    return_address: u64,
    last_step: usize,
    /// How many paths were pending, with the one that skips this call.
    paths: usize,
}

/// Returns the first address for which `is_goal` holds, and the registers there.
pub fn arrive(
    thread: &Thread,
    is_goal: impl Fn(u64) -> bool,
    program: &Program<'_>,
    machine: &mut Machine<'_>,
    memory: &Snapshot<'_>,
) -> Option<(u64, Registers)> {
    let convention = program.processor.convention();
    let mut paths = vec![(
        thread.return_address & ADDRESS_BITS,
        Registers::of(thread, convention),
        machine.mark(),
    )];
    let (mut decoder, mut ops, mut forks) =
        (Decoder::new(program.processor), Ops::default(), FxHashSet::default());
    let (mut steps, mut open_call) = (0..MOST_STEPS, None::<OpenCall>);
    while let Some((mut address, mut registers, mark)) = paths.pop() {
        machine.rewind(mark);
        for step in steps.by_ref() {
            if is_goal(address) {
                return Some((address, registers));
            }
            open_call.take_if(|call| call.return_address == address);
            if let Some(call) = open_call.take_if(|call| step > call.last_step) {
                paths.truncate(call.paths);
                break;
            }
            // Stubs and trampolines are in no file.
            let buffer = &mut [0; MOST_BYTES];
            let Some((flow, next)) =
                decoder.decode(memory.read(address, buffer), address, &mut ops)
            else {
                break;
            };
            ops.0.drain(..).for_each(|op| machine.apply(&mut registers, &op));
            address = match flow {
                Flow::Next => next,
                Flow::Trap => break,
                Flow::SystemCall => {
                    convention.system_call_clobbers.iter().for_each(|&it| registers.set(it, None));
                    next
                }
                Flow::Jump(target) | Flow::Return(target) => match registers.get(target) {
                    Some(target) => target & ADDRESS_BITS,
                    None => break,
                },
                Flow::Branch(test, target) => match registers.decide(test) {
                    Some(true) => target,
                    Some(false) => next,
                    None if forks.insert(address) => {
                        paths.push((target, registers.clone(), machine.mark()));
                        next
                    }
                    None => break,
                },
                Flow::Call(target) => {
                    let mut skipped = registers.clone();
                    skipped.clobber(convention);
                    paths.push((next, skipped, machine.mark()));
                    let is_in_libc =
                        |it| program.is_code(it) && program.role_at(it) == Some(Role::Libc);
                    let target = registers.get(target).filter(|&it| !is_in_libc(it));
                    let Some(target) = target else { break };
                    open_call.get_or_insert(OpenCall {
                        return_address: next,
                        last_step: step + STEPS_OF_A_CALL,
                        paths: paths.len(),
                    });
                    machine.call(&mut registers, convention, next);
                    target
                }
            };
        }
        ops.0.clear();
    }
    machine.rewind(0);
    None
}
