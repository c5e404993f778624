//! The registers of an intercepted call.

use std::arch::asm;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// What the slow entry saves, and below it what the stub and the caller pushed. All scratch
/// registers are here, since GCC keeps values in them across calls to functions that it can see.
#[repr(C)]
pub struct Registers {
    vectors: [[u64; 2]; 16],
    pub(in crate::sys::arch) arguments: [usize; 6],
    result: usize,
    r10_and_r11: [usize; 2],
    /// A register that the real function preserves: `rbx`.
    pub preserved: usize,
    pub(in crate::sys::arch) frame_pointer: usize,
    /// On entry the row's number or the site's address; on exit the function to go on to.
    pub destination: usize,
    pub return_address: usize,
}

const _: () = assert!(size_of::<Registers>() == 360, "the stubs hold these offsets");

impl Registers {
    pub fn set_result(&mut self, result: usize) {
        self.result = result;
    }
}

/// The upper halves of the vector registers, which libc's string functions clear. No libc function
/// takes or keeps a value there, but a function of the program that we patched may.
#[repr(C, align(64))]
pub struct WideRegisters([MaybeUninit<u64>; 512]);

/// A function of the program's is patched, so the stubs must keep every register.
pub static AT_RISK: AtomicBool = AtomicBool::new(false);

impl WideRegisters {
    /// x87, SSE, AVX and the three parts of AVX-512.
    const COMPONENTS: u32 = 0xe7;
    const HEADER: std::ops::Range<usize> = 64..72;

    /// From now on, [`preserve`](Self::preserve) does its work.
    pub fn are_at_risk() {
        AT_RISK.store(true, Relaxed);
    }

    #[inline(never)]
    pub fn preserve(work: &mut dyn FnMut()) {
        if !(AT_RISK.load(Relaxed) && is_x86_feature_detected!("avx")) {
            return work();
        }
        let mut area = Self([const { MaybeUninit::uninit() }; _]);
        area.0[Self::HEADER].fill(MaybeUninit::new(0));
        // SAFETY: AVX implies XSAVE. The area is aligned, holds those components, and has the
        // zeroed header that XRSTOR asks for.
        unsafe {
            asm!("xsave64 [{}]", in(reg) &raw mut area, in("eax") Self::COMPONENTS, in("edx") 0, options(nostack));
            work();
            asm!("xrstor64 [{}]", in(reg) &raw const area, in("eax") Self::COMPONENTS, in("edx") 0, clobber_abi("C"), options(nostack));
        }
    }
}
