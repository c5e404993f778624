//! The functions that a program may define to change what we do.

use std::arch::global_asm;
use std::ffi::c_char;

use crate::api::{self, Api};
use crate::copies;

pub type SummaryHook = unsafe extern "C" fn(*const c_char);

#[repr(C)]
pub struct Overrides {
    pub default_options: Option<unsafe extern "C" fn() -> *const c_char>,
    pub default_suppressions: Option<unsafe extern "C" fn() -> *const c_char>,
    error_summary: SummaryHook,
}

impl Overrides {
    /// The program's function, if it is not just the default of some copy of ours.
    pub fn error_summary(&self) -> Option<SummaryHook> {
        let is_default = |api: &Api| std::ptr::fn_addr_eq(api.default_summary, self.error_summary);
        (!is_default(&api::OWN) && !copies::any(is_default)).then_some(self.error_summary)
    }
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

pub fn get() -> &'static Overrides {
    unsafe extern "C" {
        safe static __rtsan_overrides: Overrides;
    }
    &__rtsan_overrides
}
