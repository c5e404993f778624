//! The lock of the loader's list, which glibc holds while it unmaps a module.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::ops::ControlFlow::{self, Break};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use libc::dl_phdr_info;
use once_cell::race::OnceNonZeroUsize;

use super::image::Image;
use super::search;
use crate::sys::list::Link;
use crate::sys::local::per_thread;
use crate::sys::process::Count;
use crate::sys::sync::wait_until;
use crate::sys::{Private, Untrapped, untrapped};

/// Either side may hold a lock of the program's that the other needs.
const PATIENCE_WITH_FORKS: Duration = Duration::from_secs(1);
/// What an unload adds to the count of changes.
pub(super) const UNLOAD: u64 = 1 << 32;

/// glibc leaves the lock locked in a forked child, so a fork and our use of it keep each other out.
static FORKING: Count = Count::new();
static HOLDING: Count = Count::new();
per_thread!(fn is_holding() -> Cell<bool> = "__rtsan_holds_loader");

/// The program's own use of the lock can still be caught by a fork. The child then makes do with the
/// list that it has.
static DEPTH: Link<AtomicU32> = Link::new();
static IS_HELD_FOR_GOOD: AtomicBool = AtomicBool::new(false);

/// libc's own `dl_iterate_phdr`. Our stub would take a call for the start of an exception.
static ITERATE: OnceNonZeroUsize = OnceNonZeroUsize::new();

pub fn watch_forks(private: &Private) {
    extern "C" fn before() {
        FORKING.add(1);
        let is_free = || HOLDING.get() <= u32::from(is_holding().get());
        if !is_free() {
            untrapped(|untrapped| wait_until(untrapped, PATIENCE_WITH_FORKS, is_free));
        }
    }
    extern "C" fn in_parent() {
        FORKING.add(-1);
    }
    extern "C" fn in_child() {
        let is_held = |depth: &AtomicU32| depth.load(Relaxed) != 0;
        IS_HELD_FOR_GOOD.store(DEPTH.get().is_some_and(is_held), Relaxed);
    }
    DEPTH.set(find_depth(private));
    // SAFETY: the handlers stay loaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// The lock is recursive, and private to the loader. So its count is the word that rises when we
/// take it a second time.
fn find_depth(private: &Private) -> Option<&'static AtomicU32> {
    // SAFETY: the lock is held.
    let globals = holding(private, |_| unsafe { search::loaders_globals() })??;
    // SAFETY: the loader's variables stay, and are only read.
    let words = unsafe {
        std::slice::from_raw_parts(globals.address() as *const AtomicU32, globals.size / 4)
    };
    holding(private, |_| {
        let once = Vec::from_iter(words.iter().map(|word| word.load(Relaxed)));
        let has_risen =
            |(word, once): &(&AtomicU32, u32)| word.load(Relaxed) == once.wrapping_add(1);
        holding(private, |_| words.iter().zip(once).find(has_risen).map(|(word, _)| word))?
    })?
}

fn keeping_forks_out(untrapped: &Untrapped, work: impl FnOnce()) {
    if is_holding().replace(true) {
        return work();
    }
    let try_to_enter = || {
        HOLDING.add(1);
        let has_entered = FORKING.get() == 0;
        HOLDING.add(if has_entered { 0 } else { -1 });
        has_entered
    };
    if !wait_until(untrapped, PATIENCE_WITH_FORKS, try_to_enter) {
        HOLDING.add(1);
    }
    work();
    HOLDING.add(-1);
    is_holding().set(false);
}

/// Gives `work` the loader's count of loads and unloads, while no module can come or go.
pub(super) fn holding<R>(untrapped: &Untrapped, work: impl FnOnce(u64) -> R) -> Option<R> {
    let (mut work, mut result) = (Some(work), None);
    iterate(untrapped, &mut |info| {
        let changes = info.dlpi_adds.wrapping_add(info.dlpi_subs.wrapping_mul(UNLOAD));
        result = work.take().map(|work| work(changes));
        Break(())
    });
    result
}

/// Gives `visit` the image and name of each module, straight from the loader.
pub fn each_loaded(
    untrapped: &Untrapped,
    mut visit: impl FnMut(Image<'_>, &[u8]) -> ControlFlow<()>,
) {
    // SAFETY: the loader describes a module that stays loaded meanwhile, with a terminated name.
    iterate(untrapped, &mut |info| unsafe {
        visit(Image::new(info), CStr::from_ptr(info.dlpi_name).to_bytes())
    });
}

fn iterate(untrapped: &Untrapped, mut visit: &mut dyn FnMut(&dl_phdr_info) -> ControlFlow<()>) {
    type Visitor<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> ControlFlow<()>;
    type Iterate = unsafe extern "C" fn(
        unsafe extern "C" fn(*mut dl_phdr_info, usize, *mut c_void) -> c_int,
        *mut c_void,
    );
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes its description, and the pointer that we gave it.
        unsafe { (*visit.cast::<Visitor<'_>>())(&*info) }.is_break().into()
    }
    if !IS_HELD_FOR_GOOD.load(Relaxed)
        && let Some(real) = search::once(&ITERATE, || search::in_libc("dl_iterate_phdr"))
    {
        // SAFETY: that is the function's type, and `each` takes a pointer to a visitor.
        keeping_forks_out(untrapped, || unsafe {
            std::mem::transmute::<usize, Iterate>(real)(each, (&raw mut visit).cast());
        });
    }
}
