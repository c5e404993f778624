//! VST3: `IAudioProcessor::process`, and `setProcessing` if its caller is real-time, unless the
//! plugin renders offline.
//!
//! We follow the host from the factory to that interface, and never ask for one ourselves: some
//! plugins create and destroy objects as interfaces are asked for and released.

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use vst3::Steinberg::Vst::{
    IAudioProcessor, IAudioProcessor_iid, IComponent, IComponent_iid, IEditController_iid,
    ProcessModes_,
};
use vst3::Steinberg::{
    FUnknown, FUnknown_iid, IPluginBase_iid, IPluginFactory, IPluginFactory_iid,
    IPluginFactory2_iid, IPluginFactory3_iid, PClassInfo, TUID, kResultOk, tresult,
};

use super::Opaque;
use super::instance::{Api, Instance};
use super::registry::Registry;
use crate::checks::callback::Detected;
use crate::checks::{privately, scopes};
use crate::detect::pointer::{Arguments, Call, slot};
use crate::detect::redirect::EntryPoint;
use crate::loader::Loaded;
use crate::sys::sync::{Lock, Torn};

pub const ENTRY_POINTS: &[EntryPoint] = &[
    entry_point!("GetPluginFactory" => get_factory),
    EntryPoint { symbol: "PyInit_pedalboard_native", wrap: distrust_modes },
];

const API: Api = Api { name: "VST3", shares_handles: false, tracks_playing: false };

const FACTORIES: [TUID; 3] = [IPluginFactory_iid, IPluginFactory2_iid, IPluginFactory3_iid];
/// The interfaces by way of which a host gets to the processor.
const ROUTE: [TUID; 5] =
    [FUnknown_iid, IPluginBase_iid, IComponent_iid, IEditController_iid, IAudioProcessor_iid];

type Query = fn(*mut FUnknown, *const TUID, *mut Opaque) -> tresult;
type Create = fn(*mut IPluginFactory, *const c_char, *const c_char, *mut Opaque) -> tresult;

/// A class's name, as `PClassInfo` holds it.
type Name = [u8; 64];

/// The class of each interface pointer on the route. One vtable may serve many classes.
static NAMES: Registry<Lock<Name>> = Registry::new();

/// Set for a host whose process mode tells nothing: pedalboard always says offline, even when it
/// plays live, and offers no way to change that.
static MODES_DISTRUSTED: AtomicBool = AtomicBool::new(false);

fn distrust_modes(_: &Loaded<'_>, address: usize) -> usize {
    MODES_DISTRUSTED.store(true, Relaxed);
    address
}

fn is_offline(mode: i32) -> bool {
    mode == ProcessModes_::kOffline as i32 && !MODES_DISTRUSTED.load(Relaxed)
}

fn get_factory(call: Call<fn() -> *mut IPluginFactory>, (): ()) -> *mut IPluginFactory {
    let factory = call.pass_on();
    // SAFETY: the plugin has just returned it.
    unsafe { adopt(factory.cast(), &IPluginFactory_iid, || [0; _]) };
    factory
}

fn create(call: Call<Create>, (factory, class, iid, object): Arguments<Create>) -> tresult {
    let result = scopes::preparing(|| call.pass_on());
    if result == kResultOk {
        // SAFETY: success shows that both ids are valid, and that `object` is of that interface.
        unsafe { adopt(*object, &*iid.cast(), || class_name(factory, &*class.cast())) };
    }
    result
}

fn query(call: Call<Query>, (this, iid, object): Arguments<Query>) -> tresult {
    let result = call.pass_on();
    if result == kResultOk {
        let read = |name: &Lock<Name>| privately(|it| *name.lock(it).unwrap_or_else(Torn::keep));
        let name = || NAMES.get((this as usize, 0)).map_or([0; _], read);
        // SAFETY: success shows that the id is valid, and that `object` is of that interface.
        unsafe { adopt(*object, &*iid, name) };
    }
    result
}

/// # Safety
/// `factory` is valid.
unsafe fn class_name(factory: *mut IPluginFactory, class: &TUID) -> Name {
    // SAFETY: the caller's promise. A `PClassInfo` is plain bytes, and indices stay in range.
    let info = scopes::unchecked(|| unsafe {
        let methods = (*factory).vtbl;
        let count = slot!(methods.countClasses).get()?.call((factory,));
        let describe = slot!(methods.getClassInfo).get()?;
        (0..count).find_map(|index| {
            let mut info: PClassInfo = std::mem::zeroed();
            (describe.call((factory, index, &raw mut info)) == kResultOk && info.cid == *class)
                .then_some(info)
        })
    });
    info.map_or([0; _], |info| info.name.map(|byte| byte.to_ne_bytes()[0]))
}

/// # Safety
/// `object` is null, or a valid pointer to the interface `iid`.
unsafe fn adopt(object: Opaque, iid: &TUID, name: impl FnOnce() -> Name) {
    let is_factory = FACTORIES.contains(iid);
    if object.is_null() || !(is_factory || ROUTE.contains(iid)) {
        return;
    }
    let name = name();
    let key = (object as usize, 0);
    let kept = NAMES.get(key).unwrap_or_else(|| NAMES.insert(key, Lock::new(name)));
    privately(|private| *kept.lock(private).unwrap_or_else(Torn::keep) = name);
    // SAFETY: the caller's promise. Every interface begins with `FUnknown`.
    unsafe {
        let methods = (*object.cast::<FUnknown>()).vtbl;
        slot!(methods.queryInterface).wrap(query);
        if is_factory {
            let methods = (*object.cast::<IPluginFactory>()).vtbl;
            slot!(methods.createInstance).wrap(create);
        } else if *iid == IComponent_iid {
            let methods = (*object.cast::<IComponent>()).vtbl;
            slot!(methods.setActive).wrap(super::prepare);
        } else if *iid == IAudioProcessor_iid {
            adopt_processor(object.cast(), name.split(|&byte| byte == 0).next().unwrap_or(&[]));
        }
    }
}

/// # Safety
/// `processor` is valid.
unsafe fn adopt_processor(processor: *mut IAudioProcessor, name: &[u8]) {
    // SAFETY: the caller's promise. The host passes null or valid data to these methods.
    unsafe {
        let methods = (*processor).vtbl;
        let process = slot!(methods.process);
        if let Some(process) = process.get() {
            Instance::of(processor).context.set(Detected::new(API.name, name, process.code()));
        }
        process.wrap(|call, (this, data)| match data.as_ref() {
            Some(data) if is_offline(data.processMode) => super::offline(|| call.pass_on()),
            data => API.run(call, this, data.and_then(|it| it.numSamples.try_into().ok())),
        });
        slot!(methods.setProcessing)
            .wrap(|call, (this, _)| API.run_beside(call, this, "setProcessing"));
        slot!(methods.setupProcessing).wrap(|call, (this, setup)| {
            if let Some(setup) = setup.as_ref() {
                Instance::of(this).set_sample_rate(setup.sampleRate);
                Instance::of(this).set_offline(is_offline(setup.processMode));
            }
            scopes::preparing(|| call.pass_on())
        });
    }
}
