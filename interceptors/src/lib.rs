//! The runtime: `librtsan.so` and `librtsan.a`.
//!
//! This code runs inside other people's programs: before their constructors, in their signal
//! handlers, on their smallest stacks, and between their `vfork` and `exec`. It has three gears.
//!
//! 1. **Stubs** test a thread-local byte and jump. Nothing else runs outside a context.
//! 2. **The light path** opens and closes scopes, and counts known violations. It runs on the
//!    program's stack with signals live, so it can be re-entered at any instruction. It leaves
//!    `errno` and the wide vector registers alone. To make a system call, it needs the proof
//!    [`Untrapped`](sys::Untrapped).
//! 3. **Private work** is everything else, and needs the proof [`Private`](sys::Private). It runs
//!    on a stack of ours, with signals blocked, checking off and `errno` saved. Its memory comes
//!    from our own heap, never from `malloc`.
//!
//! In every gear: hold no destructor across a call into the program, which may leave by `longjmp`;
//! keep no file descriptor; and wait only in the ways of [`sys::sync`], which survive `fork`.
//!
//! The modules below are layers. Each imports only those that are declared before it.

/// The processor and the kernel: gates, masks, stacks, memory, locks and indexes.
mod sys;

/// Which modules are loaded, and reading them without racing their unloading.
mod loader;

/// Walking a stack.
mod unwind;

/// What the process and each thread know: options, the channel, contexts and scopes.
mod state;

/// Whether something is a violation, and what follows if it is.
mod report;

/// Opening contexts, and what watches them besides the stubs: the trap and the clock.
mod checks;

/// Finding real-time code and blocking functions in a program, and taking them over.
mod detect;

/// Every way in: stubs, hooks, exported functions, the trap's handler, start-up and exit.
mod entry;
