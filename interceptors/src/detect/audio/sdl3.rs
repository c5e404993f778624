//! SDL3: a stream's callbacks when a device calls them, and a device's postmix callback.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::Opaque;
use super::registry::Registry;
use super::sdl2::{self, is_compatibility_layer};
use crate::checks::callback::Detected;
use crate::checks::scopes;
use crate::checks::timing::AudioBlock;
use crate::detect::pointer::{Arguments, Call, Function};
use crate::detect::redirect::EntryPoint;
use crate::loader::Loaded;

/// A function on a stream, which a callback may use on its own stream. If it moves data, it names
/// the direction whose callback it causes. Those that pause, bind or destroy a stream are left out,
/// since they also take locks that SDL does not hold for a callback.
macro_rules! stream_function {
    ($symbol:literal, $direction:expr, fn($($argument:ident: $type:ty),*) -> $result:ty) => {
        entry_point!($symbol => |call: Call<fn(Opaque, $($type),*) -> $result>, (stream, ..)| {
            on_stream(stream, $direction, || call.pass_on())
        })
    };
}

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("SDL_OpenAudioDeviceStream", open_device_stream),
    entry_point!("SDL_SetAudioStreamGetCallback", |library, set| setter(
        library,
        set,
        Direction::Get
    )),
    entry_point!("SDL_SetAudioStreamPutCallback", |library, set| setter(
        library,
        set,
        Direction::Put
    )),
    entry_point!("SDL_SetAudioPostmixCallback" => set_postmix),
    stream_function!("SDL_GetAudioStreamData", GET, fn(data: Opaque, bytes: c_int) -> c_int),
    stream_function!("SDL_PutAudioStreamData", PUT, fn(data: Opaque, bytes: c_int) -> bool),
    stream_function!(
        "SDL_PutAudioStreamDataNoCopy",
        PUT,
        fn(data: Opaque, bytes: c_int, done: Opaque, userdata: Opaque) -> bool
    ),
    stream_function!(
        "SDL_PutAudioStreamPlanarData",
        PUT,
        fn(data: Opaque, channels: c_int, frames: c_int) -> bool
    ),
    stream_function!("SDL_GetAudioStreamAvailable", None, fn() -> c_int),
    stream_function!("SDL_GetAudioStreamQueued", None, fn() -> c_int),
    stream_function!("SDL_GetAudioStreamDevice", None, fn() -> u32),
    stream_function!("SDL_GetAudioStreamFormat", None, fn(from: Opaque, to: Opaque) -> bool),
    stream_function!("SDL_SetAudioStreamFormat", None, fn(from: Opaque, to: Opaque) -> bool),
    stream_function!("SDL_GetAudioStreamProperties", None, fn() -> u32),
    stream_function!("SDL_GetAudioStreamInputChannelMap", None, fn(count: Opaque) -> Opaque),
    stream_function!("SDL_GetAudioStreamOutputChannelMap", None, fn(count: Opaque) -> Opaque),
    stream_function!("SDL_SetAudioStreamInputChannelMap", None, fn(map: Opaque, n: c_int) -> bool),
    stream_function!("SDL_SetAudioStreamOutputChannelMap", None, fn(map: Opaque, n: c_int) -> bool),
    stream_function!("SDL_GetAudioStreamGain", None, fn() -> f32),
    stream_function!("SDL_SetAudioStreamGain", None, fn(gain: f32) -> bool),
    stream_function!("SDL_GetAudioStreamFrequencyRatio", None, fn() -> f32),
    stream_function!("SDL_SetAudioStreamFrequencyRatio", None, fn(ratio: f32) -> bool),
    stream_function!("SDL_FlushAudioStream", None, fn() -> bool),
    stream_function!("SDL_ClearAudioStream", None, fn() -> bool),
    stream_function!("SDL_LockAudioStream", None, fn() -> bool),
    stream_function!("SDL_UnlockAudioStream", None, fn() -> bool),
];

const API: &str = "SDL3";
const GET: Option<Direction> = Some(Direction::Get);
const PUT: Option<Direction> = Some(Direction::Put);

type Callback = Option<Function<fn(Opaque, Opaque, c_int, c_int)>>;
type Postmix = Option<Function<fn(Opaque, *const Spec, Opaque, c_int)>>;
type OpenDeviceStream = Function<fn(u32, Opaque, Callback, Opaque) -> Opaque>;
type SetCallback = Function<fn(Opaque, Callback, Opaque) -> bool>;
type SetPostmix = fn(u32, Postmix, Opaque) -> bool;
type GetFormat = Option<Function<fn(Opaque, *mut Spec, *mut Spec) -> bool>>;

