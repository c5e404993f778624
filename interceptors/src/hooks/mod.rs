//! The few rows of `libc.table` that need more than a stub. Each function is a
//! [`Hook`](crate::call::Hook), and its arguments are those of the rows that name it.

pub mod arguments;
pub mod exec;
pub mod leave;
pub mod loader;
pub mod signals;
pub mod stderr;
pub mod system_call;
