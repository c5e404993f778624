//! LV2: `run` of each descriptor, the worker extension's `work_response` and `end_run`, and
//! `connect_port` if its caller is real-time.

use std::ffi::{c_char, c_void};

use lv2_sys::{
    LV2_Descriptor, LV2_Feature, LV2_Lib_Descriptor, LV2_WORKER__interface, LV2_Worker_Interface,
};

use super::function::{Function, Slot, entry_point};
use super::instance::Api;
use super::{Opaque, text};
use crate::checks::scopes;
use crate::detect::redirect::EntryPoint;
use crate::loader::Loaded;

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("lv2_descriptor", descriptors),
    entry_point!("lv2_lib_descriptor", library_descriptor),
];

const API: Api = Api { name: "LV2", shares_handles: true, tracks_playing: false };

type Features = *const *const LV2_Feature;
type Descriptors = Function<fn(u32) -> *const LV2_Descriptor>;
type LibraryDescriptor = Function<fn(*const c_char, Features) -> *const LV2_Lib_Descriptor>;
type Instantiate = Function<fn(*const LV2_Descriptor, f64, *const c_char, Features) -> Opaque>;
type ExtensionData = Function<fn(*const c_char) -> *const c_void>;

fn descriptors(_: &Loaded<'_>, original: Descriptors) -> Descriptors {
    // SAFETY: the plugin has just returned the descriptor.
    original.wrap(|original, index| unsafe { adopt(original.call(index)) })
}

fn library_descriptor(_: &Loaded<'_>, original: LibraryDescriptor) -> LibraryDescriptor {
    original.wrap(|original, bundle, features| {
        let library = original.call(bundle, features);
        if !library.is_null() {
            // SAFETY: the plugin has just returned it, and `get_plugin` returns descriptors.
            unsafe {
                Slot::at(&raw const (*library).get_plugin)
                    .wrap(|original, handle, index| adopt(original.call(handle, index)));
            }
        }
        library
    })
}

/// # Safety
/// `descriptor` is null or valid.
unsafe fn adopt(descriptor: *const LV2_Descriptor) -> *const LV2_Descriptor {
    if !descriptor.is_null() {
        // SAFETY: the caller's promise.
        unsafe {
            Slot::at(&raw const (*descriptor).instantiate).wrap(instantiate);
            Slot::at(&raw const (*descriptor).activate)
                .wrap(|original, handle| scopes::preparing(|| original.call(handle)));
            Slot::at(&raw const (*descriptor).run).wrap(|original, handle, frames| {
                API.run(handle, original.address(), Some(frames), || original.call(handle, frames));
            });
            Slot::at(&raw const (*descriptor).connect_port).wrap(|original, handle, port, data| {
                let call = || original.call(handle, port, data);
                API.run_beside(handle, "connect_port", original.address(), call);
            });
            Slot::at(&raw const (*descriptor).extension_data).wrap(extension_data);
        }
    }
    descriptor
}

fn instantiate(
    original: Instantiate,
    descriptor: *const LV2_Descriptor,
    sample_rate: f64,
    bundle: *const c_char,
    features: Features,
) -> Opaque {
    let handle = scopes::preparing(|| original.call(descriptor, sample_rate, bundle, features));
    if !handle.is_null() && !descriptor.is_null() {
        // SAFETY: the host passed the plugin's descriptor, whose URI is a C string.
        let (uri, run) =
            unsafe { (text((*descriptor).URI), Slot::at(&raw const (*descriptor).run).get()) };
        API.instantiated(handle, uri, run.map_or(original.address(), Function::code), sample_rate);
    }
    handle
}

fn extension_data(original: ExtensionData, uri: *const c_char) -> *const c_void {
    let data = original.call(uri);
    // SAFETY: the host passed a C string.
    let is_worker = LV2_WORKER__interface.strip_suffix(b"\0") == Some(unsafe { text(uri) });
    if is_worker && !data.is_null() {
        let worker = data.cast::<LV2_Worker_Interface>();
        // SAFETY: that is the type of this extension's data.
        unsafe {
            // A host that renders offline may do the work at once, inside the `run` that asks.
            Slot::at(&raw const (*worker).work).wrap(
                |original, handle, respond, to, size, data| {
                    scopes::offline(|| original.call(handle, respond, to, size, data))
                },
            );
            Slot::at(&raw const (*worker).work_response).wrap(|original, handle, size, body| {
                API.run(handle, original.address(), None, || original.call(handle, size, body))
            });
            Slot::at(&raw const (*worker).end_run).wrap(|original, handle| {
                API.run(handle, original.address(), None, || original.call(handle))
            });
        }
    }
    data
}
