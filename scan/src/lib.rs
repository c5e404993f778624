//! Finds the blocking calls that machine code can reach, on x86-64 and aarch64.
//!
//! A [`Scanner`] reads the files of one process. It follows direct calls, tail calls, jump tables
//! and imports from the code alone. For indirect calls it evaluates the code on the registers and
//! memory of a thread that has paused at the start of its context. It never writes to the program.
//! Breakpoints would show only the calls that run, and kill a thread that has `SIGTRAP` blocked.
//!
//! Nothing here trusts a file or the program's memory. Whatever cannot be made out is a
//! [gap](Reach::gaps), and time and memory are bounded by [`MOST_INSTRUCTIONS`].
//!
//! Each module imports only those before it: `ir`, `decode`, `image`, `memory`, `judge`,
//! `constants`, `program`, `function`, `code`, `roots`, `machine`, `arrival`, `pointers`, `reach`.

// As `rtsan-core` is, this crate is empty elsewhere.
#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#![forbid(unsafe_code)]

mod arrival;
mod code;
mod constants;
mod decode;
mod function;
mod image;
mod ir;
mod judge;
mod machine;
mod memory;
mod pointers;
mod program;
mod reach;
mod roots;

pub use self::decode::Processor;
pub use self::image::Image;
pub use self::judge::{Call, Obstacle};
pub use self::machine::Thread;
pub use self::memory::Memory;
pub use self::pointers::Targets;
pub use self::program::{File, Module, Role};
pub use self::reach::{Chain, Reach, Step};
pub use self::roots::Start;

/// How many instructions are analysed in one process. One in a loop may count several times.
pub const MOST_INSTRUCTIONS: usize = 5_000_000;

/// Keeps what it has learnt about the code, so it serves one set of loaded modules.
pub struct Scanner<'a> {
    code: code::Code<'a>,
    leads: pointers::Leads,
}

impl<'a> Scanner<'a> {
    /// `modules` are in the loader's order. `is_blocking` is asked about the symbols of functions.
    pub fn new(
        processor: Processor,
        modules: Vec<Module<'a>>,
        is_blocking: impl Fn(&str) -> bool + 'a,
    ) -> Self {
        let program = program::Program::new(processor, modules, Box::new(is_blocking));
        Self { code: code::Code::new(program), leads: pointers::Leads::default() }
    }

    /// Scans the context that `thread` is about to run. `targets` are that context's, and grow with
    /// each scan.
    pub fn scan(
        &mut self,
        start: &Start,
        thread: &Thread,
        memory: &dyn Memory,
        targets: &mut Targets,
    ) -> Reach {
        let memory = &memory::Snapshot::new(memory);
        let roots = match roots::roots(&mut self.code, start, memory) {
            Ok(roots) if roots.is_empty() => return Reach::lost(0, Obstacle::Undecodable),
            Ok(roots) => roots,
            Err((address, obstacle)) => return Reach::lost(address, obstacle),
        };
        pointers::find(&mut self.code, &mut self.leads, &roots, thread, memory, targets);
        let wait = if let &Start::Cycle(_, wait) = start { Some(wait) } else { None };
        Reach::from(&mut self.code, &roots, wait, targets, memory)
    }
}
