//! Contexts for the callbacks that a client or plugin has beside its main one.
//!
//! They are apart from the main context, whose calls stay a count of blocks. Each is made by its
//! first real-time call, so that the summary only lists it then, and has no budget.

use rtsan_core::hash::mix;

use super::registry::Registry;
use crate::checks::callback::Detected;
use crate::checks::privately;

/// By main context, which unlike an instance is never replaced by another at its address.
static CONTEXTS: Registry<Detected> = Registry::new();

/// A callback, by its name in the API and the address of the program's function.
#[derive(Clone, Copy)]
pub struct Side {
    pub api: &'static str,
    pub callback: &'static str,
    pub code: usize,
}

impl Side {
    /// Its context for the owner of `main`.
    #[inline]
    pub fn beside(self, main: Detected) -> Detected {
        // One function may serve several callbacks.
        let callback = mix(self.code as u64, self.callback.as_ptr() as u64);
        let key = (std::ptr::from_ref(main.0).addr(), callback as usize);
        *CONTEXTS.get(key).unwrap_or_else(|| CONTEXTS.insert(key, self.of(main.0.name)))
    }

    /// Its context for the client or plugin of this name.
    #[cold]
    pub fn of(self, owner: &[u8]) -> Detected {
        if owner.is_empty() {
            return Detected::new(self.api, b"", self.code);
        }
        privately(|_| {
            let name = [owner, b": ", self.callback.as_bytes()].concat();
            Detected::new(self.api, &name, self.code)
        })
    }
}
