//! The audio libraries' own work of moving sound, which no user can change.
//!
//! A library that is built on another has callbacks and threads of its own. They are not checked,
//! and so cannot fail a clean program, nor pass a run in which none of the user's code was.

use crate::loader::{self, Module};

/// How the names of their files start.
const LIBRARIES: &str = "libasound libjack libpipewire-0.3 libportaudio libpulse libSDL2- libSDL3. \
    libSDL-1.2 libspa-";
/// These only start threads for others.
const TRAMPOLINES: &str = "libstdc++ libc++ libpipewire-module-rt libasan libtsan";

fn is_listed(module: &Module, list: &str) -> bool {
    list.split_ascii_whitespace().any(|start| module.file_name().starts_with(start.as_bytes()))
}

pub fn is_transport(code: usize) -> bool {
    loader::find(code).is_some_and(|module| is_listed(module, LIBRARIES))
}

/// Whether a thread's function lies further in than any code of `module`.
pub fn only_starts_threads(module: &Module) -> bool {
    module.is_beneath_program() || is_listed(module, TRAMPOLINES)
}

/// Whether the program is JACK's or PipeWire's server, whose own work is just what their libraries do.
pub fn is_server(private: &crate::sys::Private) -> bool {
    let is_pipewire = |module: &Module| {
        module
            .path(private)
            .file_name()
            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"pipewire"))
    };
    loader::all().any(|it| {
        it.file_name().starts_with(b"libjackserver") || it.is_executable() && is_pipewire(it)
    })
}
