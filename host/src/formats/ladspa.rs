//! LADSPA: audio and control ports, and nothing else.

use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Format;
use super::library::{Library, text};
use crate::audio::{Audio, Buffer};
use crate::journal::Listing;
use crate::plugin::{
    Block, Change, Description, Module, Parameter, Plugin, Processor, Scale, Setup, Task,
    USUAL_RATE,
};

pub const FORMAT: Format = Format { name: "LADSPA", symbols: &["ladspa_descriptor"], open };

type Handle = *mut c_void;

/// `LADSPA_Descriptor`.
#[repr(C)]
struct Descriptor {
    _unique_id: c_ulong,
    label: *const c_char,
    _properties: c_int,
    name: *const c_char,
    _maker_and_copyright: [*const c_char; 2],
    port_count: c_ulong,
    port_kinds: *const c_int,
    port_names: *const *const c_char,
    port_ranges: *const Range,
    _implementation_data: *mut c_void,
    instantiate: unsafe extern "C" fn(*const Descriptor, c_ulong) -> Handle,
    connect_port: unsafe extern "C" fn(Handle, c_ulong, *mut f32),
    activate: Option<unsafe extern "C" fn(Handle)>,
    run: Option<unsafe extern "C" fn(Handle, c_ulong)>,
    _run_adding_and_its_gain: [usize; 2],
    deactivate: Option<unsafe extern "C" fn(Handle)>,
    cleanup: Option<unsafe extern "C" fn(Handle)>,
}

/// `LADSPA_PortRangeHint`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Range {
    hints: c_int,
    lower: f32,
    upper: f32,
}

const PORT_INPUT: c_int = 0x1;
const PORT_AUDIO: c_int = 0x8;
const BOUNDED_BELOW: c_int = 0x1;
const BOUNDED_ABOVE: c_int = 0x2;
const TOGGLED: c_int = 0x4;
const SAMPLE_RATE: c_int = 0x8;
const LOGARITHMIC: c_int = 0x10;
const INTEGER: c_int = 0x20;
const DEFAULT_MASK: c_int = 0x3c0;

impl Range {
    fn has(self, hint: c_int) -> bool {
        self.hints & hint != 0
    }

    fn parameter(self, name: String) -> Parameter {
        let unit = if self.has(SAMPLE_RATE) { USUAL_RATE } else { 1.0 };
        let bound = |hint, value| if self.has(hint) { f64::from(value) * unit } else { f64::NAN };
        let mut range = [bound(BOUNDED_BELOW, self.lower), bound(BOUNDED_ABOVE, self.upper)];
        if self.has(TOGGLED) {
            range = [0.0, 1.0];
        }
        let scale = match () {
            () if self.has(TOGGLED | INTEGER) => Scale::Integer,
            () if self.has(LOGARITHMIC) => Scale::Logarithmic,
            () => Scale::Linear,
        };
        let unset = Parameter::new(String::new(), range, f64::NAN, scale.clone());
        let default = match (self.hints & DEFAULT_MASK) >> DEFAULT_MASK.trailing_zeros() {
            place @ 1..=5 => unset.value_at(f64::from(place - 1) / 4.0),
            9 => 1.0,
            10 => 100.0,
            11 => 440.0,
            _ => 0.0,
        };
        Parameter::new(name, range, default, scale)
    }
}

