//! PulseAudio: the callbacks that ask a stream for data or offer it some.

use std::ffi::c_int;

use super::Opaque;
use crate::checks::callback::Detected;
use crate::checks::timing::AudioBlock;
use crate::detect::pointer::Function;
use crate::detect::redirect::EntryPoint;
use crate::detect::threads;
use crate::detect::transport::is_transport;
use crate::loader::Loaded;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("pa_stream_set_write_callback", set_callback),
    entry_point!("pa_stream_set_read_callback", set_callback),
];

type SetCallback = Function<fn(Opaque, Option<Function<fn(Opaque, usize, Opaque)>>, Opaque)>;

/// `pa_sample_spec`
#[repr(C)]
struct Spec {
    _format: c_int,
    rate: u32,
}

fn set_callback(library: &Loaded<'_>, original: SetCallback) -> SetCallback {
    // SAFETY: these are their signatures in stream.h and sample.h.
    let (get_spec, frame_bytes) = unsafe {
        (
            Function::<fn(Opaque) -> *const Spec>::of(library, "pa_stream_get_sample_spec"),
            Function::<fn(*const Spec) -> usize>::of(library, "pa_frame_size"),
        )
    };
    let block = move |stream, bytes: usize| {
        let spec = get_spec?.call((stream,));
        // SAFETY: it is null, or lives as long as the stream.
        let rate = unsafe { spec.as_ref() }?.rate;
        Some(AudioBlock::new(bytes.checked_div(frame_bytes?.call((spec,)))? as u32, rate.into()))
    };
    original.wrap(move |call, (stream, callback, data)| {
        let Some(callback) = callback.filter(|it| !is_transport(it.code())) else {
            return call.pass_on();
        };
        let context = Detected::new("PulseAudio", b"", callback.code());
        let wrapper = callback.wrap(move |call, (stream, bytes, _)| {
            // Between callbacks, the thread runs PulseAudio's main loop.
            threads::leave_to_callbacks();
            context.run(|| block(stream, bytes).unwrap_or(AudioBlock::UNKNOWN), || call.pass_on());
        });
        call.function.call((stream, Some(wrapper), data));
    })
}
