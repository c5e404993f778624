//! Other runtimes in the process. Of several copies of ours, one does all the work, so that a
//! violation is reported once: the others' stubs stay shut, and their exports call that one's.

use std::arch::global_asm;
use std::ops::ControlFlow::{Break, Continue};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::api::{self, Api};
use crate::modules::{self, Image, Module};
use crate::runtime;

/// Changes with the layout of [`Copy`] and [`Api`].
const NOTE_KIND: u32 = 1;

#[repr(C)]
struct Copy {
    in_charge: AtomicPtr<Api>,
    api: &'static Api,
}

static THIS: Copy = Copy { in_charge: AtomicPtr::new(null_mut()), api: &api::OWN };

// A note finds even a copy in an executable that exports nothing.
global_asm!(
    ".hidden {this}",
    ".pushsection .note.rtsan, \"a\", %note",
    ".balign 4",
    ".long 6, 4, {kind}",
    ".ascii \"rtsan\\0\\0\\0\"",
    ".long {this} - .",
    ".popsection",
    this = sym THIS,
    kind = const NOTE_KIND,
);

fn copy_in(image: &Image) -> Option<&'static Copy> {
    let note = image.note(b"rtsan", NOTE_KIND)?;
    let distance = i32::from_ne_bytes(note.try_into().ok()?);
    // SAFETY: a note of this kind leads to a `Copy`.
    Some(unsafe { &*(note.as_ptr().addr().wrapping_add_signed(distance as isize) as *const Copy) })
}

pub fn is_one(image: &Image) -> bool {
    copy_in(image).is_some()
}

/// Whether `test` holds for the exports of any copy.
pub fn any(test: impl Fn(&Api) -> bool) -> bool {
    let mut found = false;
    modules::each_loaded(|image, _| {
        found = copy_in(&image).is_some_and(|copy| test(copy.api));
        if found { Break(()) } else { Continue(()) }
    });
    found
}

/// The exports of the copy that does the work.
#[inline]
pub fn in_charge() -> &'static Api {
    // SAFETY: the pointer is null or to the static of a copy that stays loaded.
    unsafe { THIS.in_charge.load(Relaxed).as_ref() }.unwrap_or_else(choose)
}

pub fn we_are_in_charge() -> bool {
    std::ptr::eq(in_charge(), &api::OWN)
}

/// An earlier choice stands. Otherwise the first library wins over the executable, since only the
/// shared library exports every name.
#[cold]
fn choose() -> &'static Api {
    let (mut chosen, mut first_library) = (null_mut(), None);
    modules::each_loaded(|image, name| {
        if let Some(copy) = copy_in(&image) {
            chosen = copy.in_charge.load(Relaxed);
            first_library = first_library.or((!name.is_empty()).then_some(copy.api));
        }
        if chosen.is_null() { Continue(()) } else { Break(()) }
    });
    // SAFETY: as in `in_charge`.
    let api = unsafe { chosen.as_ref() }.or(first_library).unwrap_or(THIS.api);
    THIS.in_charge.store(std::ptr::from_ref(api).cast_mut(), Relaxed);
    api
}

pub fn holds_llvms_runtime(module: &Module) -> bool {
    module.symbol("__rtsan_notify_intercepted_call").is_some()
}

/// Says what it means for the checking if `module` holds another tool.
pub fn notice_neighbour(module: &Module) {
    if holds_llvms_runtime(module)
        && let Some(runtime) = runtime::get()
    {
        runtime.unchecked(format_args!(
            "{} holds LLVM's runtime, which checks its annotated code in our place; link it with -fno-sanitize-link-runtime",
            module.file().display()
        ));
    }
}
