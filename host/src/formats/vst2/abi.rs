//! The parts of VST2's binary interface that a host without an editor needs.

use std::ffi::c_void;

use crate::plugin::{MOST_MIDI_EVENTS, USUAL_RATE};

pub const MAGIC: i32 = i32::from_be_bytes(*b"VstP");

/// The plugin's dispatcher and the host's callback both take an opcode, an index, a value, a pointer
/// and a number.
pub type Dispatcher = unsafe extern "C" fn(*mut Effect, i32, i32, isize, *mut c_void, f32) -> isize;
type Process = unsafe extern "C" fn(*mut Effect, *mut *mut f32, *mut *mut f32, i32);

/// The start of `AEffect`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Effect {
    pub magic: i32,
    pub dispatcher: Dispatcher,
    _process_adding: Option<Process>,
    pub set_parameter: Option<unsafe extern "C" fn(*mut Effect, i32, f32)>,
    pub get_parameter: Option<unsafe extern "C" fn(*mut Effect, i32) -> f32>,
    pub programs: i32,
    pub parameters: i32,
    pub inputs: i32,
    pub outputs: i32,
    pub flags: i32,
    _reserved: [isize; 2],
    _latency_and_qualities: [i32; 4],
    _object_and_user: [usize; 2],
    _id_and_version: [i32; 2],
    pub process_replacing: Option<Process>,
}

pub mod flag {
    pub const PROGRAM_CHUNKS: i32 = 1 << 5;
    pub const IS_SYNTH: i32 = 1 << 8;
}

/// What the host tells the plugin.
pub mod opcode {
    pub const OPEN: i32 = 0;
    pub const CLOSE: i32 = 1;
    pub const SET_PROGRAM: i32 = 2;
    pub const GET_PARAMETER_NAME: i32 = 8;
    pub const SET_SAMPLE_RATE: i32 = 10;
    pub const SET_BLOCK_SIZE: i32 = 11;
    pub const MAINS_CHANGED: i32 = 12;
    pub const GET_CHUNK: i32 = 23;
    pub const SET_CHUNK: i32 = 24;
    pub const PROCESS_EVENTS: i32 = 25;
    pub const GET_PROGRAM_NAME_INDEXED: i32 = 29;
    pub const SET_BYPASS: i32 = 44;
    pub const GET_EFFECT_NAME: i32 = 45;
    pub const CAN_DO: i32 = 51;
    pub const BEGIN_SET_PROGRAM: i32 = 67;
    pub const END_SET_PROGRAM: i32 = 68;
    pub const START_PROCESS: i32 = 71;
    pub const STOP_PROCESS: i32 = 72;
}

/// What the plugin asks the host.
pub mod host {
    pub const VERSION: i32 = 1;
    pub const WANT_MIDI: i32 = 6;
    pub const GET_TIME: i32 = 7;
    pub const PROCESS_EVENTS: i32 = 8;
    pub const GET_SAMPLE_RATE: i32 = 16;
    pub const GET_BLOCK_SIZE: i32 = 17;
    pub const GET_PROCESS_LEVEL: i32 = 23;
    pub const GET_VENDOR: i32 = 32;
    pub const GET_PRODUCT: i32 = 33;
    pub const CAN_DO: i32 = 37;

    pub const LEVEL_USER: isize = 1;
    pub const LEVEL_REALTIME: isize = 2;
}

/// The flags of a [`TimeInfo`].
pub mod time {
    pub const CHANGED: i32 = 1;
    pub const PLAYING: i32 = 1 << 1;
    pub const LOOPING: i32 = 1 << 2;
    pub const RECORDING: i32 = 1 << 3;
    /// The beats, the tempo, the bar, the loop and the signature are valid.
    pub const VALID: i32 = 0b11111 << 9;
}

#[repr(C)]
pub struct TimeInfo {
    pub sample_position: f64,
    pub sample_rate: f64,
    pub nanoseconds: f64,
    pub beats: f64,
    pub tempo: f64,
    pub bar_start: f64,
    pub loop_range: [f64; 2],
    pub signature: [i32; 2],
    pub smpte_and_clock: [i32; 3],
    pub flags: i32,
}

impl TimeInfo {
    pub const STOPPED: Self = Self {
        sample_position: 0.0,
        sample_rate: USUAL_RATE,
        nanoseconds: 0.0,
        beats: 0.0,
        tempo: 120.0,
        bar_start: 0.0,
        loop_range: [0.0; 2],
        signature: [4, 4],
        smpte_and_clock: [0; 3],
        flags: time::VALID,
    };
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct MidiEvent {
    kind: i32,
    size: i32,
    frame: i32,
    flags_and_note_span: [i32; 3],
    bytes: [u8; 4],
    detune_and_release: [u8; 4],
}

impl MidiEvent {
    pub fn new(frame: u32, [status, first, second]: [u8; 3]) -> Self {
        let (size, bytes) = (size_of::<Self>() as i32, [status, first, second, 0]);
        Self { kind: 1, size, frame: frame as i32, bytes, ..Self::default() }
    }
}

#[repr(C)]
pub struct Events {
    pub count: i32,
    pub reserved: isize,
    pub events: [*mut MidiEvent; MOST_MIDI_EVENTS],
}
