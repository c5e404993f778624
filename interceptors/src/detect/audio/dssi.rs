//! DSSI: a LADSPA plugin, with more ways to run and with programs.

use std::ffi::{c_int, c_ulong};

use super::instance::Api;
use super::{Opaque, ladspa};
use crate::detect::pointer::{Call, Function, slot};
use crate::detect::redirect::EntryPoint;

pub const ENTRY_POINTS: &[EntryPoint] = &[entry_point!("dssi_descriptor" => descriptor)];

const API: Api = Api { name: "DSSI", shares_handles: true, tracks_playing: false };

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

fn descriptor(call: Call<fn(c_ulong) -> *const Descriptor>, _: (c_ulong,)) -> *const Descriptor {
    let descriptor = call.pass_on();
    if descriptor.is_null() {
        return descriptor;
    }
    // SAFETY: the plugin has just returned it. A host that runs several instances passes their
    // handles.
    unsafe {
        ladspa::adopt((*descriptor).plugin, || API);
        slot!(descriptor.select_program)
            .wrap(|call, (handle, ..)| API.run_beside(call, handle, "select_program"));
        for adding in [0, 1] {
            slot!(descriptor.run_synth[adding])
                .wrap(|call, (handle, frames, ..)| API.run(call, handle, frames.try_into().ok()));
            slot!(descriptor.run_multiple_synths[adding]).wrap(
                |call, (instances, handles, frames, ..)| match handles.as_ref() {
                    Some(&first) if instances > 0 => API.run(call, first, frames.try_into().ok()),
                    _ => call.pass_on(),
                },
            );
        }
    }
    descriptor
}
