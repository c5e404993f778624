//! The functions that a program may define to change what we do.

use std::arch::global_asm;
use std::ffi::c_char;
use std::mem::transmute;

use super::copies;
use crate::detect::functions::{self, OVERRIDES};
use crate::loader::{Loaded, Locked};
use crate::state::runtime::{Overrides, SummaryHook};
use crate::sys::text;

/// The type of the ELF note by which `rtsan.h` leads to its module's three functions.
const NOTE_KIND: u32 = 1;

// Stable Rust has no weak references.
global_asm!(
    ".weak __rtsan_default_options, __rtsan_default_suppressions, __sanitizer_report_error_summary",
    ".pushsection .data.rel.ro.rtsan_overrides, \"aw\"",
    ".balign 8",
    ".globl __rtsan_overrides",
    ".hidden __rtsan_overrides",
    "__rtsan_overrides:",
    ".quad __rtsan_default_options, __rtsan_default_suppressions, __sanitizer_report_error_summary",
    ".popsection",
);

/// Calls the functions that give text.
pub fn find(locked: &Locked<'_>) -> Overrides {
    let [options, suppressions, summary] = std::array::from_fn(|index| address(locked, index));
    // SAFETY: the program's function returns null or a string that lives for good.
    let call = |it| unsafe { text(transmute::<usize, extern "C" fn() -> *const c_char>(it)()) };
    Overrides {
        default_options: options.map_or_default(call),
        default_suppressions: suppressions.map_or_default(call),
        // SAFETY: that is the function's type.
        summary_hook: summary.map(|it| unsafe { transmute::<usize, SummaryHook>(it) }),
    }
}

/// The program's own function of this place in [`OVERRIDES`].
fn address(locked: &Locked<'_>, index: usize) -> Option<usize> {
    unsafe extern "C" {
        safe static __rtsan_overrides: [usize; 3];
    }
    let (name, linked, program) =
        (OVERRIDES[index], __rtsan_overrides[index], locked.all().next()?);
    // In an executable that is not position-independent, gold makes the reference in `rtsan.h` a PLT
    // entry, which then is the function's address everywhere.
    let is_plt_entry = program.contains(linked) && program.dynamic.stands_in_for(name);
    let exported =
        if is_plt_entry { locked.all().find_map(|it| it.symbol(name)) } else { Some(linked) };
    // An executable that is built with hidden visibility, or not linked with us, exports none.
    // Another sanitizer's summary function is weak.
    let unexported = functions::special(locked, program).into_iter();
    let unexported = unexported
        .filter(|it| it.what.symbol == name && !(it.is_weak && name.starts_with("__sanitizer")));
    let noted = locked.all().filter_map(|loaded| noted_in(loaded, index));
    let is_default = |address| {
        locked.find(address).is_some_and(|it| copies::default_summary_in(it.image) == Some(address))
    };
    let mut candidates = exported.into_iter().chain(unexported.map(|it| it.address)).chain(noted);
    candidates.find(|&it| it != 0 && !(is_plt_entry && it == linked) && !is_default(it))
}

/// The function that a module which includes `rtsan.h` defines itself.
fn noted_in(loaded: Loaded<'_>, index: usize) -> Option<usize> {
    let table = loaded.image.bytes_from(loaded.image.noted_address(b"rtsan.h", NOTE_KIND)?);
    // Any other word is null, bound to another module, or not relocated yet.
    Some(usize::from_ne_bytes(*table.as_chunks().0.get(index)?)).filter(|&it| loaded.is_code(it))
}
