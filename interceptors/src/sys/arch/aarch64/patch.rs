//! Moves a function's first instruction aside, so that a jump to us can take its place.
//!
//! That may be its landing pad, which it then needs no more: writing to a page of code ends its
//! guard against indirect branches.

use std::ops::Range;

use super::instruction::{jump_to_register, load_literal};
use crate::sys::arch::Plan;

/// How far from the function the code of a [`Plan`] may be. A jump goes 16 MiB further, which
/// leaves room for its neighbours.
pub const REACH: usize = 112 << 20;

const JUMP: u32 = 0x1400_0000;
const SCRATCH: u32 = 16;
const LINK: u32 = 30;

/// `code` runs from the function's start to the end of its segment. The plan's code will be at
/// `trampoline`.
pub fn plan(code: &[u8], _size: usize, trampoline: usize) -> Result<Plan, &'static str> {
    let start = code.as_ptr().addr();
    let first = u32::from_le_bytes(*code.first_chunk().ok_or(UNMOVABLE)?);
    // The literals come first: where the stub is, and an address that the moved instruction needs.
    let (literal_at, to_stub, original) = (trampoline + 8, trampoline + 16, trampoline + 24);
    // Loads backwards, by a distance of 19 bits.
    let load = |register, from: usize, at: usize| {
        load_literal(register, from.wrapping_sub(at) % (4 << 19))
    };
    let resume = |place: usize| jump(original + 4 * place, start + 4);
    let register = first & 31;
    let target = |field| start.wrapping_add_signed(4 * signed(first, field));
    let branch = |field: Range<u32>| {
        let over_one = first & !mask(field.clone()) | 2 << field.start;
        Ok::<_, &str>((0, vec![over_one, resume(1)?, jump(original + 8, target(field))?]))
    };

    let (literal, moved) = match Class::of(first) {
        Class::Anywhere => (0, vec![first, resume(1)?]),
        Class::Jump => (0, vec![jump(original, target(0..26))?]),
        // A moved call returns straight to the function, where unwinders can make sense of it.
        Class::Call => {
            (start + 4, vec![load(LINK, literal_at, original), jump(original + 4, target(0..26))?])
        }
        Class::Branch => branch(5..24)?,
        Class::BranchOnBit => branch(5..19)?,
        class @ (Class::Address | Class::PageAddress) => {
            let shift = if class == Class::PageAddress { 12 } else { 0 };
            let distance = signed(first, 5..24) << 2 | (first >> 29 & 3) as isize;
            let address = (start >> shift).wrapping_add_signed(distance) << shift;
            (address, vec![load(register, literal_at, original), resume(1)?])
        }
        Class::Literal => {
            let through_scratch = load_from_register(first)? | SCRATCH << 5 | register;
            (target(5..24), vec![load(SCRATCH, literal_at, original), through_scratch, resume(2)?])
        }
        Class::Breakpoint => return Err("it starts with a breakpoint"),
        Class::SignsItsAddress => return Err(UNMOVABLE),
    };
    let origins = (0..moved.len()).map(|place| (original + 4 * place, start)).collect();
    let instructions = [load(SCRATCH, trampoline, to_stub), jump_to_register(SCRATCH)].into_iter();
    let code = [0, literal].into_iter().flat_map(usize::to_le_bytes);
    let code = code.chain(instructions.chain(moved).flat_map(u32::to_le_bytes)).collect();
    Ok(Plan { entry: jump(start, to_stub)?.to_le_bytes().into(), code, original, moved: origins })
}

const UNMOVABLE: &str = "its first instruction cannot be moved";

/// How an instruction depends on where it is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Anywhere,
    /// `b`
    Jump,
    /// `bl`
    Call,
    /// `b.cond`, `cbz` and `cbnz`
    Branch,
    /// `tbz` and `tbnz`
    BranchOnBit,
    /// `adr`
    Address,
    /// `adrp`
    PageAddress,
    /// `ldr`, `ldrsw` and `prfm` of a literal
    Literal,
    /// `brk`
    Breakpoint,
    /// `pacm`, `paciasppc` and `pacibsppc`
    SignsItsAddress,
}

