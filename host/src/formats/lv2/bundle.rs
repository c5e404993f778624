//! What a bundle's Turtle says about one plugin: its ports, its properties and its presets.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::graph::{Graph, Node};
use super::parameter::{self, Labels};
use super::state::State;
use super::uris::*;
use crate::plugin::{BlockSizes, Description, Parameter, Preset, Role};

pub const MANIFEST: &str = "manifest.ttl";
/// What a port gets that asks for no more, as in Ardour.
pub const SEQUENCE_BYTES: usize = 32_768;

/// The required features that this host has, or that ask nothing of it.
const FEATURES: [&str; 19] = [
    buf_size::BOUNDED_BLOCK_LENGTH,
    buf_size::COARSE_BLOCK_LENGTH,
    buf_size::FIXED_BLOCK_LENGTH,
    buf_size::POWER_OF2_BLOCK_LENGTH,
    log::LOG,
    lv2::HARD_RT_CAPABLE,
    lv2::IN_PLACE_BROKEN,
    lv2::IS_LIVE,
    options::OPTIONS,
    port_props::SUPPORTS_STRICT_BOUNDS,
    state::FREE_PATH,
    state::INTERFACE,
    state::LOAD_DEFAULT_STATE,
    state::MAKE_PATH,
    state::MAP_PATH,
    state::THREAD_SAFE_RESTORE,
    urid::MAP,
    urid::UNMAP,
    worker::SCHEDULE,
];

pub struct Port {
    pub is_input: bool,
    pub kind: PortKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PortKind {
    Audio,
    /// A control or a control voltage, which is played as a control that fills a block.
    Control {
        default: f64,
        is_voltage: bool,
        follows_rate: bool,
    },
    Sequence {
        bytes: usize,
        takes_midi: bool,
        takes_time: bool,
    },
    /// An optional port of a type that this host does not know.
    Unconnected,
}

/// How a parameter reaches the plugin.
#[derive(Clone)]
pub enum Route {
    Port(usize),
    /// A `patch:Set` message with this property, and a value of this type.
    Property(String, &'static str),
}

pub struct Facts {
    pub description: Description,
    pub binary: PathBuf,
    pub required_features: Vec<String>,
    /// Whether it lists the log among its features.
    pub wants_log: bool,
    pub needs_nominal_length: bool,
    pub ports: Vec<Port>,
    /// For each parameter.
    pub routes: Vec<Route>,
    pub labels: Vec<Labels>,
    /// The input that takes `patch:Set`.
    pub message_port: Option<usize>,
    pub default_state: State,
    /// For each preset.
    pub preset_states: Vec<State>,
}

impl Facts {
    pub fn read(bundle: &Path, uri: &str) -> Result<Self> {
        let mut graph = Graph::default();
        graph.read(&bundle.join(MANIFEST))?;
        graph.read_about(uri)?;
        for prototype in Vec::from_iter(graph.all(uri, lv2::PROTOTYPE).cloned()) {
            graph.read_about(prototype.text())?;
            graph.inherit(uri, prototype.text());
        }
        let required =
            Vec::from_iter(graph.all(uri, lv2::REQUIRED_FEATURE).map(|it| it.text().to_owned()));
        if let Some(feature) = required.iter().find(|it| !FEATURES.contains(&it.as_str())) {
            bail!("it requires the feature {feature}, which this host lacks");
        }
        let requires = |feature| required.iter().any(|it| it == feature);
        let block_sizes = match () {
            () if requires(buf_size::FIXED_BLOCK_LENGTH) => BlockSizes::Fixed,
            () if requires(buf_size::COARSE_BLOCK_LENGTH) => BlockSizes::Fixed,
            () if requires(buf_size::POWER_OF2_BLOCK_LENGTH) => BlockSizes::PowersOfTwo,
            () => BlockSizes::Any,
        };
        let name = graph.text(uri, doap::NAME).unwrap_or(uri).into();
        let mut facts = Self {
            description: Description { name, block_sizes, ..Description::default() },
            binary: graph
                .all(uri, lv2::BINARY)
                .find_map(Node::path)
                .context("it names no lv2:binary")?,
            needs_nominal_length: graph.says(
                uri,
                options::REQUIRED_OPTION,
                buf_size::NOMINAL_BLOCK_LENGTH,
            ),
            wants_log: requires(log::LOG) || graph.says(uri, lv2::OPTIONAL_FEATURE, log::LOG),
            required_features: required,
            ports: Vec::new(),
            routes: Vec::new(),
            labels: Vec::new(),
            message_port: None,
            default_state: State::read(&graph, uri).0,
            preset_states: Vec::new(),
        };
        let symbols = facts.read_ports(&graph, uri)?;
        facts.read_properties(&graph, uri);
        facts.read_presets(&mut graph, bundle, uri, &symbols);
        Ok(facts)
    }

