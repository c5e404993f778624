//! LADSPA: `run` and `run_adding` of each descriptor.

use std::ffi::{c_char, c_ulong};

use super::Opaque;
use super::instance::Api;
use crate::checks::scopes;
use crate::detect::pointer::{Arguments, Call, Function, slot};
use crate::detect::redirect::EntryPoint;
use crate::sys::text;

pub const ENTRY_POINTS: &[EntryPoint] = &[entry_point!("ladspa_descriptor" => descriptor)];

const API: Api = Api { name: "LADSPA", shares_handles: true, tracks_playing: false };

type Instantiate = fn(*const Descriptor, c_ulong) -> Opaque;
type Run = fn(Opaque, c_ulong);

/// The start of `LADSPA_Descriptor`.
#[repr(C)]
pub(super) struct Descriptor {
    _unique_id: c_ulong,
    label: *const c_char,
    _properties_to_implementation_data: [usize; 9],
    instantiate: Option<Function<Instantiate>>,
    _connect_port: usize,
    activate: Option<Function<fn(Opaque)>>,
    run: Option<Function<Run>>,
    run_adding: Option<Function<Run>>,
}

fn descriptor(call: Call<fn(c_ulong) -> *const Descriptor>, _: (c_ulong,)) -> *const Descriptor {
    let descriptor = call.pass_on();
    // SAFETY: the plugin has just returned it.
    unsafe { adopt(descriptor, || API) };
    descriptor
}

/// `api` is a function so that the wrapper captures no data, and is shared when a plugin is reloaded.
///
/// # Safety
/// `descriptor` is null or valid.
pub(super) unsafe fn adopt(descriptor: *const Descriptor, api: impl Fn() -> Api + Sync + 'static) {
    if !descriptor.is_null() {
        // SAFETY: the caller's promise.
        unsafe {
            slot!(descriptor.instantiate).wrap(move |call, it| instantiate(api(), call, it));
            slot!(descriptor.activate).wrap(super::prepare);
            slot!(descriptor.run).wrap(run);
            slot!(descriptor.run_adding).wrap(run);
        }
    }
}

fn instantiate(
    api: Api,
    call: Call<Instantiate>,
    (plugin, rate): Arguments<Instantiate>,
) -> Opaque {
    let handle = scopes::preparing(|| call.pass_on());
    if !handle.is_null() && !plugin.is_null() {
        // SAFETY: the host passed the plugin's descriptor, whose label is a C string.
        let (label, run) = unsafe { (text((*plugin).label), (*plugin).run) };
        let code = run.map_or(call.function.address(), Function::code);
        api.instantiated(handle, label, code, rate as f64);
    }
    handle
}

#[inline(always)]
fn run(call: Call<Run>, (handle, frames): Arguments<Run>) {
    API.run(call, handle, frames.try_into().ok());
}
