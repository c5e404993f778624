//! Where a thread's own code starts and ends. What libc does before and after is not its fault.

use std::ops::ControlFlow::{Break, Continue};

use rtsan_core::hash::mix;

use super::{ENDED, leave, look_at_self};
use crate::call::{Call, Site};
use crate::index::Index;
use crate::modules::EntryPoint;
use crate::private::privately;
use crate::scope::{Role, Scope};
use crate::sync::Once;
use crate::thread::{Thread, untrapped};
use crate::timing::End;
use crate::unwind::{self, Start};
use crate::{arch, arena, modules, process, thunk};

/// A thread that is in one of these will not go back to its start routine.
const ENDINGS: [&str; 4] = ["exit", "quick_exit", "pthread_exit", "__call_tls_dtors"];
/// None of them is longer.
const ENDING_BYTES: usize = 512;

static ENDING_ADDRESSES: Once<[Option<usize>; ENDINGS.len()]> = Once::new();

pub const MAIN: EntryPoint = EntryPoint {
    symbol: "__libc_start_main",
    wrap: |_, original| {
        let site = Site {
            hook: Some(|call| wrap_routine(call, 0)),
            tail: true,
            ..Site::watching("__libc_start_main", original)
        };
        site.into_stub().unwrap_or(original)
    },
};

pub fn configure() {
    ENDING_ADDRESSES.get_or_init(|| ENDINGS.map(|name| modules::next_definition(name, None)));
}

/// An executable that links us has passed `__libc_start_main` before we start.
pub fn start_up() {
    if super::are_checked()
        && process::thread_id() == process::id()
        && modules::all().any(|module| module.is_ours() && module.is_executable())
    {
        // SAFETY: the call only reads the auxiliary vector.
        let entry = unsafe { libc::getauxval(libc::AT_ENTRY) };
        untrapped(|| look_at_self(entry as usize));
    }
}

/// Puts [`run`] in place of the start routine that is the call's argument `index`.
pub fn wrap_routine(call: &mut Call<'_>, index: usize) {
    static WRAPPERS: Index<usize> = Index::new();
    let routine = &mut call.arguments()[index];
    let key = mix(0, *routine as u64);
    let make = || {
        let wrapper = thunk::new(run as *const () as usize, *routine)?;
        Some(WRAPPERS.insert(key, arena::keep(wrapper)?))
    };
    if let Some(&wrapper) = WRAPPERS.get(key).or_else(|| privately(make)) {
        *routine = wrapper;
    }
}

/// Takes the arguments of `main`, of which a thread's start routine has the first.
extern "C-unwind" fn run(first: usize, second: usize, third: usize) -> usize {
    let (routine, local) = (thunk::data(), &arch::local().whole);
    local.routine.set(function_of_cpp_thread(routine, first).unwrap_or(routine));
    local.argument.set(first);
    untrapped(|| look_at_self(routine));
    // SAFETY: this is the call that libc would have made. A function ignores the registers that
    // it does not take, and libc those that it does not return.
    let result = unsafe {
        std::mem::transmute::<usize, extern "C-unwind" fn(usize, usize, usize) -> usize>(routine)
    }(first, second, third);
    untrapped(|| end(End::OutOfStep));
    result
}

/// libstdc++ starts every `std::thread` in one routine, which calls `_M_run` of its argument. That
/// is compiled into the code that made the thread, and follows two destructors in its table.
fn function_of_cpp_thread(routine: usize, state: usize) -> Option<usize> {
    let read = |address: usize| {
        // SAFETY: the word is aligned and can be read.
        (address.is_multiple_of(size_of::<usize>()) && unwind::is_readable(address))
            .then(|| unsafe { (address as *const usize).read() })
    };
    privately(|| {
        let name = modules::find(routine)?.file().file_name()?.as_encoded_bytes();
        let table = name.starts_with(b"libstdc++").then(|| read(state))??;
        let function = read(table.wrapping_add(2 * size_of::<usize>()))?;
        modules::find(function)?.image.is_code(function).then_some(function)
    })
}

fn end(how: End) {
    let local = arch::local();
    local.whole.looked_at.set(ENDED);
    local.thread.get().inspect(|thread| leave(thread, how));
}

impl super::Local {
    /// Called when libc tears the thread down.
    pub fn detach(&self) {
        self.looked_at.set(ENDED);
    }
}

/// Whether `scope` is a thread's, and the code at `start` is before or after the thread's own. If
/// libc is ending the thread, the scope ends. Must run untrapped.
#[inline]
pub fn is_not_its_own(thread: &Thread, scope: &Scope, start: Start) -> bool {
    if scope.role != Role::Thread {
        return false;
    }
    let has_ended = is_ending(thread, start);
    if has_ended {
        end(End::Abandoned);
    }
    has_ended || super::rust::is_standard_librarys(thread, start)
}

#[cold]
fn is_ending(thread: &Thread, start: Start) -> bool {
    let Some(endings) = ENDING_ADDRESSES.get() else { return false };
    unwind::fold(thread, start, false, |found, step| {
        *found = endings.iter().flatten().any(|&ending| {
            step.address.wrapping_sub(ending) < ENDING_BYTES
                && step.function == unwind::function_at(ending)
        });
        if *found { Break(()) } else { Continue(()) }
    })
}
