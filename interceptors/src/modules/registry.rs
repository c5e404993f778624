//! Keeps our list of modules in step with the loader's. Reading the list takes no lock.

use std::ffi::{CStr, c_int, c_void};
use std::ops::ControlFlow::{self, Break, Continue};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use libc::dl_phdr_info;

use super::search::LinkMap;
use super::{Image, Module, build_id, redirect};
use crate::context::unchecked;
use crate::index::Index;
use crate::private::privately;
use crate::table::Symbol;
use crate::{process, sandbox};

/// In the loader's order. It changes only inside `dl_iterate_phdr`, which holds a lock.
static FIRST: AtomicPtr<Module> = AtomicPtr::new(null_mut());
/// The loader's count of loads and unloads, when the list was made and when all in it was hooked.
static LISTED_AT: AtomicU64 = AtomicU64::new(0);
static HOOKED_AT: AtomicU64 = AtomicU64::new(0);
/// What an unload adds to that count.
const UNLOAD: u64 = 1 << 32;
/// Counts unloads, in the bits that no address uses.
static EPOCH: AtomicUsize = AtomicUsize::new(0);
const EPOCH_STEP: usize = 1 << 48;

/// Names the code at `address` until some module is unloaded, after which other code may be there.
#[inline(always)]
pub fn address_key(address: usize) -> usize {
    address ^ EPOCH.load(Relaxed)
}

/// The address that `key` was made from, if it still names the same code.
#[inline(always)]
pub fn current_address(key: usize) -> Option<usize> {
    Some(address_key(key)).filter(|&address| address < EPOCH_STEP)
}

pub fn all() -> impl Iterator<Item = &'static Module> {
    // SAFETY: modules are never freed, even when they leave the list.
    let follow = |link: &AtomicPtr<Module>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(&FIRST), move |module| follow(&module.next))
}

pub fn find(address: usize) -> Option<&'static Module> {
    all().find(|module| module.contains(address))
}

/// Also finds a module that was loaded without our hearing of it.
pub fn find_or_discover(address: usize) -> Option<&'static Module> {
    find(address).or_else(|| {
        with_loader_locked(relist);
        find(address)
    })
}

/// Also before the first [`update`].
pub(super) fn executable() -> Option<&'static Module> {
    if all().next().is_none() {
        with_loader_locked(relist);
    }
    all().next().filter(|module| module.is_executable())
}

/// # Safety
/// `handle` is from `dlopen`.
pub unsafe fn of_handle(handle: usize) -> Option<&'static Module> {
    // SAFETY: glibc's handles are link maps.
    let section = unsafe { (*(handle as *const LinkMap)).dynamic }.addr();
    find(section)
}

/// Lists and hooks the modules that are new, and then runs `then` with the list held still.
pub fn update(then: impl Fn()) {
    if sandbox::forbids_checking() {
        return;
    }
    // A module that another thread is still relocating must not be touched. `dladdr` waits for that
    // thread, so if nothing changes across it, every module is whole. Signals stay unblocked while
    // we wait, or a collector that stopped that thread would wait for ours in turn.
    let mut whole_at = HOOKED_AT.load(Relaxed);
    unchecked(|| {
        while let Some(changes) = with_loader_locked(|changes| {
            if changes != whole_at {
                return Some(changes);
            }
            if HOOKED_AT.swap(changes, Relaxed) != changes {
                relist(changes);
                privately(|| {
                    redirect::hook_new(
                        &all()
                            .filter(|module| {
                                !module.is_hooked() && !module.hooked.swap(true, Relaxed)
                            })
                            .collect::<Vec<_>>(),
                    )
                });
            }
            then();
            None
        })
        .flatten()
        {
            whole_at = changes;
            let mut nothing = std::mem::MaybeUninit::uninit();
            // SAFETY: the result has room, and any address may be asked about.
            unsafe { libc::dladdr(std::ptr::null(), nothing.as_mut_ptr()) };
        }
    });
}

fn relist(changes: u64) {
    let before = LISTED_AT.swap(changes, Relaxed);
    if before == changes {
        return;
    }
    let any_may_be_gone = before / UNLOAD != changes / UNLOAD;
    privately(|| {
        let (mut old, mut link, mut unloaded) = (all().peekable(), &FIRST, false);
        each_loaded(|image, name| {
            // The loader only ever appends, so an old module that it skips has gone.
            while old.next_if(|module| any_may_be_gone && !is_same(module, &image, name)).is_some()
            {
                unloaded = true;
            }
            let module = old.next().unwrap_or_else(|| keep(Module::new(image, name)));
            link.store(std::ptr::from_ref(module).cast_mut(), Release);
            link = &module.next;
            Continue(())
        });
        link.store(null_mut(), Release);
        if unloaded || old.next().is_some() {
            EPOCH.fetch_add(EPOCH_STEP, Relaxed);
        }
    });
}

/// A plugin that is loaded over and over gets its old entry back, and so takes no more memory.
fn keep(new: Module) -> &'static Module {
    static EVER_LOADED: Index<Module> = Index::new();
    let key = new.load_key();
    let module =
        EVER_LOADED.get(key).unwrap_or_else(|| EVER_LOADED.insert(key, Box::leak(Box::new(new))));
    *module.mark.lock() = None;
    module.hooked.store(false, Relaxed);
    module.next.store(null_mut(), Release);
    module
}

fn is_same(module: &Module, image: &Image, name: &[u8]) -> bool {
    let is_marked = |&(slot, bytes): &(usize, [u8; 4])| image.bytes_from(slot).starts_with(&bytes);
    module.image.bias == image.bias
        && module.name == name
        && module.build_id == build_id(image)
        && module.mark.lock().as_ref().is_none_or(is_marked)
}

/// Gives `work` the loader's count of loads and unloads, while no module can come or go.
pub(super) fn with_loader_locked<R>(mut work: impl FnMut(u64) -> R) -> Option<R> {
    let mut result = None;
    iterate(&mut |info| {
        result = Some(work(info.dlpi_adds.wrapping_add(info.dlpi_subs.wrapping_mul(UNLOAD))));
        Break(())
    });
    result
}

/// Gives `visit` the image and name of each module.
pub fn each_loaded(mut visit: impl FnMut(Image, &[u8]) -> ControlFlow<()>) {
    // SAFETY: the loader describes a loaded module, with a terminated name.
    iterate(&mut |info| unsafe {
        visit(Image::new(info), CStr::from_ptr(info.dlpi_name).to_bytes())
    });
}

fn iterate(mut visit: &mut dyn FnMut(&dl_phdr_info) -> ControlFlow<()>) {
    type Visitor<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> ControlFlow<()>;
    type Iterate = unsafe extern "C" fn(
        unsafe extern "C" fn(*mut dl_phdr_info, usize, *mut c_void) -> c_int,
        *mut c_void,
    );
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes its description, and the pointer that we gave it.
        unsafe { (*visit.cast::<Visitor<'_>>())(&*info) }.is_break().into()
    }
    // Our own stub would take this for the start of an exception.
    if let Some(real) = Symbol::named("dl_iterate_phdr").and_then(Symbol::real) {
        // SAFETY: that is the function's type, and `each` takes a pointer to a visitor.
        process::keeping_forks_out(|| unsafe {
            std::mem::transmute::<usize, Iterate>(real)(each, (&raw mut visit).cast())
        });
    }
}
