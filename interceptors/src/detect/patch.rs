//! Intercepts functions that are called directly, by putting a jump at their start.

use rtsan_core::hash::mix;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};

use super::site::Site;
use crate::loader::Loaded;
use crate::state::notice;
use crate::sys::Private;
use crate::sys::arch::{self, Plan, WideRegisters};
use crate::sys::index::Index;
use crate::unwind;

/// Room for the code of one [`Plan`].
const TRAMPOLINE_BYTES: usize = 256;
/// What is too short to patch does nothing, or jumps to another function that we know.
const SHORT_BYTES: usize = 4;
const NOT_ALLOWED: &str = "the system does not let us write to code";

/// For each function, the bytes that lead to its trampoline, or why it has none.
type Entries = Vec<Result<Vec<u8>, &'static str>>;

pub struct Patch {
    /// Its target is the function to patch.
    pub site: Site,
    pub size: usize,
    /// The flag that asked for it, if one did. The run then fails without it.
    pub flag: Option<&'static str>,
}

impl Patch {
    pub fn refuse(&self, private: &Private, loaded: Loaded<'_>, reason: &str) {
        let (name, path) = (self.site.name, loaded.path(private).display());
        if let Some(flag) = self.flag {
            notice::give_up(
                private,
                format_args!("--{flag} cannot hook {name} in {path}: {reason}"),
            );
        } else if self.size > SHORT_BYTES {
            notice::unchecked(private, format_args!("{name} in {path} is not checked: {reason}"));
        }
    }
}

/// Patches functions of a module whose code is not running yet. Of several patches for one
/// function, the first counts.
pub fn apply(private: &Private, loaded: Loaded<'_>, mut patches: Vec<Patch>) {
    // A file that is loaded at the same place again finds its trampolines still there.
    static INSTALLED: Index<Entries> = Index::new();
    if patches.is_empty() {
        return;
    }
    patches.sort_by_key(|patch| patch.site.target);
    patches.dedup_by_key(|patch| patch.site.target);
    let key = patches.iter().fold(loaded.load_key(), |key, Patch { site, .. }| {
        mix(mix(key, site.target as u64), site.context.map_or(0, |context| context.identity))
    });
    let entries = INSTALLED
        .get_or_insert(private, key, || Some(allocate_trampolines(private, loaded, &patches)));
    for (index, patch) in patches.iter().enumerate() {
        let entry =
            entries.map_or(Err(NOT_ALLOWED), |it| it[index].as_deref().map_err(|&reason| reason));
        if let Err(reason) =
            entry.and_then(|entry| write_entry(private, loaded, patch.site.target, entry))
        {
            patch.refuse(private, loaded, reason);
        }
    }
}

fn write_entry(
    private: &Private,
    loaded: Loaded<'_>,
    function: usize,
    entry: &[u8],
) -> Result<(), &'static str> {
    // SAFETY: this is the start of a function, whose instructions live on in its trampoline.
    let write =
        || unsafe { (function as *mut u8).copy_from_nonoverlapping(entry.as_ptr(), entry.len()) };
    let range = function..function + entry.len();
    loaded.image.unprotected(private, range.clone(), write).ok_or(NOT_ALLOWED)?;
    arch::flush_code(range);
    loaded.mark_at(private, function);
    Ok(())
}

fn allocate_trampolines(private: &Private, loaded: Loaded<'_>, patches: &[Patch]) -> Entries {
    let bytes = patches.len() * TRAMPOLINE_BYTES;
    let Some(start) = map_near(patches[0].site.target, bytes) else {
        return vec![Err("there is no free memory near it"); patches.len()];
    };
    WideRegisters::are_at_risk();
    let places = patches.iter().zip((start..).step_by(TRAMPOLINE_BYTES));
    let entries =
        places.map(|(patch, at)| install_trampoline(private, loaded, patch, at)).collect();
    // SAFETY: the mapping is ours, and nothing jumps there yet.
    let sealed =
        unsafe { mprotect(start as *mut _, bytes, MprotectFlags::READ | MprotectFlags::EXEC) };
    arch::flush_code(start..start + bytes);
    if sealed.is_ok() { entries } else { vec![Err(NOT_ALLOWED); patches.len()] }
}

/// Fills a function's trampoline, and returns the bytes that lead there.
fn install_trampoline(
    private: &Private,
    loaded: Loaded<'_>,
    patch: &Patch,
    trampoline: usize,
) -> Result<Vec<u8>, &'static str> {
    if !loaded.is_code(patch.site.target) || patch.size == 0 {
        return Err("its symbol does not say where its code is");
    }
    let Plan { entry, mut code, original, moved } =
        arch::patch::plan(loaded.image.bytes_from(patch.site.target), patch.size, trampoline)?;
    let stub = Site { target: original, ..patch.site }
        .into_stub(private)
        .filter(|_| code.len() <= TRAMPOLINE_BYTES);
    code[..size_of::<usize>()]
        .copy_from_slice(&stub.ok_or("there is no room for its stub")?.to_ne_bytes());
    // SAFETY: the trampoline is writable, this function's alone, and large enough.
    unsafe { (trampoline as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len()) };
    for (address, origin) in moved {
        unwind::note_move(private, address, origin);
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
            let rights = ProtFlags::READ | ProtFlags::WRITE;
            let pages = mmap_anonymous(hint as *mut _, bytes, rights, MapFlags::PRIVATE).ok()?;
            if pages.addr().abs_diff(address) + bytes < arch::patch::REACH {
                return Some(pages.expose_provenance());
            }
            munmap(pages, bytes).ok().and(None)
        }
    })
}
