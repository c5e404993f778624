//! VST2: an effect's ways to process, and the events and parameters that come on its audio thread,
//! unless the host says that it renders offline.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Opaque;
use super::instance::{Api, Instance};
use super::registry::Registry;
use crate::checks::callback::Detected;
use crate::checks::{in_runtime, privately, scopes};
use crate::detect::pointer::{Arguments, Call, Function, Slot, slot};
use crate::detect::redirect::EntryPoint;
use crate::loader::{self, Loaded};
use crate::sys::local::per_thread;
use crate::sys::probe;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("VSTPluginMain" => create),
    // Older plugins, and DPF's, export only this.
    entry_point!(
        "main",
        |library: &Loaded<'_>, main: Function<Main>| match library.is_executable() {
            true => main,
            false => main.wrap(create),
        }
    ),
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
type Main = fn(usize, usize, usize) -> *mut Effect;
type Dispatcher = fn(*mut Effect, i32, i32, isize, Opaque, f32) -> isize;
type SetParameter = Function<fn(*mut Effect, i32, f32)>;
type GetParameter = Function<fn(*mut Effect, i32) -> f32>;
type Process = fn(*mut Effect, Opaque, Opaque, i32);

/// `AEffect`, as far as we need it.
#[repr(C)]
struct Effect {
    magic: i32,
    dispatcher: Option<Function<Dispatcher>>,
    process: Option<Function<Process>>,
    set_parameter: Option<SetParameter>,
    get_parameter: Option<GetParameter>,
    _counts_to_version: [usize; 10],
    process_replacing: Option<Function<Process>>,
    process_double_replacing: Option<Function<Process>>,
}

const _: () = assert!(std::mem::offset_of!(Effect, process_replacing) == 120);

/// The host's dispatcher for each effect.
static HOSTS: Registry<AtomicUsize> = Registry::new();

per_thread! {
    /// Whether this thread has processed a block, of any effect, since it last set one up.
    fn is_audio_thread() -> Cell<bool> = "__rtsan_vst2_audio_thread"
}

fn create(call: Call<Main>, (host, ..): Arguments<Main>) -> *mut Effect {
    let effect = call.pass_on();
    let words = in_runtime(|untrapped| probe::read::<17>(untrapped, effect.addr()));
    if words.is_some_and(|[first, ..]| first as i32 == MAGIC) {
        HOSTS.entry((effect.addr(), 0)).store(host, Relaxed);
        // SAFETY: the memory can be read, and says that it is an effect.
        unsafe { adopt(effect) };
    }
    effect
}

/// # Safety
/// `effect` is valid.
unsafe fn adopt(effect: *mut Effect) {
    // SAFETY: the caller's promise.
    unsafe {
        let ways = [
            slot!(effect.process_replacing),
            slot!(effect.process),
            slot!(effect.process_double_replacing),
        ];
        if let Some(first) = ways.iter().find_map(Slot::get) {
            Instance::of(effect).context.set(context_of(first.code()));
        }
        ways.iter().for_each(|way| way.wrap(process));
        slot!(effect.dispatcher).wrap(dispatch);
        slot!(effect.set_parameter).wrap(|call, (effect, ..)| {
            API.run_beside_if(is_audio_thread().get(), call, effect, "setParameter")
        });
        slot!(effect.get_parameter).wrap(|call, (effect, _)| {
            API.run_beside_if(is_audio_thread().get(), call, effect, "getParameter")
        });
    }
}

/// Asking an effect for its name is not safe before it is open, so its file names it.
fn context_of(code: usize) -> Detected {
    let file = loader::find(code).map_or_default(|module| module.file_name());
    privately(|_| Detected::new(API.name, file.trim_suffix(b".so"), code))
}

/// Asks the host whether it renders offline, which may change from one block to the next.
fn follow_process_level(effect: *mut Effect) {
    let host = HOSTS.get((effect.addr(), 0)).map_or(0, |it| it.load(Relaxed));
    // SAFETY: the host gave the effect this function to call, on any thread.
    let host = unsafe { Function::<Dispatcher>::at(host) };
    let question = (effect, GET_PROCESS_LEVEL, 0, 0, std::ptr::null_mut(), 0.0);
    let level = scopes::unchecked(|| Some(host?.call(question)));
    Instance::of(effect).set_offline(level == Some(LEVEL_OFFLINE));
}

#[inline(always)]
fn process(call: Call<Process>, (effect, .., frames): Arguments<Process>) {
    follow_process_level(effect);
    is_audio_thread().set(true);
    API.run(call, effect, frames.try_into().ok());
}

fn dispatch(call: Call<Dispatcher>, (effect, request, .., option): Arguments<Dispatcher>) -> isize {
    match request {
        // Events belong to the block that follows, so they only ever come on an audio thread.
        PROCESS_EVENTS => {
            follow_process_level(effect);
            API.run_beside_if(true, call, effect, "processEvents")
        }
        OPEN | SET_SAMPLE_RATE | MAINS_CHANGED => {
            is_audio_thread().set(false);
            if request == SET_SAMPLE_RATE {
                Instance::of(effect).set_sample_rate(option.into());
            }
            let result = scopes::preparing(|| call.pass_on());
            // SAFETY: the host has just used it. It may have chosen other functions meanwhile.
            unsafe { adopt(effect) };
            result
        }
        _ => call.pass_on(),
    }
}
