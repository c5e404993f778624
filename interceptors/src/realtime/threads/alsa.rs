//! ALSA's calls for moving audio, which are the sound device's own with all that they do inside.

use std::ffi::{c_int, c_uint};

use super::meaning::{Meaning, Period};
use crate::call::Site;
use crate::modules::{self, EntryPoint};
use crate::private::privately;

const TRANSFERS: &str = "snd_pcm_writei snd_pcm_writen snd_pcm_readi snd_pcm_readn \
    snd_pcm_mmap_writei snd_pcm_mmap_writen snd_pcm_mmap_readi snd_pcm_mmap_readn";
const WAIT: &str = "snd_pcm_wait";
/// Asking the device where it is, handing over its buffer, and getting it going again.
const OTHERS: &str = "snd_pcm_avail snd_pcm_avail_update snd_pcm_avail_delay snd_pcm_delay \
    snd_pcm_hwsync snd_pcm_htimestamp snd_pcm_state snd_pcm_status snd_pcm_poll_descriptors \
    snd_pcm_poll_descriptors_count snd_pcm_poll_descriptors_revents \
    snd_pcm_mmap_begin snd_pcm_mmap_commit snd_pcm_rewind snd_pcm_rewindable snd_pcm_forward \
    snd_pcm_forwardable snd_pcm_recover snd_pcm_prepare snd_pcm_start snd_pcm_resume \
    snd_pcm_reset snd_pcm_pause snd_pcm_drop snd_pcm_drain";

fn names() -> impl Iterator<Item = &'static str> {
    [TRANSFERS, WAIT, OTHERS].into_iter().flat_map(str::split_whitespace)
}

pub fn entry_points() -> impl Iterator<Item = EntryPoint> {
    names().map(|symbol| EntryPoint {
        symbol,
        wrap: |library, original| {
            let name = names().find(|name| library.symbol(name) == Some(original));
            name.and_then(|name| Site::watching(name, original).into_stub()).unwrap_or(original)
        },
    })
}

pub fn meaning(site: &Site, [device, timeout, frames, ..]: [usize; 6]) -> Option<Meaning> {
    let function = site.target;
    Some(match site.name.strip_prefix("snd_pcm_")?.trim_start_matches("mmap_") {
        "writei" | "writen" | "readi" | "readn" => {
            Meaning::Transfer(Period::Audio { function, device, frames: Some(frames) })
        }
        "wait" if timeout as c_int != 0 => {
            Meaning::Poll(Period::Audio { function, device, frames: None })
        }
        _ => Meaning::Device,
    })
}

/// How long `frames`, or else one period, last on the `device` that `function` is being given.
pub fn duration_ns(function: usize, device: usize, frames: Option<usize>) -> Option<u64> {
    type Current = unsafe extern "C" fn(usize, *mut u64) -> c_int;
    type Get<T> = unsafe extern "C" fn(*const u64, *mut T, *mut c_int) -> c_int;
    privately(|| {
        let library = modules::find(function).filter(|_| device != 0)?;
        let find = |name| library.symbol(name);
        // SAFETY: these are the functions' types. They only copy from the open device that the
        // program is passing, into a buffer of the size that the library asks for.
        unsafe {
            use std::mem::transmute;
            let bytes =
                transmute::<usize, extern "C" fn() -> usize>(find("snd_pcm_hw_params_sizeof")?);
            let current = transmute::<usize, Current>(find("snd_pcm_hw_params_current")?);
            let get_rate = transmute::<usize, Get<c_uint>>(find("snd_pcm_hw_params_get_rate")?);
            let get_period =
                transmute::<usize, Get<usize>>(find("snd_pcm_hw_params_get_period_size")?);
            let mut parameters = [0_u64; 128];
            let (mut rate, mut period, mut rounding) = (0, 0, 0);
            let is_known = bytes() <= size_of_val(&parameters)
                && current(device, parameters.as_mut_ptr()) == 0
                && get_rate(parameters.as_ptr(), &raw mut rate, &raw mut rounding) == 0
                && get_period(parameters.as_ptr(), &raw mut period, &raw mut rounding) == 0;
            let frames = is_known.then_some(frames.unwrap_or(period) as u64)?;
            frames.checked_mul(1_000_000_000)?.checked_div(rate.into())
        }
    })
}
