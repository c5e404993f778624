//! What the script and the player know of a plugin, whatever its format.

use anyhow::Result;

use crate::audio::Audio;
use crate::journal::Listing;

/// No block has more events than this, beside one for each parameter.
pub const MOST_MIDI_EVENTS: usize = 512;
/// Plugins are described as they are at this sample rate, and are mostly played at it.
pub const USUAL_RATE: f64 = 48_000.0;

/// A loaded file or bundle.
pub trait Module {
    fn plugins(&self) -> Vec<Listing>;
    fn create(&self, id: &str) -> Result<Box<dyn Plugin>>;
}

/// The calls that a format makes on the main thread.
pub trait Plugin {
    fn describe(&mut self) -> Description;

    /// The plugin's own text for a parameter's value.
    fn show(&mut self, _parameter: usize, _value: f64) -> Option<String> {
        None
    }

    /// The processor must be dropped before [`deactivate`](Self::deactivate).
    fn activate(&mut self, setup: Setup) -> Result<Box<dyn Processor>>;
    fn deactivate(&mut self);

    /// Does a task while the plugin is active, and tells whether the plugin accepted it.
    fn perform(&mut self, task: Task) -> bool;

    /// Whether the format lets blocks be processed during a task.
    fn can_process_during(&self, task: Task) -> bool {
        task != Task::Reset
    }

    /// Does what the processor [asked for](Processor::needs_main_thread).
    fn serve(&mut self) {}
}

/// The calls that a format makes on the audio thread. They neither allocate nor lock.
pub trait Processor: Send {
    fn audio(&mut self) -> &mut Audio;

    /// Whether the plugin agrees to start.
    fn start(&mut self) -> bool {
        true
    }

