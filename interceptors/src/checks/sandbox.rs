//! Getting ready for the program's seccomp filter, or standing down if it leaves us no room.

use super::{seccomp_filter, trap};
use crate::loader;
use crate::state::{context, locations, notice, runtime, thread};
use crate::sys::sandbox::{self, Strictness};
use crate::sys::{Untrapped, process};

/// Called before the program installs `filter`. An empty one stands for the strict mode.
pub fn before(untrapped: &Untrapped, filter: &[libc::sock_filter]) {
    // A `vfork` child's filter is not its parent's.
    let is_ours = !sandbox::forbids_checking() && !process::in_vfork_child(untrapped);
    let Some(runtime) = runtime::get().filter(|_| is_ours) else { return };
    let for_files = seccomp_filter::obstacle_to_files(filter);
    // Without `rtsan-run`, it is we who read the debug data.
    let for_reports = for_files.filter(|_| runtime.reader().is_none());
    if let Some(call) = seccomp_filter::obstacle_to_checking(filter).or(for_reports) {
        return stop_checking(untrapped, call.name());
    }
    trap::arm(untrapped);
    // The first context would look at the executable's file.
    if let Some(program) = loader::all().next() {
        untrapped.privately(|private| locations::entry(private, program));
    }
    sandbox::tighten(if for_files.is_some() { Strictness::NoFiles } else { Strictness::Filtered });
}

/// Later we could not even say so. A process with real-time code therefore fails now.
fn stop_checking(untrapped: &Untrapped, forbidden: &str) {
    let pid = process::id(untrapped);
    let sentence = format_args!(
        "process {pid} is only checked until it installs a seccomp filter that forbids {forbidden}"
    );
    if context::any_is_known() {
        notice::give_up(untrapped, sentence);
    } else {
        notice::unchecked(untrapped, sentence);
    }
    trap::step_aside(untrapped);
    sandbox::tighten(Strictness::NoChecking);
    thread::forget();
}
