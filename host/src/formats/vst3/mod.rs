//! VST3: a component that processes, and a controller that knows its parameters.

mod host;
mod parameters;
mod presets;
mod processor;
mod queues;

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use vst3::Steinberg::Vst::{
    BusDirections_, BusInfo, IAudioProcessor, IAudioProcessorTrait, IComponent, IComponentHandler,
    IComponentTrait, IConnectionPoint, IConnectionPointTrait, IEditController,
    IEditControllerTrait, MediaTypes_, ProcessModes_, ProcessSetup, SymbolicSampleSizes_,
};
use vst3::Steinberg::{
    FUnknown, IPluginBaseTrait, IPluginFactory, IPluginFactory3, IPluginFactory3Trait,
    IPluginFactoryTrait, PClassInfo, TUID, kResultOk,
};
use vst3::{ComPtr, ComWrapper, Interface};

use self::host::{Application, Stream, pointer};
use self::parameters::Parameters;
use self::processor::Running;
use super::Format;
use super::library::{Library, text_in};
use crate::journal::Listing;
use crate::plugin::{Description, Module, Plugin, Preset, Processor, Setup, Task};

pub const FORMAT: Format = Format { name: "VST3", symbols: &["GetPluginFactory"], open };

const AUDIO: i32 = MediaTypes_::kAudio as i32;
const EVENTS: i32 = MediaTypes_::kEvent as i32;
const DIRECTIONS: [i32; 2] = [BusDirections_::kInput as i32, BusDirections_::kOutput as i32];

/// The library of a bundle for this processor. A plain file stands for itself.
pub fn library_in(bundle: &Path) -> Result<PathBuf> {
    if !bundle.is_dir() {
        return Ok(bundle.into());
    }
    let folder = format!("Contents/{}-linux", std::env::consts::ARCH);
    let files = bundle.join(&folder).read_dir().into_iter().flatten().flatten();
    let libraries =
        files.map(|it| it.path()).filter(|it| it.extension().is_some_and(|it| it == "so"));
    // A bundle that was renamed keeps the old name inside.
    let library = libraries.min_by_key(|it| (it.file_stem() != bundle.file_stem(), it.clone()));
    library.with_context(|| format!("it has no library in {folder}"))
}

struct Bundle {
    path: PathBuf,
    factory: ComPtr<IPluginFactory>,
    application: ComWrapper<Application>,
}

fn open(path: &Path) -> Result<Box<dyn Module>> {
    let library = Library::load(&library_in(path)?)?;
    let application = ComWrapper::new(Application);
    // SAFETY: these are the types of the two functions. The factory comes with a reference for us.
    unsafe {
        let enter = library.symbol::<unsafe extern "C" fn(*mut c_void) -> bool>("ModuleEntry");
        let get =
            library.symbol::<unsafe extern "C" fn() -> *mut IPluginFactory>(FORMAT.symbols[0]);
        let get = get.context("it exports no `GetPluginFactory`")?;
        ensure!(enter.is_none_or(|enter| enter(library.into_handle())), "its `ModuleEntry` failed");
        let factory = ComPtr::from_raw(get()).context("it gave no plugin factory")?;
        if let Some(factory) = factory.cast::<IPluginFactory3>() {
            factory.setHostContext(Application::context(&application));
        }
        Ok(Box::new(Bundle { path: path.into(), factory, application }))
    }
}

impl Bundle {
    fn classes(&self) -> Vec<(TUID, Listing)> {
        // SAFETY: the indices are in range, and a `PClassInfo` is plain bytes.
        let classes = unsafe {
            (0..self.factory.countClasses()).filter_map(|index| {
                let mut info: PClassInfo = std::mem::zeroed();
                (self.factory.getClassInfo(index, &mut info) == kResultOk).then_some(info)
            })
        };
        let processors = classes.filter(|info| text_in(&info.category) == "Audio Module Class");
        Vec::from_iter(processors.map(|info| {
            let id = info.cid.iter().map(|byte| format!("{byte:02X}")).collect();
            (info.cid, Listing { id, name: text_in(&info.name) })
        }))
    }

    fn instantiate<I: Interface>(&self, class: &TUID) -> Option<ComPtr<I>> {
        let mut object = null_mut();
        // SAFETY: both ids are 16 bytes, and on success the object has that interface.
        unsafe {
            let result =
                self.factory.createInstance(class.as_ptr(), I::IID.as_ptr().cast(), &mut object);
            ComPtr::from_raw(object.cast()).filter(|_| result == kResultOk)
        }
    }