/// `SDL_AudioSpec`.
#[repr(C)]
#[derive(Default)]
struct Spec {
    format: u32,
    channels: u32,
    frequency: u32,
}

impl Spec {
    fn block(&self, bytes: c_int) -> AudioBlock {
        sdl2::block(bytes, self.format, self.channels, self.frequency)
    }
}

/// A playback device gets data from a stream, and a recording device puts it.
#[derive(Clone, Copy)]
enum Direction {
    Get,
    Put,
}

static STREAMS: Registry<Stream> = Registry::new();

#[derive(Default)]
struct Stream {
    /// For each direction, the program's calls under way. A callback that they cause is no device's.
    program_calls: [AtomicU32; 2],
    in_callback: AtomicBool,
}

/// A callback exists to feed or drain its stream. That takes the stream's lock, which SDL already
/// holds for it, and may grow SDL's queue: neither is the program's fault.
fn on_stream<R>(stream: Opaque, direction: Option<Direction>, call: impl FnOnce() -> R) -> R {
    let Some(state) = STREAMS.get((stream as usize, 0)) else { return call() };
    let calls = direction.map(|direction| &state.program_calls[direction as usize]);
    if let Some(calls) = calls {
        calls.fetch_add(1, Relaxed);
    }
    let result = if state.in_callback.load(Relaxed) { scopes::unchecked(call) } else { call() };
    if let Some(calls) = calls {
        calls.fetch_sub(1, Relaxed);
    }
    result
}

fn get_format(library: &Loaded<'_>) -> GetFormat {
    // SAFETY: that is its signature in SDL_audio.h, and it only gets streams that SDL gave us.
    unsafe { Function::of(library, "SDL_GetAudioStreamFormat") }
}

fn open_device_stream(library: &Loaded<'_>, original: OpenDeviceStream) -> OpenDeviceStream {
    let get_format = get_format(library);
    original.wrap(move |call, (device, spec, callback, userdata)| {
        // Bit 0 of a device's id, default devices included, is set for playback.
        let direction = if device & 1 == 1 { Direction::Get } else { Direction::Put };
        let callback = checked(callback, direction, get_format);
        let stream = call.function.call((device, spec, callback, userdata));
        STREAMS.entry((stream as usize, 0));
        stream
    })
}

fn setter(library: &Loaded<'_>, original: SetCallback, direction: Direction) -> SetCallback {
    let get_format = get_format(library);
    original.wrap(move |call, (stream, callback, userdata)| {
        STREAMS.entry((stream as usize, 0));
        let callback = checked(callback, direction, get_format);
        on_stream(stream, None, || call.function.call((stream, callback, userdata)))
    })
}

fn checked(callback: Callback, direction: Direction, get_format: GetFormat) -> Callback {
    let callback = callback?;
    if is_compatibility_layer(callback.code()) {
        return Some(callback);
    }
    let context = Detected::new(API, b"", callback.code());
    Some(callback.wrap(move |call, (_, stream, additional, total)| {
        let call = || call.pass_on();
        let Some(state) = STREAMS.get((stream as usize, 0)) else { return call() };
        if state.program_calls[direction as usize].load(Relaxed) != 0 {
            return call();
        }
        let block = || {
            let mut spec = Spec::default();
            let (from, to, bytes) = match direction {
                Direction::Get => (&raw mut spec, null_mut(), total),
                Direction::Put => (null_mut(), &raw mut spec, additional),
            };
            if let Some(get_format) = get_format {
                get_format.call((stream, from, to));
            }
            spec.block(bytes)
        };
        state.in_callback.store(true, Relaxed);
        context.run(block, call);
        state.in_callback.store(false, Relaxed);
    }))
}

fn set_postmix(call: Call<SetPostmix>, (device, callback, data): Arguments<SetPostmix>) -> bool {
    let Some(callback) = callback else { return call.pass_on() };
    let context = Detected::new(API, b"", callback.code());
    let wrapper = callback.wrap(move |call, (_, spec, _, bytes)| {
        // SAFETY: SDL passes the format of the buffer.
        let block = || unsafe { spec.as_ref() }.map_or(AudioBlock::UNKNOWN, |it| it.block(bytes));
        context.run(block, || call.pass_on());
    });
    call.function.call((device, Some(wrapper), data))
}
