//! A stack for our signal handlers. The program's own may be a goroutine's or a fiber's, with no
//! room for the kernel's frame of about 4 KiB.
//!
//! While a thread is armed, it has ours as its alternate stack, unless it has one of its own. Then
//! the kernel's frame goes there, and our handler moves to ours at once.

use std::cell::Cell;
use std::ops::Range;

use libc::{SS_DISABLE, stack_t, ucontext_t};
use syscalls::{Sysno, syscall};

use crate::sys::local::{Zeroed, per_thread};
use crate::sys::pool::{Lease, Pool};
use crate::sys::{self, Untrapped, arch, mask, sandbox};

/// The program's handlers that ask for an alternate stack may run on it too.
static STACKS: Pool = Pool::of_stacks(256 << 10);
/// What a handler must have left of an alternate stack for its own work and for a trap.
const ROOM_BYTES: usize = 24 << 10;
const NONE: stack_t = stack_t { ss_sp: std::ptr::null_mut(), ss_flags: SS_DISABLE, ss_size: 0 };

per_thread!(fn state() -> State = "__rtsan_signal_stack");

struct State {
    ours: Cell<Option<&'static Lease>>,
    /// The start and size of the alternate stack that the thread had when it was armed.
    in_use: Cell<(usize, usize)>,
}

// SAFETY: it holds only an optional reference and numbers.
unsafe impl Zeroed for State {}

pub fn ours() -> Option<Range<usize>> {
    state().ours.get().map(Lease::range)
}

fn is_ours(stack: &stack_t) -> bool {
    ours().is_some_and(|ours| ours.start == stack.ss_sp.addr())
}

/// Returns the old one.
fn exchange(_: &Untrapped, new: Option<&stack_t>) -> stack_t {
    let (mut old, new) = (NONE, new.map_or(std::ptr::null(), std::ptr::from_ref));
    // SAFETY: both pointers are to descriptions, and a new stack is never unmapped.
    let _ = unsafe { syscall!(Sysno::sigaltstack, new, &raw mut old) };
    old
}

fn install(untrapped: &Untrapped) {
    if let Some(ours) = ours() {
        let stack = stack_t { ss_sp: ours.start as *mut _, ss_flags: 0, ss_size: ours.len() };
        exchange(untrapped, Some(&stack));
    }
}

pub(super) fn reserve(untrapped: &Untrapped) {
    if let Some(lease) = STACKS.take(untrapped) {
        lease.give_back_unused();
    }
}

/// Sees that the thread has an alternate stack. Returns whether a trap would fit on it now.
pub(super) fn lend(untrapped: &Untrapped) -> bool {
    let state = state();
    state.ours.set(state.ours.get().or_else(|| STACKS.take(untrapped)));
    let stack = exchange(untrapped, None);
    // SAFETY: the call only reads the auxiliary vector.
    let frame_bytes = unsafe { libc::getauxval(libc::AT_MINSIGSTKSZ) } as usize;
    // A stack that could not take the frame of one signal was never going to be used.
    let is_usable =
        stack.ss_flags & libc::SS_ONSTACK != 0 || stack.ss_size >= frame_bytes.max(4096) + 512;
    state.in_use.set(match ours().filter(|_| !is_usable) {
        Some(ours) => {
            install(untrapped);
            (ours.start, ours.len())
        }
        None => (stack.ss_sp.addr(), stack.ss_size),
    });
    has_room()
}

/// Whether the code that calls this is either not on the alternate stack, or far from its end.
#[inline]
pub fn has_room() -> bool {
    let (start, size) = state().in_use.get();
    arch::current_frame().sp.wrapping_sub(start) >= size.min(ROOM_BYTES)
}

/// Whether a handler's return to `context` leaves the thread with the same alternate stack.
pub(super) fn is_restored_by(context: &ucontext_t) -> bool {
    context.uc_stack.ss_sp.addr() == state().in_use.get().0
}

pub(super) fn take_back(untrapped: &Untrapped) {
    if !sandbox::is_on() && is_ours(&exchange(untrapped, None)) {
        exchange(untrapped, Some(&NONE));
    }
}

pub(super) fn take_back_on_return(context: &mut ucontext_t) {
    if !sandbox::is_on() && is_ours(&context.uc_stack) {
        context.uc_stack = NONE;
        // The kernel changes no stack that is in use, as ours may still be at the return.
        sys::untrapped(|untrapped| untrapped.privately(|private| exchange(private, Some(&NONE))));
    }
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

/// Whether [`with_signals`] is safe. A filter may forbid the call that keeps another handler from
/// overwriting our frame on the program's alternate stack.
pub fn can_allow_signals(context: &ucontext_t) -> bool {
    !sandbox::is_on() || context.uc_stack.ss_size == 0 || is_ours(&context.uc_stack)
}

/// Inside [`run`], has `work` wait with the mask of the code that was interrupted.
pub fn with_signals<R>(context: &mut ucontext_t, work: impl FnOnce() -> R) -> R {
    sys::untrapped(|untrapped| {
        // The handler's return puts the program's own back.
        if !is_ours(&context.uc_stack) && !sandbox::is_on() {
            install(untrapped);
        }
        mask::replace(untrapped, *mask::of_context(context));
    });
    let result = work();
    *mask::of_context(context) = sys::untrapped(|untrapped| mask::replace(untrapped, u64::MAX));
    state().in_use.set((context.uc_stack.ss_sp.addr(), context.uc_stack.ss_size));
    result
}