    /// The controller of a component that is not its own.
    fn separate_controller(
        &self,
        component: &ComPtr<IComponent>,
    ) -> Option<ComPtr<IEditController>> {
        let mut class: TUID = [0; _];
        // SAFETY: the component is initialized, and the application outlives the controller.
        unsafe {
            (component.getControllerClassId(&mut class) == kResultOk).then_some(())?;
            let controller = self.instantiate::<IEditController>(&class)?;
            let context = Application::context(&self.application);
            (controller.initialize(context) == kResultOk).then_some(controller)
        }
    }
}

impl Module for Bundle {
    fn plugins(&self) -> Vec<Listing> {
        self.classes().into_iter().map(|(_, listing)| listing).collect()
    }

    fn create(&self, id: &str) -> Result<Box<dyn Plugin>> {
        let class = self.classes().into_iter().find(|(_, listing)| listing.id == id);
        let (class, Listing { name, .. }) = class.context("it is gone")?;
        let component = self.instantiate::<IComponent>(&class).context("it made no component")?;
        let context: *mut FUnknown = Application::context(&self.application);
        // SAFETY: the application outlives the plugin.
        ensure!(unsafe { component.initialize(context) } == kResultOk, "its `initialize` failed");
        let processor = component.cast().context("its component is no audio processor")?;

        let separate = self.separate_controller(&component);
        let points = separate.as_ref().and_then(|it| Some([component.cast()?, it.cast()?]));
        let controller = separate.clone().or_else(|| component.cast());
        let plugin = Vst3 {
            name,
            class: id.into(),
            preset_files: presets::files(&self.path, id),
            parameters: Parameters::default(),
            state: Vec::new(),
            points,
            separate,
            controller,
            processor,
            component,
        };
        // SAFETY: both sides are initialized, and are disconnected before they are terminated.
        unsafe {
            if let Some([component, controller]) = &plugin.points {
                component.connect(controller.as_ptr());
                controller.connect(component.as_ptr());
            }
            if let Some(controller) = &plugin.controller {
                controller.setComponentHandler(pointer::<_, IComponentHandler>(&self.application));
            }
        }
        if let Some(state) = plugin.save().filter(|_| plugin.separate.is_some()) {
            plugin.tell_controller(&state);
        }
        Ok(Box::new(plugin))
    }
}

/// Its interfaces are released in this order.
struct Vst3 {
    name: String,
    class: String,
    /// These presets follow the programs.
    preset_files: Vec<PathBuf>,
    parameters: Parameters,
    state: Vec<u8>,
    points: Option<[ComPtr<IConnectionPoint>; 2]>,
    /// The controller, if it is an object of its own.
    separate: Option<ComPtr<IEditController>>,
    controller: Option<ComPtr<IEditController>>,
    processor: ComPtr<IAudioProcessor>,
    component: ComPtr<IComponent>,
}

impl Vst3 {
    fn save(&self) -> Option<Vec<u8>> {
        let stream = Stream::new(Vec::new());
        // SAFETY: the stream outlives the call.
        (unsafe { self.component.getState(pointer(&stream)) } == kResultOk).then(|| stream.take())
    }

    fn load(&self, state: &[u8]) -> bool {
        let stream = Stream::new(state.into());
        // SAFETY: the stream outlives the call.
        let result = unsafe { self.component.setState(pointer(&stream)) };
        self.tell_controller(state);
        result == kResultOk
    }

    fn tell_controller(&self, state: &[u8]) {
        if let Some(controller) = &self.controller {
            let stream = Stream::new(state.into());
            // SAFETY: the stream outlives the call.
            unsafe { controller.setComponentState(pointer(&stream)) };
        }
    }

    fn buses(&self, media: i32, direction: i32) -> std::ops::Range<i32> {
        // SAFETY: the component is initialized.
        0..unsafe { self.component.getBusCount(media, direction) }
    }

