//! What a DAW does: signals, block sizes, the transport, presets, state and reset.

use super::{Author, Step, counted};
use crate::audio::{MAX_FRAMES, Signal};
use crate::journal::Occasion;
use crate::plugin::{BlockSizes, Change, Task, Transport, USUAL_RATE};

const SECOND: u32 = USUAL_RATE as u32;
const TAIL_SECONDS: u32 = 10;
const BLOCK_SIZES: [u32; 15] = [1, 2, 3, 7, 16, 31, 64, 100, 128, 441, 512, 1023, 1024, 2048, 4096];

impl Author<'_> {
    pub(super) fn play_signals(&mut self) {
        self.step("with steady noise").lasting(SECOND / 2).occasion = Occasion::Steady;
        self.step("with a loud signal").lasting(SECOND / 8).signal = Signal::Loud;
        self.did(format!("noise, a loud signal and {TAIL_SECONDS} s of silence"));
    }

    pub(super) fn play_tail(&mut self) {
        self.step("when the input fell silent").lasting(SECOND / 8).signal = Signal::Silence;
        for second in 1..=TAIL_SECONDS {
            let step = self.step(format!("in second {second} of silence"));
            step.lasting(SECOND).signal = Signal::Silence;
        }
        self.step("when the input came back after a silence").lasting(SECOND / 16);
    }

    pub(super) fn vary_block_sizes(&mut self) {
        let allowed = self.plugin.block_sizes;
        if allowed == BlockSizes::Fixed {
            return self.skipped("other block sizes (it requires a fixed one)");
        }
        let is_allowed = |frames: &u32| allowed == BlockSizes::Any || frames.is_power_of_two();
        for frames in BLOCK_SIZES.into_iter().filter(is_allowed) {
            self.play_blocks_of(frames);
        }
        self.step("when the blocks became shorter");
        let only = if allowed == BlockSizes::Any { "" } else { ", in powers of two" };
        self.did(format!("blocks of 1 to {MAX_FRAMES} frames{only}"));
    }

    fn play_blocks_of(&mut self, frames: u32) {
        let trigger = format!("in a block of {}", counted(frames as usize, "frame"));
        self.step_of(frames, trigger).lasting(frames.max(2));
    }

    /// Lets a plugin's own threads catch up, and the audio thread take over their results.
    pub(super) fn rest(&mut self, trigger: &str) {
        self.step(trigger).lasting(SECOND / 20).is_paced = true;
    }

    pub(super) fn move_transport(&mut self) {
        if !self.plugin.follows_transport {
            return self.skipped("the transport (it follows none)");
        }
        let rolling = Transport { beats: 32.0, ..Transport::ROLLING };
        let looping = Transport { looping: true, beats: Transport::LOOP_BEATS - 0.1, ..rolling };
        for (trigger, transport) in [
            ("when the transport jumped", rolling),
            ("when the transport stopped", Transport { playing: false, ..rolling }),
            ("when the transport started", rolling),
            ("when the tempo changed to 40", Transport { tempo: 40.0, ..rolling }),
            ("when the tempo changed to 240", Transport { tempo: 240.0, ..rolling }),
            ("when the time signature changed to 7/8", Transport { signature: (7, 8), ..rolling }),
            ("when recording started", Transport { recording: true, ..rolling }),
            ("when looping started", looping),
            ("when the loop went back to its start", Transport { beats: 0.0, ..looping }),
            ("when the transport was rewound", Transport::ROLLING),
        ] {
            self.step(trigger).lasting(1024).transport = Some(transport);
        }
        self.did("the transport");
    }

    fn task(&mut self, task: Task, trigger: impl Into<String>, changes: Vec<Change>) -> &mut Step {
        let takes_midi = self.plugin.takes_midi;
        let step = self.step(trigger);
        step.task = Some(task);
        step.send(changes).strike(takes_midi).lasting(1024)
    }

    pub(super) fn save_and_load(&mut self) {
        if !self.plugin.has_state {
            return self.skipped("state (it saves none)");
        }
        self.task(Task::SaveState, "when its state was saved", Vec::new());
        self.task(Task::LoadState, "when its state was loaded", Vec::new());
        self.did("state saved and loaded");
    }

    pub(super) fn load_presets(&mut self) {
        let presets = &self.plugin.presets;
        for (index, preset) in presets.iter().enumerate().take(Self::MOST_PRESETS) {
            let changes = preset.values.iter().map(|&(it, value)| Change::Parameter(it, value));
            let trigger = format!("when the preset \"{}\" was loaded", preset.name);
            self.task(Task::LoadPreset(index), trigger, changes.collect());
        }
        match presets.len() {
            0 => self.skipped("presets (it lists none)"),
            count => self.did(counted(count.min(Self::MOST_PRESETS), "preset")),
        }
        if presets.len() > Self::MOST_PRESETS {
            self.skipped(format!("the presets after number {}", Self::MOST_PRESETS));
        }
    }

    /// By now the plugin is far from the state that was saved.
    pub(super) fn reload_and_reset(&mut self) {
        if self.plugin.has_state {
            self.task(Task::LoadState, "when an earlier state was loaded", Vec::new());
        }
        self.task(Task::Reset, "when it was reset", Vec::new());
        self.did("reset");
    }

    /// A short form of the script, for another sample rate.
    pub(super) fn revisit(&mut self) {
        self.step("with steady noise").lasting(2048);
        self.play_chord();
        self.combine(4);
        if self.plugin.block_sizes != BlockSizes::Fixed {
            let most = self.act().setup.max_frames;
            self.play_blocks_of(1);
            self.play_blocks_of(most);
        }
    }
}
