//! Builds the fixtures, and scans their functions.

use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol};
use rtsan_scan::{
    File, Image, Memory, Module, Processor, Reach, Role, Scanner, Start, Targets, Thread,
};

const BIAS: u64 = 0x7f00_0000_0000;
const STACK: u64 = 0x7fff_0000_0000;

/// A compiler with its flags.
#[derive(Clone, Copy, Debug)]
pub struct Toolchain(pub &'static str);

impl Toolchain {
    /// One of the system's libraries for its processor.
    pub fn library(self, name: &str) -> Vec<u8> {
        let processor = if self.0.contains("aarch64") { "aarch64" } else { "x86_64" };
        let mut compiler = Command::new(format!("{processor}-linux-gnu-gcc"));
        let path = compiler.arg(format!("-print-file-name={name}")).output().unwrap().stdout;
        std::fs::read(String::from_utf8(path).unwrap().trim()).expect(name)
    }

    pub fn build(self, source: &str, flags: &str) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let output = folder.path().join("output");
        let mut words = self.0.split(' ').chain(flags.split(' '));
        let status = Command::new(words.next().unwrap())
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(source))
            .args(words)
            .args(["-Wall", "-Wextra", "-Werror", "-o"])
            .arg(&output)
            .status();
        assert!(status.expect(self.0).success(), "{self:?} cannot build {source}");
        std::fs::read(output).unwrap()
    }
}

/// Files as if they were loaded. The first has the contexts, and any after the second are glibc.
pub struct Process<'a> {
    files: Vec<&'a [u8]>,
    /// The first file, or an undamaged copy of it.
    elf: ElfFile64<'a, LittleEndian>,
    bias: u64,
}

impl<'a> Process<'a> {
    pub fn new(files: &[&'a [u8]]) -> Self {
        let elf = ElfFile64::parse(files[0]).unwrap();
        let bias = if elf.kind() == object::ObjectKind::Dynamic { BIAS } else { 0 };
        Self { files: files.into(), elf, bias }
    }

    pub fn with_damage(mut self, damaged: &'a [u8]) -> Self {
        self.files[0] = damaged;
        self
    }

    pub fn address(&self, name: &str) -> u64 {
        let mut symbols = self.elf.dynamic_symbols().chain(self.elf.symbols());
        self.bias + symbols.find(|symbol| symbol.name() == Ok(name)).expect(name).address()
    }

    pub fn scanner(&self) -> Scanner<'a> {
        let modules = self.files.iter().zip(0..).map(|(&bytes, index)| Module {
            bias: self.bias + (index << 32),
            role: if index < 2 { Role::Program } else { Role::Libc },
            file: Rc::new(File::new(Box::new(move || Image::parse(bytes)))),
        });
        let is_x86 = self.elf.architecture() == object::Architecture::X86_64;
        let processor = if is_x86 { Processor::X86_64 } else { Processor::Aarch64 };
        Scanner::new(processor, modules.collect(), |_| false)
    }

    pub fn scan_from(&self, start: &Start, address: u64) -> Reach {
        let thread = Thread {
            return_address: address,
            stack_pointer: STACK,
            thread_pointer: 0,
            preserved: Vec::new(),
        };
        self.scanner().scan(start, &thread, self, &mut Targets::default())
    }

    pub fn scan(&self, function: &str) -> Reach {
        let entry = self.address(function);
        self.scan_from(&Start::Function(entry), entry)
    }
}

/// Only an executable that needs no relocation has any.
impl Memory for Process<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        buffer.fill(0);
        let mut found = false;
        for segment in self.elf.segments().filter(|_| self.bias == 0) {
            for (byte, at) in buffer.iter_mut().zip(address..=u64::MAX) {
                let offset = at.wrapping_sub(segment.address());
                found |= offset < segment.size();
                *byte |= segment.data().unwrap().get(offset as usize).unwrap_or(&0);
            }
        }
        found
    }
}

/// The functions that block, in alphabetical order, and then the gaps.
pub fn summary(reach: &Reach) -> String {
    let chains = reach.chains(|_| true, |_| true);
    let mut words = Vec::from_iter(chains.iter().map(|chain| chain.call.function.clone()));
    words.sort();
    words.dedup();
    words.extend(reach.gaps.iter().map(|(_, obstacle)| format!("{obstacle:?}")));
    words.join(" ")
}
