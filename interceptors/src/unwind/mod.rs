//! Walks the stack without a lock, an allocation or a chance of a crash.
//!
//! The first time that an address is seen, its unwind data is boiled down to a [`Rule`] and cached.
//! From then on a frame costs a few loads. Every read of the stack is checked, since unwind data
//! can be wrong.

mod cache;
mod readable;
mod rule;

use std::ops::ControlFlow::{self, Break, Continue};

pub use self::cache::Hints;
pub use self::readable::{ReadablePages, is_readable};
pub use self::rule::Function;
use self::rule::{Base, Rule};
use crate::private::privately;
use crate::thread::Thread;
use crate::{arch, modules};

/// Ends a walk that goes round in circles through signal frames.
const MAX_STEPS: usize = 1 << 20;
/// How far above the stack pointer we trust a frame pointer that no unwind data vouches for.
const MAX_GUESSED_FRAME_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Frame {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

/// The innermost frame of a walk.
#[derive(Clone, Copy)]
pub struct Start {
    pub frame: Frame,
    /// An address inside the instruction that the frame is at.
    address: usize,
    /// The link register, where a processor has one and it is known.
    link: usize,
    /// The stack pointer is only a lower bound, as the frame was reached by a frame record.
    sp_is_low: bool,
}

impl Start {
    /// A frame whose `pc` is a return address.
    #[inline]
    pub fn caller(frame: Frame) -> Self {
        Self { frame, address: frame.pc.wrapping_sub(1), link: 0, sp_is_low: false }
    }

    /// A frame that a signal stopped at `pc`.
    pub fn interrupted(frame: Frame, link: usize) -> Self {
        Self { frame, address: frame.pc, link, sp_is_low: false }
    }

    /// An interrupted frame, as if its instruction had not been moved to make room for a patch.
    pub fn unmoved(self) -> Self {
        let pc = modules::patch::origin(self.frame.pc).unwrap_or(self.frame.pc);
        Self::interrupted(Frame { pc, ..self.frame }, self.link)
    }
}

#[derive(Clone, Copy)]
pub struct Step {
    pub frame: Frame,
    /// An address inside the instruction that the frame is at.
    pub address: usize,
    pub function: Function,
}

/// Gives `visit` each frame, innermost first. It may be asked to start again from `initial`.
#[inline]
pub fn fold<S: Copy>(
    thread: &Thread,
    start: Start,
    initial: S,
    visit: impl Fn(&mut S, Step) -> ControlFlow<()>,
) -> S {
    let mut state = initial;
    let rule_at = |address, depth| thread.hints.get(start.address, depth, address);
    if walk(thread, start, rule_at, |step| visit(&mut state, step)).is_none() {
        state = initial;
        privately(|| walk_learning(thread, start, &mut |step| visit(&mut state, step)));
    }
    state
}

/// The function that `frame` is in, and the stack pointer of its caller.
pub fn describe(thread: &Thread, frame: Frame) -> Option<(Function, usize)> {
    let address = frame.pc.checked_sub(1)?;
    let rule = cache::get(address).unwrap_or_else(|| privately(|| learn(address)));
    Some((rule.function, base(thread, frame, rule)?))
}

/// Whether one address is in a function, and the other in a fragment that was split from it.
pub fn are_parts_of_one_function(one: usize, other: usize) -> bool {
    let leads = |from: &[u8], to: &[u8]| {
        arch::patch::jumps_into(from, &(to.as_ptr().addr()..to.as_ptr().addr() + to.len()))
    };
    privately(|| {
        rule::code_around(one)
            .zip(rule::code_around(other))
            .is_some_and(|(a, b)| leads(a, b) || leads(b, a))
    })
}

/// The function that holds `address`.
pub fn function_at(address: usize) -> Function {
    cache::get(address).unwrap_or_else(|| privately(|| learn(address))).function
}

/// Whether a signal handler returns to `address`. Must run privately.
pub fn is_signal_frame(address: usize) -> bool {
    learn(address).base == Base::Signal
}

/// Gives `visit` the address of each frame for a report. Must run privately.
pub fn trace(thread: &Thread, start: Start, mut visit: impl FnMut(usize) -> ControlFlow<()>) {
    let mut has_asked = false;
    walk_learning(thread, start, &mut |step| {
        if step.frame.pc == (&raw const arch::__rtsan_returned).addr() {
            return Continue(());
        }
        visit(step.address)?;
        let is_generated =
            learn(step.address).base == Base::Unknown && modules::find(step.address).is_none();
        if is_generated && !std::mem::replace(&mut has_asked, true) {
            return trace_registered(step.frame, &mut visit);
        }
        Continue(())
    });
}

/// Generated code may have registered its unwind data with the C++ runtime, which is better than a
/// guess. Breaks if that knows the callers of `last`, having given them to `visit`.
fn trace_registered(
    last: Frame,
    mut visit: impl FnMut(usize) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let (mut beyond, mut result) = (false, Continue(()));
    // SAFETY: the libgcc backend of `backtrace` needs no lock of ours.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            let pc = frame.ip().addr();
            if beyond && pc != 0 {
                result = Break(());
                return visit(pc - 1).is_continue();
            }
            beyond |= (pc, frame.sp().addr()) == (last.pc, last.sp);
            true
        });
    }
    result
}

