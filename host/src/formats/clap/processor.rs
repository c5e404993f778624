//! A CLAP plugin on the audio thread.

use clack_extensions::note_ports::NoteDialects;
use clack_host::events::EventFlags;
use clack_host::events::event_types::{
    MidiEvent, NoteExpressionEvent, NoteExpressionType, NoteOffEvent, NoteOnEvent, ParamValueEvent,
    TransportEvent, TransportFlags,
};
use clack_host::events::io::{OutputEventBuffer, TryPushError};
use clack_host::events::{Match, Pckn};
use clack_host::prelude::*;
use clack_host::utils::{BeatTime, SecondsTime};
use clap_sys::audio_buffer::clap_audio_buffer;

use super::host::Host;
use crate::audio::Audio;
use crate::plugin::{Block, Change, MOST_MIDI_EVENTS, Midi, Processor, Setup, Transport};

pub const MIDI_DIALECTS: NoteDialects = NoteDialects::MIDI.union(NoteDialects::MIDI_MPE);
/// The plugin's timers fire about 20 times in a second of audio.
const TICK_FRAMES: u64 = 2048;

pub struct Running {
    processor: PluginAudioProcessor<Host>,
    audio: Audio,
    inputs: Vec<clap_audio_buffer>,
    outputs: Vec<clap_audio_buffer>,
    dialects: NoteDialects,
    ids: Vec<ClapId>,
    events: EventBuffer,
    ticks: u64,
}

// SAFETY: the ports point only into `audio`.
unsafe impl Send for Running {}

fn ports(channels: &[u32], pointers: &mut [*mut f32]) -> Vec<clap_audio_buffer> {
    let mut next = pointers.as_mut_ptr();
    Vec::from_iter(channels.iter().map(|&channel_count| {
        let (data32, data64) = (next, std::ptr::null_mut());
        next = next.wrapping_add(channel_count as usize);
        clap_audio_buffer { data32, data64, channel_count, latency: 0, constant_mask: 0 }
    }))
}

impl Running {
    pub fn new(
        processor: PluginAudioProcessor<Host>,
        setup: Setup,
        [inputs, outputs]: [Vec<u32>; 2],
        dialects: NoteDialects,
        ids: Vec<ClapId>,
    ) -> Self {
        let total = |channels: &[u32]| channels.iter().sum::<u32>() as usize;
        let mut audio = Audio::new(total(&inputs), total(&outputs), setup.max_frames);
        let (inputs, outputs) = (ports(&inputs, audio.inputs()), ports(&outputs, audio.outputs()));
        let events = EventBuffer::with_capacity(ids.len() + MOST_MIDI_EVENTS);
        Self { processor, audio, inputs, outputs, dialects, ids, events, ticks: 0 }
    }

    fn push_midi(&mut self, frame: u32, midi: Midi) {
        let note = Pckn::new(0u16, u16::from(midi.channel()), u16::from(midi.0[1]), Match::All);
        let (takes_notes, amount) = (self.dialects.contains(NoteDialects::CLAP), midi.amount());
        let express = |kind, note, value| NoteExpressionEvent::new(frame, note, kind, value);
        let channel = Pckn { key: Match::All, ..note };
        match midi.kind() {
            Midi::NOTE_ON if takes_notes => {
                self.events.push(&NoteOnEvent::new(frame, note, amount))
            }
            Midi::NOTE_OFF if takes_notes => {
                self.events.push(&NoteOffEvent::new(frame, note, amount))
            }
            Midi::KEY_PRESSURE if takes_notes => {
                self.events.push(&express(NoteExpressionType::Pressure, note, amount));
            }
            _ if self.dialects.intersects(MIDI_DIALECTS) => {
                self.events.push(&MidiEvent::new(frame, 0, midi.0));
            }
            Midi::PITCH_BEND => {
                self.events.push(&express(NoteExpressionType::Tuning, channel, amount * 4.0 - 2.0));
            }
            Midi::CHANNEL_PRESSURE => {
                self.events.push(&express(NoteExpressionType::Pressure, channel, amount));
            }
            _ => {}
        }
    }
}

