//! VST2, whose few structures and numbers are declared here, since its SDK is withdrawn.

use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use anyhow::{Context, Result, ensure};
use rtrb::{Consumer, Producer, RingBuffer};

use super::Format;
use super::library::{Library, text_in};
use crate::audio::{Audio, MAX_FRAMES};
use crate::journal::Listing;
use crate::plugin::{
    Block, Change, Description, MOST_MIDI_EVENTS, Module, Parameter, Plugin, Preset, Processor,
    Role, Scale, Setup, Task, Transport, USUAL_RATE,
};

mod abi;
use abi::{Dispatcher, Effect, Events, MidiEvent, TimeInfo, flag, host, opcode, time};

/// DPF's plugins export only the older name.
pub const FORMAT: Format = Format { name: "VST2", symbols: &["VSTPluginMain", "main"], open };

type Entry = unsafe extern "C" fn(Dispatcher) -> *mut Effect;

// A plugin calls back before it has an `Effect` that could point to its host's data.
static SAMPLE_RATE: AtomicU64 = AtomicU64::new(USUAL_RATE as u64);
static BLOCK_SIZE: AtomicU32 = AtomicU32::new(MAX_FRAMES);
thread_local! {
    static IS_AUDIO_THREAD: Cell<bool> = const { Cell::new(false) };
    /// Other threads get a stopped transport, and never see the audio thread's half written.
    static TIME: UnsafeCell<TimeInfo> = const { UnsafeCell::new(TimeInfo::STOPPED) };
}

unsafe extern "C" fn answer(
    _: *mut Effect,
    question: i32,
    _: i32,
    _: isize,
    data: *mut c_void,
    _: f32,
) -> isize {
    const ABILITIES: [&CStr; 5] = [
        c"sendVstEvents",
        c"sendVstMidiEvent",
        c"sendVstTimeInfo",
        c"receiveVstEvents",
        c"receiveVstMidiEvent",
    ];
    match question {
        host::VERSION => 2400,
        host::WANT_MIDI | host::PROCESS_EVENTS => 1,
        host::GET_TIME => TIME.with(UnsafeCell::get) as isize,
        host::GET_SAMPLE_RATE => SAMPLE_RATE.load(Relaxed) as isize,
        host::GET_BLOCK_SIZE => BLOCK_SIZE.load(Relaxed) as isize,
        host::GET_PROCESS_LEVEL if IS_AUDIO_THREAD.get() => host::LEVEL_REALTIME,
        host::GET_PROCESS_LEVEL => host::LEVEL_USER,
        host::GET_VENDOR | host::GET_PRODUCT if !data.is_null() => {
            // SAFETY: the plugin gives room for 64 bytes.
            unsafe { libc::strcpy(data.cast(), c"rtsan".as_ptr()) };
            1
        }
        // SAFETY: the plugin gives a C string.
        host::CAN_DO if !data.is_null() => unsafe {
            ABILITIES.contains(&CStr::from_ptr(data.cast())).into()
        },
        _ => 0,
    }
}

struct File {
    entry: Entry,
    name: String,
}

fn open(path: &Path) -> Result<Box<dyn Module>> {
    let library = Library::load(path)?;
    // SAFETY: both symbols have that type.
    let entry = FORMAT.symbols.iter().find_map(|name| unsafe { library.symbol(name) });
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
    Ok(Box::new(File { entry: entry.context("it exports no `VSTPluginMain`")?, name }))
}

impl Module for File {
    fn plugins(&self) -> Vec<Listing> {
        vec![Listing { id: self.name.clone(), name: self.name.clone() }]
    }

    fn create(&self, _: &str) -> Result<Box<dyn Plugin>> {
        // SAFETY: the entry returns null or an effect.
        let effect = unsafe {
            let effect = (self.entry)(answer);
            ensure!(!effect.is_null() && (*effect).magic == abi::MAGIC, "it made no VST2 effect");
            Instance(effect)
        };
        effect.tell(opcode::OPEN, 0, 0);
        ensure!(effect.fields().process_replacing.is_some(), "it has no `processReplacing`");
        let name = effect.text(opcode::GET_EFFECT_NAME, 0);
        let name = if name.is_empty() { self.name.clone() } else { name };
        Ok(Box::new(Vst2 { effect, name, state: Vec::new(), bypasses: None }))
    }
}

#[derive(Clone, Copy)]
struct Instance(*mut Effect);

impl Instance {
    fn fields(self) -> Effect {
        // SAFETY: an instance is used only until it is closed.
        unsafe { *self.0 }
    }

