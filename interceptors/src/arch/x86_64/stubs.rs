//! The stubs of the table, and the way from a stub into Rust and on to the real function.

crate::arch::stubs::assemble!(include_str!("stubs.s"),);

pub const THUNK_BYTES: usize = 16;

/// Code that pushes the word `distance` bytes after its start and jumps to the word after that.
pub fn thunk_code(distance: usize) -> [u8; THUNK_BYTES] {
    let [a, b, c, d] = (distance as u32 - 6).to_le_bytes();
    let [e, f, g, h] = (distance as u32 + 8 - 12).to_le_bytes();
    [0xff, 0x35, a, b, c, d, 0xff, 0x25, e, f, g, h, 0xcc, 0xcc, 0xcc, 0xcc]
}
