//! Walks another process's stack by `.eh_frame`.

use std::collections::HashMap;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EvaluationResult, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection, Value,
};
use libc::user_regs_struct;
use object::{Object, ObjectSection};
use rtsan_core::record::MAX_FRAMES;

use super::modules::{Image, Modules};

/// No address has a higher bit, but a return address on aarch64 may have its signature there.
const ADDRESS_BITS: u64 = (1 << 48) - 1;
const MOST_OPERATIONS: u32 = 1000;
const STACK_POINTER: Register =
    if cfg!(target_arch = "x86_64") { gimli::X86_64::RSP } else { gimli::AArch64::SP };

struct Frame {
    /// Inside the instruction that the frame is at.
    address: u64,
    registers: HashMap<Register, u64>,
}

/// An address in each frame, innermost first.
pub fn walk(
    registers: &user_regs_struct,
    modules: &mut Modules,
    read: impl Fn(u64) -> Option<u64>,
) -> Vec<u64> {
    let caller = |frame: &Frame| frame.caller(&modules.image_at(frame.address)?, &read);
    let frames = std::iter::successors(Some(Frame::innermost(registers)), caller);
    frames.take(MAX_FRAMES).map(|frame| frame.address).collect()
}

impl Frame {
    fn innermost(it: &user_regs_struct) -> Self {
        // In the order of their numbers in DWARF.
        #[cfg(target_arch = "x86_64")]
        let (address, values) = {
            let named = [it.rax, it.rdx, it.rcx, it.rbx, it.rsi, it.rdi, it.rbp, it.rsp];
            let numbered = [it.r8, it.r9, it.r10, it.r11, it.r12, it.r13, it.r14, it.r15];
            (it.rip, named.into_iter().chain(numbered).chain([it.rip]))
        };
        #[cfg(target_arch = "aarch64")]
        let (address, values) = (it.pc, it.regs.into_iter().chain([it.sp]));
        Self { address, registers: (0..).map(Register).zip(values).collect() }
    }

    fn caller(&self, image: &Image, read: &impl Fn(u64) -> Option<u64>) -> Option<Self> {
        let section = image.file.section_by_name(".eh_frame")?;
        let mut table = EhFrame::new(section.data().ok()?, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            table.set_vendor(gimli::Vendor::AArch64);
        }
        let bases = BaseAddresses::default().set_eh_frame(section.address());
        let (address, mut room) = (self.address.wrapping_sub(image.bias), UnwindContext::new());
        let entry = table.fde_for_address(&bases, address, EhFrame::cie_from_offset).ok()?;
        let row = entry.unwind_info_for_address(&table, &bases, &mut room, address).ok()?;
        let known = |register| self.registers.get(&register).copied();
        let evaluate = |expression: &UnwindExpression<usize>, base: Option<u64>| {
            let mut sum = expression.get(&table).ok()?.evaluation(entry.cie().encoding());
            sum.set_max_iterations(MOST_OPERATIONS);
            if let Some(base) = base {
                sum.set_initial_value(base);
            }
            let mut state = sum.evaluate();
            loop {
                state = match state.ok()? {
                    EvaluationResult::Complete => return sum.value_result()?.to_u64(!0).ok(),
                    EvaluationResult::RequiresMemory { address, .. } => {
                        sum.resume_with_memory(Value::Generic(read(address)?))
                    }
                    EvaluationResult::RequiresRegister { register, .. } => {
                        sum.resume_with_register(Value::Generic(known(register)?))
                    }
                    _ => return None,
                }
            }
        };
        let base = match row.cfa() {
            &CfaRule::RegisterAndOffset { register, offset } => {
                known(register)?.wrapping_add_signed(offset)
            }
            CfaRule::Expression(expression) => evaluate(expression, None)?,
        };
        let mut registers = self.registers.clone();
        // x86-64's return address is no register, so it does not carry over.
        #[cfg(target_arch = "x86_64")]
        registers.remove(&gimli::X86_64::RA);
        registers.insert(STACK_POINTER, base);
        for (register, rule) in row.registers() {
            let value = match rule {
                RegisterRule::SameValue => known(*register),
                RegisterRule::Offset(offset) => read(base.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(base.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => known(*other),
                RegisterRule::Expression(it) => evaluate(it, Some(base)).and_then(read),
                RegisterRule::ValExpression(it) => evaluate(it, Some(base)),
                _ => None,
            };
            match value {
                Some(value) => registers.insert(*register, value),
                None => registers.remove(register),
            };
        }
        let resumes_at = registers.get(&entry.cie().return_address_register())? & ADDRESS_BITS;
        let address = resumes_at.checked_sub((!entry.is_signal_trampoline()).into())?;
        let has_moved = (address, Some(base)) != (self.address, known(STACK_POINTER));
        has_moved.then_some(Self { address, registers })
    }
}
