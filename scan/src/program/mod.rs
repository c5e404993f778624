//! The modules of one process.

mod callees;

use std::cell::{LazyCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::constants::{Constants, Value};
use crate::decode::{Decoder, Processor};
use crate::image::{Image, Relocation};
use crate::ir::{Flow, Ops, Width};
use crate::judge::{Callee, Hook, Obstacle};
use crate::memory::Snapshot;

/// A file, which is opened only if the scan gets there. The error is a clause that names the cause.
pub type File<'a> = LazyCell<Opened<'a>, Box<dyn FnOnce() -> Opened<'a> + 'a>>;
type Opened<'a> = Result<Image<'a>, String>;

#[derive(Clone)]
pub struct Module<'a> {
    /// What the loader added to the file's addresses.
    pub bias: u64,
    pub role: Role,
    pub file: Rc<File<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its code is followed.
    Program,
    /// A part of glibc, whose functions are judged by their names.
    Libc,
    /// Our runtime, which stands in for libc's functions and wraps callbacks.
    Runtime,
}

pub struct Program<'a> {
    pub processor: Processor,
    /// In the loader's order.
    modules: Vec<Module<'a>>,
    by_bias: Vec<usize>,
    /// Tells the functions that the user has named as blocking, by their symbols.
    is_blocking: Box<dyn Fn(&str) -> bool + 'a>,
    decoder: RefCell<Decoder>,
    callees: RefCell<FxHashMap<u64, Callee>>,
    imports: RefCell<FxHashMap<u64, Callee>>,
    returning: RefCell<FxHashMap<u64, bool>>,
}

impl<'a> Program<'a> {
    pub fn new(
        processor: Processor,
        modules: Vec<Module<'a>>,
        is_blocking: Box<dyn Fn(&str) -> bool + 'a>,
    ) -> Self {
        let mut by_bias = Vec::from_iter(0..modules.len());
        by_bias.sort_by_key(|&index| modules[index].bias);
        Self {
            processor,
            modules,
            by_bias,
            is_blocking,
            decoder: RefCell::new(Decoder::new(processor)),
            callees: RefCell::default(),
            imports: RefCell::default(),
            returning: RefCell::default(),
        }
    }

    /// The index of the module that holds `address`. One that cannot be read holds all up to the next.
    pub fn module_at(&self, address: u64) -> Option<usize> {
        let below = self.by_bias.partition_point(|&index| self.modules[index].bias <= address);
        let index = *self.by_bias[..below].last()?;
        let Module { bias, file, .. } = &self.modules[index];
        file.as_ref().as_ref().map_or(true, |image| image.contains(address - bias)).then_some(index)
    }

    pub fn role_at(&self, address: u64) -> Option<Role> {
        Some(self.modules[self.module_at(address)?].role)
    }

    /// The file that holds `address`, and its bias.
    fn image_at(&self, address: u64) -> Option<(&Image<'a>, u64)> {
        let Module { bias, file, .. } = &self.modules[self.module_at(address)?];
        Some((file.as_ref().as_ref().ok()?, *bias))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.image_at(address)
            .is_some_and(|(image, bias)| !image.code_from(address - bias).is_empty())
    }

    pub fn is_constant(&self, address: u64) -> bool {
        self.image_at(address).is_some_and(|(image, bias)| image.is_constant(address - bias))
    }

    pub fn decode(&self, address: u64, ops: &mut Ops) -> Option<(Flow, u64)> {
        let (image, bias) = self.image_at(address)?;
        self.decoder.borrow_mut().decode(image.code_from(address - bias), address, ops)
    }

    /// Why the code at `address` cannot be decoded.
    pub fn obstacle_at(&self, address: u64) -> Obstacle {
        let unreadable = self.module_at(address).and_then(|index| {
            Some(Obstacle::Unreadable(
                index,
                self.modules[index].file.as_ref().as_ref().err()?.clone(),
            ))
        });
        unreadable.unwrap_or(Obstacle::Undecodable)
    }

    pub fn bounds(&self, address: u64) -> Option<Range<u64>> {
        let (image, bias) = self.image_at(address)?;
        image.bounds(address - bias).map(|range| moved(range, bias))
    }

    pub fn cold_part(&self, address: u64) -> Option<Range<u64>> {
        let (image, bias) = self.image_at(address)?;
        image.cold_part(address - bias).map(|range| moved(range, bias))
    }

    /// Whether a function or a stub of the PLT is known to start at `address`.
    pub fn starts_function(&self, address: u64, memory: &Snapshot<'_>) -> bool {
        self.bounds(address).is_some_and(|bounds| bounds.start == address)
            || self.stub(address, memory).is_some()
    }

    /// What a load from `address` always gives.
    pub fn constant(&self, address: u64, width: Width, memory: &Snapshot<'_>) -> Value {
        let Some((image, bias)) = self.image_at(address) else { return Value::Unknown };
        match image.relocation(address - bias) {
            Some(_) if width.bytes < 8 => Value::Unknown,
            Some(Relocation::Own(target)) => Value::Known(target.wrapping_add(bias)),
            Some(Relocation::Symbol(name)) => {
                let hook = str::from_utf8(name).ok().and_then(Hook::named);
                hook.map_or(Value::Import(address), Value::Hook)
            }
            Some(Relocation::Chosen) => Value::Import(address),
            Some(Relocation::Copy(_) | Relocation::Other) => Value::Unknown,
            None if image.is_constant(address - bias) => {
                let Some(bytes) = image.bytes_from(address - bias).get(..width.bytes.into()) else {
                    return Value::Unknown;
                };
                let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                Value::Known(width.extend(value))
            }
            // `rtsan.h` and the crate call the hooks through variables that are set at start-up.
            None => {
                let target = memory.word(address).filter(|_| width.bytes == 8);
                target.and_then(|target| self.hook_at(target)).map_or(Value::Unknown, Value::Hook)
            }
        }
    }

    fn hook_at(&self, address: u64) -> Option<Hook> {
        let (image, bias) = self.image_at(address).filter(|_| self.is_code(address))?;
        image.symbols_at(address - bias).find_map(|(_, name)| Hook::named(name))
    }
}

/// A program with its memory.
pub struct View<'a, 'b>(pub &'b Program<'a>, pub &'b Snapshot<'b>);

impl Constants for View<'_, '_> {
    fn load(&self, address: u64, width: Width) -> Value {
        self.0.constant(address, width, self.1)
    }

    fn is_constant(&self, address: u64) -> bool {
        self.0.is_constant(address)
    }
}

fn moved(range: Range<u64>, bias: u64) -> Range<u64> {
    range.start.wrapping_add(bias)..range.end.wrapping_add(bias)
}
