//! PortAudio: a stream's callback. A stream without one is read and written by blocking calls.

use std::ffi::{c_int, c_ulong};

use super::Opaque;
use super::function::{Function, entry_point};
use crate::checks::callback::Detected;
use crate::checks::timing::AudioBlock;
use crate::detect::redirect::EntryPoint;
use crate::loader::Loaded;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("Pa_OpenStream", open_stream),
    entry_point!("Pa_OpenDefaultStream", open_default_stream),
];

type Callback = Option<Function<fn(Opaque, Opaque, c_ulong, Opaque, c_ulong, Opaque) -> c_int>>;
type Open = Function<fn(Opaque, Opaque, Opaque, f64, c_ulong, c_ulong, Callback, Opaque) -> c_int>;
type OpenDefault =
    Function<fn(Opaque, c_int, c_int, c_ulong, f64, c_ulong, Callback, Opaque) -> c_int>;

fn open_stream(_: &Loaded<'_>, original: Open) -> Open {
    original.wrap(|original, stream, input, output, rate, frames, flags, callback, data| {
        original.call(stream, input, output, rate, frames, flags, checked(callback, rate), data)
    })
}

fn open_default_stream(_: &Loaded<'_>, original: OpenDefault) -> OpenDefault {
    original.wrap(|original, stream, inputs, outputs, format, rate, frames, callback, data| {
        original.call(stream, inputs, outputs, format, rate, frames, checked(callback, rate), data)
    })
}

fn checked(callback: Callback, sample_rate: f64) -> Callback {
    let callback = callback?;
    let context = Detected::new("PortAudio", b"", callback.code());
    Some(callback.wrap(move |callback, input, output, frames, time, status, data| {
        context.run(
            || AudioBlock::new(frames as u32, sample_rate),
            || callback.call(input, output, frames, time, status, data),
        )
    }))
}
