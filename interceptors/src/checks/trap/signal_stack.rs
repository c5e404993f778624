//! A stack for our signal handlers. The program's own may be a goroutine's or a fiber's, with no
//! room for the kernel's frame of about 4 KiB. Its alternate stack will not do either: a program
//! that expects no signal may share that among threads, or free it.
//!
//! So an armed thread has ours as its alternate stack, and we remember the program's.

use std::cell::Cell;
use std::ops::Range;

use libc::{SS_DISABLE, SS_ONSTACK, stack_t, ucontext_t};
use syscalls::{Sysno, syscall};

use crate::sys::local::{Zeroed, per_thread};
use crate::sys::pool::{Lease, Pool};
use crate::sys::{self, Private, Untrapped, arch, sandbox};

static STACKS: Pool = Pool::of_stacks(256 << 10);
const NONE: stack_t = stack_t { ss_sp: std::ptr::null_mut(), ss_flags: SS_DISABLE, ss_size: 0 };
const SS_AUTODISARM: libc::c_int = 1 << 31;
/// What a function may use below its stack pointer.
const RED_ZONE_BYTES: usize = 128;

per_thread!(fn state() -> State = "__rtsan_signal_stack");

struct State {
    ours: Cell<Option<&'static Lease>>,
    /// What the program believes it has, while the kernel has ours.
    programs: Cell<stack_t>,
}

// SAFETY: it holds only an optional reference, a raw pointer and numbers.
unsafe impl Zeroed for State {}

pub fn ours() -> Option<Range<usize>> {
    state().ours.get().map(Lease::range)
}

fn as_stack(range: Range<usize>) -> stack_t {
    stack_t { ss_sp: range.start as *mut _, ss_flags: 0, ss_size: range.len() }
}

#[inline]
pub(super) fn is_ours(stack: &stack_t) -> bool {
    ours().is_some_and(|ours| ours.start == stack.ss_sp.addr())
}

/// Returns the old one. The kernel changes no stack that is in use, and private work is on none.
fn exchange(_: &Private, new: Option<&stack_t>) -> stack_t {
    let (mut old, new) = (NONE, new.map_or(std::ptr::null(), std::ptr::from_ref));
    // SAFETY: both pointers are to descriptions, of our stack or of one that the program set.
    let _ = unsafe { syscall!(Sysno::sigaltstack, new, &raw mut old) };
    old
}

fn remember(stack: stack_t) {
    if !is_ours(&stack) {
        let own = stack_t { ss_flags: stack.ss_flags & !SS_ONSTACK, ..stack };
        state().programs.set(if stack.ss_size == 0 { NONE } else { own });
    }
}

pub(super) fn reserve(untrapped: &Untrapped) {
    if let Some(lease) = STACKS.take(untrapped) {
        lease.give_back_unused();
    }
}

/// Returns false if there is no memory for it.
pub(super) fn lend(private: &Private) -> bool {
    state().ours.set(state().ours.get().or_else(|| STACKS.take(private)));
    let Some(ours) = ours() else { return false };
    remember(exchange(private, Some(&as_stack(ours))));
    true
}

pub(super) fn take_back(private: &Private) {
    if is_ours(&exchange(private, None)) {
        exchange(private, Some(&state().programs.get()));
    }
}

/// Has a handler's return to `context` restore the program's stack.
pub(super) fn reveal(context: &mut ucontext_t) {
    if !sandbox::is_on() && is_ours(&context.uc_stack) {
        context.uc_stack = state().programs.get();
    }
}

/// Has it restore ours.
pub(super) fn conceal(context: &mut ucontext_t) {
    if let Some(ours) = ours() {
        remember(std::mem::replace(&mut context.uc_stack, as_stack(ours)));
    }
}

/// The top of where the kernel would have put the frame of a handler that interrupts code at `sp`.
pub(super) fn place_of_frame(sp: usize, asks_for_alternate: bool) -> usize {
    let programs @ stack_t { ss_sp, ss_flags, ss_size } = state().programs.get();
    if !asks_for_alternate || ss_size == 0 || sp.wrapping_sub(ss_sp.addr()) <= ss_size {
        return sp - RED_ZONE_BYTES;
    }
    state().programs.set(if ss_flags & SS_AUTODISARM == 0 { programs } else { NONE });
    ss_sp.addr() + ss_size
}

/// Under a filter the kernel still has it, so no other thread may.
pub(super) fn give_back() {
    if let Some(lease) = state().ours.take().filter(|_| !sandbox::is_on()) {
        lease.give_back();
    }
}

/// Runs the body of a handler, which has all signals blocked, on our stack.
#[inline]
pub fn run(work: impl FnOnce()) {
    match ours().filter(|ours| !ours.contains(&arch::current_frame().sp)) {
        // SAFETY: code that is on that stack is never interrupted by a handler on another.
        Some(ours) => unsafe { sys::on_stack(ours.end, work) },
        None => work(),
    }
}
