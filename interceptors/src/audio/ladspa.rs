//! LADSPA: `run` and `run_adding` of each descriptor.

use std::ffi::{c_char, c_ulong};

use super::function::{Function, Slot, entry_point};
use super::instance::Api;
use super::{Opaque, text};
use crate::context;
use crate::modules::{EntryPoint, Module};

pub const ENTRY_POINTS: &[EntryPoint] = &[entry_point!("ladspa_descriptor", descriptors)];

const API: Api = Api { name: "LADSPA", shares_handles: true, tracks_playing: false };

type Instantiate = Function<fn(*const Descriptor, c_ulong) -> Opaque>;
type Run = Function<fn(Opaque, c_ulong)>;
type Descriptors = Function<fn(c_ulong) -> *const Descriptor>;

/// The start of `LADSPA_Descriptor`.
#[repr(C)]
struct Descriptor {
    _unique_id: c_ulong,
    label: *const c_char,
    _properties_to_implementation_data: [usize; 9],
    instantiate: Option<Instantiate>,
    _connect_port: usize,
    activate: Option<Function<fn(Opaque)>>,
    run: Option<Run>,
    run_adding: Option<Run>,
}

fn descriptors(_: &Module, original: Descriptors) -> Descriptors {
    original.wrap(|original, index| {
        let descriptor = original.call(index);
        if !descriptor.is_null() {
            // SAFETY: the plugin has just returned it.
            unsafe {
                Slot::at(&raw const (*descriptor).instantiate).wrap(instantiate);
                Slot::at(&raw const (*descriptor).activate)
                    .wrap(|original, handle| context::preparing(|| original.call(handle)));
                Slot::at(&raw const (*descriptor).run).wrap(run);
                Slot::at(&raw const (*descriptor).run_adding).wrap(run);
            }
        }
        descriptor
    })
}

fn instantiate(original: Instantiate, descriptor: *const Descriptor, rate: c_ulong) -> Opaque {
    let handle = context::preparing(|| original.call(descriptor, rate));
    if !handle.is_null() && !descriptor.is_null() {
        // SAFETY: the host passed the plugin's descriptor, whose label is a C string.
        let (label, run) = unsafe { (text((*descriptor).label), (*descriptor).run) };
        API.instantiated(handle, label, run.map_or(original.address(), Run::code), rate as f64);
    }
    handle
}

fn run(original: Run, handle: Opaque, frames: c_ulong) {
    API.run(handle, original.address(), frames.try_into().ok(), || original.call(handle, frames));
}
