//! All that is particular to a processor. Each folder offers the same items.

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// The distance between two stubs of the table.
pub const STUB_BYTES: usize = 64;

unsafe extern "C" {
    /// The stub of the table's first row.
    pub safe static __rtsan_stub_0: u8;
    /// Takes a pushed [`Site`](crate::call::Site) and runs the slow path.
    pub safe static __rtsan_slow_entry: u8;
    /// The same, but only while checking.
    pub safe static __rtsan_gated_entry: u8;
    /// Takes a pushed target and data, and passes the data on in a thread-local slot.
    pub safe static __rtsan_closure_entry: u8;
    /// Where a function that the slow path called returns to.
    pub safe static __rtsan_returned: u8;
    /// A lone return instruction.
    pub safe static __rtsan_return: u8;
}
