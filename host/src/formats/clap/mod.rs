//! CLAP, through `clack-host`.

mod host;
mod presets;
mod processor;

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use clack_extensions::audio_ports::{AudioPortInfoBuffer, PluginAudioPorts};
use clack_extensions::note_ports::{NoteDialects, NotePortInfoBuffer, PluginNotePorts};
use clack_extensions::params::{ParamInfo, ParamInfoBuffer, ParamInfoFlags, PluginParams};
use clack_extensions::preset_discovery::PluginPresetLoad;
use clack_extensions::state::PluginState;
use clack_extensions::timer::PluginTimer;
use clack_host::entry::EntryDescriptor;
use clack_host::prelude::*;

use self::host::{Host, MainThread, Shared};
use self::presets::Found;
use self::processor::Running;
use super::Format;
use super::library::Library;
use crate::journal::Listing;
use crate::plugin::{
    Description, Module, Parameter, Plugin, Preset, Processor, Role, Scale, Setup, Task,
};

pub const FORMAT: Format = Format { name: "CLAP", symbols: &["clap_entry"], open };

struct File(PluginEntry);

fn open(path: &Path) -> Result<Box<dyn Module>> {
    let library = Library::load(path)?;
    // SAFETY: the symbol is an entry, in a library that stays loaded.
    unsafe {
        let entry = library.symbol::<&'static EntryDescriptor>(FORMAT.symbols[0]);
        let entry = entry.context("it exports no `clap_entry`")?;
        let path = CString::new(path.as_os_str().as_bytes())?;
        Ok(Box::new(File(PluginEntry::load_from_raw(entry, &path)?)))
    }
}

fn text(text: Option<&CStr>) -> String {
    text.unwrap_or_default().to_string_lossy().into()
}

impl Module for File {
    fn plugins(&self) -> Vec<Listing> {
        let descriptors = self.0.get_plugin_factory().into_iter();
        let descriptors = descriptors.flat_map(|factory| factory.plugin_descriptors());
        descriptors.map(|it| Listing { id: text(it.id()), name: text(it.name()) }).collect()
    }

    fn create(&self, id: &str) -> Result<Box<dyn Plugin>> {
        let (id, info) = (CString::new(id)?, host::info());
        let instance = PluginInstance::new(
            |()| Shared::new(),
            |shared| MainThread::new(shared),
            &self.0,
            &id,
            &info,
        )?;
        let loads = instance.plugin_shared_handle().get_extension::<PluginPresetLoad>().is_some();
        let presets = if loads { presets::discover(&self.0, &id, &info) } else { Vec::new() };
        Ok(Box::new(Clap { instance, ids: Vec::new(), presets, state: Vec::new() }))
    }
}

struct Clap {
    instance: PluginInstance<Host>,
    /// Of each parameter in the description.
    ids: Vec<ClapId>,
    presets: Vec<Found>,
    state: Vec<u8>,
}

fn parameter(info: &ParamInfo<'_>) -> Parameter {
    let has = |flag| info.flags.contains(flag);
    let scale = if has(ParamInfoFlags::IS_STEPPED) { Scale::Integer } else { Scale::Linear };
    let name = String::from_utf8_lossy(info.name).into();
    let parameter =
        Parameter::new(name, [info.min_value, info.max_value], info.default_value, scale);
    let role =
        if has(ParamInfoFlags::IS_BYPASS) { Role::Bypass(parameter.max) } else { Role::Control };
    Parameter { role, ..parameter }
}

impl Clap {
    /// What the first note port takes, which is nothing if there is no port.
    fn dialects(&mut self) -> NoteDialects {
        let (plugin, mut buffer) = (self.instance.plugin_handle(), NotePortInfoBuffer::new());
        let ports = plugin.get_extension::<PluginNotePorts>();
        let port = ports.filter(|it| it.count(&plugin, true) > 0);
        let port = port.and_then(|it| it.get(&plugin, 0, true, &mut buffer));
        port.map_or(NoteDialects::empty(), |it| it.supported_dialects)
    }

