//! LV2: a bundle's Turtle describes the plugin, and its library runs it.

mod bundle;
mod features;
mod graph;
mod parameter;
mod processor;
mod sequence;
mod state;
mod uris;
mod worker;

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lv2_sys::{
    LV2_Descriptor, LV2_Feature, LV2_Handle, LV2_Lib_Descriptor, LV2_State_Interface,
    LV2_Worker_Interface,
};

use self::bundle::Facts;
pub use self::bundle::MANIFEST;
use self::features::Features;
use self::graph::Graph;
use self::processor::{Ports, Running};
use self::state::State;
use self::worker::{Probe, Queue};
use super::Format;
use super::library::{Library, text};
use crate::journal::Listing;
use crate::plugin::{Description, Module, Plugin, Processor, Setup, Task};

pub const FORMAT: Format =
    Format { name: "LV2", symbols: &["lv2_descriptor", "lv2_lib_descriptor"], open };

/// The URIs of the plugins in a bundle, whose path must be absolute. This runs none of their code.
pub fn plugins_in(bundle: &Path) -> Result<Vec<String>> {
    let mut graph = Graph::default();
    graph.read(&bundle.join(MANIFEST))?;
    Ok(graph.instances(uris::lv2::PLUGIN))
}

pub fn has_plugin(bundle: &Path, uri: &str) -> bool {
    let text = std::fs::read(bundle.join(MANIFEST)).unwrap_or_default();
    String::from_utf8_lossy(&text).contains(bundle::last_word(uri))
        && plugins_in(bundle).is_ok_and(|plugins| plugins.iter().any(|it| it == uri))
}

struct Bundle {
    path: PathBuf,
    plugins: Vec<String>,
}

fn open(path: &Path) -> Result<Box<dyn Module>> {
    let path = path.canonicalize()?;
    Ok(Box::new(Bundle { plugins: plugins_in(&path)?, path }))
}

impl Module for Bundle {
    fn plugins(&self) -> Vec<Listing> {
        self.plugins.iter().map(|uri| Listing { id: uri.clone(), name: uri.clone() }).collect()
    }

    fn create(&self, uri: &str) -> Result<Box<dyn Plugin>> {
        let facts = Facts::read(&self.path, uri)?;
        let folder = CString::new(self.path.join("").into_os_string().into_vec())?;
        let descriptor = descriptor(&Library::load(&facts.binary)?, &folder, uri);
        let descriptor =
            descriptor.with_context(|| format!("{} lacks this plugin", facts.binary.display()))?;
        // SAFETY: these are the types of the two extensions' data.
        let (worker, state) = unsafe {
            (
                extension(descriptor, uris::worker::INTERFACE),
                extension(descriptor, uris::state::INTERFACE),
            )
        };
        Ok(Box::new(Lv2 {
            facts,
            folder,
            descriptor,
            worker,
            state,
            saved: State::default(),
            instance: None,
        }))
    }
}

fn descriptor(library: &Library, folder: &CString, uri: &str) -> Option<&'static LV2_Descriptor> {
    type Plain = unsafe extern "C" fn(u32) -> *const LV2_Descriptor;
    type Opener =
        unsafe extern "C" fn(*const c_char, *const *const LV2_Feature) -> *const LV2_Lib_Descriptor;
    // SAFETY: these are the types of the two functions, which give null after the last plugin.
    unsafe {
        let get: Box<dyn Fn(u32) -> _> = match library.symbol::<Plain>(FORMAT.symbols[0]) {
            Some(get) => Box::new(move |index| get(index)),
            None => {
                let open = library.symbol::<Opener>(FORMAT.symbols[1])?;
                let opened = open(folder.as_ptr(), [std::ptr::null()].as_ptr()).as_ref()?;
                let get = opened.get_plugin?;
                Box::new(move |index| get(opened.handle, index))
            }
        };
        (0..).map_while(|index| get(index).as_ref()).find(|it| text(it.URI) == uri)
    }
}

/// # Safety
/// `T` is the type of the extension's data.
unsafe fn extension<T>(descriptor: &LV2_Descriptor, uri: &str) -> Option<&'static T> {
    // SAFETY: the caller's promise. The data lasts as long as the library.
    unsafe { descriptor.extension_data?(features::unmap(features::map(uri))).cast::<T>().as_ref() }
}

