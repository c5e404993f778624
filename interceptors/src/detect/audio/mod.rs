//! Finds the real-time callbacks of audio APIs in unmodified programs, one API a file.
//!
//! Each file lists the symbols through which callbacks are handed over, and wraps them. The rules:
//! - Wrapping happens while a library is being loaded, so it must not call into the library.
//! - Exceptions, `longjmp` and `pthread_exit` pass through wrappers: nothing with a destructor
//!   lives across a call into the program.
//! - Round a callback there is no lock, no allocation and no system call, after its first call.
//! - The program's user data is passed on untouched, and its tables keep their addresses.

mod clap;
mod dssi;
mod function;
mod instance;
mod jack;
mod ladspa;
mod lv2;
mod pipewire;
mod portaudio;
mod pulseaudio;
mod registry;
mod sdl2;
mod sdl3;
mod side;
mod vst2;
mod vst3;

use std::ffi::{CStr, c_char, c_void};

use rtsan_core::record::Topic;

use self::function::Function;
use super::redirect::EntryPoint;
use crate::checks::{in_runtime, scopes};
use crate::loader::Loaded;
use crate::state::notice;

pub static ENTRY_POINTS: &[&[EntryPoint]] = &[
    clap::ENTRY_POINTS,
    dssi::ENTRY_POINTS,
    jack::ENTRY_POINTS,
    ladspa::ENTRY_POINTS,
    lv2::ENTRY_POINTS,
    pipewire::ENTRY_POINTS,
    portaudio::ENTRY_POINTS,
    pulseaudio::ENTRY_POINTS,
    sdl2::ENTRY_POINTS,
    sdl3::ENTRY_POINTS,
    vst2::ENTRY_POINTS,
    vst3::ENTRY_POINTS,
];

/// A pointer that we only pass on or compare.
type Opaque = *mut c_void;

/// Runs a callback in a render that its API marks as offline.
#[inline(always)]
fn offline<R>(callback: impl FnOnce() -> R) -> R {
    mention_offline();
    scopes::offline(callback)
}

/// Explains, once, why a run that seemed busy checked little or nothing.
#[cold]
fn mention_offline() {
    const SENTENCE: &str = "audio that was rendered offline or while freewheeling is not checked";
    if !notice::was_told(Topic::Unchecked, SENTENCE) {
        in_runtime(|untrapped| notice::limited(untrapped, SENTENCE));
    }
}

/// A C string's bytes, or none for null.
///
/// # Safety
/// `string` is null or terminated, and outlives the result.
unsafe fn text<'a>(string: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if string.is_null() { b"" } else { unsafe { CStr::from_ptr(string) }.to_bytes() }
}

/// Another function of the library that is being wrapped.
///
/// # Safety
/// As for [`Function::at`].
unsafe fn sibling<S>(library: &Loaded<'_>, symbol: &str) -> Option<Function<S>> {
    // SAFETY: the caller's promise.
    unsafe { Function::at(library.symbol(symbol)?) }
}

type GetName = Function<fn(Opaque) -> *const c_char>;

/// A library's function that tells the name of a client or stream.
#[derive(Clone, Copy)]
struct NameGetter(Option<GetName>);

impl NameGetter {
    /// # Safety
    /// `symbol` takes an object and returns null or a string that lives as long as the object.
    unsafe fn new(library: &Loaded<'_>, symbol: &str) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { sibling(library, symbol) })
    }

    /// # Safety
    /// `object` is null, or is of the getter's kind and outlives the result.
    unsafe fn name<'a>(self, object: Opaque) -> &'a [u8] {
        let Some(getter) = self.0.filter(|_| !object.is_null()) else { return b"" };
        // SAFETY: by `new` and the caller's promise.
        unsafe { text(scopes::unchecked(|| getter.call(object))) }
    }
}
