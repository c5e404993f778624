//! `mlockall`, which would count our memory against the program's limit.
//!
//! The kernel compares the whole address space with that limit. So where the call fails only for
//! our sake, we lock the program's mappings one by one, and where it succeeds, we unlock ours.

use std::ffi::c_int;
use std::ops::Range;

use rtsan_core::memory;
use rustix::mm::{self, MlockAllFlags, MlockFlags};
use rustix::process::{Resource, getrlimit};

use crate::loader;
use crate::sys::{Private, sandbox};

/// Called after the program's call with these `flags`. Returns whether it now counts as a success.
pub fn after_call(_: &Private, flags: c_int, error: Option<c_int>) -> bool {
    let flags = MlockAllFlags::from_bits_retain(flags.cast_unsigned());
    if sandbox::is_on() || !flags.contains(MlockAllFlags::CURRENT) {
        return error.is_none();
    }
    match (error, getrlimit(Resource::Memlock).current) {
        (Some(libc::ENOMEM), Some(limit)) => lock_the_programs(flags, limit).is_some(),
        (None, Some(_)) => {
            for range in memory::ours().chain(loader::runtime_library().map(pages_of)) {
                // SAFETY: unlocking changes no byte.
                let _ = unsafe { mm::munlock(range.start as *mut _, range.len()) };
            }
            true
        }
        _ => error.is_none(),
    }
}

fn pages_of(module: &loader::Module) -> Range<usize> {
    let (extent, page) = (module.extent(), rustix::param::page_size());
    extent.start / page * page..extent.end.next_multiple_of(page)
}

fn lock_the_programs(flags: MlockAllFlags, limit: u64) -> Option<()> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let mappings = maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let range = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
        // A kernel's address, as of the vsyscall page, does not fit.
        let address = |text| isize::from_str_radix(text, 16).ok().map(isize::cast_unsigned);
        let (start, end) = range.split_once('-')?;
        Some(address(start)?..address(end)?)
    });
    // In a module that links the static library, our code cannot be told from the program's.
    let own_code = loader::all().find(|module| module.is_ours()).map(|module| {
        match module.is_runtime_library() {
            true => vec![pages_of(module)],
            false => module.code().to_vec(),
        }
    });
    let ours = memory::ours().chain(own_code.into_iter().flatten());
    let theirs = ours.fold(Vec::from_iter(mappings), |ranges, hole| without(&ranges, &hole));
    if theirs.iter().map(Range::len).sum::<usize>() as u64 > limit {
        return None;
    }
    if flags.contains(MlockAllFlags::FUTURE) {
        mm::mlockall(flags - MlockAllFlags::CURRENT).ok()?;
    }
    let mut on_fault = MlockFlags::empty();
    on_fault.set(MlockFlags::ONFAULT, flags.contains(MlockAllFlags::ONFAULT));
    for range in theirs {
        // SAFETY: locking changes no byte. Like `mlockall`, we pass over what cannot be read in.
        let _ = unsafe { mm::mlock_with(range.start as *mut _, range.len(), on_fault) };
    }
    Some(())
}

fn without(ranges: &[Range<usize>], hole: &Range<usize>) -> Vec<Range<usize>> {
    let parts =
        |it: &Range<usize>| [it.start..it.end.min(hole.start), it.start.max(hole.end)..it.end];
    ranges.iter().flat_map(parts).filter(|part| !part.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_hole_splits_trims_or_removes_the_ranges_that_it_meets() {
        let ranges = [0..10, 20..30, 40..50, 60..70];
        assert_eq!(super::without(&ranges, &(25..65)), [0..10, 20..25, 65..70]);
        assert_eq!(super::without(&ranges, &(2..4)), [0..2, 4..10, 20..30, 40..50, 60..70]);
    }
}
