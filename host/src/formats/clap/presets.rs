//! Finds a CLAP plugin's presets through its preset-discovery factory.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use clack_extensions::preset_discovery::prelude::*;
use clack_host::prelude::*;
use walkdir::WalkDir;

pub struct Found {
    pub name: String,
    /// None if the preset is inside the plugin.
    file: Option<CString>,
    pub key: Option<CString>,
    /// The ids of the plugins that it is for.
    plugins: Vec<CString>,
}

impl Found {
    pub fn location(&self) -> Location<'_> {
        location(&self.file)
    }
}

fn location(file: &Option<CString>) -> Location<'_> {
    file.as_deref().map_or(Location::Plugin, |path| Location::File { path })
}

fn path(text: &CStr) -> &Path {
    OsStr::from_bytes(text.to_bytes()).as_ref()
}

pub fn discover(entry: &PluginEntry, id: &CStr, info: &HostInfo) -> Vec<Found> {
    let Some(factory) = entry.get_factory::<PresetDiscoveryFactory<'_>>() else {
        return Vec::new();
    };
    let mut receiver = Receiver::default();
    for provider in factory.provider_descriptors().filter_map(|it| it.id()) {
        if let Ok(mut provider) = Provider::instantiate(Indexer::default(), entry, provider, info) {
            for file in provider.indexer().files() {
                receiver.file = file.clone();
                provider.get_metadata(location(&file), &mut receiver);
            }
        }
    }
    receiver.found.retain(|it| it.plugins.is_empty() || it.plugins.iter().any(|it| **it == *id));
    receiver.found
}

#[derive(Default)]
struct Indexer {
    /// An empty one matches every file.
    extensions: Vec<CString>,
    places: Vec<Option<CString>>,
}

impl Indexer {
    fn files(&self) -> Vec<Option<CString>> {
        let is_preset = |file: &Path| {
            let extension = file.extension().unwrap_or_default().as_bytes();
            let matches = |it: &CString| it.is_empty() || it.as_bytes() == extension;
            file.is_file() && (self.extensions.is_empty() || self.extensions.iter().any(matches))
        };
        let mut files = Vec::from_iter(self.places.contains(&None).then_some(None));
        for place in self.places.iter().flatten() {
            let entries = WalkDir::new(path(place)).sort_by_file_name().into_iter().flatten();
            let presets = entries.map(|entry| entry.into_path()).filter(|it| is_preset(it));
            files.extend(
                presets
                    .filter_map(|it| CString::new(it.into_os_string().into_vec()).ok())
                    .map(Some),
            );
        }
        files
    }
}

impl IndexerImpl for Indexer {
    fn declare_filetype(&mut self, kind: FileType<'_>) -> Result<(), HostError> {
        self.extensions.push(kind.file_extension.unwrap_or_default().into());
        Ok(())
    }

    fn declare_location(&mut self, place: LocationInfo<'_>) -> Result<(), HostError> {
        self.places.push(place.location.file_path().map(CString::from));
        Ok(())
    }

    fn declare_soundpack(&mut self, _: Soundpack<'_>) -> Result<(), HostError> {
        Ok(())
    }
}

#[derive(Default)]
struct Receiver {
    /// What is being read.
    file: Option<CString>,
    found: Vec<Found>,
}

impl MetadataReceiverImpl for Receiver {
    fn begin_preset(&mut self, name: Option<&CStr>, key: Option<&CStr>) -> Result<(), HostError> {
        let stem = self.file.as_deref().and_then(|file| path(file).file_stem());
        let name = name.map(|it| path(it).as_os_str()).or(stem).unwrap_or_default();
        let (name, file) = (name.to_string_lossy().into(), self.file.clone());
        self.found.push(Found { name, file, key: key.map(CString::from), plugins: Vec::new() });
        Ok(())
    }

    fn add_plugin_id(&mut self, plugin: UniversalPluginId<'_>) {
        if let Some(preset) = self.found.last_mut() {
            preset.plugins.push(plugin.id.into());
        }
    }

    fn on_error(&mut self, _: i32, _: Option<&CStr>) {}
    fn set_soundpack_id(&mut self, _: &CStr) {}
    fn set_flags(&mut self, _: Flags) {}
    fn add_creator(&mut self, _: &CStr) {}
    fn set_description(&mut self, _: &CStr) {}
    fn set_timestamps(&mut self, _: Option<Timestamp>, _: Option<Timestamp>) {}
    fn add_feature(&mut self, _: &CStr) {}
    fn add_extra_info(&mut self, _: &CStr, _: &CStr) {}
}
