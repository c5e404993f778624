//! Living with the program's seccomp filter, which may kill for any system call of ours.

mod filter;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::private::privately;
use crate::runtime::{self, Runtime};
use crate::{arch, context, modules, process, thread, trap};

/// Each includes those before it.
#[derive(Clone, Copy)]
enum Strictness {
    Filtered = 1,
    NoFiles,
    NoChecking,
}

static STRICTNESS: AtomicU8 = AtomicU8::new(0);

#[inline(always)]
fn is_at_least(strictness: Strictness) -> bool {
    STRICTNESS.load(Relaxed) >= strictness as u8
}

/// Whether we must do without the calls that are only nice to have.
pub fn is_on() -> bool {
    is_at_least(Strictness::Filtered)
}

/// Whether we must not look at files, nor start up in a new program.
pub fn forbids_files() -> bool {
    is_at_least(Strictness::NoFiles)
}

/// Whether we must make no system call at all.
#[inline(always)]
pub fn forbids_checking() -> bool {
    is_at_least(Strictness::NoChecking)
}

/// Called before the program installs `filter`. An empty one stands for the strict mode.
pub fn before(filter: &[libc::sock_filter]) {
    // A `vfork` child's filter is not its parent's.
    let Some(runtime) =
        runtime::get().filter(|_| !forbids_checking() && !process::borrows_memory())
    else {
        return;
    };
    let for_files = filter::obstacle_to_files(filter);
    // Without `rtsan-run`, it is we who read the debug data.
    let for_checking =
        filter::obstacle_to_checking(filter).or(for_files.filter(|_| runtime.reader().is_none()));
    if let Some(call) = for_checking {
        return stop_checking(runtime, call.name());
    }
    trap::arm_while_we_can();
    // The first context would look at the executable's file.
    privately(|| modules::all().take(1).for_each(|program| _ = program.entry()));
    let strictness = if for_files.is_some() { Strictness::NoFiles } else { Strictness::Filtered };
    STRICTNESS.fetch_max(strictness as u8, Relaxed);
}

/// Later we could not even say so. A process with real-time code therefore fails now.
fn stop_checking(runtime: &Runtime, forbidden: &str) {
    let pid = process::id();
    let sentence = format_args!(
        "process {pid} is only checked until it installs a seccomp filter that forbids {forbidden}"
    );
    if context::any_is_known() {
        runtime.give_up(sentence)
    } else {
        runtime.unchecked(sentence)
    }
    arch::thread().inspect(|thread| trap::release(thread));
    STRICTNESS.store(Strictness::NoChecking as u8, Relaxed);
    thread::forget_block();
}
