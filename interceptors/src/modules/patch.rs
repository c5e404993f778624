//! Intercepts functions that are called directly, by putting a jump at their start.

use rtsan_core::hash::mix;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags};

use super::Module;
use crate::arch::{self, WideRegisters};
use crate::arena;
use crate::call::Site;
use crate::index::Index;

/// Room for the code of one [`Plan`].
const HOME_BYTES: usize = 256;

/// How to patch one function.
pub struct Plan {
    /// Replaces the function's first bytes.
    pub entry: Vec<u8>,
    /// Goes near the function. Its first word is left for the address of the stub.
    pub code: Vec<u8>,
    /// The address in that code which behaves as the function did.
    pub original: usize,
    /// The address of each instruction that was moved there, and the one that it had.
    pub moved: Vec<(usize, usize)>,
}

/// For each function, the bytes that lead to its home, or why it has none.
type Entries = Vec<Result<Vec<u8>, &'static str>>;

const NOT_ALLOWED: &str = "the system does not let us write to code";

static ORIGINS: Index<usize> = Index::new();

/// Where the instruction at `address` was, if we moved it.
pub fn origin(address: usize) -> Option<usize> {
    ORIGINS.get(mix(0, address as u64)).copied()
}

pub struct Patch {
    /// Its target is the function to patch.
    pub site: Site,
    pub size: usize,
}

/// Patches functions of a module whose code is not running yet. Gives `refused` those that cannot
/// be, with the reason.
pub fn apply(module: &Module, patches: &[Patch], mut refused: impl FnMut(&Patch, &str)) {
    if !patches.is_empty() {
        apply_some(module, patches, &mut refused);
    }
}

#[inline(never)]
fn apply_some(module: &Module, patches: &[Patch], refused: &mut dyn FnMut(&Patch, &str)) {
    // A file that is loaded at the same place again finds its homes still there.
    static HOUSED: Index<Entries> = Index::new();
    let key = patches.iter().fold(module.load_key(), |key, Patch { site, .. }| {
        mix(mix(key, site.target as u64), site.context.map_or(0, |context| context.identity))
    });
    let entries = HOUSED
        .get(key)
        .unwrap_or_else(|| HOUSED.insert(key, Box::leak(Box::new(house(module, patches)))));
    for (patch, entry) in patches.iter().zip(entries) {
        let written = entry.as_ref().map_err(|&reason| reason).and_then(|entry| {
            let range = patch.site.target..patch.site.target + entry.len();
            // SAFETY: the range is the start of a function, whose instructions now also live on in
            // its home.
            let write = || unsafe {
                (range.start as *mut u8).copy_from_nonoverlapping(entry.as_ptr(), entry.len())
            };
            let done = module.image.unprotected(range.clone(), write);
            arch::flush_code(range);
            done.then_some(()).ok_or(NOT_ALLOWED)
        });
        match written {
            Ok(()) => module.mark_at(patch.site.target),
            Err(reason) => refused(patch, reason),
        }
    }
}

/// Gives each function a home.
fn house(module: &Module, patches: &[Patch]) -> Entries {
    let bytes = patches.len() * HOME_BYTES;
    let Some(homes) = map_near(patches[0].site.target, bytes) else {
        return vec![Err("there is no free memory near it"); patches.len()];
    };
    WideRegisters::are_at_risk();
    let homes = homes..homes + bytes;
    let entries = patches
        .iter()
        .zip(homes.clone().step_by(HOME_BYTES))
        .map(|(patch, home)| move_in(module, patch, home))
        .collect();
    // SAFETY: the mapping is ours, and nothing jumps there yet.
    let sealed = unsafe {
        rustix::mm::mprotect(
            homes.start as *mut _,
            bytes,
            MprotectFlags::READ | MprotectFlags::EXEC,
        )
    };
    arch::flush_code(homes);
    if sealed.is_ok() { entries } else { vec![Err(NOT_ALLOWED); patches.len()] }
}

/// Fills a function's home, and returns the bytes that lead there.
fn move_in(module: &Module, patch: &Patch, home: usize) -> Result<Vec<u8>, &'static str> {
    if !module.image.is_code(patch.site.target) || patch.size == 0 {
        return Err("its symbol does not say where its code is");
    }
    let Plan { entry, mut code, original, moved } =
        arch::patch::plan(module.image.bytes_from(patch.site.target), patch.size, home)?;
    let stub =
        Site { target: original, ..patch.site }.into_stub().filter(|_| code.len() <= HOME_BYTES);
    code[..size_of::<usize>()]
        .copy_from_slice(&stub.ok_or("there is no room for its stub")?.to_ne_bytes());
    // SAFETY: the home is writable, this function's alone, and large enough.
    unsafe { (home as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len()) };
    for (address, origin) in moved {
        arena::keep(origin).map(|origin| ORIGINS.insert(mix(0, address as u64), origin));
    }
    Ok(entry)
}

/// Looks below `address` first: above an executable is where its heap grows.
fn map_near(address: usize, bytes: usize) -> Option<usize> {
    const STEP: usize = 1 << 16;
    let distances = || (STEP..arch::patch::REACH).step_by(STEP);
    let below = distances().map_while(|distance| address.checked_sub(distance + bytes));
    let hints =
        std::iter::once(0).chain(below).chain(distances().rev().map(|distance| address + distance));
    hints.map(|hint| hint / STEP * STEP).find_map(|hint| {
        // SAFETY: without `MAP_FIXED`, the kernel never maps over anything. What is too far away
        // is unmapped unseen.
        unsafe {
            let pages = rustix::mm::mmap_anonymous(
                hint as *mut _,
                bytes,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::PRIVATE,
            )
            .ok()?;
            if pages.addr().abs_diff(address) + bytes < arch::patch::REACH {
                return Some(pages.expose_provenance());
            }
            rustix::mm::munmap(pages, bytes).ok().and(None)
        }
    })
}
