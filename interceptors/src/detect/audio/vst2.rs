//! VST2: an effect's ways to process, and the events and parameters that come on its audio thread,
//! unless the host says that it renders offline.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Opaque;
use super::function::{Function, Slot, entry_point};
use super::instance::{Api, Instance};
use super::registry::Registry;
use crate::checks::callback::Detected;
use crate::checks::{in_runtime, privately, scopes};
use crate::detect::redirect::EntryPoint;
use crate::loader::{self, Loaded};
use crate::sys::local::per_thread;
use crate::sys::probe;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("VSTPluginMain", |_, create| wrap_main(create)),
    // Older plugins, and DPF's, export only this.
    entry_point!("main", |library: &Loaded<'_>, create| match library.is_executable() {
        true => create,
        false => wrap_main(create),
    }),
];

const API: Api = Api { name: "VST2", shares_handles: false, tracks_playing: false };
const MAGIC: i32 = i32::from_be_bytes(*b"VstP");

/// What a host asks of an effect.
const SET_SAMPLE_RATE: i32 = 10;
const MAINS_CHANGED: i32 = 12;
const PROCESS_EVENTS: i32 = 25;
const OPEN: i32 = 0;
/// What an effect asks of its host, and one answer.
const GET_PROCESS_LEVEL: i32 = 23;
const LEVEL_OFFLINE: isize = 4;

/// A library's `main` may be a program's, so this passes on all that such a one takes.
type Main = Function<fn(usize, usize, usize) -> *mut Effect>;
type Dispatcher = Function<fn(*mut Effect, i32, i32, isize, Opaque, f32) -> isize>;
type SetParameter = Function<fn(*mut Effect, i32, f32)>;
type GetParameter = Function<fn(*mut Effect, i32) -> f32>;
type Process = Function<fn(*mut Effect, Opaque, Opaque, i32)>;

/// `AEffect`, as far as we need it.
#[repr(C)]
struct Effect {
    magic: i32,
    dispatcher: Option<Dispatcher>,
    process: Option<Process>,
    set_parameter: Option<SetParameter>,
    get_parameter: Option<GetParameter>,
    _counts_to_version: [usize; 10],
    process_replacing: Option<Process>,
    process_double_replacing: Option<Process>,
}

const _: () = assert!(std::mem::offset_of!(Effect, process_replacing) == 120);

/// The host's dispatcher for each effect.
static HOSTS: Registry<AtomicUsize> = Registry::new();

per_thread! {
    /// Whether this thread has processed a block, of any effect, since it last set one up.
    fn is_audio_thread() -> Cell<bool> = "__rtsan_vst2_audio_thread"
}

fn wrap_main(original: Main) -> Main {
    original.wrap(|original, host, second, third| {
        let effect = original.call(host, second, third);
        let words = in_runtime(|untrapped| probe::read::<17>(untrapped, effect.addr()));
        if words.is_some_and(|[first, ..]| first as i32 == MAGIC) {
            HOSTS.entry((effect.addr(), 0)).store(host, Relaxed);
            // SAFETY: the memory can be read, and says that it is an effect.
            unsafe { adopt(effect) };
        }
        effect
    })
}

/// # Safety
/// `effect` is valid.
unsafe fn adopt(effect: *mut Effect) {
    // SAFETY: the caller's promise.
    unsafe {
        let ways = [
            &raw const (*effect).process_replacing,
            &raw const (*effect).process,
            &raw const (*effect).process_double_replacing,
        ];
        if let Some(first) = ways.iter().find_map(|&way| Slot::at(way).get()) {
            Instance::of(effect).context.set(context_of(first.code()));
        }
        ways.into_iter().for_each(|way| Slot::at(way).wrap(process));
        Slot::at(&raw const (*effect).dispatcher).wrap(dispatch);
        Slot::at(&raw const (*effect).set_parameter).wrap(|original, effect, index, value| {
            beside(effect, "setParameter", original.address(), || {
                original.call(effect, index, value)
            });
        });
        Slot::at(&raw const (*effect).get_parameter).wrap(|original, effect, index| {
            beside(effect, "getParameter", original.address(), || original.call(effect, index))
        });
    }
}

/// Asking an effect for its name is not safe before it is open, so its file names it.
fn context_of(code: usize) -> Detected {
    let file = loader::find(code).map_or(&[][..], |module| module.file_name());
    privately(|_| Detected::new(API.name, file.strip_suffix(b".so").unwrap_or(file), code))
}

/// Asks the host whether it renders offline, which may change from one block to the next.
fn follow_process_level(effect: *mut Effect) {
    // SAFETY: the host gave the effect this function to call, on any thread.
    let host =
        HOSTS.get((effect.addr(), 0)).and_then(|it| unsafe { Dispatcher::at(it.load(Relaxed)) });
    let level =
        |host: Dispatcher| host.call(effect, GET_PROCESS_LEVEL, 0, 0, std::ptr::null_mut(), 0.0);
    Instance::of(effect).set_offline(scopes::unchecked(|| host.map(level)) == Some(LEVEL_OFFLINE));
}

fn process(original: Process, effect: *mut Effect, inputs: Opaque, outputs: Opaque, frames: i32) {
    follow_process_level(effect);
    is_audio_thread().set(true);
    API.run(effect, original.address(), frames.try_into().ok(), || {
        original.call(effect, inputs, outputs, frames)
    });
}

fn beside<R>(
    effect: *mut Effect,
    callback: &'static str,
    code: usize,
    call: impl FnOnce() -> R,
) -> R {
    API.run_beside_if(is_audio_thread().get(), effect, callback, code, call)
}

fn dispatch(
    original: Dispatcher,
    effect: *mut Effect,
    request: i32,
    index: i32,
    value: isize,
    data: Opaque,
    option: f32,
) -> isize {
    let call = || original.call(effect, request, index, value, data, option);
    match request {
        // Events belong to the block that follows, so they only ever come on an audio thread.
        PROCESS_EVENTS => {
            follow_process_level(effect);
            API.run_beside_if(true, effect, "processEvents", original.address(), call)
        }
        OPEN | SET_SAMPLE_RATE | MAINS_CHANGED => {
            is_audio_thread().set(false);
            if request == SET_SAMPLE_RATE {
                Instance::of(effect).set_sample_rate(option.into());
            }
            let result = scopes::preparing(call);
            // SAFETY: the host has just used it. It may have chosen other functions meanwhile.
            unsafe { adopt(effect) };
            result
        }
        _ => call(),
    }
}
