//! Where a thread is in its code.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Frame {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

/// The innermost frame of a walk up the stack.
#[derive(Clone, Copy)]
pub struct Start {
    pub frame: Frame,
    /// An address inside the instruction that the frame is at.
    pub address: usize,
    /// The link register, where a processor has one and it is known.
    pub link: usize,
    /// The stack pointer is only a lower bound, as the frame was reached by a frame record.
    pub sp_is_low: bool,
}

impl Start {
    /// A frame whose `pc` is a return address.
    #[inline]
    pub fn caller(frame: Frame) -> Self {
        Self { frame, address: frame.pc.wrapping_sub(1), link: 0, sp_is_low: false }
    }

    /// A frame that a signal stopped at `pc`.
    pub fn interrupted(frame: Frame, link: usize) -> Self {
        Self { frame, address: frame.pc, link, sp_is_low: false }
    }

    /// A stack that has no frame but the one at `address`.
    pub fn only(address: usize) -> Self {
        Self::caller(Frame { pc: address + 1, sp: 0, fp: 0 })
    }
}
