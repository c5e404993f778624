//! How to get from a frame to its caller, read from a module's `.eh_frame`.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, Evaluation, EvaluationResult,
    FrameDescriptionEntry, NativeEndian, Operation, Register, RegisterRule, UnwindContext,
    UnwindContextStorage, UnwindSection, UnwindTableRow, Value,
};
use rtsan_core::hash::mix;

use crate::loader::{self, Image};
use crate::sys::{Private, arch, probe};

/// What the caller's stack pointer is computed from.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u16)]
pub enum Base {
    StackPointer,
    FramePointer,
    /// It is stored near the frame pointer, as GCC does when it aligns the stack for vectors.
    Realigned,
    /// The kernel's frame for a signal handler.
    Signal,
    /// The stub that calls a real function in its caller's place.
    OurCall,
    Outermost,
    /// There is no unwind data that we can use.
    Unknown,
}

/// Tells functions apart, nearly always.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Function(u16);

impl Function {
    /// Code that the compiler moved out of its function, such as the cold path that throws.
    const FRAGMENT: Self = Self(0);
    const UNKNOWN: Self = Self(1);

    pub fn key(self) -> u64 {
        self.0.into()
    }

    pub fn may_be(self, other: Self) -> bool {
        self == other || self == Self::FRAGMENT || other == Self::FRAGMENT
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rule {
    pub base: Base,
    pub function: Function,
    pub offset: i32,
    /// Where each is saved, from the caller's stack pointer; zero if it is still in its register.
    pub return_address: i32,
    pub frame_pointer: i32,
}

/// Room for the rules of one function, on the stack.
struct Storage;

impl UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); 32];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

impl Rule {
    /// The rule for the instruction that holds `address`.
    pub fn at(private: &Private, address: usize) -> Self {
        let next = address.wrapping_add(1);
        if next == (&raw const arch::__rtsan_returned).addr() {
            return Self::only(Base::OurCall);
        }
        let in_module = loader::read(private, address, |loaded| {
            let is_signal_return =
                |at| loaded.image.bytes_from(at).starts_with(arch::SIGNAL_RETURN);
            if is_signal_return(next) || is_signal_return(address) {
                return Self::only(Base::Signal);
            }
            Self::from_eh_frame(loaded.image, address as u64).unwrap_or(Self::only(Base::Unknown))
        });
        in_module.unwrap_or_else(|| {
            // An emulator may keep its signal return in a page that is no module's.
            let is_signal =
                [address, next].into_iter().any(|at| is_loose_signal_return(private, at));
            Self::only(if is_signal { Base::Signal } else { Base::Unknown })
        })
    }

    /// The stack pointer of a frame that has a frame record at `fp`, if this rule needs it.
    #[inline(always)]
    pub fn stack_pointer_by_record(self, fp: usize) -> Option<usize> {
        let has_record = self.frame_pointer != 0 && self.return_address == self.frame_pointer + 8;
        (self.base == Base::StackPointer && has_record)
            .then(|| fp.wrapping_sub_signed(self.offset as isize + self.frame_pointer as isize))
    }

    const fn only(base: Base) -> Self {
        Self { base, function: Function::UNKNOWN, offset: 0, return_address: 0, frame_pointer: 0 }
    }

    fn from_eh_frame(image: Image<'_>, address: u64) -> Option<Self> {
        let (section, bases, entry) = description(image, address)?;
        let mut context = UnwindContext::<usize, Storage>::new_in();
        let mut rows = entry.rows(&section, &bases, &mut context).ok()?;
        let mut function = None;
        while let Some(row) = rows.next_row().ok()? {
            if row.start_address() == row.end_address() {
                continue;
            }
            let at_entry = CfaRule::RegisterAndOffset {
                register: arch::STACK_POINTER,
                offset: arch::ENTRY_FRAME_BYTES.into(),
            };
            let function = *function.get_or_insert_with(|| {
                let own = Function((mix(0, entry.initial_address()) as u16).max(2));
                if *row.cfa() == at_entry { own } else { Function::FRAGMENT }
            });
            if row.contains(address) {
                return Self::from_row(row, address, function, &section, entry.cie().encoding());
            }
        }
        None
    }

