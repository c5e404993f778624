//! The registers of an intercepted call.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys::Frame;

/// What the slow entry saves, just below the caller's stack pointer. All scratch registers are
/// here: GCC keeps values in them across calls to functions that it can see, and the vector
/// calling convention keeps more of them than the usual one.
#[repr(C)]
pub struct Registers {
    /// The order of these two makes them a frame record.
    frame_pointer: usize,
    pub return_address: usize,
    /// Those past the sixth are kept apart, as other processors have no more.
    arguments: [usize; 6],
    more_arguments: [usize; 2],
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
    pub fn caller(&self) -> Frame {
        Frame {
            pc: self.return_address,
            sp: std::ptr::from_ref(self).addr() + size_of::<Self>(),
            fp: self.frame_pointer,
        }
    }

    /// An integer or pointer argument.
    ///
    /// # Safety
    /// From the ninth on, the caller passed it.
    pub unsafe fn argument(&self, index: usize) -> usize {
        let in_register = self.arguments.iter().chain(&self.more_arguments).nth(index);
        // SAFETY: the other arguments are at the caller's stack pointer.
        *in_register
            .unwrap_or_else(|| unsafe { &*(self.caller().sp as *const usize).add(index - 8) })
    }

    /// The first six integer or pointer arguments.
    pub fn arguments(&mut self) -> &mut [usize; 6] {
        &mut self.arguments
    }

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
