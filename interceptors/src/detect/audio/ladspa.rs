//! LADSPA: `run` and `run_adding` of each descriptor.

use std::ffi::{c_char, c_ulong};

use super::function::{Function, Slot, entry_point};
use super::instance::Api;
use super::{Opaque, text};
use crate::checks::scopes;
use crate::detect::redirect::EntryPoint;
use crate::loader::Loaded;

pub const ENTRY_POINTS: &[EntryPoint] = &[entry_point!("ladspa_descriptor", descriptors)];

const API: Api = Api { name: "LADSPA", shares_handles: true, tracks_playing: false };

pub(super) type Instantiate = Function<fn(*const Descriptor, c_ulong) -> Opaque>;
type Run = Function<fn(Opaque, c_ulong)>;
type Descriptors = Function<fn(c_ulong) -> *const Descriptor>;

/// The start of `LADSPA_Descriptor`.
#[repr(C)]
pub(super) struct Descriptor {
    _unique_id: c_ulong,
    label: *const c_char,
    _properties_to_implementation_data: [usize; 9],
    instantiate: Option<Instantiate>,
    _connect_port: usize,
    activate: Option<Function<fn(Opaque)>>,
    run: Option<Run>,
    run_adding: Option<Run>,
}

fn descriptors(_: &Loaded<'_>, original: Descriptors) -> Descriptors {
    original.wrap(|original, index| {
        let descriptor = original.call(index);
        // SAFETY: the plugin has just returned it.
        unsafe {
            adopt(descriptor, |original, descriptor, rate| {
                instantiate(API, original, descriptor, rate)
            })
        };
        descriptor
    })
}

/// # Safety
/// `descriptor` is null or valid.
pub(super) unsafe fn adopt(
    descriptor: *const Descriptor,
    instantiate: impl Fn(Instantiate, *const Descriptor, c_ulong) -> Opaque + Sync + 'static,
) {
    if !descriptor.is_null() {
        // SAFETY: the caller's promise.
        unsafe {
            Slot::at(&raw const (*descriptor).instantiate).wrap(instantiate);
            Slot::at(&raw const (*descriptor).activate)
                .wrap(|original, handle| scopes::preparing(|| original.call(handle)));
            Slot::at(&raw const (*descriptor).run).wrap(run);
            Slot::at(&raw const (*descriptor).run_adding).wrap(run);
        }
    }
}

pub(super) fn instantiate(
    api: Api,
    original: Instantiate,
    descriptor: *const Descriptor,
    rate: c_ulong,
) -> Opaque {
    let handle = scopes::preparing(|| original.call(descriptor, rate));
    if !handle.is_null() && !descriptor.is_null() {
        // SAFETY: the host passed the plugin's descriptor, whose label is a C string.
        let (label, run) = unsafe { (text((*descriptor).label), (*descriptor).run) };
        api.instantiated(handle, label, run.map_or(original.address(), Run::code), rate as f64);
    }
    handle
}

fn run(original: Run, handle: Opaque, frames: c_ulong) {
    API.run(handle, original.address(), frames.try_into().ok(), || original.call(handle, frames));
}