    fn process(&mut self, block: &Block<'_>);

    /// The audio thread's share of [`Task::Reset`].
    fn reset(&mut self) {}

    fn stop(&mut self) {}

    fn needs_main_thread(&mut self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    SaveState,
    /// Loads what was saved last.
    LoadState,
    /// Loads what a preset holds beside its [values](Preset::values).
    LoadPreset(usize),
    Reset,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub presets: Vec<Preset>,
    pub takes_midi: bool,
    pub has_state: bool,
    pub follows_transport: bool,
    pub block_sizes: BlockSizes,
    /// What the plugin has that this host cannot play, as phrases.
    pub gaps: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlockSizes {
    #[default]
    Any,
    PowersOfTwo,
    Fixed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub min: f64,
    pub max: f64,
    pub default: f64,
    pub scale: Scale,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scale {
    Linear,
    Logarithmic,
    Integer,
    /// Only these values are valid.
    Listed(Vec<f64>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Control,
    /// The plugin is bypassed at this value.
    Bypass(f64),
    /// Only presets move it.
    Program,
}

impl Parameter {
    /// A control whose range is made valid, whatever the plugin declared.
    pub fn new(name: String, [min, max]: [f64; 2], default: f64, scale: Scale) -> Self {
        let finite = |value: f64, otherwise| if value.is_finite() { value } else { otherwise };
        let default = finite(default, finite(min, 0.0));
        let (a, b) = (finite(min, default.min(0.0)), finite(max, (default * 2.0).max(1.0)));
        let (min, max) = (a.min(b), a.max(b));
        let scale = match scale {
            Scale::Logarithmic if min <= 0.0 => Scale::Linear,
            Scale::Listed(values) if values.is_empty() => Scale::Linear,
            scale => scale,
        };
        Self { name, min, max, default: default.clamp(min, max), scale, role: Role::Control }
    }

    /// The valid value nearest to `position`, which goes from 0 to 1.
    pub fn value_at(&self, position: f64) -> f64 {
        let linear = self.min * (1.0 - position) + self.max * position;
        let value = match &self.scale {
            Scale::Linear => linear,
            Scale::Logarithmic => self.min * (self.max / self.min).powf(position),
            Scale::Integer => linear.round(),
            Scale::Listed(values) => {
                values[((values.len() - 1) as f64 * position).round() as usize]
            }
        };
        value.clamp(self.min, self.max)
    }

    /// How many values it has, unless it is continuous.
    pub fn steps(&self) -> Option<usize> {
        match &self.scale {
            Scale::Linear | Scale::Logarithmic => None,
            Scale::Integer => Some(((self.max - self.min) as usize).saturating_add(1)),
            Scale::Listed(values) => Some(values.len()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preset {
    pub name: String,
    /// The parameters that the host must set, by index.
    pub values: Vec<(usize, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setup {
    pub sample_rate: f64,
    pub min_frames: u32,
    pub max_frames: u32,
}

pub struct Block<'a> {
    pub frames: u32,
    /// In the order of their frames, with at most one for each parameter.
    pub events: &'a [Event],
    pub transport: &'a Transport,
    /// Whether the transport did anything but roll on since the last block.
    pub transport_changed: bool,
    /// The frames processed since activation.
    pub steady_time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub frame: u32,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// An index in [`Description::parameters`], and a value.
    Parameter(usize, f64),
    Midi(Midi),
}

/// A MIDI 1.0 channel message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Midi(pub [u8; 3]);

impl Midi {
    pub const NOTE_OFF: u8 = 0x80;
    pub const NOTE_ON: u8 = 0x90;
    pub const KEY_PRESSURE: u8 = 0xa0;
    pub const CONTROLLER: u8 = 0xb0;
    pub const PROGRAM: u8 = 0xc0;
    pub const CHANNEL_PRESSURE: u8 = 0xd0;
    pub const PITCH_BEND: u8 = 0xe0;

    pub fn kind(self) -> u8 {
        self.0[0] & 0xf0
    }

    pub fn channel(self) -> u8 {
        self.0[0] & 0x0f
    }

    pub fn bytes(&self) -> &[u8] {
        let is_short = matches!(self.kind(), Self::PROGRAM | Self::CHANNEL_PRESSURE);
        &self.0[..if is_short { 2 } else { 3 }]
    }

    /// The velocity, pressure, value, program or bend, from 0 to 1.
    pub fn amount(self) -> f64 {
        match *self.bytes() {
            [_, low, high] if self.kind() == Self::PITCH_BEND => {
                (f64::from(high) * 128.0 + f64::from(low)) / 16383.0
            }
            [.., last] => f64::from(last) / 127.0,
            [] => 0.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transport {
    pub playing: bool,
    pub recording: bool,
    /// Whether it loops over the first [`LOOP_BEATS`](Self::LOOP_BEATS).
    pub looping: bool,
    /// In quarter notes per minute.
    pub tempo: f64,
    pub signature: (u16, u16),
    /// The position, in quarter notes.
    pub beats: f64,
}

impl Transport {
    pub const LOOP_BEATS: f64 = 16.0;
    pub const ROLLING: Self = Self {
        playing: true,
        recording: false,
        looping: false,
        tempo: 120.0,
        signature: (4, 4),
        beats: 0.0,
    };

    pub fn seconds(&self) -> f64 {
        self.beats * 60.0 / self.tempo
    }

    /// The number of the current bar, from 0, and the quarter note at which it starts.
    pub fn bar(&self) -> (f64, f64) {
        let length = f64::from(self.signature.0) * 4.0 / f64::from(self.signature.1);
        let number = (self.beats / length).floor();
        (number, number * length)
    }

    pub fn advance(&mut self, seconds: f64) {
        if self.playing {
            self.beats += seconds * self.tempo / 60.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_declared_range_gives_values_inside_a_finite_one() {
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -3.5, 0.0, 7.0, f64::from(f32::MAX)];
        let scales = [Scale::Linear, Scale::Logarithmic, Scale::Integer, Scale::Listed(vec![])];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [min, max, default] = [(); 3].map(|()| odd[random.usize(..odd.len())]);
            let scale = scales[random.usize(..scales.len())].clone();
            let parameter = Parameter::new(String::new(), [min, max], default, scale);
            for value in [0.0, random.f64(), 1.0].map(|it| parameter.value_at(it)) {
                assert!(value.is_finite(), "{parameter:?}");
                assert!((parameter.min..=parameter.max).contains(&value), "{parameter:?}");
            }
        }
    }

    #[test]
    fn short_midi_messages_have_two_bytes() {
        assert_eq!(Midi([0xc3, 127, 0]).bytes(), [0xc3, 127]);
        assert_eq!(Midi([0xc3, 127, 0]).amount(), 1.0);
        assert_eq!(Midi([0xe0, 127, 127]).amount(), 1.0);
        assert_eq!(Midi([0x90, 60, 0]).amount(), 0.0);
    }
}
