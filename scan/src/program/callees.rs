//! What a call leads to: through the PLT and the GOT, by the tables, and whether it returns.

use rtsan_core::kind::Kind;
use rtsan_core::record::Event;

use super::{Module, Program, Role, View};
use crate::constants::{State, Value};
use crate::image::Relocation;
use crate::ir::{Flow, Op, Operand, Ops, TEMPORARY};
use crate::judge::{self, Callee, Dependence, Hook, Obstacle};
use crate::memory::Snapshot;

/// A stub of the PLT has no more instructions.
const STUB_LENGTH: usize = 6;
/// How many stubs and tail calls in a row are looked through.
const MOST_HOPS: u32 = 8;
/// A function with no return in this many instructions is taken to return.
const LONGEST_FATAL_FUNCTION: usize = 2000;
const LONGEST_NAME: usize = 1024;

impl Program<'_> {
    /// The callee at an address.
    pub fn callee(&self, address: u64, memory: &Snapshot<'_>) -> Callee {
        self.callee_after(0, address, memory)
    }

    fn callee_after(&self, hops: u32, address: u64, memory: &Snapshot<'_>) -> Callee {
        if let Some(known) = self.callees.borrow().get(&address) {
            return known.clone();
        }
        let callee =
            self.named_callee(address).unwrap_or_else(|| match self.stub(address, memory) {
                Some(Value::Hook(hook)) => Callee::Hook(hook),
                Some(Value::Import(slot)) if hops < MOST_HOPS => {
                    self.import_after(hops + 1, slot, memory)
                }
                _ => Callee::Function(address),
            });
        self.callees.borrow_mut().insert(address, callee.clone());
        callee
    }

    fn named_callee(&self, address: u64) -> Option<Callee> {
        let Some((image, bias)) = self.image_at(address).filter(|_| self.is_code(address)) else {
            return Some(Callee::Lost(self.obstacle_at(address)));
        };
        // Of a function's aliases, users know the one with the fewest underscores.
        let mut names = Vec::from_iter(image.symbols_at(address - bias).map(|(_, name)| name));
        names.sort_by_key(|name| (name.starts_with('_'), name.len()));
        if self.role_at(address) != Some(Role::Program) {
            let mut callees = names.into_iter().map(judge::in_libc);
            return callees.find(|callee| *callee != Callee::Harmless).or(Some(Callee::Harmless));
        }
        names.into_iter().find_map(|name| {
            if (self.is_blocking)(name) {
                return Some(Callee::blocking(Event::LibraryCall, Kind::Blocking, name));
            }
            // A module that has `librtsan.a` or another sanitizer in it stands in for all of libc.
            let is_stand_in = || {
                image.export(name.as_bytes()).is_some()
                    && image.export(b"pthread_mutex_lock").is_some()
            };
            judge::anywhere(name, false)
                .or_else(|| judge::anywhere(name, true).filter(|_| is_stand_in()))
        })
    }

    /// The import to which the code at `address` jumps, if that is all it does.
    pub(super) fn stub(&self, mut address: u64, memory: &Snapshot<'_>) -> Option<Value> {
        let scratch = self.processor.convention().stub_scratch;
        let is_innocent = |op: &Op| match *op {
            Op::Move { to, .. } | Op::Compute { to, .. } | Op::Load { to, .. } => {
                to >= TEMPORARY || scratch.contains(&to)
            }
            _ => false,
        };
        let mut ops = Ops::default();
        for _ in 0..STUB_LENGTH {
            let (flow, next) = self.decode(address, &mut ops)?;
            match flow {
                _ if !ops.0.iter().all(is_innocent) => return None,
                Flow::Next => address = next,
                Flow::Jump(target) => {
                    let mut state = State::at_entry();
                    ops.0.iter().for_each(|op| state.apply(op, &View(self, memory)));
                    return Some(state.get(target))
                        .filter(|it| matches!(it, Value::Import(_) | Value::Hook(_)));
                }
                _ => return None,
            }
        }
        None
    }

    /// The callee that the loader puts in the pointer at `slot`.
    pub fn import(&self, slot: u64, memory: &Snapshot<'_>) -> Callee {
        self.import_after(0, slot, memory)
    }

    fn import_after(&self, hops: u32, slot: u64, memory: &Snapshot<'_>) -> Callee {
        if let Some(known) = self.imports.borrow().get(&slot) {
            return known.clone();
        }
        let callee = self.bind(hops, slot, memory).unwrap_or(Callee::Lost(Obstacle::IndirectCall));
        self.imports.borrow_mut().insert(slot, callee.clone());
        callee
    }

    fn bind(&self, hops: u32, slot: u64, memory: &Snapshot<'_>) -> Option<Callee> {
        let (own, (image, bias)) = (self.module_at(slot)?, self.image_at(slot)?);
        let (bound, follow) =
            (memory.word(slot), |address| self.callee_after(hops, address, memory));
        let Relocation::Symbol(symbol) = image.relocation(slot - bias)? else {
            return bound.map(follow);
        };
        let name = str::from_utf8(symbol).ok()?;
        let in_libc = || match name {
            // It allocates when a thread first uses a variable of a library that `dlopen` loaded.
            "__tls_get_addr" if self.modules[own..].iter().all(|it| it.role != Role::Libc) => {
                Callee::blocking(Event::LibraryCall, Kind::Alloc, name)
            }
            _ if (self.is_blocking)(name) => {
                Callee::blocking(Event::LibraryCall, Kind::Blocking, name)
            }
            _ => judge::in_libc(name),
        };
        // Until its first call, a lazy slot points into its own module.
        match bound.and_then(|address| self.module_at(address)).filter(|&index| index != own) {
            // A weak symbol that nothing defines.
            _ if bound == Some(0) => return Some(Callee::Harmless),
            Some(index)
                if self.modules[index].role == Role::Program
                    && judge::anywhere(name, false).is_none() =>
            {
                return bound.map(follow);
            }
            Some(index) if self.modules[index].role == Role::Libc => return Some(in_libc()),
            _ => {}
        }
        if image.export(symbol).is_none() && judge::anywhere(name, true).is_some() {
            return Some(in_libc());
        }
        // Plugins export the same names as each other, and each gets its own.
        let order = std::iter::once(&self.modules[own]).chain(&self.modules);
        let mut definitions =
            order.filter(|module| module.role != Role::Runtime).filter_map(|module| {
                Some((module, module.file.as_ref().as_ref().ok()?.export(symbol)?))
            });
        match definitions.next() {
            Some((Module { role: Role::Libc, .. }, _)) => Some(in_libc()),
            Some((module, address)) => Some(follow(address?.wrapping_add(module.bias))),
            None => Some(in_libc()).filter(|callee| *callee != Callee::Harmless),
        }
    }

    /// What a call of `callee` comes to, with these arguments.
    pub fn with_arguments(
        &self,
        callee: Callee,
        argument: impl Fn(usize) -> Value,
        memory: &Snapshot<'_>,
    ) -> Vec<Callee> {
        match callee {
            Callee::Depends(Dependence::SystemCall) => {
                let arguments = std::array::from_fn(|index| argument(index + 1).known());
                vec![judge::system_call(self.processor, argument(0).known(), arguments)]
            }
            Callee::Depends(Dependence::CallsBack(name, index, kind)) => {
                let own = kind.map(|kind| Callee::blocking(Event::LibraryCall, kind, name));
                let called = self.callees_of(argument(index), memory);
                let called = called.unwrap_or_else(|| vec![Callee::Lost(Obstacle::IndirectCall)]);
                Vec::from_iter(own.into_iter().chain(called).chain([Callee::Harmless]))
            }
            Callee::Hook(Hook::Notify(kind)) => {
                let event =
                    if kind == Kind::Alloc { Event::LibraryCall } else { Event::BlockingCall };
                let name = argument(0).known().and_then(|address| self.string_at(address));
                vec![Callee::blocking(event, kind, name.as_deref().unwrap_or("unknown"))]
            }
            _ => vec![callee],
        }
    }

    /// None unless the code alone tells all the functions that `target` can be.
    pub fn callees_of(&self, target: Value, memory: &Snapshot<'_>) -> Option<Vec<Callee>> {
        match target {
            Value::Known(0) => Some(vec![Callee::Fatal]),
            Value::Known(address) => Some(vec![self.callee(address, memory)]),
            Value::Either(both) => {
                let present = both.into_iter().filter(|&address| address != 0);
                Some(present.map(|address| self.callee(address, memory)).collect())
            }
            Value::Import(slot) => Some(vec![self.import(slot, memory)]),
            Value::Hook(hook) => Some(vec![Callee::Hook(hook)]),
            Value::Entry(table) if table.index.last.is_some() => {
                let view = View(self, memory);
                let each = table.entries(&view).map(|entry| self.callees_of(entry, memory));
                Some(each.collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        }
    }

    fn string_at(&self, address: u64) -> Option<String> {
        let (image, bias) = self.image_at(address)?;
        let text = image.bytes_from(address - bias).split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(text.get(..LONGEST_NAME).unwrap_or(text)).into())
    }

    pub fn may_return(&self, callee: &Callee, memory: &Snapshot<'_>) -> bool {
        self.may_return_after(0, callee, memory)
    }

    fn may_return_after(&self, hops: u32, callee: &Callee, memory: &Snapshot<'_>) -> bool {
        let &Callee::Function(entry) = callee else { return *callee != Callee::Fatal };
        if let Some(&known) = self.returning.borrow().get(&entry) {
            return known;
        }
        self.returning.borrow_mut().insert(entry, true);
        let returns = hops == MOST_HOPS || self.has_a_way_out(hops, entry, memory).unwrap_or(true);
        self.returning.borrow_mut().insert(entry, returns);
        returns
    }

    /// A compiler writes no return into a function that it knows to abort, panic or throw. This
    /// tells such functions apart even in stripped code, and without a look at all that they call.
    fn has_a_way_out(&self, hops: u32, entry: u64, memory: &Snapshot<'_>) -> Option<bool> {
        let bounds = self.bounds(entry)?;
        let (mut address, mut ops) = (entry, Ops::default());
        for _ in 0..LONGEST_FATAL_FUNCTION {
            if address >= bounds.end {
                return Some(false);
            }
            ops.0.clear();
            let (flow, next) = self.decode(address, &mut ops)?;
            address = next;
            let leads_out = match flow {
                Flow::Jump(Operand::Constant(target)) | Flow::Branch(_, target) => {
                    !bounds.contains(&target)
                        && self.may_return_after(hops + 1, &self.callee(target, memory), memory)
                }
                _ => matches!(flow, Flow::Jump(_) | Flow::Return(_)),
            };
            if leads_out {
                return Some(true);
            }
        }
        None
    }
}
