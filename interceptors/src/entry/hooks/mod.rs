//! The few rows of `libc.table` that need more than a stub. Each function is a [`Hook`], and its
//! arguments are those of the rows that name it.

mod arguments;
mod exec;
mod leave;
mod loader;
mod locks;
mod memory;
mod signals;
mod stderr;
mod system_call;
mod threads;

use super::call::Hook;

include!(concat!(env!("OUT_DIR"), "/hooks.rs"));
