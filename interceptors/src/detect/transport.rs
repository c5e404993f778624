//! The audio libraries' own work of moving sound, which no user can change.
//!
//! A library that is built on another has callbacks and threads of its own. They are not checked,
//! and so cannot fail a clean program, nor pass a run in which none of the user's code was.

use crate::loader::{self, Module};

/// The names of their files, up to a dot or a hyphen. One that ends in `_` is only the start of a
/// name. Ardour's `libjack_audiobackend.so` and `libpulseaudio_backend.so` must not match.
const LIBRARIES: &str = "libasound libasound_module_ libjack libjackserver libjacknet jack_dummy \
    libpipewire-0.3 libportaudio libpulse libpulsecommon libSDL libSDL2 libSDL3 libspa";
/// These only start threads for others.
const TRAMPOLINES: &str = "libstdc++ libc++ libboost_thread libglib libQt5Core libQt6Core \
    libpipewire-module-rt libasan libtsan";

fn is_listed(module: &Module, list: &str) -> bool {
    names(list, module.file_name())
}

fn names(list: &str, file_name: &[u8]) -> bool {
    list.split_ascii_whitespace().any(|name| {
        let rest = file_name.strip_prefix(name.as_bytes());
        rest.is_some_and(|rest| name.ends_with('_') || matches!(rest, [b'.' | b'-', ..]))
    })
}

pub fn is_transport(code: usize) -> bool {
    loader::find(code).is_some_and(|module| is_listed(module, LIBRARIES))
}

/// RtAudio has no callback that we could find, so its thread is checked whole. The mutex that it
/// takes round each transfer only keeps the stream from being stopped meanwhile.
pub fn locks_only_its_stream(code: usize) -> bool {
    loader::find(code).is_some_and(|module| is_listed(module, "librtaudio"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_back_end_is_not_the_library_that_it_is_named_after() {
        let libraries = "libjack.so.0 libasound_module_pcm_jack.so libportaudio-9a1c.so.2 \
            libSDL2-2.0.so.0 libspa-support.so libpipewire-0.3.so.0 libpulse-simple.so.0";
        let others = "libjack_audiobackend.so libpulseaudio_backend.so libSDL2_mixer-2.0.so.0 \
            libportaudio_callback_backend.so libpipewire-module-loopback.so libspatial.so";
        assert!(libraries.split_whitespace().all(|it| names(LIBRARIES, it.as_bytes())));
        assert!(!others.split_whitespace().any(|it| names(LIBRARIES, it.as_bytes())));
    }
}