struct File(Vec<&'static Descriptor>);

fn open(path: &Path) -> Result<Box<dyn Module>> {
    type Descriptors = unsafe extern "C" fn(c_ulong) -> Option<&'static Descriptor>;
    // SAFETY: that is the function's type, and it returns null after the last plugin.
    unsafe {
        let get = Library::load(path)?.symbol::<Descriptors>(FORMAT.symbols[0]);
        let get = get.context("it exports no `ladspa_descriptor`")?;
        Ok(Box::new(File((0..).map_while(|index| get(index)).collect())))
    }
}

fn listing(descriptor: &Descriptor) -> Listing {
    // SAFETY: both are C strings.
    unsafe { Listing { id: text(descriptor.label), name: text(descriptor.name) } }
}

impl Module for File {
    fn plugins(&self) -> Vec<Listing> {
        self.0.iter().copied().map(listing).collect()
    }

    fn create(&self, id: &str) -> Result<Box<dyn Plugin>> {
        let descriptor = *self.0.iter().find(|it| listing(it).id == id).context("it is gone")?;
        // SAFETY: each of the three arrays has an item for each port.
        let ports = (0..descriptor.port_count as usize).map(|index| unsafe {
            let (kind, range) =
                (*descriptor.port_kinds.add(index), *descriptor.port_ranges.add(index));
            Port { kind, range, name: text(*descriptor.port_names.add(index)) }
        });
        let ports = Vec::from_iter(ports);
        let values = Buffer::zeroed(ports.len());
        Ok(Box::new(Ladspa { descriptor, ports, values, handle: std::ptr::null_mut() }))
    }
}

struct Port {
    kind: c_int,
    range: Range,
    name: String,
}

struct Ladspa {
    descriptor: &'static Descriptor,
    ports: Vec<Port>,
    /// One for each port, of which the control ports use theirs.
    values: Buffer<f32>,
    /// A sample rate is for life, so each activation has an instance of its own.
    handle: Handle,
}

impl Ladspa {
    fn controls(&self) -> impl Iterator<Item = (usize, &Port)> {
        let ports = self.ports.iter().enumerate();
        ports.filter(|(_, port)| port.kind & (PORT_INPUT | PORT_AUDIO) == PORT_INPUT)
    }

    fn call(&self, function: Option<unsafe extern "C" fn(Handle)>) {
        if let Some(function) = function {
            // SAFETY: the instance exists, and `run` is not running.
            unsafe { function(self.handle) };
        }
    }
}

impl Plugin for Ladspa {
    fn describe(&mut self) -> Description {
        let parameters = self.controls().map(|(_, it)| it.range.parameter(it.name.clone()));
        let name = listing(self.descriptor).name;
        Description { name, parameters: parameters.collect(), ..Description::default() }
    }

    fn activate(&mut self, setup: Setup) -> Result<Box<dyn Processor>> {
        let descriptor = self.descriptor;
        let run = descriptor.run.context("it has no `run`, and needs a DSSI host")?;
        // SAFETY: the descriptor is the plugin's own.
        self.handle = unsafe { (descriptor.instantiate)(descriptor, setup.sample_rate as c_ulong) };
        ensure!(!self.handle.is_null(), "its `instantiate` failed");

        let count = |kind| {
            self.ports.iter().filter(|it| it.kind & (PORT_INPUT | PORT_AUDIO) == kind).count()
        };
        let mut audio =
            Audio::new(count(PORT_AUDIO | PORT_INPUT), count(PORT_AUDIO), setup.max_frames);
        let (mut inputs, mut outputs) =
            (audio.inputs().to_vec().into_iter(), audio.outputs().to_vec().into_iter());
        let value = |index| self.values.pointer().wrapping_add(index);
        let controls = Vec::from_iter(self.controls().map(|(index, port)| {
            let unit =
                if port.range.has(SAMPLE_RATE) { setup.sample_rate / USUAL_RATE } else { 1.0 };
            // SAFETY: there is a value for each port.
            unsafe { *value(index) = (port.range.parameter(String::new()).default * unit) as f32 };
            (value(index), unit)
        }));
        for (index, port) in self.ports.iter().enumerate() {
            let channel = match (port.kind & PORT_AUDIO != 0, port.kind & PORT_INPUT != 0) {
                (true, true) => inputs.next(),
                (true, false) => outputs.next(),
                (false, _) => None,
            };
            let data = channel.unwrap_or(value(index));
            // SAFETY: the port exists, and its memory lasts until the plugin is deactivated.
            unsafe { (descriptor.connect_port)(self.handle, index as c_ulong, data) };
        }
        self.call(descriptor.activate);
        Ok(Box::new(Running { run, handle: self.handle, controls, audio }))
    }

    fn deactivate(&mut self) {
        self.call(self.descriptor.deactivate);
        self.call(self.descriptor.cleanup);
    }

    fn perform(&mut self, task: Task) -> bool {
        if task == Task::Reset {
            self.call(self.descriptor.deactivate);
            self.call(self.descriptor.activate);
        }
        task == Task::Reset
    }
}

struct Running {
    run: unsafe extern "C" fn(Handle, c_ulong),
    handle: Handle,
    /// Each parameter's port, and what its values are multiplied by.
    controls: Vec<(*mut f32, f64)>,
    audio: Audio,
}

// SAFETY: LADSPA lets any one thread at a time run an instance.
unsafe impl Send for Running {}

impl Processor for Running {
    fn audio(&mut self) -> &mut Audio {
        &mut self.audio
    }

    fn process(&mut self, block: &Block<'_>) {
        for event in block.events {
            if let Change::Parameter(index, value) = event.change {
                let (port, unit) = self.controls[index];
                // SAFETY: the plugin's values outlive its processor.
                unsafe { *port = (value * unit) as f32 };
            }
        }
        // SAFETY: the instance is active, and each port is connected to enough memory.
        unsafe { (self.run)(self.handle, block.frames.into()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_give_the_range_and_the_default() {
        let parameter = |hints, lower, upper| {
            let parameter = Range { hints, lower, upper }.parameter(String::new());
            [parameter.min, parameter.default.round(), parameter.max]
        };
        let (bounded, middle) = (BOUNDED_BELOW | BOUNDED_ABOVE, 0xc0);
        assert_eq!(parameter(bounded | middle, 0.0, 10.0), [0.0, 5.0, 10.0]);
        assert_eq!(parameter(bounded | middle | LOGARITHMIC, 1.0, 100.0), [1.0, 10.0, 100.0]);
        assert_eq!(parameter(bounded | SAMPLE_RATE | 0x2c0, 0.0, 0.5), [0.0, 440.0, 24e3]);
        assert_eq!(parameter(BOUNDED_BELOW | 0x280, 0.0, 0.0), [0.0, 100.0, 200.0]);
    }
}
