//! Scans what real compilers make, for both processors, without running it.

mod code;
mod fuzz;
mod pointers;
mod support;
