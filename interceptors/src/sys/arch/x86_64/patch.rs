//! Moves a function's first instructions aside, so that a jump to us can take their place.

use std::ops::Range;

use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, Decoder, DecoderOptions, Instruction,
    InstructionBlock, MemoryOperand, Mnemonic, Register,
};

use crate::sys::arch::Plan;

/// How far from the function the code of a [`Plan`] may be.
pub const REACH: usize = 1 << 30;
const JUMP_BYTES: usize = 5;
const MAX_MOVED_BYTES: usize = 64;

/// `code` runs from the function's start to the end of its segment, of which `size` bytes are its
/// own. The plan's code will be at `trampoline`.
pub fn plan(code: &[u8], size: usize, trampoline: usize) -> Result<Plan, &'static str> {
    let start = code.as_ptr().addr();
    // A short function may lend the padding that aligns the next one.
    let room = (start + size).next_multiple_of(16) - start;
    let body = decode(code.get(..room.max(JUMP_BYTES)).unwrap_or(code), start);
    let moved = first_instructions(&body, start..start + size)?;
    let resume = moved.last().map_or(0, Instruction::next_ip);

    // The literals come first: where the stub is, and where a moved call returns.
    let (stub_literal, return_literal, jump_to_stub, original) =
        (trampoline, trampoline + 8, trampoline + 16, trampoline + 22);
    let at = |address: usize| MemoryOperand::with_base_displ(Register::RIP, address as i64);
    let jump = |target: u64| Instruction::with_branch(Code::Jmp_rel32_64, target);
    let mut instructions = moved.to_vec();
    // A moved call returns straight to the function, where unwinders can make sense of it.
    match instructions.pop_if(|last| last.mnemonic() == Mnemonic::Call) {
        Some(call) => {
            let mut push =
                Instruction::with1(Code::Push_rm64, at(return_literal)).map_err(|_| UNMOVABLE)?;
            let mut jump = call;
            push.set_ip(call.ip());
            jump.set_ip(0);
            jump.set_code(if call.code() == Code::Call_rel32_64 {
                Code::Jmp_rel32_64
            } else {
                Code::Jmp_rm64
            });
            instructions.extend([push, jump]);
        }
        None => instructions.push(jump(resume).map_err(|_| UNMOVABLE)?),
    }
    let encode = |instructions: &[Instruction], address: usize| {
        let options = (BlockEncoderOptions::DONT_FIX_BRANCHES * u32::from(address == start))
            | BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
        BlockEncoder::encode(64, InstructionBlock::new(instructions, address as u64), options)
    };
    let build = || {
        let to_stub =
            encode(&[Instruction::with1(Code::Jmp_rm64, at(stub_literal))?], jump_to_stub)?;
        let body = encode(&instructions, original)?;
        let code =
            [&[0; 8][..], &resume.to_le_bytes(), &to_stub.code_buffer, &body.code_buffer].concat();
        // An instruction that had to be rewritten has no offset.
        let moved = (body.new_instruction_offsets.iter().zip(moved))
            .filter(|&(&offset, _)| offset != u32::MAX)
            .map(|(&offset, instruction)| (original + offset as usize, instruction.ip() as usize));
        let entry = encode(&[jump(jump_to_stub as u64)?], start)?.code_buffer;
        Ok(Plan { entry, code, original, moved: moved.collect() })
    };
    build().map_err(|_: iced_x86::IcedError| UNMOVABLE)
}

const UNMOVABLE: &str = "its first instructions cannot be moved";

fn decode(code: &[u8], address: usize) -> Vec<Instruction> {
    Decoder::with_ip(64, code, address as u64, DecoderOptions::NONE).into_iter().collect()
}