    /// # Safety
    /// `data` is what the opcode calls for.
    unsafe fn dispatch(self, opcode: i32, index: usize, value: isize, data: *mut c_void) -> isize {
        // SAFETY: the caller's promise.
        unsafe { (self.fields().dispatcher)(self.0, opcode, index as i32, value, data, 0.0) }
    }

    /// For the opcodes that take no data.
    fn tell(self, opcode: i32, index: usize, value: isize) -> isize {
        // SAFETY: no data is read.
        unsafe { self.dispatch(opcode, index, value, null_mut()) }
    }

    /// For the opcodes that write a string.
    fn text(self, opcode: i32, index: usize) -> String {
        // Few plugins keep to the format's limit of 8 to 64 bytes.
        let mut buffer: [c_char; 1024] = [0; _];
        // SAFETY: the buffer is longer than any such string.
        unsafe { self.dispatch(opcode, index, 0, buffer.as_mut_ptr().cast()) };
        text_in(&buffer)
    }

    fn can_do(self, ability: &CStr) -> bool {
        // SAFETY: the plugin only reads the string.
        unsafe { self.dispatch(opcode::CAN_DO, 0, 0, ability.as_ptr().cast_mut().cast()) > 0 }
    }

    fn parameters(self) -> usize {
        self.fields().parameters.max(0) as usize
    }

    fn resume(self) {
        self.tell(opcode::MAINS_CHANGED, 0, 1);
        self.tell(opcode::START_PROCESS, 0, 0);
    }

    fn suspend(self) {
        self.tell(opcode::STOP_PROCESS, 0, 0);
        self.tell(opcode::MAINS_CHANGED, 0, 0);
    }
}

struct Vst2 {
    effect: Instance,
    name: String,
    state: Vec<u8>,
    /// Changes of the bypass, which a host makes on its main thread.
    bypasses: Option<Consumer<bool>>,
}

impl Plugin for Vst2 {
    fn describe(&mut self) -> Description {
        let (effect, fields) = (self.effect, self.effect.fields());
        let mut parameters = Vec::from_iter((0..effect.parameters()).map(|index| {
            // SAFETY: the parameter exists.
            let value =
                fields.get_parameter.map_or(0.0, |get| unsafe { get(effect.0, index as i32) });
            let name = effect.text(opcode::GET_PARAMETER_NAME, index);
            Parameter::new(name, [0.0, 1.0], value.into(), Scale::Linear)
        }));
        if effect.can_do(c"bypass") {
            let bypass = Parameter::new("Bypass".into(), [0.0, 1.0], 0.0, Scale::Integer);
            parameters.push(Parameter { role: Role::Bypass(1.0), ..bypass });
        }
        let presets = (0..fields.programs.max(0) as usize).map(|index| {
            let name = Some(effect.text(opcode::GET_PROGRAM_NAME_INDEXED, index));
            let name = name.filter(|it| !it.is_empty()).unwrap_or_else(|| (index + 1).to_string());
            Preset { name, values: Vec::new() }
        });
        Description {
            name: self.name.clone(),
            parameters,
            presets: presets.collect(),
            takes_midi: fields.flags & flag::IS_SYNTH != 0
                || effect.can_do(c"receiveVstEvents")
                || effect.can_do(c"receiveVstMidiEvent"),
            has_state: fields.flags & flag::PROGRAM_CHUNKS != 0,
            follows_transport: true,
            ..Description::default()
        }
    }

    /// A plugin can only show a value that it has been set to.
    fn show(&mut self, _: usize, value: f64) -> Option<String> {
        Some(format!("{:.0}%", value * 100.0))
    }

    fn activate(&mut self, setup: Setup) -> Result<Box<dyn Processor>> {
        let effect = self.effect;
        SAMPLE_RATE.store(setup.sample_rate as u64, Relaxed);
        BLOCK_SIZE.store(setup.max_frames, Relaxed);
        let (dispatch, rate) = (effect.fields().dispatcher, setup.sample_rate as f32);
        // SAFETY: this opcode takes only the last argument.
        unsafe { dispatch(effect.0, opcode::SET_SAMPLE_RATE, 0, 0, null_mut(), rate) };
        effect.tell(opcode::SET_BLOCK_SIZE, 0, setup.max_frames as isize);
        effect.resume();

        let (bypasses, receiver) = RingBuffer::new(1);
        self.bypasses = Some(receiver);
        let Effect { inputs, outputs, .. } = effect.fields();
        Ok(Box::new(Running {
            effect,
            sample_rate: setup.sample_rate,
            audio: Audio::new(inputs.max(0) as usize, outputs.max(0) as usize, setup.max_frames),
            bypasses,
            midi: vec![MidiEvent::default(); MOST_MIDI_EVENTS],
            events: Box::new(Events { count: 0, reserved: 0, events: [null_mut(); _] }),
        }))
    }