struct Lv2 {
    facts: Facts,
    folder: CString,
    descriptor: &'static LV2_Descriptor,
    worker: Option<&'static LV2_Worker_Interface>,
    state: Option<&'static LV2_State_Interface>,
    saved: State,
    /// A sample rate is for life, so each activation has an instance of its own.
    instance: Option<Instance>,
}

struct Instance {
    handle: LV2_Handle,
    features: Features,
    /// A leaked box, which the processor borrows.
    ports: *mut Ports,
    requests: Queue,
    responses: Probe,
}

impl Lv2 {
    fn call(&self, function: Option<unsafe extern "C" fn(LV2_Handle)>) {
        if let (Some(function), Some(instance)) = (function, &self.instance) {
            // SAFETY: the instance exists, and `run` is not running.
            unsafe { function(instance.handle) };
        }
    }
}

impl Plugin for Lv2 {
    fn describe(&mut self) -> Description {
        Description { has_state: self.state.is_some(), ..self.facts.description.clone() }
    }

    fn show(&mut self, parameter: usize, value: f64) -> Option<String> {
        Some(self.facts.labels[parameter].iter().find(|it| it.0 == value)?.1.clone())
    }

    fn activate(&mut self, setup: Setup) -> Result<Box<dyn Processor>> {
        let LV2_Descriptor {
            instantiate: Some(instantiate),
            connect_port: Some(connect),
            run: Some(run),
            ..
        } = *self.descriptor
        else {
            anyhow::bail!("its descriptor lacks a function");
        };
        let (requests, responses) = (Queue::new(), Queue::new());
        let features = Features::new(&self.facts, setup, requests.schedule());
        let ports = Ports::new(&self.facts, setup);
        // SAFETY: the features and the ports' memory outlive the instance.
        let handle = unsafe {
            let handle = instantiate(
                self.descriptor,
                setup.sample_rate,
                self.folder.as_ptr(),
                features.list(),
            );
            ensure!(!handle.is_null(), "its `instantiate` failed");
            for (index, &address) in (0..).zip(&ports.addresses) {
                connect(handle, index, address);
            }
            if let Some(state) = self.state.filter(|_| !self.facts.default_state.is_empty()) {
                self.facts.default_state.restore(state, handle, features.list());
            }
            handle
        };
        let (ports, probe) = (Box::into_raw(Box::new(ports)), requests.probe());
        self.instance =
            Some(Instance { handle, features, ports, requests, responses: responses.probe() });
        self.call(self.descriptor.activate);
        Ok(Box::new(Running {
            run,
            handle,
            ports,
            worker: self.worker,
            requests: probe,
            responses,
        }))
    }

    fn deactivate(&mut self) {
        self.call(self.descriptor.deactivate);
        self.call(self.descriptor.cleanup);
        if let Some(instance) = self.instance.take() {
            // SAFETY: the processor and the plugin's instance are both gone.
            drop(unsafe { Box::from_raw(instance.ports) });
        }
    }

    fn perform(&mut self, task: Task) -> bool {
        let state = match task {
            Task::Reset => {
                self.call(self.descriptor.deactivate);
                self.call(self.descriptor.activate);
                return true;
            }
            Task::LoadPreset(index) if self.facts.preset_states[index].is_empty() => return true,
            Task::LoadPreset(index) => &mut self.facts.preset_states[index],
            Task::SaveState | Task::LoadState => &mut self.saved,
        };
        let (Some(interface), Some(Instance { handle, features, .. })) =
            (self.state, &self.instance)
        else {
            return false;
        };
        // SAFETY: both are this plugin's, and it runs during no task but a save.
        unsafe {
            match task {
                Task::SaveState => state.save(interface, *handle, features.list()),
                // A plugin with nothing to save, such as an empty sampler, finds nothing to load.
                _ => state.restore(interface, *handle, features.list()) || state.is_empty(),
            }
        }
    }

    fn can_process_during(&self, task: Task) -> bool {
        task == Task::SaveState
    }

    fn serve(&mut self) {
        if let (Some(worker), Some(instance)) = (self.worker, &mut self.instance) {
            // SAFETY: both are this plugin's.
            unsafe { instance.requests.work(worker, instance.handle, instance.responses) };
        }
    }
}
