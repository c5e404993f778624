//! The proofs that our code runs where it cannot disturb the program, and the ways to get them.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use super::arch::{self, WideRegisters};
use super::pool::Pool;
use super::{local, mask};

const CANCEL_DISABLE: c_int = 1;

/// Any thread borrows one for as long as it works privately, so there are few.
static STACKS: Pool = Pool::of_stacks(256 << 10);

unsafe extern "C-unwind" {
    safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
}

/// Proof that the kernel does not trap this thread's system calls, so that we may make our own.
pub struct Untrapped(PhantomData<*const ()>);

/// Proof that signals and cancellation are blocked, that nothing is intercepted, that `errno` is
/// kept and that the stack is ours. No signal handler can thus re-enter our locks.
pub struct Private(Untrapped);

impl Deref for Private {
    type Target = Untrapped;

    fn deref(&self) -> &Untrapped {
        &self.0
    }
}

/// Runs code that leaves the signal mask as it found it, with the trap lifted.
#[inline(always)]
pub fn untrapped<R>(work: impl FnOnce(&Untrapped) -> R) -> R {
    let before = local();
    let (was_trapping, was_untrapped) = (before.is_trapping(), before.untrapped.replace(true));
    compiler_fence(SeqCst);
    before.trapping.store(false, Relaxed);
    compiler_fence(SeqCst);
    let result = work(&Untrapped(PhantomData));
    // A signal handler may have moved a fiber to another thread meanwhile.
    let after = local();
    compiler_fence(SeqCst);
    if was_trapping {
        after.resume_trapping();
    } else {
        after.trapping.store(false, Relaxed);
    }
    compiler_fence(SeqCst);
    after.untrapped.set(was_untrapped);
    result
}

impl Untrapped {
    #[inline]
    pub fn privately<R>(&self, work: impl FnOnce(&Private) -> R) -> R {
        let work = || work(&Private(Untrapped(PhantomData)));
        if local().private.get() { work() } else { erased(work, |work| self.shielded(work)) }
    }

    #[inline(never)]
    fn shielded(&self, work: &mut dyn FnMut()) {
        let (signals, mut cancellation) = (mask::replace(self, u64::MAX), 0);
        pthread_setcancelstate(CANCEL_DISABLE, &mut cancellation);
        local().private.set(true);
        match STACKS.take(self) {
            Some(stack) => {
                // SAFETY: the stack is ours until it is given back.
                unsafe { on_stack(stack.range().end, || keeping_registers(work)) };
                stack.give_back();
            }
            None => keeping_registers(work),
        }
        local().private.set(false);
        pthread_setcancelstate(cancellation, &mut 0);
        mask::replace(self, signals);
    }
}

/// Keeps what the light path's callers rely on, and libc changes.
pub fn keeping_registers(work: &mut dyn FnMut()) {
    WideRegisters::preserve(&mut || {
        let saved = errno::errno();
        super::arch::float::keeping_flags((), |()| work());
        errno::set_errno(saved);
    });
}

/// Runs `work` on the stack that ends at `top`.
///
/// # Safety
/// The stack is aligned to 16 bytes, large enough and not in use.
pub unsafe fn on_stack<R>(top: usize, work: impl FnOnce() -> R) -> R {
    unsafe extern "C-unwind" fn run(work: *mut ()) {
        // SAFETY: the pointer is the one made below, whose frame is still there.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() }
    }
    // SAFETY: the caller vouches for the stack.
    erased(work, |mut work| unsafe { arch::switch_stack((&raw mut work).cast(), run, top) })
}

/// Has `runner` call `work` once, without its type.
#[inline]
fn erased<R>(work: impl FnOnce() -> R, runner: impl FnOnce(&mut dyn FnMut())) -> R {
    let (mut work, mut result) = (Some(work), None);
    runner(&mut || result = work.take().map(|work| work()));
    result.expect("the runner calls the work")
}
