//! Finds the real-time callbacks of audio APIs in unmodified programs, one API a file.
//!
//! Each file lists the symbols through which callbacks are handed over, and wraps them. The rules:
//! - Wrapping happens while a library is being loaded, so it must not call into the library.
//! - Exceptions, `longjmp` and `pthread_exit` pass through wrappers: nothing with a destructor
//!   lives across a call into the program.
//! - Round a callback there is no lock, no allocation and no system call, after its first call.
//! - The program's user data is passed on untouched, and its tables keep their addresses.

/// An `EntryPoint` for a function, whose signature must be the one in the API's header.
macro_rules! entry_point {
    // `$body` gets each call.
    ($symbol:expr => $body:expr) => {
        entry_point!($symbol, |_, original| crate::detect::pointer::Function::wrap(original, $body))
    };
    // `$wrap` takes the library and the function, and returns its stand-in.
    ($symbol:expr, $wrap:expr) => {
        crate::detect::redirect::EntryPoint {
            symbol: $symbol,
            wrap: |library, address| {
                // SAFETY: the symbol's name fixes its signature, and wrappers forward their calls.
                let original = unsafe { crate::detect::pointer::Function::at(address) };
                original.map_or(address, |original| $wrap(library, original).address())
            },
        }
    };
}

mod clap;
mod dssi;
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

use std::ffi::{c_char, c_void};

use rtsan_core::record::Topic;

use super::pointer::{Call, Function, Signature};
use super::redirect::EntryPoint;
use crate::checks::{in_runtime, scopes};
use crate::loader::Loaded;
use crate::state::notice;
use crate::sys::text;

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

/// The wrapper of a function with which a plugin sets itself up.
fn prepare<S: Signature>(call: Call<S>, _: S::Arguments) -> S::Result {
    scopes::preparing(|| call.pass_on())
}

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

type GetName = Function<fn(Opaque) -> *const c_char>;

/// A library's function that tells the name of a client or stream.
#[derive(Clone, Copy)]
struct NameGetter(Option<GetName>);

impl NameGetter {
    /// # Safety
    /// `symbol` takes an object and returns null or a string that lives as long as the object.
    unsafe fn new(library: &Loaded<'_>, symbol: &str) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Function::of(library, symbol) })
    }

    /// # Safety
    /// `object` is null, or is of the getter's kind and outlives the result.
    unsafe fn name<'a>(self, object: Opaque) -> &'a [u8] {
        let Some(getter) = self.0.filter(|_| !object.is_null()) else { return b"" };
        // SAFETY: by `new` and the caller's promise.
        unsafe { text(scopes::unchecked(|| getter.call((object,)))) }
    }
}
