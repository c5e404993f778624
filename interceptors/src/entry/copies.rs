//! Other runtimes in the process. Of several copies of ours, one does all the work, so that a
//! violation is reported once: the others' stubs stay shut, and their exports call that one's.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::loader::{self, Image};
use crate::sys::untrapped;

unsafe extern "C" {
    /// This copy's `__sanitizer_report_error_summary`.
    pub safe static __rtsan_default_summary: u8;
}

/// What a copy's note leads to. [`Image::RUNTIME_NOTE`] changes with its layout and that of `Api`.
#[repr(C)]
pub struct Copy<Api: 'static> {
    pub default_summary: &'static u8,
    pub in_charge: AtomicPtr<Api>,
    pub api: &'static Api,
}

/// Defines this copy, and the note that finds it even in an executable that exports nothing.
macro_rules! note {
    ($name:ident = $api:ident) => {
        static $name: $crate::entry::copies::Copy<Api> = $crate::entry::copies::Copy {
            default_summary: &$crate::entry::copies::__rtsan_default_summary,
            in_charge: std::sync::atomic::AtomicPtr::new(std::ptr::null_mut()),
            api: &$api,
        };
        std::arch::global_asm!(
            ".hidden {this}",
            ".pushsection .note.rtsan, \"a\", %note",
            ".balign 4",
            ".long 6, 4, {kind}",
            ".ascii \"rtsan\\0\\0\\0\"",
            ".long {this} - .",
            ".popsection",
            this = sym $name,
            kind = const $crate::loader::Image::RUNTIME_NOTE,
        );
    };
}
pub(super) use note;

/// The address of the default summary function of the copy in `image`, if it holds one.
pub fn default_summary_in(image: Image<'_>) -> Option<usize> {
    // SAFETY: the note leads to a `Copy`, whose first field does not depend on its table's type.
    let copy = unsafe { &*(image.runtime_note()? as *const Copy<()>) };
    Some(std::ptr::from_ref(copy.default_summary).addr())
}

impl<Api> Copy<Api> {
    /// The exports of the copy that does the work.
    #[inline]
    pub fn in_charge(&self) -> &'static Api {
        self.chosen().unwrap_or_else(|| self.choose())
    }

    #[inline]
    fn chosen(&self) -> Option<&'static Api> {
        // SAFETY: the pointer is null or to the static of a copy that stays loaded.
        unsafe { self.in_charge.load(Relaxed).as_ref() }
    }

    /// An earlier choice stands. Otherwise the first library wins over the executable, since only
    /// the shared library exports every name.
    #[cold]
    fn choose(&self) -> &'static Api {
        let (mut chosen, mut first_library) = (None, None);
        let visit = |image: Image<'_>, name: &[u8]| {
            // SAFETY: the note leads to a `Copy` like this one.
            if let Some(copy) = image.runtime_note().map(|it| unsafe { &*(it as *const Self) }) {
                chosen = copy.chosen();
                first_library = first_library.or((!name.is_empty()).then_some(copy.api));
            }
            if chosen.is_none() { Continue(()) } else { Break(()) }
        };
        untrapped(|untrapped| loader::each_loaded(untrapped, visit));
        let api = chosen.or(first_library).unwrap_or(self.api);
        self.in_charge.store(std::ptr::from_ref(api).cast_mut(), Relaxed);
        api
    }
}
