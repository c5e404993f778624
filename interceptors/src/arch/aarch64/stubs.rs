//! The stubs of the table, and the way from a stub into Rust and on to the real function.

crate::arch::stubs::assemble!(
    include_str!("stubs.s"),
    wide_at_risk = sym super::registers::AT_RISK,
);

pub const THUNK_BYTES: usize = 16;

/// Code that loads the word `distance` bytes after its start and jumps to the word after that.
pub fn thunk_code(distance: usize) -> [u8; THUNK_BYTES] {
    use super::instruction::{LANDING_PAD, jump_to_register, load_literal};
    let code = [
        LANDING_PAD,
        load_literal(16, distance - 4),
        load_literal(17, distance),
        jump_to_register(17),
    ];
    std::array::from_fn(|index| code[index / 4].to_le_bytes()[index % 4])
}
