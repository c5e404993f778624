//! LV2: `run` of each descriptor, the worker extension's `work_response` and `end_run`, and
//! `connect_port` if its caller is real-time.

use std::ffi::{c_char, c_void};

use lv2_sys::{
    LV2_Descriptor, LV2_Feature, LV2_Lib_Descriptor, LV2_WORKER__interface, LV2_Worker_Interface,
};

use super::Opaque;
use super::instance::Api;
use crate::checks::scopes;
use crate::detect::pointer::{Arguments, Call, Function, slot};
use crate::detect::redirect::EntryPoint;
use crate::sys::text;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("lv2_descriptor" => descriptor),
    entry_point!("lv2_lib_descriptor" => library_descriptor),
];

const API: Api = Api { name: "LV2", shares_handles: true, tracks_playing: false };

type Features = *const *const LV2_Feature;
type GetLibrary = fn(*const c_char, Features) -> *const LV2_Lib_Descriptor;
type Instantiate = fn(*const LV2_Descriptor, f64, *const c_char, Features) -> Opaque;
type ExtensionData = fn(*const c_char) -> *const c_void;

fn descriptor(call: Call<fn(u32) -> *const LV2_Descriptor>, _: (u32,)) -> *const LV2_Descriptor {
    // SAFETY: the plugin has just returned the descriptor.
    unsafe { adopt(call.pass_on()) }
}

fn library_descriptor(
    call: Call<GetLibrary>,
    _: Arguments<GetLibrary>,
) -> *const LV2_Lib_Descriptor {
    let library = call.pass_on();
    if !library.is_null() {
        // SAFETY: the plugin has just returned it, and `get_plugin` returns descriptors.
        unsafe { slot!(library.get_plugin).wrap(|call, _| adopt(call.pass_on())) };
    }
    library
}

/// # Safety
/// `descriptor` is null or valid.
unsafe fn adopt(descriptor: *const LV2_Descriptor) -> *const LV2_Descriptor {
    if !descriptor.is_null() {
        // SAFETY: the caller's promise.
        unsafe {
            slot!(descriptor.instantiate).wrap(instantiate);
            slot!(descriptor.activate).wrap(super::prepare);
            slot!(descriptor.run)
                .wrap(|call, (handle, frames)| API.run(call, handle, Some(frames)));
            slot!(descriptor.connect_port)
                .wrap(|call, (handle, ..)| API.run_beside(call, handle, "connect_port"));
            slot!(descriptor.extension_data).wrap(extension_data);
        }
    }
    descriptor
}

fn instantiate(call: Call<Instantiate>, (plugin, rate, ..): Arguments<Instantiate>) -> Opaque {
    let handle = scopes::preparing(|| call.pass_on());
    if !handle.is_null() && !plugin.is_null() {
        // SAFETY: the host passed the plugin's descriptor, whose URI is a C string.
        let (uri, run) = unsafe { (text((*plugin).URI), slot!(plugin.run).get()) };
        API.instantiated(handle, uri, run.map_or(call.function.address(), Function::code), rate);
    }
    handle
}

fn extension_data(call: Call<ExtensionData>, (uri,): Arguments<ExtensionData>) -> *const c_void {
    let worker = call.pass_on().cast::<LV2_Worker_Interface>();
    // SAFETY: the host passed a C string.
    let is_worker = LV2_WORKER__interface.strip_suffix(b"\0") == Some(unsafe { text(uri) });
    if is_worker && !worker.is_null() {
        // SAFETY: that is the type of this extension's data.
        unsafe {
            // A host that renders offline may do the work at once, inside the `run` that asks.
            slot!(worker.work).wrap(|call, _| scopes::offline(|| call.pass_on()));
            slot!(worker.work_response).wrap(|call, (handle, ..)| API.run(call, handle, None));
            slot!(worker.end_run).wrap(|call, (handle,)| API.run(call, handle, None));
        }
    }
    worker.cast()
}
