//! The registers of an intercepted call.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// What the slow entry saves, just below the caller's stack pointer. All scratch registers are
/// here: GCC keeps values in them across calls to functions that it can see, and the vector
/// calling convention keeps more of them than the usual one.
#[repr(C)]
pub struct Registers {
    /// The order of these two makes them a frame record.
    pub(in crate::sys::arch) frame_pointer: usize,
    pub return_address: usize,
    pub(in crate::sys::arch) arguments: [usize; 8],
    x8_to_x15: [usize; 8],
    /// On entry the row's number or the site's address; on exit the function to go on to.
    pub destination: usize,
    unused: usize,
    x18: usize,
    /// A register that the real function preserves: `x19`.
    pub preserved: usize,
    vectors: [[u64; 2]; 32],
}

const _: () = assert!(size_of::<Registers>() == 688, "the stubs hold these offsets");

impl Registers {
    pub fn set_result(&mut self, result: usize) {
        self.arguments[0] = result;
    }
}

/// SVE's vectors and predicates. No libc function takes or keeps a value there, but a function of
/// the program that we patched may.
pub struct WideRegisters;

/// The slow entry tests it.
pub static AT_RISK: AtomicBool = AtomicBool::new(false);

impl WideRegisters {
    /// From now on, the slow entry saves them.
    pub fn are_at_risk() {
        AT_RISK.store(std::arch::is_aarch64_feature_detected!("sve"), Relaxed);
    }

    /// Any vector instruction cuts them short, so the slow entry could not leave them until now.
    pub fn preserve(work: &mut dyn FnMut()) {
        work();
    }
}
