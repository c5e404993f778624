//! Which function the program would call if we were not there.

use std::ffi::c_char;

use super::dynamic::Dynamic;
use crate::arch;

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
    fn symbols(&self) -> Dynamic {
        // SAFETY: see `loaded`.
        unsafe { Dynamic::new(self.bias, self.dynamic) }
    }

    fn is_ours(&self) -> bool {
        self.dynamic == &raw const _DYNAMIC
    }

    /// The vDSO defines some of libc's names, but nothing binds to them.
    fn is_vdso(&self) -> bool {
        self.symbols().definitions(arch::VDSO_SYMBOL).next().is_some()
    }
}

/// The modules in the order in which the loader searches them. Walking the list without its lock
/// is safe up to libc: those are the modules that the program started with, which stay.
fn loaded() -> impl Iterator<Item = &'static LinkMap> {
    // SAFETY: the loader fills these links in before any of our code runs.
    unsafe { std::iter::successors(_r_debug.first.as_ref(), |module| module.next.as_ref()) }
}

pub fn is_libc(symbols: &Dynamic) -> bool {
    symbols.definitions("gnu_get_libc_version").next().is_some()
}

/// Before 2.34, glibc kept some of our rows in libraries of their own.
pub fn is_glibc(symbols: &Dynamic) -> bool {
    const PARTS: &str =
        "libpthread.so.0 libdl.so.2 librt.so.1 libutil.so.1 libanl.so.1 libresolv.so.2";
    is_libc(symbols) || PARTS.split(' ').any(|name| symbols.has_soname(name))
}

pub fn is_loader(symbols: &Dynamic) -> bool {
    symbols.definitions("_rtld_global").next().is_some()
}

pub fn in_libc(name: &str) -> Option<usize> {
    Some(loaded().map(LinkMap::symbols).find(is_libc)?.find(name, None)?.address())
}

pub fn is_static_program() -> bool {
    !loaded().any(|module| is_libc(&module.symbols()))
}

/// Whether the loader finds our exports before glibc's. It does not when a plugin brought us in,
/// nor when a program names `libpthread` before us.
pub fn we_precede_libc() -> bool {
    we_precede(is_glibc)
}

fn we_precede(is_it: fn(&Dynamic) -> bool) -> bool {
    loaded()
        .find(|module| module.is_ours() || is_it(&module.symbols()))
        .is_some_and(LinkMap::is_ours)
}

pub fn next_definition(name: &str, version: Option<&str>) -> Option<usize> {
    let skipped = if we_precede(is_libc) {
        loaded().take_while(|module| !module.is_ours()).count()
    } else {
        0
    };
    loaded().skip(skipped).filter(|module| !module.is_ours()).find_map(|module| {
        module
            .symbols()
            .find(name, version)
            .filter(|_| !module.is_vdso())
            .map(|found| found.address())
    })
}

/// The definition that ours hides in a library between us and libc, where other sanitizers are.
pub fn hidden_by_ours(name: &str) -> Option<usize> {
    let before_libc = loaded().take_while(|module| !is_libc(&module.symbols()));
    let mut after_us = before_libc.skip_while(|module| !module.is_ours()).skip(1);
    after_us.find_map(|module| Some(module.symbols().find(name, None)?.address()))
}