impl Class {
    fn of(instruction: u32) -> Self {
        const ENCODINGS: [(u32, u32, Class); 11] = [
            (0xfc00_0000, JUMP, Class::Jump),
            (0xfc00_0000, 0x9400_0000, Class::Call),
            (0xff00_0000, 0x5400_0000, Class::Branch),
            (0x7e00_0000, 0x3400_0000, Class::Branch),
            (0x7e00_0000, 0x3600_0000, Class::BranchOnBit),
            (0x9f00_0000, 0x1000_0000, Class::Address),
            (0x9f00_0000, 0x9000_0000, Class::PageAddress),
            (0x3b00_0000, 0x1800_0000, Class::Literal),
            (0xffe0_001f, 0xd420_0000, Class::Breakpoint),
            (0xffff_ffff, 0xd503_24ff, Class::SignsItsAddress),
            (0xffff_fbff, 0xdac1_a3fe, Class::SignsItsAddress),
        ];
        let found = ENCODINGS.iter().find(|&&(mask, bits, _)| instruction & mask == bits);
        found.map_or(Self::Anywhere, |&(.., class)| class)
    }
}

/// The form of a literal load that takes its address from a register.
fn load_from_register(literal_load: u32) -> Result<u32, &'static str> {
    const INTEGERS: &[u32] = &[0xb940_0000, 0xf940_0000, 0xb980_0000, 0xf980_0000];
    const VECTORS: &[u32] = &[0xbd40_0000, 0xfd40_0000, 0x3dc0_0000];
    let forms = if literal_load & 1 << 26 == 0 { INTEGERS } else { VECTORS };
    forms.get(literal_load as usize >> 30).copied().ok_or(UNMOVABLE)
}

fn jump(from: usize, to: usize) -> Result<u32, &'static str> {
    let distance = to.wrapping_sub(from).cast_signed() / 4;
    let instruction = JUMP | distance as u32 & mask(0..26);
    let fits = signed(instruction, 0..26) == distance;
    fits.then_some(instruction).ok_or("there is no free memory within reach of a jump")
}

fn mask(field: Range<u32>) -> u32 {
    (1 << field.end) - (1 << field.start)
}

fn signed(instruction: u32, field: Range<u32>) -> isize {
    ((instruction << (32 - field.end)).cast_signed() >> (32 - field.end + field.start)) as isize
}

/// Whether `code` holds a long jump into `target`, as a function does into its cold part.
pub fn jumps_into(code: &[u8], target: &Range<usize>) -> bool {
    let instructions = code.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    instructions.zip((code.as_ptr().addr()..).step_by(4)).any(|(instruction, address)| {
        Class::of(instruction) == Class::Jump
            && target.contains(&address.wrapping_add_signed(4 * signed(instruction, 0..26)))
    })
}

/// Whether the function does nothing more from the start of `code` on, but return.
pub fn only_returns(code: &[u8]) -> bool {
    const RETURNS: [u32; 3] = [0xd65f_03c0, 0xd65f_0bff, 0xd65f_0fff];
    // Hints, loads and stores, and additions of a constant.
    const TIDYING: [(u32, u32); 3] =
        [(0xffff_f01f, 0xd503_201f), (0x0a00_0000, 0x0800_0000), (0x7f80_0000, 0x1100_0000)];
    let mut next = 0_usize;
    for _ in 0..12 {
        let Some(&bytes) = code.as_chunks().0.get(next) else { break };
        let instruction = u32::from_le_bytes(bytes);
        next = match Class::of(instruction) {
            _ if RETURNS.contains(&instruction) => return true,
            Class::Jump => next.wrapping_add_signed(signed(instruction, 0..26)),
            _ if TIDYING.iter().any(|&(mask, bits)| instruction & mask == bits) => next + 1,
            _ => break,
        };
    }
    false
}
