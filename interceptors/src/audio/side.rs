//! Contexts for the callbacks that a client or plugin has beside its main one.
//!
//! They are apart from the main context, whose calls stay a count of blocks. Each is made by its
//! first real-time call, so that the summary only lists it then, and has no budget.

use rtsan_core::hash::mix;
use rtsan_core::record::Record;

use super::registry::Registry;
use crate::context::Context;
use crate::private::privately;
use crate::runtime;

/// By main context, which unlike an instance is never replaced by another at its address.
static CONTEXTS: Registry<&'static Context> = Registry::new();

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
    pub fn beside(self, main: &'static Context) -> &'static Context {
        // One function may serve several callbacks.
        let callback = mix(self.code as u64, self.callback.as_ptr() as u64);
        let key = (std::ptr::from_ref(main).addr(), callback as usize);
        CONTEXTS.get(key).unwrap_or_else(|| {
            privately(|| CONTEXTS.insert(key, self.of(&name(main).unwrap_or_default())))
        })
    }

    /// Its context for the client or plugin of this name.
    #[cold]
    pub fn of(self, owner: &[u8]) -> &'static Context {
        if owner.is_empty() {
            return Context::detected(self.api, b"", self.code);
        }
        privately(|| {
            let name = [owner, b": ", self.callback.as_bytes()].concat();
            Context::detected(self.api, &name, self.code)
        })
    }
}

fn name(context: &Context) -> Option<Vec<u8>> {
    let (_, body) = runtime::get()?.channel().get(context.id?).ok()?;
    match body.record().ok()? {
        Record::Context(context) => Some(context.name.to_vec()),
        _ => None,
    }
}