    fn from_row(
        row: &UnwindTableRow<usize, Storage>,
        address: u64,
        function: Function,
        section: &EhFrame<Section<'_>>,
        encoding: gimli::Encoding,
    ) -> Option<Self> {
        let (base, offset) = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: arch::STACK_POINTER, offset } => {
                (Base::StackPointer, offset)
            }
            CfaRule::RegisterAndOffset { register: arch::FRAME_POINTER, offset } => {
                (Base::FramePointer, offset)
            }
            CfaRule::RegisterAndOffset { .. } => return None,
            CfaRule::Expression(expression) => {
                let expression = expression.get(section).ok()?;
                let mut operations = expression.operations(encoding);
                match (operations.next().ok()??, operations.next().ok()??, operations.next().ok()?)
                {
                    (
                        Operation::RegisterOffset { register: arch::FRAME_POINTER, offset, .. },
                        Operation::Deref { .. },
                        None,
                    ) => (Base::Realigned, offset),
                    _ => (
                        Base::StackPointer,
                        above_stack_pointer(expression.evaluation(encoding), address)?,
                    ),
                }
            }
        };
        let saved_at = |register| match row.register(register) {
            Some(RegisterRule::Offset(offset)) => offset.try_into().ok(),
            _ => Some(0),
        };
        if row.register(arch::RETURN_ADDRESS) == Some(RegisterRule::Undefined) {
            return Some(Self { function, ..Self::only(Base::Outermost) });
        }
        Some(Self {
            base,
            function,
            offset: offset.try_into().ok()?,
            return_address: saved_at(arch::RETURN_ADDRESS)?,
            frame_pointer: saved_at(arch::FRAME_POINTER)?,
        })
    }
}

/// Works out a base that depends only on the stack pointer and the address, as in a linkage table.
fn above_stack_pointer(mut evaluation: Evaluation<Section<'_>>, address: u64) -> Option<i64> {
    let mut state = evaluation.evaluate().ok()?;
    while let EvaluationResult::RequiresRegister { register, .. } = state {
        let value = match register {
            arch::STACK_POINTER => 0,
            arch::RETURN_ADDRESS => address,
            _ => return None,
        };
        state = evaluation.resume_with_register(Value::Generic(value)).ok()?;
    }
    let result = (state == EvaluationResult::Complete).then(|| evaluation.value_result())??;
    result.to_u64(u64::MAX).ok()?.try_into().ok()
}

type Section<'a> = EndianSlice<'a, NativeEndian>;

/// The entry that covers `address`, and what it takes to read that.
fn description(
    image: Image<'_>,
    address: u64,
) -> Option<(EhFrame<Section<'_>>, BaseAddresses, FrameDescriptionEntry<Section<'_>>)> {
    let header = image.segment(libc::PT_GNU_EH_FRAME)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(header.as_ptr() as u64);
    let header =
        EhFrameHdr::new(header, NativeEndian).parse(&bases, size_of::<usize>() as u8).ok()?;
    let section_start = header.eh_frame_ptr().direct().ok()?;
    let bases = bases.set_eh_frame(section_start);
    let mut section = EhFrame::new(image.bytes_from(section_start as usize), NativeEndian);
    section.set_vendor(arch::DWARF_VENDOR);
    let entry = header
        .table()?
        .fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)
        .ok()?;
    Some((section, bases, entry))
}

/// The code of the function, or of the fragment of one, that holds `address`.
pub fn code_around(image: Image<'_>, address: usize) -> Option<&[u8]> {
    let (.., entry) = description(image, address as u64)?;
    image.bytes_from(entry.initial_address() as usize).get(..entry.len() as usize)
}

fn is_loose_signal_return(private: &Private, address: usize) -> bool {
    let bytes = probe::read::<2>(private, address).map(|words| words.map(usize::to_ne_bytes));
    bytes.is_some_and(|bytes| bytes.as_flattened().starts_with(arch::SIGNAL_RETURN))
}
