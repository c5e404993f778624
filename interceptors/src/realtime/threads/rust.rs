//! Rust's standard library sets a thread up and tears it down inside the start routine, after
//! naming it. It calls the user's function through a marker, which tells the two apart.

use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use rtsan_core::hash::mix;

use crate::index::Index;
use crate::private::privately;
use crate::thread::Thread;
use crate::unwind::{self, Start};
use crate::{arch, arena, modules};

#[derive(Default)]
struct Landmarks {
    /// Where threads and `main` start, and the hooks that run first under a marker of their own.
    starts: Vec<Range<usize>>,
    markers: Vec<Range<usize>>,
}

/// Whether the code at `start` was called by the standard library's start, but not by the marker.
#[cold]
pub fn is_standard_librarys(thread: &Thread, start: Start) -> bool {
    static BY_ROUTINE: Index<Landmarks> = Index::new();
    let routine = arch::local().whole.routine.get();
    let key = mix(0, modules::address_key(routine) as u64);
    let learn = || Some(BY_ROUTINE.insert(key, arena::keep(landmarks(routine)?)?));
    let known = BY_ROUTINE.get(key).or_else(|| privately(learn));
    let Some(known) = known.filter(|known| !known.markers.is_empty()) else { return false };
    unwind::fold(thread, start, false, |at_start, step| {
        let is_in = |ranges: &[Range<usize>]| ranges.iter().any(|one| one.contains(&step.address));
        *at_start = is_in(&known.starts);
        if *at_start || is_in(&known.markers) { Break(()) } else { Continue(()) }
    })
}

fn landmarks(routine: usize) -> Option<Landmarks> {
    let (module, mut found) = (modules::find(routine)?, Landmarks::default());
    // With a shared standard library, the markers are in other modules.
    if !module.file().file_name()?.as_encoded_bytes().starts_with(b"libstd-") {
        let _ = module.functions(None, |address, function| {
            let (name, range) = (
                String::from_utf8_lossy(function.name()),
                address..address + function.size as usize,
            );
            if name.contains("28__rust_begin_short_backtrace") {
                found.markers.push(range);
            } else if name.contains("3std")
                && ["3new12thread_start", "2rt19lang_start_internal", "15ChildSpawnHooks3run"]
                    .iter()
                    .any(|part| name.contains(part))
            {
                found.starts.push(range);
            }
        });
    }
    Some(found)
}