fn walk_learning(thread: &Thread, start: Start, visit: &mut dyn FnMut(Step) -> ControlFlow<()>) {
    walk(thread, start, |address, _| Some(learn(address)), visit);
}

fn learn(address: usize) -> Rule {
    cache::get(address).unwrap_or_else(|| {
        let rule = Rule::at(address);
        cache::insert(address, rule);
        rule
    })
}

/// Returns none if `rule_at` did.
#[inline(always)]
fn walk(
    thread: &Thread,
    mut at: Start,
    rule_at: impl Fn(usize, usize) -> Option<Rule>,
    mut visit: impl FnMut(Step) -> ControlFlow<()>,
) -> Option<()> {
    for depth in 0..MAX_STEPS {
        let rule = rule_at(at.address, depth)?;
        if !arch::FRAME_RECORD_IS_ON_TOP && at.sp_is_low {
            at.frame.sp = rule.stack_pointer_by_record(at.frame.fp).unwrap_or(at.frame.sp);
        }
        if let Break(()) =
            visit(Step { frame: at.frame, address: at.address, function: rule.function })
        {
            break;
        }
        match step(thread, at, rule) {
            Some(next) if next.frame.pc != 0 => at = next,
            _ => break,
        }
    }
    Some(())
}

#[inline(always)]
fn step(thread: &Thread, at: Start, rule: Rule) -> Option<Start> {
    let Some(sp) = base(thread, at.frame, rule) else {
        // Taken apart and put together again, which keeps the loop's copy in registers.
        let Frame { pc, sp, fp } = at.frame;
        let Start { frame: Frame { pc, sp, fp }, address, link, sp_is_low } =
            step_without_data(thread, [pc, sp, fp, at.link], rule.base)?;
        return Some(Start { frame: Frame { pc, sp, fp }, address, link, sp_is_low });
    };
    let saved = |offset: i32| thread.readable.read(sp.wrapping_add_signed(offset as isize));
    let pc = if rule.return_address == 0 { at.link } else { saved(rule.return_address)? };
    let fp = match rule.base {
        Base::Realigned => thread.readable.read(at.frame.fp)?,
        _ if rule.frame_pointer == 0 => at.frame.fp,
        _ => saved(rule.frame_pointer)?,
    };
    Some(Start::caller(Frame { pc: arch::strip_return_address(pc), sp, fp }))
}

/// The stack pointer of the frame's caller, where unwind data tells it.
#[inline(always)]
fn base(thread: &Thread, frame: Frame, rule: Rule) -> Option<usize> {
    let offset = rule.offset as isize;
    match rule.base {
        Base::StackPointer => Some(frame.sp.wrapping_add_signed(offset)),
        Base::FramePointer => {
            Some(frame.fp.wrapping_add_signed(offset)).filter(|&base| base != frame.sp)
        }
        Base::Realigned => thread.readable.read(frame.fp.wrapping_add_signed(offset)),
        _ => None,
    }
}

#[cold]
#[inline(never)]
fn step_without_data(thread: &Thread, [pc, sp, fp, link]: [usize; 4], base: Base) -> Option<Start> {
    let (frame, link) = (Frame { pc, sp, fp }, arch::strip_return_address(link));
    let read = |address| thread.readable.read(address);
    // Anything else is data, which would make one stack look like many.
    let is_code = |pc| modules::find(pc).is_some_and(|module| module.image.is_code(pc));
    match base {
        Base::Signal => arch::interrupted(frame.sp, read),
        Base::OurCall => {
            let callers = thread.scopes.iter().filter(|(_, scope)| scope.returns_through.is_some());
            callers
                .map(|(_, scope)| scope.frame)
                .find(|caller| caller.sp == frame.sp)
                .map(Start::caller)
        }
        // A signal stopped a linkage table, or other code that may have made no frame.
        Base::Unknown if link != 0 && is_code(link) => {
            Some(Start::caller(Frame { pc: link, ..frame }))
        }
        Base::Unknown if frame.fp.wrapping_sub(frame.sp) < MAX_GUESSED_FRAME_BYTES => {
            let pc = arch::strip_return_address(read(frame.fp + 8)?);
            let caller = Start::caller(Frame { pc, sp: frame.fp + 16, fp: read(frame.fp)? });
            is_code(pc).then_some(Start { sp_is_low: true, ..caller })
        }
        _ => None,
    }
}
