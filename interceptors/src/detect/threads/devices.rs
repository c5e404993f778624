//! The audio libraries' calls for moving sound, which are the device's own with all that they do
//! inside.

use std::ffi::{c_int, c_uint};

use rtsan_core::calls::devices::libraries;
pub use rtsan_core::calls::devices::{Use, serves_callbacks, use_of};

use crate::detect::pointer::Function;
use crate::detect::redirect::{Callers, Redirects};
use crate::detect::site::Site;
use crate::loader::{self, Loaded};
use crate::sys::Private;

pub fn hook_devices<'a>(private: &Private, loaded: Loaded<'a>, redirects: &mut Redirects<'a>) {
    const TELLTALES: [&str; 4] =
        ["snd_pcm_open", "pa_simple_new", "pa_stream_new", "Pa_Initialize"];
    if !TELLTALES.iter().any(|name| loaded.dynamic.defines(name)) {
        return;
    }
    for (start, ends) in libraries() {
        let names = ends.map(|(end, _)| format!("{start}{end}"));
        for name in names.filter(|it| {
            loaded.dynamic.defines(it) && (super::are_checked() || serves_callbacks(it))
        }) {
            let name = &*name.leak();
            redirects.add(loaded, name, Callers::Others, |definition| {
                Site::watching(name, definition.address()).into_stub(private)
            });
        }
    }
}

/// How long `frames`, or else one period, last on the `device` that `function` is being given.
pub fn alsa_duration_ns(
    private: &Private,
    function: usize,
    device: usize,
    frames: Option<usize>,
) -> Option<u64> {
    type Get<T> = Function<fn(*const u64, *mut T, *mut c_int) -> c_int>;
    // SAFETY: these are the functions' types. They only copy from the open device that the program
    // is passing, into a buffer of the size that the library asks for.
    let (bytes, current, get_rate, get_period) = loader::read(private, function, |alsa| unsafe {
        Some((
            Function::<fn() -> usize>::of(&alsa, "snd_pcm_hw_params_sizeof")?,
            Function::<fn(usize, *mut u64) -> c_int>::of(&alsa, "snd_pcm_hw_params_current")?,
            Get::<c_uint>::of(&alsa, "snd_pcm_hw_params_get_rate")?,
            Get::<usize>::of(&alsa, "snd_pcm_hw_params_get_period_size")?,
        ))
    })??;
    let (mut parameters, mut rate, mut period, mut rounding) = ([0_u64; 128], 0, 0, 0);
    let is_known = device != 0
        && bytes.call(()) <= size_of_val(&parameters)
        && current.call((device, parameters.as_mut_ptr())) == 0
        && get_rate.call((parameters.as_ptr(), &raw mut rate, &raw mut rounding)) == 0
        && get_period.call((parameters.as_ptr(), &raw mut period, &raw mut rounding)) == 0;
    let frames = is_known.then_some(frames.unwrap_or(period) as u64)?;
    frames.checked_mul(1_000_000_000)?.checked_div(rate.into())
}
