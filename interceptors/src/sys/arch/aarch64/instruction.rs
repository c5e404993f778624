//! The few instructions that we write.

/// `bti c`
pub const LANDING_PAD: u32 = 0xd503_245f;

/// `ldr xN, . + distance`
pub const fn load_literal(register: u32, distance: usize) -> u32 {
    0x5800_0000 | (distance as u32 / 4) << 5 | register
}

/// `br xN`
pub const fn jump_to_register(register: u32) -> u32 {
    0xd61f_0000 | register << 5
}