/// Those that the jump overwrites, and more if a loop leads back among them.
fn first_instructions(
    body: &[Instruction],
    function: Range<usize>,
) -> Result<&[Instruction], &'static str> {
    let (start, end) = (function.start as u64, function.end as u64);
    let mut moved_end = start + JUMP_BYTES as u64;
    let count = loop {
        let count = body
            .iter()
            .position(|instruction| instruction.next_ip() >= moved_end)
            .ok_or(UNMOVABLE)?
            + 1;
        let leads_back = |branch: &&Instruction| {
            let target = branch.near_branch_target();
            let is_among = (start + 1..body[count - 1].next_ip()).contains(&target);
            branch.ip() < end
                && is_among
                && (target < start + JUMP_BYTES as u64 || moved_end > start + JUMP_BYTES as u64)
        };
        match body[count..].iter().rfind(leads_back) {
            Some(branch) if branch.next_ip() - start <= MAX_MOVED_BYTES as u64 => {
                moved_end = branch.next_ip()
            }
            Some(_) => return Err("a jump leads into its first five bytes"),
            None => break count,
        }
    };
    for (index, instruction) in body[..count].iter().enumerate() {
        let is_padding = instruction.ip() >= end;
        match instruction.mnemonic() {
            Mnemonic::Nop | Mnemonic::Int3 if is_padding => {}
            _ if is_padding => return Err("it is shorter than the five bytes of a jump"),
            Mnemonic::Int3 => return Err("it starts with a breakpoint"),
            Mnemonic::INVALID => return Err(UNMOVABLE),
            Mnemonic::Call if index + 1 < count || instruction.memory_base() == Register::RSP => {
                return Err(UNMOVABLE);
            }
            _ => {}
        }
    }
    Ok(&body[..count])
}

/// Whether `code` holds a long jump into `target`, as a function does into its cold part.
pub fn jumps_into(code: &[u8], target: &Range<usize>) -> bool {
    // Any four bytes may be taken for the distance: a match by chance is too rare to matter.
    code.array_windows().zip(code.as_ptr().addr() + 4..).any(|(&distance, next)| {
        target.contains(&next.wrapping_add_signed(i32::from_le_bytes(distance) as isize))
    })
}

/// Whether the function does nothing more from the start of `code` on, but return.
///
/// It knows only the instructions of an epilogue. The full decoder builds its tables at first use,
/// which would stall a real-time thread, and hang a child that was forked meanwhile.
pub fn only_returns(mut code: &[u8]) -> bool {
    const MOST_INSTRUCTIONS: usize = 12;
    let operand_bytes = |operand: &[u8]| {
        let (mode, has_index) = (operand.first()? >> 6, operand[0] & 7 == 4);
        let base = operand.get(usize::from(has_index))? & 7;
        let displacement = [if base == 5 { 4 } else { 0 }, 1, 4, 0][usize::from(mode)];
        Some(1 + usize::from(has_index && mode != 3) + displacement)
    };
    for _ in 0..MOST_INSTRUCTIONS {
        let has_prefix = code.first().is_some_and(|byte| byte & 0xf0 == 0x40);
        let Some((opcode, rest)) = code[has_prefix.into()..].split_first() else { break };
        let skipped = match (opcode, rest) {
            (0xc3, _) => return true,
            // `nop`, `leave` and `pop`.
            (0x90 | 0xc9 | 0x58..=0x5f, _) => Some(0),
            // `mov` and `lea`.
            (0x88..=0x8b | 0x8d, _) => operand_bytes(rest),
            // `add` to the stack pointer.
            (0x83, [0xc4, ..]) => Some(2),
            // Unoptimized code jumps over the landing pad of a `noexcept` function.
            (0xeb, &[distance @ ..0x80, ..]) => Some(1 + usize::from(distance)),
            (0xe9, &[distance, 0, 0, 0, ..]) => Some(4 + usize::from(distance)),
            _ => None,
        };
        let Some(next) = skipped.and_then(|bytes| rest.get(bytes..)) else { break };
        code = next;
    }
    false
}

#[cfg(test)]
mod tests;
