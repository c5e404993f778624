//! The runtime: `librtsan.so` and `librtsan.a`.
//!
//! This code runs inside other people's programs: before their constructors, in their signal
//! handlers, on their smallest stacks, and between their `vfork` and `exec`. It has three gears.
//!
//! 1. **Stubs** test a thread-local byte and jump. Nothing else runs outside a context.
//! 2. **The light path** opens and closes scopes, and counts known violations. It runs on the
//!    program's stack with signals live, so it can be re-entered at any instruction. It calls no
//!    libc function, not even `memcpy`, which keeps `errno` and the wide vector registers intact.
//! 3. **Everything else** runs in [`private::privately`]: on our own stack, with signals blocked,
//!    checking off and `errno` saved. Memory comes from our own heap, never from `malloc`.
//!
//! In every gear: hold no destructor across a call into the program, which may leave by `longjmp`;
//! keep no file descriptor; and wait only in the ways of [`sync`], which survive `fork`.

mod annotated;
mod api;
mod arch;
mod arena;
mod audio;
mod call;
mod capture;
mod context;
mod copies;
mod ending;
mod environment;
mod heap;
mod hooks;
mod index;
mod jump_buffer;
mod modules;
mod overrides;
mod private;
mod process;
mod realtime;
mod reporter;
mod runtime;
mod sandbox;
mod scope;
mod stderr;
mod sync;
mod table;
mod thread;
mod thunk;
mod timing;
mod trap;
mod unwind;
mod violation;
