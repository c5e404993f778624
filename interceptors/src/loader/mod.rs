//! The executable and its libraries.
//!
//! A [`Module`] holds only copies, and is safe to keep. The module's own memory can be unloaded at
//! any time, by another thread or by glibc itself, so it is only reached through a [`Loaded`],
//! which [`locked`] and [`read`] lend for the length of a closure.

mod dynamic;
mod epoch;
mod image;
mod list;
mod lock;
mod module;
mod search;

pub use self::dynamic::Definition;
pub use self::epoch::{ByAddress, address_key, current_address};
pub use self::image::Image;
pub use self::list::{
    Locked, after_loads, all, discover, find, locked, of_handle, read, runtime_library,
    set_unloading,
};
pub use self::lock::{each_loaded, watch_forks};
pub use self::module::{Loaded, Module, SONAME};
pub use self::search::{
    hidden_by_ours, in_libc, is_static_program, libc_defines, next_definition, we_precede_libc,
};
