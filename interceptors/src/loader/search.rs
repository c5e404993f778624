//! Which function the program would call if we were not there.

use std::ffi::c_char;
use std::num::NonZero;

use once_cell::race::OnceNonZeroUsize;

use super::dynamic::{Definition, Dynamic};
use crate::sys::{arch, untrapped};

/// The public part of the loader's `link_map`.
#[repr(C)]
pub struct LinkMap {
    pub bias: usize,
    name: *const c_char,
    pub dynamic: *const [usize; 2],
    next: *const LinkMap,
}

#[repr(C)]
struct Rendezvous {
    version: libc::c_int,
    first: *const LinkMap,
}

unsafe extern "C" {
    static _r_debug: Rendezvous;
    safe static _DYNAMIC: [usize; 2];
}

impl LinkMap {
    fn symbols(&self) -> Dynamic<'_> {
        // SAFETY: see `loaded`.
        unsafe { Dynamic::new(self.bias, self.dynamic) }
    }

    fn is_ours(&self) -> bool {
        self.dynamic == &raw const _DYNAMIC
    }

    /// The vDSO defines some of libc's names, but nothing binds to them.
    fn is_vdso(&self) -> bool {
        self.symbols().defines(arch::VDSO_SYMBOL)
    }
}

/// The modules in the order in which the loader searches them.
///
/// # Safety
/// The loader's lock is held, or the walk stops at libc. Those up to there are modules that the
/// program started with, which stay.
unsafe fn link_maps<'a>() -> impl Iterator<Item = &'a LinkMap> {
    // SAFETY: the loader fills these links in before any of our code runs.
    unsafe { std::iter::successors(_r_debug.first.as_ref(), |module| module.next.as_ref()) }
}

/// The modules up to and including libc.
fn loaded() -> impl Iterator<Item = &'static LinkMap> {
    static COUNT: OnceNonZeroUsize = OnceNonZeroUsize::new();
    // SAFETY: both walks stop there.
    let modules = || unsafe { link_maps() };
    let count = || Some(modules().position(|module| module.symbols().is_libc())? + 1);
    modules().take(once(&COUNT, count).unwrap_or(usize::MAX))
}

/// Before 2.34, glibc kept some of our rows in libraries of their own.
pub fn is_glibc(symbols: &Dynamic<'_>) -> bool {
    const PARTS: &str =
        "libpthread.so.0 libdl.so.2 librt.so.1 libutil.so.1 libanl.so.1 libresolv.so.2";
    symbols.is_libc() || PARTS.split(' ').any(|name| symbols.has_soname(name))
}

fn libc_symbols() -> Option<Dynamic<'static>> {
    loaded().last().map(LinkMap::symbols).filter(Dynamic::is_libc)
}

pub fn in_libc(name: &str) -> Option<usize> {
    Some(libc_symbols()?.find(name, None)?.address())
}

pub fn libc_defines(name: &str, version: Option<&str>) -> bool {
    libc_symbols().is_some_and(|libc| libc.find(name, version).is_some())
}

/// What `find` first gave. Later, libc's symbols may lead to our stubs.
pub(super) fn once(kept: &OnceNonZeroUsize, find: impl FnOnce() -> Option<usize>) -> Option<usize> {
    kept.get_or_try_init(|| find().and_then(NonZero::new).ok_or(())).ok().map(NonZero::get)
}

/// # Safety
/// The loader's lock is held.
pub(super) unsafe fn loaders_globals() -> Option<Definition> {
    // SAFETY: the caller's promise.
    unsafe { link_maps() }.find_map(|module| module.symbols().find("_rtld_global", None))
}

pub fn is_static_program() -> bool {
    libc_symbols().is_none()
}

/// Whether the loader finds our exports before glibc's. It does not when a plugin brought us in,
/// nor when a program names `libpthread` before us.
pub fn we_precede_libc() -> bool {
    let first = loaded().find(|module| module.is_ours() || is_glibc(&module.symbols()));
    first.is_some_and(LinkMap::is_ours)
}

pub fn next_definition(name: &str, version: Option<&str>) -> Option<usize> {
    let skipped = loaded().position(LinkMap::is_ours).unwrap_or(0);
    let definition = |module: &LinkMap| {
        let found = module.symbols().find(name, version);
        found.filter(|_| !module.is_ours() && !module.is_vdso()).map(|found| found.address())
    };
    loaded().skip(skipped).find_map(definition).or_else(|| {
        // SAFETY: the lock is held.
        let later = |_| unsafe { link_maps() }.skip(skipped).find_map(definition);
        untrapped(|untrapped| super::lock::holding(untrapped, later))?
    })
}

/// The definition that ours hides in a library between us and libc, where other sanitizers are.
pub fn hidden_by_ours(name: &str) -> Option<usize> {
    let before_libc = loaded().take_while(|module| !module.symbols().is_libc());
    let mut after_us = before_libc.skip_while(|module| !module.is_ours()).skip(1);
    after_us.find_map(|module| Some(module.symbols().find(name, None)?.address()))
}
