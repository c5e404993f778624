//! An LV2 plugin's ports, and the plugin on the audio thread.

use std::ffi::c_void;
use std::ptr::null_mut;

use lv2_sys::{LV2_Handle, LV2_Worker_Interface};

use super::bundle::{Facts, PortKind, Route};
use super::features::map;
use super::sequence::{EVENT_BYTES, Field, NumberType, Sequence};
use super::worker::{Probe, Queue};
use crate::audio::{Audio, Buffer};
use crate::plugin::{Block, Change, MOST_MIDI_EVENTS, Processor, Setup, USUAL_RATE};

enum Target {
    /// A control, and what its values are multiplied by.
    Control(usize, f64),
    Property(Field),
}

struct EventPort {
    sequence: Sequence,
    is_input: bool,
    takes_midi: bool,
    takes_time: bool,
    takes_messages: bool,
}

pub struct Ports {
    audio: Audio,
    controls: Vec<Buffer<f32>>,
    events: Vec<EventPort>,
    /// For each parameter.
    targets: Vec<Target>,
    sample_rate: f64,
    /// What each port is to be connected to.
    pub addresses: Vec<*mut c_void>,
}

impl Ports {
    pub fn new(facts: &Facts, setup: Setup) -> Self {
        let count = |is_input| {
            facts
                .ports
                .iter()
                .filter(|it| it.kind == PortKind::Audio && it.is_input == is_input)
                .count()
        };
        let mut audio = Audio::new(count(true), count(false), setup.max_frames);
        let mut channels = [audio.outputs().to_vec(), audio.inputs().to_vec()].map(Vec::into_iter);
        let (mut controls, mut events, mut places) = (Vec::new(), Vec::new(), Vec::new());
        let mut addresses = Vec::new();
        for (index, port) in facts.ports.iter().enumerate() {
            let is_input = port.is_input;
            let follows_rate = matches!(port.kind, PortKind::Control { follows_rate: true, .. });
            let unit = if follows_rate { setup.sample_rate / USUAL_RATE } else { 1.0 };
            places.push((controls.len(), unit));
            addresses.push(match port.kind {
                PortKind::Audio => {
                    channels[usize::from(is_input)].next().unwrap_or_default().cast()
                }
                PortKind::Control { default, is_voltage, .. } => {
                    let mut values =
                        Buffer::zeroed(if is_voltage { setup.max_frames as usize } else { 1 });
                    values.items().fill((default * unit) as f32);
                    let address = values.pointer().cast();
                    controls.push(values);
                    address
                }
                PortKind::Sequence { bytes, takes_midi, takes_time } => {
                    let ours = (facts.routes.len() + MOST_MIDI_EVENTS) * EVENT_BYTES;
                    let sequence = Sequence::new(if is_input { bytes.max(ours) } else { bytes });
                    let (address, takes_messages) =
                        (sequence.pointer().cast(), facts.message_port == Some(index));
                    events.push(EventPort {
                        sequence,
                        is_input,
                        takes_midi,
                        takes_time,
                        takes_messages,
                    });
                    address
                }
                PortKind::Unconnected => null_mut(),
            });
        }
        let targets = facts.routes.iter().map(|route| match route {
            &Route::Port(index) => Target::Control(places[index].0, places[index].1),
            Route::Property(uri, kind) => Target::Property((map(uri), NumberType::new(kind))),
        });
        Self {
            audio,
            controls,
            events,
            targets: targets.collect(),
            sample_rate: setup.sample_rate,
            addresses,
        }
    }

    fn fill(&mut self, block: &Block<'_>) {
        for port in &mut self.events {
            if port.is_input {
                port.sequence.clear_input()
            } else {
                port.sequence.clear_output()
            }
            if port.takes_time && block.transport_changed {
                port.sequence.push_position(block.transport, self.sample_rate);
            }
        }
        for event in block.events {
            match event.change {
                Change::Midi(midi) => {
                    for port in self.events.iter_mut().filter(|port| port.takes_midi) {
                        port.sequence.push_midi(event.frame, midi);
                    }
                }
                Change::Parameter(index, value) => match self.targets[index] {
                    Target::Control(at, unit) => {
                        self.controls[at].items().fill((value * unit) as f32)
                    }
                    Target::Property(field) => {
                        for port in self.events.iter_mut().filter(|port| port.takes_messages) {
                            port.sequence.push_property(event.frame, field, value);
                        }
                    }
                },
            }
        }
    }
}

pub struct Running {
    pub run: unsafe extern "C" fn(LV2_Handle, u32),
    pub handle: LV2_Handle,
    /// The main thread owns them, since a plugin may use its ports until it is cleaned up.
    pub ports: *mut Ports,
    pub worker: Option<&'static LV2_Worker_Interface>,
    pub requests: Probe,
    pub responses: Queue,
}

// SAFETY: it makes only the calls of LV2's audio class, and has the ports to itself while it exists.
unsafe impl Send for Running {}

impl Running {
    fn ports(&mut self) -> &mut Ports {
        // SAFETY: the main thread keeps them, and leaves them alone until the deactivation.
        unsafe { &mut *self.ports }
    }
}

impl Processor for Running {
    fn audio(&mut self) -> &mut Audio {
        &mut self.ports().audio
    }

    fn process(&mut self, block: &Block<'_>) {
        self.ports().fill(block);
        // SAFETY: the instance is active, and each port is connected to enough memory.
        unsafe {
            (self.run)(self.handle, block.frames);
            if let Some(worker) = self.worker {
                self.responses.respond(worker, self.handle);
            }
        }
    }

    fn needs_main_thread(&mut self) -> bool {
        self.worker.is_some() && self.requests.has_messages()
    }
}
