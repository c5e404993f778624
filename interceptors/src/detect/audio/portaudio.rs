//! PortAudio: a stream's callback. A stream without one is read and written by blocking calls.

use std::ffi::{c_int, c_ulong};

use super::Opaque;
use crate::checks::callback::Detected;
use crate::checks::timing::AudioBlock;
use crate::detect::pointer::{Arguments, Call, Function};
use crate::detect::redirect::EntryPoint;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("Pa_OpenStream" => open_stream),
    entry_point!("Pa_OpenDefaultStream" => open_default_stream),
];

type Callback = Option<Function<fn(Opaque, Opaque, c_ulong, Opaque, c_ulong, Opaque) -> c_int>>;
type Open = fn(Opaque, Opaque, Opaque, f64, c_ulong, c_ulong, Callback, Opaque) -> c_int;
type OpenDefault = fn(Opaque, c_int, c_int, c_ulong, f64, c_ulong, Callback, Opaque) -> c_int;

fn open_stream(call: Call<Open>, mut arguments: Arguments<Open>) -> c_int {
    let (_, _, _, rate, _, _, callback, _) = &mut arguments;
    *callback = checked(*callback, *rate);
    call.function.call(arguments)
}

fn open_default_stream(call: Call<OpenDefault>, mut arguments: Arguments<OpenDefault>) -> c_int {
    let (_, _, _, _, rate, _, callback, _) = &mut arguments;
    *callback = checked(*callback, *rate);
    call.function.call(arguments)
}

fn checked(callback: Callback, sample_rate: f64) -> Callback {
    let context = Detected::new("PortAudio", b"", callback?.code());
    Some(callback?.wrap(move |call, (_, _, frames, ..)| {
        context.run(|| AudioBlock::new(frames as u32, sample_rate), || call.pass_on())
    }))
}
