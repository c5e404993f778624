//! The stubs of the table, and the way from a stub into Rust and on to the real function.

use std::arch::global_asm;
use std::mem::offset_of;

use crate::thread::Local;
use crate::{call, table};

global_asm!(
    include_str!("stubs.s"),
    include_str!(concat!(env!("OUT_DIR"), "/stubs.s")),
    ".cfi_endproc",
    ".popsection",
    local_bytes = const size_of::<Local>(),
    checking = const offset_of!(Local, gates),
    known = const offset_of!(Local, known),
    thunk_data = const offset_of!(Local, thunk_data),
    stub_bytes = const crate::arch::STUB_BYTES,
    slots = sym table::SLOTS,
    intercepted = sym call::intercepted,
    returned = sym call::returned,
    library_loaded = sym crate::api::library_loaded,
    print_summary = sym crate::api::print_summary,
);

pub const THUNK_BYTES: usize = 16;

/// Code that pushes the word `distance` bytes after its start and jumps to the word after that.
pub fn thunk_code(distance: usize) -> [u8; THUNK_BYTES] {
    let [a, b, c, d] = (distance as u32 - 6).to_le_bytes();
    let [e, f, g, h] = (distance as u32 + 8 - 12).to_le_bytes();
    [0xff, 0x35, a, b, c, d, 0xff, 0x25, e, f, g, h, 0xcc, 0xcc, 0xcc, 0xcc]
}
