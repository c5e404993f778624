//! The functions that a program may define to change what we do.

use std::arch::global_asm;
use std::ffi::c_char;

use crate::api::{self, Api};
use crate::copies;
use crate::modules::executable::{self, Own};

pub type SummaryHook = unsafe extern "C" fn(*const c_char);

type Text = unsafe extern "C" fn() -> *const c_char;

pub const NAMES: [&str; 3] =
    ["__rtsan_default_options", "__rtsan_default_suppressions", "__sanitizer_report_error_summary"];

/// In the order of [`NAMES`].
#[repr(C)]
pub struct Overrides {
    pub default_options: Option<Text>,
    pub default_suppressions: Option<Text>,
    pub error_summary: Option<SummaryHook>,
}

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

/// Must run privately.
pub fn get() -> Overrides {
    unsafe extern "C" {
        safe static __rtsan_overrides: [usize; 3];
    }
    let is_default = |address| {
        let has_it = |api: &Api| api.default_summary as usize == address;
        has_it(&api::OWN) || copies::any(has_it)
    };
    // An executable that is built with hidden visibility, or not linked with us, exports none.
    let unexported = |name: &str| {
        // Another sanitizer's summary function is weak.
        let counts =
            |own: &&Own| own.name == name && !(own.is_weak && name.starts_with("__sanitizer"));
        let own = executable::functions().iter().find(counts);
        own.map(|function| function.address)
    };
    let addresses = std::array::from_fn(|index| match __rtsan_overrides[index] {
        linked if linked != 0 && !is_default(linked) => linked,
        _ => unexported(NAMES[index]).filter(|&it| !is_default(it)).unwrap_or(0),
    });
    // SAFETY: each word is zero, or the address of the program's function of that name.
    unsafe { std::mem::transmute::<[usize; 3], Overrides>(addresses) }
}
