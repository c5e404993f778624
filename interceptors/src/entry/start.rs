//! Start-up, which the first library to be initialized sets off, or else our own constructor.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{exit, intercept, jump_buffer, overrides};
use crate::checks::{self, in_runtime, timing};
use crate::detect::{self, table, threads};
use crate::loader::{self, Module};
use crate::report::reporter;
use crate::state::notice;
use crate::state::runtime::{self, Overrides, Runtime};
use crate::sys::{Private, Start, Untrapped, arch, clock, exit_key, process, stderr};

/// The runtime, started if need be. None while it starts. Only the copy in charge may call this.
#[inline]
pub fn runtime() -> Option<&'static Runtime> {
    runtime::get().or_else(start)
}

#[cold]
fn start() -> Option<&'static Runtime> {
    static BEGUN: AtomicBool = AtomicBool::new(false);
    if BEGUN.swap(true, Relaxed) {
        return None;
    }
    in_runtime(|untrapped| {
        let runtime = untrapped.privately(configure);
        take_over(untrapped, runtime);
        Some(runtime)
    })
}

fn configure(private: &Private) -> &'static Runtime {
    process::watch_forks(private);
    loader::watch_forks(private);
    table::watch_forks(private);
    exit_key::create(private, exit::of_thread);
    stderr::remember(private);
    // A unit test's panic is its harness's business.
    if !cfg!(test) {
        tell_of_panics();
    }
    jump_buffer::learn();
    clock::now();
    let overrides = loader::locked(private, overrides::find).unwrap_or_default();
    // SAFETY: only one thread gets here, as the first of our functions that the program runs.
    let runtime = unsafe { runtime::start(private, overrides) }
        .unwrap_or_else(|error| notice::fail(private, error));
    #[cfg(target_arch = "x86_64")]
    checks::trap::set_handler(super::trapped::on_signal);
    checks::denormals::configure(private, runtime);
    checks::hangs::configure(runtime);
    timing::configure(private, runtime, own_memory);
    threads::configure(private, runtime);
    if !runtime.had_reader() {
        reporter::suppressions(private, runtime);
    }
    runtime
}

fn take_over(untrapped: &Untrapped, runtime: &Runtime) {
    detect::hook_new_modules(untrapped);
    // All of libc may point into a plugin that links the static library, and we keep pointers into
    // the module that defines the overrides.
    let Overrides { default_options, default_suppressions, summary_hook } = runtime.overrides;
    let kept =
        [default_options.as_ptr(), default_suppressions.as_ptr(), &raw const arch::__rtsan_stub_0];
    let kept =
        kept.map(<*const u8>::addr).into_iter().chain(summary_hook.map(|hook| hook as usize));
    for module in
        kept.filter_map(loader::find).filter(|it| !it.is_executable() && !it.is_runtime_library())
    {
        untrapped.privately(|private| module.pin(private));
    }
    // The static library exports no versioned names, and a plugin's copy comes after libc.
    if !loader::we_precede_libc() || loader::runtime_library().is_none() {
        detect::take_over_libc(untrapped, true);
    }
}

/// The program may have been started with real-time priority, or under a name that the user gave.
pub extern "C" fn look_at_main_thread() {
    if threads::are_checked() {
        // SAFETY: the call only reads the auxiliary vector.
        let entry = unsafe { libc::getauxval(libc::AT_ENTRY) } as usize;
        in_runtime(|untrapped| threads::look_at_self(untrapped, Start::only(entry)));
    }
}

/// What our code may touch on its way to pausing the meter.
fn own_memory() -> Vec<Range<usize>> {
    if let Some(library) = loader::runtime_library().map(Module::extent) {
        return vec![library];
    }
    // The rest of a module that links us is the program's, whose faults must show.
    let (stubs, slots) = ((&raw const arch::__rtsan_stub_0).addr(), table::SLOTS.as_ptr_range());
    let functions = [
        intercept::intercepted as *const (),
        intercept::returned as *const (),
        checks::left_by_jump as *const (),
        checks::trap::step_aside as *const (),
        start as *const (),
    ]
    .map(<*const ()>::addr);
    vec![
        stubs..stubs + table::SLOTS.len() * arch::STUB_BYTES,
        slots.start.addr()..slots.end.addr(),
        functions.into_iter().min().unwrap_or(0)..functions.into_iter().max().unwrap_or(0),
    ]
}

/// A bug of ours must not look like one of the program's, nor like a violation.
fn tell_of_panics() {
    std::panic::set_hook(Box::new(|panic| {
        checks::privately(|private| {
            let stack =
                reporter::on_large_stack(private, || format!("{:?}", backtrace::Backtrace::new()));
            stderr::write(private, stack.as_bytes());
            notice::fail(
                private,
                format_args!("this is a bug in rtsan, not in the program: {panic}"),
            )
        });
    }));
}
