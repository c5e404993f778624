//! SDL2, and SDL 1.2 before it: the callback in an audio device's specification.

use std::ffi::c_int;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::Opaque;
use crate::checks::callback::Detected;
use crate::checks::privately;
use crate::checks::timing::AudioBlock;
use crate::detect::pointer::{Arguments, Call, Function};
use crate::detect::redirect::EntryPoint;
use crate::loader::{self, Loaded};

pub const ENTRY_POINTS: &[EntryPoint] =
    &[entry_point!(OPEN_AUDIO => open_audio), entry_point!("SDL_OpenAudioDevice", open_device)];

/// Gone from SDL3, whose `SDL_OpenAudioDevice` has another signature.
const OPEN_AUDIO: &str = "SDL_OpenAudio";

type Callback = Function<fn(Opaque, Opaque, c_int)>;
type OpenAudio = fn(*mut Spec, *mut Spec) -> c_int;
type OpenDevice = Function<fn(Opaque, c_int, *mut Spec, *mut Spec, c_int) -> u32>;

/// `SDL_AudioSpec`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
struct Spec {
    frequency: c_int,
    format: u16,
    channels: u8,
    silence: u8,
    samples: u16,
    padding: u16,
    size: u32,
    callback: Option<Callback>,
    userdata: Opaque,
}

/// Whether the callback at `code` is that of sdl2-compat or sdl12-compat. It does the host's work,
/// locking included, round the program's own callback, which we check by itself.
pub fn is_compatibility_layer(code: usize) -> bool {
    privately(|private| loader::read(private, code, |it| it.dynamic.defines(OPEN_AUDIO)))
        == Some(true)
}

/// The time that `bytes` of audio last. In every SDL, a format's low byte is its bits per sample.
pub fn block(bytes: c_int, format: u32, channels: u32, frequency: u32) -> AudioBlock {
    let frames = (bytes as u32).checked_div((format & 0xFF) / 8 * channels);
    frames.map_or(AudioBlock::UNKNOWN, |frames| AudioBlock::new(frames, frequency.into()))
}

fn open_audio(call: Call<OpenAudio>, (desired, obtained): Arguments<OpenAudio>) -> c_int {
    // SAFETY: these are the program's arguments.
    unsafe { open(desired, obtained, |desired| call.function.call((desired, obtained))) }
}

fn open_device(library: &Loaded<'_>, original: OpenDevice) -> OpenDevice {
    if library.symbol(OPEN_AUDIO).is_none() {
        return original;
    }
    original.wrap(|call, (device, capture, desired, obtained, changes)| {
        let call = |desired| call.function.call((device, capture, desired, obtained, changes));
        // SAFETY: these are the program's arguments.
        unsafe { open(desired, obtained, call) }
    })
}

/// Opens a device with a copy of `desired` that holds our callback, which the program never sees.
///
/// # Safety
/// Each specification is null or valid, and writable if `call` would write to it.
unsafe fn open<R>(desired: *mut Spec, obtained: *mut Spec, call: impl FnOnce(*mut Spec) -> R) -> R {
    // SAFETY: the caller's promise.
    let Some(asked @ Spec { callback: Some(callback), .. }) =
        (unsafe { desired.as_ref().copied() })
    else {
        return call(desired);
    };
    if is_compatibility_layer(callback.code()) {
        return call(desired);
    }
    let context = Detected::new("SDL2", b"", callback.code());
    // A device starts paused, so this is filled in before its first callback.
    let layout: &[AtomicU32; 3] = Box::leak(Box::default());
    let wrapper = Some(callback.wrap(move |call, (.., bytes)| {
        let block = || {
            let [format, channels, frequency] = layout.each_ref().map(|field| field.load(Relaxed));
            block(bytes, format, channels, frequency)
        };
        context.run(block, || call.pass_on());
    }));

    let mut spec = Spec { callback: wrapper, ..asked };
    let result = call(&raw mut spec);
    spec.callback = asked.callback;
    if spec != asked && desired != obtained {
        // SAFETY: SDL wrote to the copy, so it would have written here.
        unsafe { *desired = spec };
    }
    // SAFETY: the caller's promise.
    if let Some(obtained) = unsafe { obtained.as_mut() } {
        if obtained.callback == wrapper {
            obtained.callback = asked.callback;
        }
        spec = *obtained;
    }
    let values = [spec.format.into(), spec.channels.into(), spec.frequency as u32];
    layout.iter().zip(values).for_each(|(field, value)| field.store(value, Relaxed));
    result
}
