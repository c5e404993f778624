//! What a musician plays: notes, controllers, pitch bend and program changes.

use super::{Author, Step};
use crate::plugin::{Change, Midi};

const MIDDLE_C: u8 = 60;
const KEYS: u8 = 128;
const CHANNELS: u8 = 16;
const SUSTAIN: u8 = 64;
const RESET_CONTROLLERS: u8 = 121;
const ALL_NOTES_OFF: u8 = 123;
/// The controllers from here on set the channel's mode.
const MODE_MESSAGES: u8 = 120;
/// Where a keyboard leaves volume, balance, pan and expression. The others rest at 0.
const RESTING: [(u8, u8); 4] = [(7, 100), (8, 64), (10, 64), (11, 127)];
const NOTE_FRAMES: u32 = 2048;

fn midi(status: u8, first: u8, second: u8) -> Change {
    Change::Midi(Midi([status, first, second]))
}

fn on(key: u8) -> Change {
    midi(Midi::NOTE_ON, key, 100)
}

fn off(key: u8) -> Change {
    midi(Midi::NOTE_OFF, key, 64)
}

fn controller(number: u8, value: u8) -> Change {
    midi(Midi::CONTROLLER, number, value)
}

impl Step {
    /// Strikes the held note again, since an instrument reads much of its state only on note-on.
    pub(super) fn strike(&mut self, takes_midi: bool) -> &mut Self {
        if takes_midi { self.send([off(MIDDLE_C), on(MIDDLE_C)]) } else { self }
    }
}

impl Author<'_> {
    pub(super) fn play_notes(&mut self) {
        if !self.plugin.takes_midi {
            return self.skipped("notes (it takes none)");
        }
        self.step("on note-on").send([on(MIDDLE_C)]).lasting(NOTE_FRAMES);
        self.step("on note-off").send([off(MIDDLE_C)]).lasting(NOTE_FRAMES);
        for velocity in [1, 127] {
            let step = self.step(format!("on note-on with velocity {velocity}"));
            step.send([midi(Midi::NOTE_ON, MIDDLE_C, velocity)]).send([off(MIDDLE_C)]);
        }
        let step = self.step("when a held note was struck again");
        step.send([on(MIDDLE_C), on(MIDDLE_C)]).send([off(MIDDLE_C), off(MIDDLE_C)]);
        for key in 0..KEYS {
            self.step_of(32, format!("on note-on of key {key}")).send([on(key)]).send([off(key)]);
        }
        for channel in 1..CHANNELS {
            let step = self.step_of(32, format!("on note-on in MIDI channel {}", channel + 1));
            step.send([midi(Midi::NOTE_ON | channel, MIDDLE_C, 100)]);
            step.send([midi(Midi::NOTE_OFF | channel, MIDDLE_C, 64)]);
        }
        self.hold_every_key();
        self.did(format!("every key and channel, and {KEYS} notes at once"));
    }

    fn hold_every_key(&mut self) {
        let mut keys = Vec::from_iter(0..KEYS);
        keys.sort_by_key(|key| key.abs_diff(MIDDLE_C));
        let mut held = 0;
        for count in (1..=KEYS.ilog2()).map(|power| 1 << power) {
            let step = self.step_of(128, format!("when {count} notes were held"));
            step.send(keys[held..count].iter().copied().map(on));
            held = count;
        }
        self.step(format!("when {KEYS} notes were released")).send(keys.into_iter().map(off));
    }

    /// Leaves a note held for the rest of the act.
    pub(super) fn play_controllers(&mut self) {
        if !self.plugin.takes_midi {
            return;
        }
        self.step("on note-on after a silence").send([on(MIDDLE_C)]);
        let bends = [(127, 127), (0, 0), (0, 64)];
        let step = self.step("on pitch bend");
        for (low, high) in bends {
            step.send([midi(Midi::PITCH_BEND, low, high)]);
        }
        let pressure = |amount| [midi(Midi::CHANNEL_PRESSURE, amount, 0)];
        self.step("on channel pressure").send(pressure(127)).send(pressure(0));
        let pressure = |amount| [midi(Midi::KEY_PRESSURE, MIDDLE_C, amount)];
        self.step("on key pressure").send(pressure(127)).send(pressure(0));
        let step = self.step("when the sustain pedal was used");
        step.send([controller(SUSTAIN, 127)]).strike(true).send([controller(SUSTAIN, 0)]);
        for number in 0..MODE_MESSAGES {
            let rest = RESTING.iter().find(|it| it.0 == number).map_or(0, |it| it.1);
            let step = self.step_of(32, format!("on MIDI controller {number}"));
            for value in [127, 63, rest] {
                step.send([controller(number, value)]);
            }
        }
        for number in [MODE_MESSAGES, RESET_CONTROLLERS, ALL_NOTES_OFF] {
            let step = self.step(format!("on MIDI controller {number}"));
            step.send([controller(number, 0)]).strike(true);
        }
        self.did("controllers, pressure, pitch bend and program changes");
    }

    pub(super) fn change_programs(&mut self) {
        if self.plugin.takes_midi {
            for program in (1..8).chain([15, 31, 63, 127, 0]) {
                let step = self.step(format!("on MIDI program change {program}"));
                step.send([midi(Midi::PROGRAM, program, 0)]).strike(true);
            }
        }
    }

    pub(super) fn play_chord(&mut self) {
        if self.plugin.takes_midi {
            let chord = [MIDDLE_C, MIDDLE_C + 4, MIDDLE_C + 7];
            self.step("on note-on").send(chord.map(on));
            self.step("on note-off").send(chord.map(off));
        }
    }
}