    /// Returns the symbol of each parameter.
    fn read_ports(&mut self, graph: &Graph, uri: &str) -> Result<Vec<String>> {
        let ports = graph.all(uri, lv2::PORT).map(Node::text);
        let mut ports = Vec::from_iter(
            ports.filter_map(|it| Some((graph.number(it, lv2::INDEX)? as usize, it))),
        );
        ports.sort_by_key(|&(index, _)| index);
        ports.dedup_by_key(|&mut (index, _)| index);
        let mut symbols = Vec::new();
        for (index, (declared, port)) in ports.into_iter().enumerate() {
            ensure!(index == declared, "it has no port with the index {index}");
            let is = |kind| graph.says(port, rdf::TYPE, kind);
            let has = |property| graph.says(port, lv2::PORT_PROPERTY, property);
            let designated = |role| graph.says(port, lv2::DESIGNATION, role);
            let (is_input, symbol) =
                (is(lv2::INPUT_PORT), graph.text(port, lv2::SYMBOL).unwrap_or_default());
            let kind = if is(lv2::AUDIO_PORT) {
                PortKind::Audio
            } else if is(lv2::CONTROL_PORT) || is(lv2::CV_PORT) {
                let (mut parameter, labels) =
                    parameter::read(graph, port, has(lv2::TOGGLED), has(lv2::INTEGER));
                if designated(lv2::ENABLED) {
                    (parameter.role, parameter.default) = (Role::Bypass(0.0), 1.0);
                }
                // Freewheeling would allow the plugin to block.
                let is_offline = designated(lv2::FREE_WHEELING);
                let default = if is_offline { 0.0 } else { parameter.default };
                if is_input && !is_offline {
                    self.description.parameters.push(parameter);
                    self.labels.push(labels);
                    self.routes.push(Route::Port(index));
                    symbols.push(symbol.into());
                }
                PortKind::Control {
                    default,
                    is_voltage: is(lv2::CV_PORT),
                    follows_rate: has(lv2::SAMPLE_RATE),
                }
            } else if is(atom::ATOM_PORT) {
                let takes = |kind| is_input && graph.says(port, atom::SUPPORTS, kind);
                let asked = graph.number(port, resize_port::MINIMUM_SIZE).unwrap_or(0.0) as usize;
                let (takes_midi, takes_time) = (takes(midi::MIDI_EVENT), takes(time::POSITION));
                self.description.takes_midi |= takes_midi;
                self.description.follows_transport |= takes_time;
                let is_first = self.message_port.is_none() && takes(patch::MESSAGE);
                if is_first || (is_input && designated(lv2::CONTROL)) {
                    self.message_port = Some(index);
                }
                PortKind::Sequence { bytes: asked.max(SEQUENCE_BYTES), takes_midi, takes_time }
            } else {
                ensure!(
                    has(lv2::CONNECTION_OPTIONAL),
                    "its port {symbol} is of a type that this host lacks"
                );
                self.description.gaps.push(format!("the port {symbol} (its type is unknown)"));
                PortKind::Unconnected
            };
            self.ports.push(Port { is_input, kind });
        }
        Ok(symbols)
    }

    fn read_properties(&mut self, graph: &Graph, uri: &str) {
        let numbers = [atom::FLOAT, atom::DOUBLE, atom::INT, atom::LONG, atom::BOOL];
        let mut others = Vec::new();
        for property in graph.all(uri, patch::WRITABLE).map(Node::text) {
            let kind = numbers.into_iter().find(|kind| graph.says(property, rdfs::RANGE, kind));
            let is_integer = matches!(kind, Some(atom::INT | atom::LONG));
            let (parameter, labels) =
                parameter::read(graph, property, kind == Some(atom::BOOL), is_integer);
            match kind.filter(|_| self.message_port.is_some()) {
                Some(kind) => {
                    self.description.parameters.push(parameter);
                    self.labels.push(labels);
                    self.routes.push(Route::Property(property.into(), kind));
                }
                None => others.push(parameter.name),
            }
        }
        if let [first, rest @ ..] = &*others {
            let more =
                if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            self.description
                .gaps
                .push(format!("parameters that take a file or text ({first}{more})"));
        }
    }

    fn read_presets(&mut self, graph: &mut Graph, bundle: &Path, uri: &str, symbols: &[String]) {
        for manifest in neighbours_with_presets(bundle, uri) {
            // A broken neighbour is not this plugin's fault.
            let _ = graph.read(&manifest);
        }
        for preset in graph.instances(presets::PRESET) {
            if !graph.says(&preset, lv2::APPLIES_TO, uri) {
                continue;
            }
            if let Err(error) = graph.read_about(&preset) {
                self.description.gaps.push(format!("a preset ({error:#})"));
                continue;
            }
            let values = graph.all(&preset, lv2::PORT).filter_map(|port| {
                let symbol = graph.text(port.text(), lv2::SYMBOL)?;
                let index = symbols.iter().position(|it| it == symbol)?;
                let Parameter { min, max, .. } = self.description.parameters[index];
                Some((index, graph.number(port.text(), presets::VALUE)?.clamp(min, max)))
            });
            let values = Vec::from_iter(indexmap::IndexMap::<_, _>::from_iter(values));
            let name = graph.text(&preset, rdfs::LABEL).unwrap_or(&preset).to_owned();
            let (state, is_whole) = State::read(graph, &preset);
            if !is_whole {
                self.description.gaps.push(format!("the nested values of the preset \"{name}\""));
            }
            self.description.presets.push(Preset { name, values });
            self.preset_states.push(state);
        }
    }
}

/// The manifests beside this bundle that may hold presets for the plugin. Reading a file costs far
/// less than parsing it, and a URI's last word appears even where the URI is abbreviated.
fn neighbours_with_presets(bundle: &Path, uri: &str) -> Vec<PathBuf> {
    let folders = bundle.parent().and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten();
    let mut manifests =
        Vec::from_iter(folders.map(|it| it.path().join(MANIFEST)).filter(|manifest| {
            let text = std::fs::read_to_string(manifest).unwrap_or_default();
            text.contains("Preset") && text.contains(last_word(uri))
        }));
    manifests.sort();
    manifests
}

pub fn last_word(uri: &str) -> &str {
    uri.rsplit(|it: char| !it.is_ascii_alphanumeric()).find(|it| !it.is_empty()).unwrap_or(uri)
}
