//! The buffer of an atom port, and the events that go into it.

use super::features::map;
use super::uris::{atom, midi, patch, time};
use crate::audio::Buffer;
use crate::plugin::{Midi, Transport};

/// An atom's size and type.
const HEADER_BYTES: usize = 8;
/// No event of ours but the position is longer.
pub const EVENT_BYTES: usize = 80;

/// A number in one of the atom types.
#[derive(Clone, Copy)]
pub struct NumberType {
    id: u32,
    encode: fn(f64) -> ([u8; 8], usize),
}

impl NumberType {
    pub fn new(uri: &str) -> Self {
        fn narrow([a, b, c, d]: [u8; 4]) -> ([u8; 8], usize) {
            ([a, b, c, d, 0, 0, 0, 0], 4)
        }
        let encode: fn(f64) -> _ = match uri {
            atom::FLOAT => |value| narrow((value as f32).to_ne_bytes()),
            atom::DOUBLE => |value| (value.to_ne_bytes(), 8),
            atom::LONG => |value| ((value as i64).to_ne_bytes(), 8),
            _ => |value| narrow((value as i32).to_ne_bytes()),
        };
        Self { id: map(uri), encode }
    }
}

/// The key of an object's property, and the type of its value.
pub type Field = (u32, NumberType);

pub struct Sequence {
    buffer: Buffer<u8>,
    used: usize,
    sequence: u32,
    chunk: u32,
    object: u32,
    midi: u32,
    /// The type of a `patch:Set`, its `patch:property`, and the key of its value.
    set: (u32, Field, u32),
    position: (u32, [Field; 7]),
}

impl Sequence {
    /// The atom in it can hold `bytes`.
    pub fn new(bytes: usize) -> Self {
        let field = |(key, kind)| (map(key), NumberType::new(kind));
        let position = [
            (time::FRAME, atom::LONG),
            (time::SPEED, atom::FLOAT),
            (time::BAR, atom::LONG),
            (time::BAR_BEAT, atom::FLOAT),
            (time::BEAT_UNIT, atom::INT),
            (time::BEATS_PER_BAR, atom::FLOAT),
            (time::BEATS_PER_MINUTE, atom::FLOAT),
        ];
        let mut this = Self {
            buffer: Buffer::zeroed(HEADER_BYTES + bytes),
            used: 0,
            sequence: map(atom::SEQUENCE),
            chunk: map(atom::CHUNK),
            object: map(atom::OBJECT),
            midi: map(midi::MIDI_EVENT),
            set: (map(patch::SET), field((patch::PROPERTY, atom::URID)), map(patch::VALUE)),
            position: (map(time::POSITION), position.map(field)),
        };
        this.clear_input();
        this
    }

    pub fn pointer(&self) -> *mut u8 {
        self.buffer.pointer()
    }

    /// An output starts each block as a chunk that tells its capacity.
    pub fn clear_output(&mut self) {
        let capacity = self.buffer.items().len() - HEADER_BYTES;
        self.used = 0;
        self.put_pair(capacity as u32, self.chunk);
    }

    pub fn clear_input(&mut self) {
        self.used = 0;
        self.put_pair(0, self.sequence);
        self.put_pair(0, 0);
        self.close(0);
    }

    pub fn push_midi(&mut self, frame: u32, midi: Midi) {
        self.put(&i64::from(frame).to_ne_bytes());
        self.put_pair(midi.bytes().len() as u32, self.midi);
        self.put(midi.bytes());
        self.close(0);
    }

    pub fn push_property(&mut self, frame: u32, (property, kind): Field, value: f64) {
        let (set, name, key) = self.set;
        self.push_object(frame, set, [(name, property.into()), ((key, kind), value)]);
    }

    pub fn push_position(&mut self, transport: &Transport, sample_rate: f64) {
        let ((bar, bar_start), (beats, unit)) = (transport.bar(), transport.signature);
        // LV2 counts in the signature's beats, not in quarter notes.
        let beats_per_quarter = f64::from(unit) / 4.0;
        let values = [
            transport.seconds() * sample_rate,
            f64::from(u8::from(transport.playing)),
            bar,
            (transport.beats - bar_start) * beats_per_quarter,
            unit.into(),
            beats.into(),
            transport.tempo * beats_per_quarter,
        ];
        let (position, fields) = self.position;
        self.push_object(0, position, fields.into_iter().zip(values));
    }

    fn push_object(
        &mut self,
        frame: u32,
        kind: u32,
        fields: impl IntoIterator<Item = (Field, f64)>,
    ) {
        self.put(&i64::from(frame).to_ne_bytes());
        let start = self.used;
        self.put_pair(0, self.object);
        self.put_pair(0, kind);
        for ((key, kind), value) in fields {
            let (bytes, size) = (kind.encode)(value);
            self.put_pair(key, 0);
            self.put_pair(size as u32, kind.id);
            self.put(&bytes);
        }
        self.close(start);
        self.close(0);
    }

    /// Makes the atom at `start` reach to the end of what was written.
    fn close(&mut self, start: usize) {
        let size = (self.used - start - HEADER_BYTES) as u32;
        self.buffer.items()[start..][..size_of::<u32>()].copy_from_slice(&size.to_ne_bytes());
    }

    fn put_pair(&mut self, first: u32, second: u32) {
        self.put([first.to_ne_bytes(), second.to_ne_bytes()].as_flattened());
    }

    /// Every part of an event is padded to eight bytes.
    fn put(&mut self, bytes: &[u8]) {
        let word = &mut self.buffer.items()[self.used..][..8];
        word.fill(0);
        word[..bytes.len()].copy_from_slice(bytes);
        self.used += word.len();
    }
}
