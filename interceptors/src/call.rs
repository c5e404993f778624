//! The slow path of every stub: run the row's hook, judge the call, and go on to the real function.

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use rtsan_core::hash::{mix, mix_bytes};
use rtsan_core::kind::Kind;
use rtsan_core::record::Event;

use crate::arch::{self, Registers};
use crate::context::{self, Block, Context};
use crate::index::Index;
use crate::realtime::threads;
use crate::scope::{Role, Scope};
use crate::table::Symbol;
use crate::thread::{self, Thread};
use crate::unwind::{Frame, Start};
use crate::violation::{self, Cause};
use crate::{arena, thunk, timing, trap};

/// An intercepted function.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Site {
    /// The real function. It comes first, where the gated entry reads it.
    pub target: usize,
    /// What a report shows as the innermost frame.
    pub address: usize,
    pub name: &'static str,
    pub class: Class,
    pub hook: Option<Hook>,
    /// The function must be jumped to, not called.
    pub tail: bool,
    /// The slow path is needed only while checking.
    pub gated: bool,
    /// The context that the function is, for `--realtime`.
    pub context: Option<&'static Context>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Unsafe(Kind),
    /// Never reported, nor is anything that the function does.
    Harmless,
    /// Never reported, but what the function does may be.
    Watched,
}

impl Site {
    /// A function that every thread takes the slow path to, but that is not reported.
    pub fn watching(name: &'static str, target: usize) -> Self {
        let class = Class::Watched;
        Self {
            target,
            address: target,
            name,
            class,
            hook: None,
            tail: false,
            gated: false,
            context: None,
        }
    }

    /// A stub for a function that is not in one of the table's slots.
    pub fn into_stub(self) -> Option<usize> {
        let entry = if self.gated { &arch::__rtsan_gated_entry } else { &arch::__rtsan_slow_entry };
        // A library that is loaded again gets the stubs that it had.
        static MADE: Index<usize> = Index::new();
        let context = self.context.map_or(0, |context| context.identity);
        let key = mix_bytes(
            mix(mix(mix(0, context), self.target as u64), self.gated.into()),
            self.name.as_bytes(),
        );
        let make = || {
            let stub = thunk::pushing(std::ptr::from_ref(arena::keep(self)?).addr(), entry)?;
            Some(MADE.insert(key, arena::keep(stub)?))
        };
        MADE.get(key).or_else(make).copied()
    }
}

/// Sees a call first. It may change the arguments and the site, or set a replacement.
pub type Hook = fn(&mut Call<'_>);

pub struct Call<'a> {
    pub registers: &'a mut Registers,
    pub site: Site,
    pub thread: Option<&'static Thread>,
    /// Runs in place of the real function, once the call is judged.
    pub replacement: Option<fn(&mut Call<'_>) -> usize>,
    /// The call jumps, maybe out of a signal handler that interrupted us with the trap paused.
    pub leaves_our_code: bool,
    /// What `syscall` is asked to do, if that is the function.
    pub system_call: &'static str,
}

impl Call<'_> {
    pub fn arguments(&mut self) -> &mut [usize; 6] {
        self.registers.arguments()
    }

    /// Calls the real function with the first six integer arguments.
    pub fn forward(&mut self) -> usize {
        type Real = extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
        let [a, b, c, d, e, f] = *self.arguments();
        // SAFETY: this is the call that the program made. Only rows that take no other arguments
        // have replacements, and a function ignores the registers that it does not take.
        let real = unsafe { std::mem::transmute::<usize, Real>(self.site.target) };
        real(a, b, c, d, e, f)
    }
}

/// Holds a caller's return address while the function that it called returns to us.
#[derive(Default)]
#[repr(C)]
pub struct Return {
    /// Zero while this is free. The stubs and their unwind data know the order of the fields.
    address: Cell<usize>,
    preserved: Cell<usize>,
}

impl Return {
    pub fn release(&self) {
        self.address.set(0);
    }

