//! DSSI: a LADSPA plugin, with more ways to run and with programs.

use std::ffi::{c_int, c_ulong};

use super::function::{Function, Slot, entry_point};
use super::instance::Api;
use super::{Opaque, ladspa};
use crate::detect::redirect::EntryPoint;
use crate::loader::Loaded;

pub const ENTRY_POINTS: &[EntryPoint] = &[entry_point!("dssi_descriptor", descriptors)];

const API: Api = Api { name: "DSSI", shares_handles: true, tracks_playing: false };

type Descriptors = Function<fn(c_ulong) -> *const Descriptor>;
type SelectProgram = Function<fn(Opaque, c_ulong, c_ulong)>;
type RunSynth = Function<fn(Opaque, c_ulong, Opaque, c_ulong)>;
type RunSynths = Function<fn(c_ulong, *const Opaque, c_ulong, Opaque, Opaque)>;

/// `DSSI_Descriptor`
#[repr(C)]
struct Descriptor {
    _version: c_int,
    plugin: *const ladspa::Descriptor,
    _configure_and_get_program: [usize; 2],
    select_program: Option<SelectProgram>,
    _get_midi_controller_for_port: usize,
    /// Each pair replaces its output and adds to it.
    run_synth: [Option<RunSynth>; 2],
    run_multiple_synths: [Option<RunSynths>; 2],
}

fn descriptors(_: &Loaded<'_>, original: Descriptors) -> Descriptors {
    original.wrap(|original, index| {
        let descriptor = original.call(index);
        if !descriptor.is_null() {
            // SAFETY: the plugin has just returned it.
            unsafe { adopt(descriptor) };
        }
        descriptor
    })
}

/// # Safety
/// `descriptor` is valid.
unsafe fn adopt(descriptor: *const Descriptor) {
    // SAFETY: the caller's promise. A host that runs several instances passes their handles.
    unsafe {
        ladspa::adopt((*descriptor).plugin, |original, plugin, rate| {
            ladspa::instantiate(API, original, plugin, rate)
        });
        Slot::at(&raw const (*descriptor).select_program).wrap(
            |original, handle, bank, program| {
                API.run_beside(handle, "select_program", original.address(), || {
                    original.call(handle, bank, program)
                });
            },
        );
        for adding in [0, 1] {
            Slot::at(&raw const (*descriptor).run_synth[adding]).wrap(
                |original, handle, frames, events, count| {
                    let call = || original.call(handle, frames, events, count);
                    API.run(handle, original.address(), frames.try_into().ok(), call);
                },
            );
            let slot = Slot::at(&raw const (*descriptor).run_multiple_synths[adding]);
            slot.wrap(|original, instances, handles, frames, events, counts| {
                let call = || original.call(instances, handles, frames, events, counts);
                match handles.as_ref().filter(|_| instances > 0) {
                    Some(&first) => {
                        API.run(first, original.address(), frames.try_into().ok(), call)
                    }
                    None => call(),
                }
            });
        }
    }
}
