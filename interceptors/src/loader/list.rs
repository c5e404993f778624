//! Keeps our list of modules in step with the loader's. Reading the list takes no lock.

use std::ops::ControlFlow::Continue;
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use once_cell::race::OnceNonZeroUsize;

use super::epoch;
use super::lock::{self, UNLOAD};
use super::module::{Loaded, Module};
use super::search::{self, LinkMap};
use crate::sys::index::Index;
use crate::sys::list::Link;
use crate::sys::process::Count;
use crate::sys::sync::wait_until;
use crate::sys::{Private, Untrapped, sandbox};

/// A reader takes microseconds, unless a debugger has stopped it.
const PATIENCE_WITH_READERS: Duration = Duration::from_secs(10);

/// In the loader's order. It changes only under the loader's lock.
static FIRST: Link<Module> = Link::new();
/// The loader's count of changes when the list was made, and when all in it was last relocated.
static LISTED_AT: AtomicU64 = AtomicU64::new(0);
static RELOCATED_AT: AtomicU64 = AtomicU64::new(0);
/// How many threads are in `dlclose`, and how many in [`read`] without the lock.
static UNLOADING: Count = Count::new();
static READING: Count = Count::new();

/// Every module that was loaded when we last looked.
pub fn all() -> impl Iterator<Item = &'static Module> {
    std::iter::successors(FIRST.get(), |module| module.next.get())
}

pub fn find(address: usize) -> Option<&'static Module> {
    all().find(|module| module.contains(address))
}

/// Also notices a module that came or went without our hearing of it.
pub fn discover(private: &Private, address: usize) -> Option<&'static Module> {
    read(private, address, |loaded| loaded.module)
}

/// This very code, if it is a library of its own.
pub fn runtime_library() -> Option<&'static Module> {
    all().find(|module| module.is_ours() && module.is_runtime_library())
}

/// # Safety
/// `handle` is from `dlopen`.
pub unsafe fn of_handle(handle: usize) -> Option<&'static Module> {
    // SAFETY: glibc's handles are link maps.
    find(unsafe { (*(handle as *const LinkMap)).dynamic }.addr())
}

/// Proof that the list is up to date, and that no module can come or go.
pub struct Locked<'a>(&'a Private);

impl Deref for Locked<'_> {
    type Target = Private;

    fn deref(&self) -> &Private {
        self.0
    }
}

impl Locked<'_> {
    pub fn all(&self) -> impl Iterator<Item = Loaded<'_>> {
        // SAFETY: each is in the loader's list, which is held still.
        all().map(|module| unsafe { module.assume_loaded() })
    }

    pub fn find(&self, address: usize) -> Option<Loaded<'_>> {
        self.all().find(|loaded| loaded.contains(address))
    }
}

/// Signals are blocked only once we have the lock, or a collector that had stopped its holder would
/// wait for this thread in turn.
pub fn locked<R>(untrapped: &Untrapped, work: impl FnOnce(&Locked<'_>) -> R) -> Option<R> {
    lock::holding(untrapped, |changes| {
        untrapped.privately(|private| {
            relist(private, changes);
            work(&Locked(private))
        })
    })
}

/// Like [`locked`], once every module is fully relocated. If nothing was loaded or unloaded since
/// the last time, `work` runs only if it `is_due` anyway.
pub fn after_loads(untrapped: &Untrapped, is_due: bool, work: impl Fn(&Locked<'_>)) {
    type Dladdr = extern "C" fn(usize, *mut libc::Dl_info);
    static DLADDR: OnceNonZeroUsize = OnceNonZeroUsize::new();
    // `dladdr` waits for a thread that is loading, so if nothing changes across it, none is.
    let mut relocated_at = RELOCATED_AT.load(Relaxed);
    while !sandbox::forbids_checking() {
        let changes = lock::holding(untrapped, |changes| {
            if changes == relocated_at && (RELOCATED_AT.swap(changes, Relaxed) != changes || is_due)
            {
                locked(untrapped, &work);
            }
            changes
        });
        let Some(changes) = changes.filter(|&changes| changes != relocated_at) else { return };
        relocated_at = changes;
        if let Some(dladdr) = search::once(&DLADDR, || search::next_definition("dladdr", None)) {
            let mut nothing = std::mem::MaybeUninit::uninit();
            // SAFETY: that is the function's type, the result has room, and any address will do.
            unsafe { std::mem::transmute::<usize, Dladdr>(dladdr)(0, nothing.as_mut_ptr()) };
        }
    }
}

/// Lends the module that holds `address`, which is on this thread's stack or may be no code at all.
///
/// It does without the loader's lock where it can: a forked child may find that held for good.
pub fn read<R>(private: &Private, address: usize, work: impl Fn(Loaded<'_>) -> R) -> Option<R> {
    READING.add(1);
    let module = find(address).filter(|it| UNLOADING.get() == 0 && it.is_still_mapped(private));
    // SAFETY: it is mapped, and `dlclose` waits for us. glibc unloads only its own helpers without
    // that, and never one whose code is running.
    let result = module.map(|module| work(unsafe { module.assume_loaded() }));
    READING.add(-1);
    result.or_else(|| locked(private, |locked| locked.find(address).map(work))?)
}

/// Called before `dlclose`, and again once the list has followed it.
pub fn set_unloading(untrapped: &Untrapped, begins: bool) {
    UNLOADING.add(if begins { 1 } else { -1 });
    if begins && !sandbox::forbids_checking() {
        wait_until(untrapped, PATIENCE_WITH_READERS, || READING.get() == 0);
    }
}

fn relist(private: &Private, changes: u64) {
    let before = LISTED_AT.swap(changes, Relaxed);
    if before == changes {
        return;
    }
    let any_may_be_gone = before / UNLOAD != changes / UNLOAD;
    let (mut old, mut link, mut unloaded) = (all().peekable(), &FIRST, false);
    lock::each_loaded(private, |image, name| {
        // The loader only ever appends, so an old module that it skips has gone.
        while old.next_if(|it| any_may_be_gone && !it.is_same(private, image, name)).is_some() {
            unloaded = true;
        }
        if let Some(module) = old.next().or_else(|| keep(private, Module::new(image, name))) {
            link.set(Some(module));
            link = &module.next;
        }
        Continue(())
    });
    link.set(None);
    if unloaded || old.next().is_some() {
        epoch::advance();
    }
}

/// A plugin that is loaded over and over gets its old entry back, and so takes no more memory.
fn keep(private: &Private, new: Module) -> Option<&'static Module> {
    static EVER_LOADED: Index<Module> = Index::new();
    let module = EVER_LOADED.get_or_insert(private, new.load_key(), || Some(new))?;
    module.start_afresh(private);
    Some(module)
}