    fn claim(thread: &'static Thread, registers: &mut Registers) -> Option<&'static Self> {
        let free = thread.returns.iter().find(|slot| slot.address.get() == 0)?;
        free.address.set(registers.return_address);
        // A signal handler must find the slot taken before anything else goes in.
        compiler_fence(SeqCst);
        free.preserved.set(registers.preserved);
        registers.preserved = std::ptr::from_ref(free).addr();
        Some(free)
    }
}

/// Returns whether the stub calls `registers.destination`, rather than jumps to it.
pub extern "C-unwind" fn intercepted(registers: &mut Registers) -> bool {
    let site = match Symbol::numbered(registers.destination) {
        Some(symbol) => &symbol.site(),
        // SAFETY: a stub that is not the table's pushes the site that `into_stub` kept.
        None => unsafe { &*(registers.destination as *const Site) },
    };
    if arch::local().private.get() {
        registers.destination = site.target;
        return false;
    }
    match site.context {
        Some(context) => enter(registers, site, context),
        None => judge_and_go_on(registers, *site),
    }
}

#[inline(always)]
fn judge_and_go_on(registers: &mut Registers, site: Site) -> bool {
    let local = arch::local();
    let mut call = Call {
        registers,
        site,
        thread: local.thread.get(),
        replacement: None,
        leaves_our_code: false,
        system_call: "",
    };
    let for_threads = threads::are_checked().then(|| threads::before_hook(&mut call));
    let checked = thread::untrapped(|| {
        call.thread.inspect(|thread| timing::arrived(thread, call.registers.caller().sp, false));
        call.thread.filter(|_| local.calls_before_rest.get() == 0).map(trap::rest);
        site.hook.inspect(|hook| hook(&mut call));
        if let Some(meaning) = for_threads {
            threads::after_hook(&mut call, meaning);
        }
        local.is_checking() && judge(&call)
    });
    if let Some(thread) = call.thread.filter(|_| call.leaves_our_code) {
        thread.scopes.pause_trap(false);
    }
    if let Some(replacement) = call.replacement {
        let result = context::unchecked(|| replacement(&mut call));
        call.registers.set_result(result);
        call.registers.destination = (&raw const arch::__rtsan_return).addr();
        return false;
    }
    call.registers.destination = call.site.target;
    // The function runs unchecked, so that `fopen` is not reported again as `malloc`.
    local.thread.get().filter(|_| checked).is_some_and(|thread| {
        let (scope, returns_to_us) =
            around(call.registers, thread, Role::Suspended, call.site.tail);
        thread.scopes.push(scope());
        returns_to_us
    })
}

/// Opens the `context` that a patched function is. Returns as [`intercepted`] does.
#[inline(always)]
fn enter(registers: &mut Registers, site: &Site, context: &'static Context) -> bool {
    registers.destination = site.target;
    let caller = registers.caller();
    if let Some(thread) = arch::thread() {
        if timing::is_on() {
            thread::untrapped(|| timing::arrived(thread, caller.sp, false));
        }
        if loops_back(caller, thread, context) {
            return false;
        }
    }
    context.detecting().is_some_and(|thread| {
        let (scope, returns_to_us) = around(registers, thread, Role::Detected, site.tail);
        context.begin(thread, scope, || Block::UNKNOWN);
        returns_to_us
    })
}

/// Returns whether the call is one that explains all that happens in it.
fn judge(call: &Call<'_>) -> bool {
    let Site { name, address, class, .. } = call.site;
    match (class, call.thread) {
        (Class::Unsafe(kind), Some(thread)) => {
            let cause = Cause {
                event: Event::LibraryCall,
                kind,
                function: name.as_bytes(),
                system_call: call.system_call,
                interceptor: Some(address),
            };
            violation::check(thread, &cause, Start::caller(call.registers.caller()))
        }
        (class, _) => class == Class::Harmless,
    }
}

/// Whether the function has only jumped back to its own first instruction.
#[inline(always)]
fn loops_back(caller: Frame, thread: &Thread, context: &Context) -> bool {
    let mut same_frame = thread.scopes.iter().take_while(|(_, scope)| scope.frame.sp == caller.sp);
    caller.pc == (&raw const arch::__rtsan_returned).addr()
        && same_frame.any(|(_, scope)| scope.context.is_none_or(|open| std::ptr::eq(open, context)))
}

/// What makes a scope that lasts as long as the call, and whether the call will return to us.
#[inline(always)]
fn around(
    registers: &mut Registers,
    thread: &'static Thread,
    role: Role,
    tail: bool,
) -> (impl FnOnce() -> Scope + use<>, bool) {
    let caller = registers.caller();
    // A tail call from a function that already returns to us ends with that function's scope.
    let ends_with_caller = caller.pc == (&raw const arch::__rtsan_returned).addr();
    let slot = if tail || ends_with_caller { None } else { Return::claim(thread, registers) };
    (
        move || Scope::around_call(role, caller, slot, slot.is_none() && !ends_with_caller),
        slot.is_some(),
    )
}

/// Ends the scope of a function that the stub called.
pub extern "C-unwind" fn returned(registers: &mut Registers) {
    // SAFETY: the stub pushes the `Return` that `intercepted` gave it. Those are never unmapped.
    let slot = unsafe { &*(registers.destination as *const Return) };
    // A coroutine may return on another thread, which knows nothing of the scope.
    if let Some(thread) = arch::thread() {
        thread.end(|scope| scope.returns_through.is_some_and(|own| std::ptr::eq(own, slot)));
    }
    slot.release();
}
