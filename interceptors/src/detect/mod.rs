//! Each module is searched once, when it is loaded. What it holds for us is then redirected, if
//! callers look it up by name, or patched, if they call it directly.

mod audio;
mod false_bindings;
pub mod functions;
mod loading;
mod named;
mod overwrite;
mod patch;
mod pointer;
mod redirect;
pub mod site;
mod special;
pub mod table;
pub mod threads;
mod transport;

pub use self::false_bindings::is_ours_alone;
pub use self::loading::{hook_new_modules, take_over_libc};