    /// How many channels each port has.
    fn channels(&mut self, is_input: bool) -> Vec<u32> {
        let (plugin, mut buffer) = (self.instance.plugin_handle(), AudioPortInfoBuffer::new());
        let Some(ports) = plugin.get_extension::<PluginAudioPorts>() else { return Vec::new() };
        Vec::from_iter((0..ports.count(&plugin, is_input)).map(|index| {
            ports.get(&plugin, index, is_input, &mut buffer).map_or(0, |port| port.channel_count)
        }))
    }
}

impl Plugin for Clap {
    fn describe(&mut self) -> Description {
        let dialects = self.dialects();
        let takes_any_midi = dialects.intersects(processor::MIDI_DIALECTS);
        let takes_midi = takes_any_midi || dialects.contains(NoteDialects::CLAP);
        let (plugin, mut buffer) = (self.instance.plugin_handle(), ParamInfoBuffer::new());
        let mut parameters = Vec::new();
        if let Some(params) = plugin.get_extension::<PluginParams>() {
            for index in 0..params.count(&plugin) {
                let info = params.get_info(&plugin, index, &mut buffer);
                if let Some(info) =
                    info.filter(|it| !it.flags.contains(ParamInfoFlags::IS_READONLY))
                {
                    self.ids.push(info.id);
                    parameters.push(parameter(&info));
                }
            }
        }
        let presets =
            self.presets.iter().map(|it| Preset { name: it.name.clone(), values: Vec::new() });
        let gap = "controllers and program changes (its note port takes no MIDI)";
        Description {
            name: text(plugin.descriptor().and_then(|it| it.name())),
            parameters,
            presets: presets.collect(),
            takes_midi,
            has_state: plugin.get_extension::<PluginState>().is_some(),
            follows_transport: true,
            gaps: Vec::from_iter((takes_midi && !takes_any_midi).then(|| gap.into())),
            ..Description::default()
        }
    }

    fn show(&mut self, parameter: usize, value: f64) -> Option<String> {
        let (plugin, mut buffer) = (self.instance.plugin_handle(), [0; 256]);
        let params = plugin.get_extension::<PluginParams>()?;
        let text = params.value_to_text(&plugin, self.ids[parameter], value, &mut buffer).ok()?;
        Some(String::from_utf8_lossy(text).into())
    }

    fn activate(&mut self, setup: Setup) -> Result<Box<dyn Processor>> {
        let (channels, dialects) = ([self.channels(true), self.channels(false)], self.dialects());
        let configuration = PluginAudioConfiguration {
            sample_rate: setup.sample_rate,
            min_frames_count: setup.min_frames,
            max_frames_count: setup.max_frames,
        };
        let processor = self.instance.activate(|_, _| (), configuration)?;
        Ok(Box::new(Running::new(processor.into(), setup, channels, dialects, self.ids.clone())))
    }

    fn deactivate(&mut self) {
        // This fails only while the processor exists.
        let _ = self.instance.try_deactivate();
    }

    fn perform(&mut self, task: Task) -> bool {
        let plugin = self.instance.plugin_handle();
        let state = plugin.get_extension::<PluginState>();
        match task {
            Task::SaveState => state.is_some_and(|it| it.save(&plugin, &mut self.state).is_ok()),
            Task::LoadState => state.is_some_and(|it| it.load(&plugin, &mut &*self.state).is_ok()),
            Task::LoadPreset(index) => {
                plugin.get_extension::<PluginPresetLoad>().is_some_and(|it| {
                    let preset = &self.presets[index];
                    it.load_from_location(&plugin, preset.location(), preset.key.as_deref()).is_ok()
                })
            }
            Task::Reset => true,
        }
    }

    fn serve(&mut self) {
        let (callback, tick) = self.instance.access_shared_handler(Shared::take_requests);
        if callback {
            self.instance.call_on_main_thread_callback();
        }
        let timer = self.instance.plugin_shared_handle().get_extension::<PluginTimer>();
        if let Some(timer) = timer.filter(|_| tick) {
            // One timer may cancel another.
            for id in self.instance.access_handler(|main| main.timers()) {
                if self.instance.access_handler(|main| main.timers()).contains(&id) {
                    timer.on_timer(&self.instance.plugin_handle(), id);
                }
            }
        }
    }
}
