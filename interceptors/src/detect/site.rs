//! An intercepted function, and the stub that leads to its slow path.

use rtsan_core::calls::Class;
use rtsan_core::hash::{mix, mix_bytes};

use crate::state::context::Context;
use crate::sys::index::Index;
use crate::sys::{Private, arch, arena, thunk};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Site {
    /// The real function. It comes first, where the gated entry reads it.
    pub target: usize,
    /// What a report shows as the innermost frame.
    pub address: usize,
    pub name: &'static str,
    pub class: Class,
    /// Which of the table's hooks sees the call first.
    pub hook: Option<u8>,
    /// The function must be jumped to, not called.
    pub tail: bool,
    /// The slow path is needed only while checking.
    pub gated: bool,
    /// The function runs nothing of the program's, and leaves the signal mask as it was.
    pub direct: bool,
    /// The context that the function is, for `--realtime`.
    pub context: Option<&'static Context>,
}

impl Site {
    /// A function that every thread takes the slow path to, but that is not reported.
    pub fn watching(name: &'static str, target: usize) -> Self {
        Self { gated: false, ..Self::checking(name, Class::Watched, target) }
    }

    /// A function that is judged as `class` in a context.
    pub fn checking(name: &'static str, class: Class, target: usize) -> Self {
        let (hook, context) = (None, None);
        Self {
            target,
            address: target,
            name,
            class,
            hook,
            tail: false,
            gated: true,
            direct: false,
            context,
        }
    }

    /// A stub for a function that is not in one of the table's slots.
    pub fn into_stub(self, private: &Private) -> Option<usize> {
        // A library that is loaded again gets the stubs that it had.
        static MADE: Index<usize> = Index::new();
        let entry = if self.gated { &arch::__rtsan_gated_entry } else { &arch::__rtsan_slow_entry };
        let context = self.context.map_or(0, |context| context.identity);
        let key = mix_bytes(
            mix(mix(context, self.target as u64), self.gated.into()),
            self.name.as_bytes(),
        );
        let make = || {
            thunk::pushing(private, std::ptr::from_ref(arena::keep(private, self)?).addr(), entry)
        };
        or_give_up(private, MADE.get_or_insert(private, key, make).copied())
    }
}

/// Fails the run if a stub or a wrapper could not be made.
pub fn or_give_up(private: &Private, code: Option<usize>) -> Option<usize> {
    if code.is_none() {
        crate::state::notice::give_up(private, "cannot make executable memory to hook a function");
    }
    code
}
