//! A VST3 plugin on the audio thread.

use vst3::Steinberg::Vst::Event_::EventTypes_;
use vst3::Steinberg::Vst::ProcessContext_::StatesAndFlags_ as states;
use vst3::Steinberg::Vst::{
    AudioBusBuffers, AudioBusBuffers__type0, Event, Event__type0, IAudioProcessor,
    IAudioProcessorTrait, NoteOffEvent, NoteOnEvent, PolyPressureEvent, ProcessContext,
    ProcessData, ProcessModes_, SymbolicSampleSizes_,
};
use vst3::{ComRef, ComWrapper};

use super::host::pointer;
use super::parameters::Parameters;
use super::queues::{Changes, Events};
use crate::audio::Audio;
use crate::plugin::{Block, Change, MOST_MIDI_EVENTS, Midi, Processor, Setup, Transport};

pub struct Running {
    /// The main thread holds the reference.
    processor: *mut IAudioProcessor,
    sample_rate: f64,
    audio: Audio,
    parameters: Parameters,
    /// Each of these has the input first, and then the output.
    buses: [Vec<AudioBusBuffers>; 2],
    changes: [ComWrapper<Changes>; 2],
    events: [ComWrapper<Events>; 2],
}

// SAFETY: the lists move with it, and it makes only the calls that VST3 allows on the audio thread.
unsafe impl Send for Running {}

fn buses(channels: &[usize], pointers: &mut [*mut f32]) -> Vec<AudioBusBuffers> {
    let mut next = pointers.as_mut_ptr();
    Vec::from_iter(channels.iter().map(|&count| {
        let buffers = AudioBusBuffers__type0 { channelBuffers32: next };
        next = next.wrapping_add(count);
        AudioBusBuffers { numChannels: count as i32, silenceFlags: 0, __field0: buffers }
    }))
}

fn note_event(frame: u32, midi: Midi) -> Option<Event> {
    let (channel, pitch, amount) = (midi.channel().into(), midi.0[1].into(), midi.amount() as f32);
    let (kind, body) = match midi.kind() {
        Midi::NOTE_ON => {
            let note = NoteOnEvent {
                channel,
                pitch,
                tuning: 0.0,
                velocity: amount,
                length: 0,
                noteId: -1,
            };
            (EventTypes_::kNoteOnEvent, Event__type0 { noteOn: note })
        }
        Midi::NOTE_OFF => {
            let note = NoteOffEvent { channel, pitch, velocity: amount, noteId: -1, tuning: 0.0 };
            (EventTypes_::kNoteOffEvent, Event__type0 { noteOff: note })
        }
        Midi::KEY_PRESSURE => {
            let note = PolyPressureEvent { channel, pitch, pressure: amount, noteId: -1 };
            (EventTypes_::kPolyPressureEvent, Event__type0 { polyPressure: note })
        }
        _ => return None,
    };
    Some(Event {
        busIndex: 0,
        sampleOffset: frame as i32,
        ppqPosition: 0.0,
        flags: 0,
        r#type: kind as u16,
        __field0: body,
    })
}

impl Running {
    pub fn new(
        processor: *mut IAudioProcessor,
        setup: Setup,
        [inputs, outputs]: [Vec<usize>; 2],
        parameters: Parameters,
    ) -> Self {
        let mut audio = Audio::new(inputs.iter().sum(), outputs.iter().sum(), setup.max_frames);
        Self {
            processor,
            sample_rate: setup.sample_rate,
            buses: [buses(&inputs, audio.inputs()), buses(&outputs, audio.outputs())],
            audio,
            changes: [(); 2].map(|()| Changes::new(parameters.ids.len() + MOST_MIDI_EVENTS)),
            events: [(); 2].map(|()| Events::new(MOST_MIDI_EVENTS)),
            parameters,
        }
    }

    fn processor(&self) -> ComRef<'_, IAudioProcessor> {
        // SAFETY: the plugin outlives its processor.
        unsafe { ComRef::from_raw_unchecked(self.processor) }
    }

    /// Many plugins answer that they have not implemented this, so the answer tells nothing.
    fn set_processing(&self, is_on: bool) {
        // SAFETY: the plugin is active.
        unsafe { self.processor().setProcessing(is_on.into()) };
    }

    fn context(&self, block: &Block<'_>) -> ProcessContext {
        let transport = block.transport;
        let valid = states::kProjectTimeMusicValid
            | states::kBarPositionValid
            | states::kCycleValid
            | states::kTempoValid
            | states::kTimeSigValid
            | states::kContTimeValid;
        let modes = [
            (transport.playing, states::kPlaying),
            (transport.looping, states::kCycleActive),
            (transport.recording, states::kRecording),
        ];
        ProcessContext {
            state: modes.iter().filter(|it| it.0).fold(valid, |all, it| all | it.1),
            sampleRate: self.sample_rate,
            projectTimeSamples: (transport.seconds() * self.sample_rate).round() as i64,
            continousTimeSamples: block.steady_time as i64,
            projectTimeMusic: transport.beats,
            barPositionMusic: transport.bar().1,
            cycleEndMusic: Transport::LOOP_BEATS,
            tempo: transport.tempo,
            timeSigNumerator: transport.signature.0.into(),
            timeSigDenominator: transport.signature.1.into(),
            // SAFETY: it holds only numbers.
            ..unsafe { std::mem::zeroed() }
        }
    }
}

impl Processor for Running {
    fn audio(&mut self) -> &mut Audio {
        &mut self.audio
    }

    fn start(&mut self) -> bool {
        self.set_processing(true);
        true
    }

    fn process(&mut self, block: &Block<'_>) {
        self.changes.iter().for_each(|it| it.clear());
        self.events.iter().for_each(|it| it.clear());
        for event in block.events {
            match event.change {
                Change::Parameter(index, value) => {
                    self.changes[0].push(self.parameters.ids[index], event.frame, value);
                }
                Change::Midi(midi) => {
                    if let Some(note) = note_event(event.frame, midi) {
                        self.events[0].push(note);
                    } else if let Some((id, value)) = self.parameters.change_for(midi) {
                        self.changes[0].push(id, event.frame, value);
                    }
                }
            }
        }
        let mut context = self.context(block);
        let [inputs, outputs] = self.buses.each_mut().map(|buses| match buses.len() {
            0 => (0, std::ptr::null_mut()),
            count => (count as i32, buses.as_mut_ptr()),
        });
        let mut data = ProcessData {
            processMode: ProcessModes_::kRealtime as i32,
            symbolicSampleSize: SymbolicSampleSizes_::kSample32 as i32,
            numSamples: block.frames as i32,
            numInputs: inputs.0,
            numOutputs: outputs.0,
            inputs: inputs.1,
            outputs: outputs.1,
            inputParameterChanges: pointer(&self.changes[0]),
            outputParameterChanges: pointer(&self.changes[1]),
            inputEvents: pointer(&self.events[0]),
            outputEvents: pointer(&self.events[1]),
            processContext: &mut context,
        };
        // SAFETY: the plugin is processing, and each channel has that many frames.
        unsafe { self.processor().process(&mut data) };
    }

    fn reset(&mut self) {
        self.set_processing(false);
        self.set_processing(true);
    }

    fn stop(&mut self) {
        self.set_processing(false);
    }
}
