//! All that is particular to a processor. Each folder offers the same items, but only x86-64 has
//! `trap`. An entry takes its word on the stack there, and in `x16` on aarch64.

#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod processor;

pub use processor::*;

/// How to patch one function.
pub struct Plan {
    /// Replaces the function's first bytes.
    pub entry: Vec<u8>,
    /// The trampoline, which goes near the function. Its first word is left for the stub's address.
    pub code: Vec<u8>,
    /// The address in the trampoline that behaves as the function did.
    pub original: usize,
    /// The address of each instruction that was moved there, and the one that it had.
    pub moved: Vec<(usize, usize)>,
}

/// The distance between two stubs of the table.
pub const STUB_BYTES: usize = 64;

// The topmost layer assembles these.
unsafe extern "C" {
    /// The stub of the table's first row.
    pub safe static __rtsan_stub_0: u8;
    /// Takes a site and runs the slow path.
    pub safe static __rtsan_slow_entry: u8;
    /// The same, but only while checking.
    pub safe static __rtsan_gated_entry: u8;
    /// Takes a target and data, and passes the data on as a [`Word`](super::thunk::Word).
    pub safe static __rtsan_closure_entry: u8;
    /// Where a function that the slow path called returns to.
    pub safe static __rtsan_returned: u8;
    /// A lone return instruction.
    pub safe static __rtsan_return: u8;
}