    fn deactivate(&mut self) {
        self.effect.suspend();
    }

    fn perform(&mut self, task: Task) -> bool {
        let effect = self.effect;
        match task {
            // SAFETY: the plugin points `chunk` at as many bytes as it returns.
            Task::SaveState => unsafe {
                let mut chunk: *mut u8 = null_mut();
                let length = effect.dispatch(opcode::GET_CHUNK, 0, 0, (&raw mut chunk).cast());
                if length > 0 && !chunk.is_null() {
                    self.state = std::slice::from_raw_parts(chunk, length as usize).to_vec();
                }
            },
            Task::LoadState if self.state.is_empty() => {}
            // SAFETY: the plugin reads that many bytes.
            Task::LoadState => unsafe {
                let mut chunk = self.state.clone();
                effect.dispatch(opcode::SET_CHUNK, 0, chunk.len() as _, chunk.as_mut_ptr().cast());
            },
            Task::LoadPreset(index) => {
                effect.tell(opcode::BEGIN_SET_PROGRAM, 0, 0);
                effect.tell(opcode::SET_PROGRAM, 0, index as isize);
                effect.tell(opcode::END_SET_PROGRAM, 0, 0);
            }
            Task::Reset => {
                effect.suspend();
                effect.resume();
            }
        }
        // Plugins do not agree on what these opcodes return.
        true
    }

    fn serve(&mut self) {
        if let Some(is_on) = self.bypasses.as_mut().and_then(|it| it.pop().ok()) {
            self.effect.tell(opcode::SET_BYPASS, 0, is_on.into());
        }
    }
}

impl Drop for Vst2 {
    fn drop(&mut self) {
        self.effect.tell(opcode::CLOSE, 0, 0);
    }
}

struct Running {
    effect: Instance,
    sample_rate: f64,
    audio: Audio,
    bypasses: Producer<bool>,
    midi: Vec<MidiEvent>,
    events: Box<Events>,
}

// SAFETY: these are the calls that VST2 hosts make on their audio thread.
unsafe impl Send for Running {}

impl Running {
    fn time(&self, block: &Block<'_>) -> TimeInfo {
        let transport = block.transport;
        let states = [
            (block.transport_changed, time::CHANGED),
            (transport.playing, time::PLAYING),
            (transport.looping, time::LOOPING),
            (transport.recording, time::RECORDING),
        ];
        TimeInfo {
            sample_position: transport.seconds() * self.sample_rate,
            sample_rate: self.sample_rate,
            beats: transport.beats,
            tempo: transport.tempo,
            bar_start: transport.bar().1,
            loop_range: [0.0, Transport::LOOP_BEATS],
            signature: [transport.signature.0.into(), transport.signature.1.into()],
            flags: states.iter().filter(|it| it.0).fold(time::VALID, |all, it| all | it.1),
            ..TimeInfo::STOPPED
        }
    }
}

impl Processor for Running {
    fn audio(&mut self) -> &mut Audio {
        &mut self.audio
    }

    fn start(&mut self) -> bool {
        IS_AUDIO_THREAD.set(true);
        true
    }

    fn process(&mut self, block: &Block<'_>) {
        // SAFETY: only this thread has this pointer, and the plugin is not running on it.
        unsafe { *TIME.with(UnsafeCell::get) = self.time(block) };
        let mut count = 0;
        for event in block.events {
            match event.change {
                // The bypass follows the real parameters.
                Change::Parameter(index, value) if index == self.effect.parameters() => {
                    let _ = self.bypasses.push(value > 0.0);
                }
                Change::Parameter(index, value) => {
                    if let Some(set) = self.effect.fields().set_parameter {
                        // SAFETY: the parameter exists.
                        unsafe { set(self.effect.0, index as i32, value as f32) };
                    }
                }
                Change::Midi(midi) => {
                    self.midi[count] = MidiEvent::new(event.frame, midi.0);
                    self.events.events[count] = self.midi.as_mut_ptr().wrapping_add(count);
                    count += 1;
                }
            }
        }
        self.events.count = count as i32;
        let (inputs, outputs) =
            (self.audio.inputs().as_mut_ptr(), self.audio.outputs().as_mut_ptr());
        // SAFETY: the events last until the next block, and each channel has that many frames.
        unsafe {
            if count > 0 {
                self.effect.dispatch(opcode::PROCESS_EVENTS, 0, 0, (&raw mut *self.events).cast());
            }
            if let Some(process) = self.effect.fields().process_replacing {
                process(self.effect.0, inputs, outputs, block.frames as i32);
            }
        }
    }

    fn needs_main_thread(&mut self) -> bool {
        self.bypasses.is_full()
    }
}