fn transport_event(transport: &Transport) -> TransportEvent {
    let mut flags = TransportFlags::HAS_TEMPO
        | TransportFlags::HAS_BEATS_TIMELINE
        | TransportFlags::HAS_SECONDS_TIMELINE
        | TransportFlags::HAS_TIME_SIGNATURE;
    flags.set(TransportFlags::IS_PLAYING, transport.playing);
    flags.set(TransportFlags::IS_RECORDING, transport.recording);
    flags.set(TransportFlags::IS_LOOP_ACTIVE, transport.looping);
    let (bar, bar_start) = transport.bar();
    let loop_end = Transport { beats: Transport::LOOP_BEATS, ..*transport };
    TransportEvent {
        header: EventHeader::new_core(0, EventFlags::empty()),
        flags,
        song_pos_beats: BeatTime::from_float(transport.beats),
        song_pos_seconds: SecondsTime::from_float(transport.seconds()),
        tempo: transport.tempo,
        tempo_inc: 0.0,
        loop_start_beats: BeatTime::from_float(0.0),
        loop_end_beats: BeatTime::from_float(loop_end.beats),
        loop_start_seconds: SecondsTime::from_float(0.0),
        loop_end_seconds: SecondsTime::from_float(loop_end.seconds()),
        bar_start: BeatTime::from_float(bar_start),
        bar_number: bar as i32,
        time_signature_numerator: transport.signature.0,
        time_signature_denominator: transport.signature.1,
    }
}

/// Takes all that the plugin sends, and keeps none of it.
struct Discard;

impl OutputEventBuffer for Discard {
    fn try_push(&mut self, _: &UnknownEvent) -> Result<(), TryPushError> {
        Ok(())
    }
}

impl Processor for Running {
    fn audio(&mut self) -> &mut Audio {
        &mut self.audio
    }

    fn start(&mut self) -> bool {
        self.processor.access_shared_handler(|shared| shared.set_audio_thread(true));
        self.processor.start_processing().is_ok()
    }

    fn process(&mut self, block: &Block<'_>) {
        self.events.clear();
        for event in block.events {
            match event.change {
                Change::Parameter(index, value) => {
                    let id = self.ids[index];
                    self.events.push(&ParamValueEvent::new(
                        event.frame,
                        id,
                        Pckn::match_all(),
                        value,
                    ));
                }
                Change::Midi(midi) => self.push_midi(event.frame, midi),
            }
        }
        // SAFETY: each channel of each port has that many frames.
        let (inputs, mut outputs) = unsafe {
            (
                InputAudioBuffers::from_raw_buffers(&self.inputs, block.frames),
                OutputAudioBuffers::from_raw_buffers(&mut self.outputs, block.frames),
            )
        };
        if let Ok(processor) = self.processor.as_started_mut() {
            // After an error, a DAW drops the block's output and plays on.
            let _ = processor.process(
                &inputs,
                &mut outputs,
                &self.events.as_input(),
                &mut OutputEvents::from_buffer(&mut Discard),
                Some(block.steady_time),
                Some(&transport_event(block.transport)),
            );
        }
        let ticks = block.steady_time / TICK_FRAMES;
        if std::mem::replace(&mut self.ticks, ticks) != ticks {
            self.processor.access_shared_handler(|shared| shared.tick());
        }
    }

    fn reset(&mut self) {
        self.processor.reset();
    }

    fn stop(&mut self) {
        self.processor.ensure_processing_stopped();
        self.processor.access_shared_handler(|shared| shared.set_audio_thread(false));
    }

    fn needs_main_thread(&mut self) -> bool {
        self.processor.access_shared_handler(|shared| shared.has_requests())
    }
}