    /// Accepts the plugin's own layout and switches every bus on. Returns each bus's channel count.
    fn arrange_buses(&self) -> [Vec<usize>; 2] {
        // SAFETY: the plugin is inactive, the indices are in range, and a `BusInfo` is plain bytes.
        unsafe {
            let [mut inputs, mut outputs] = DIRECTIONS.map(|direction| {
                Vec::from_iter(self.buses(AUDIO, direction).map(|bus| {
                    let mut arrangement = 0;
                    self.processor.getBusArrangement(direction, bus, &mut arrangement);
                    arrangement
                }))
            });
            let counts = [inputs.len() as i32, outputs.len() as i32];
            self.processor.setBusArrangements(
                inputs.as_mut_ptr(),
                counts[0],
                outputs.as_mut_ptr(),
                counts[1],
            );
            for (media, direction) in
                [AUDIO, EVENTS].into_iter().flat_map(|it| DIRECTIONS.map(|way| (it, way)))
            {
                for bus in self.buses(media, direction) {
                    self.component.activateBus(media, direction, bus, 1);
                }
            }
            DIRECTIONS.map(|direction| {
                Vec::from_iter(self.buses(AUDIO, direction).map(|bus| {
                    let mut info: BusInfo = std::mem::zeroed();
                    self.component.getBusInfo(AUDIO, direction, bus, &mut info);
                    info.channelCount.max(0) as usize
                }))
            })
        }
    }
}

impl Plugin for Vst3 {
    fn describe(&mut self) -> Description {
        let takes_midi = !self.buses(EVENTS, DIRECTIONS[0]).is_empty();
        let mut description = Description {
            name: self.name.clone(),
            takes_midi,
            has_state: self.save().is_some(),
            follows_transport: true,
            ..Description::default()
        };
        if let Some(controller) = &self.controller {
            self.parameters = Parameters::read(controller, &mut description);
        }
        description.presets.extend(self.preset_files.iter().map(|file| Preset {
            name: file.file_stem().unwrap_or_default().to_string_lossy().into(),
            values: Vec::new(),
        }));
        if takes_midi && self.parameters.controllers.is_empty() {
            description
                .gaps
                .push("controllers and pitch bend (it maps none to a parameter)".into());
        }
        description
    }

    fn show(&mut self, parameter: usize, value: f64) -> Option<String> {
        parameters::show(self.controller.as_ref()?, self.parameters.ids[parameter], value)
    }

    fn activate(&mut self, setup: Setup) -> Result<Box<dyn Processor>> {
        let channels = self.arrange_buses();
        let mut wanted = ProcessSetup {
            processMode: ProcessModes_::kRealtime as i32,
            symbolicSampleSize: SymbolicSampleSizes_::kSample32 as i32,
            maxSamplesPerBlock: setup.max_frames as i32,
            sampleRate: setup.sample_rate,
        };
        // SAFETY: the plugin is initialized and inactive.
        unsafe {
            let result = self.processor.setupProcessing(&mut wanted);
            ensure!(result == kResultOk, "its `setupProcessing` failed");
            ensure!(self.component.setActive(1) == kResultOk, "its `setActive` failed");
        }
        Ok(Box::new(Running::new(
            self.processor.as_ptr(),
            setup,
            channels,
            self.parameters.clone(),
        )))
    }

    fn deactivate(&mut self) {
        // SAFETY: processing has stopped.
        unsafe { self.component.setActive(0) };
    }

    fn perform(&mut self, task: Task) -> bool {
        match task {
            Task::SaveState => {
                let state = self.save();
                let saved = state.is_some();
                self.state = state.unwrap_or_default();
                saved
            }
            Task::LoadState => self.load(&self.state),
            Task::LoadPreset(index) => match index.checked_sub(self.parameters.programs.len()) {
                Some(file) => std::fs::read(&self.preset_files[file]).is_ok_and(|preset| {
                    presets::component_state(&preset, &self.class).is_some_and(|it| self.load(it))
                }),
                // The processor gets the same change in its next block.
                None => self.controller.as_ref().is_some_and(|controller| {
                    let (id, value) = self.parameters.programs[index];
                    // SAFETY: the parameter exists.
                    unsafe { controller.setParamNormalized(id, value) };
                    true
                }),
            },
            Task::Reset => true,
        }
    }
}

impl Drop for Vst3 {
    fn drop(&mut self) {
        // SAFETY: this undoes `create`, on an inactive plugin.
        unsafe {
            if let Some([component, controller]) = self.points.take() {
                component.disconnect(controller.as_ptr());
                controller.disconnect(component.as_ptr());
            }
            if let Some(controller) = &self.controller {
                controller.setComponentHandler(null_mut());
            }
            if let Some(controller) = &self.separate {
                controller.terminate();
            }
            self.component.terminate();
        }
    }
}
