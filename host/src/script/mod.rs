//! The one script of actions for every format: what a musician and a DAW do to a plugin.
//!
//! Each step changes one thing, so that a violation that first occurs in it has that trigger. Steps
//! are numbered from 0, the loading, and each activation and deactivation counts as one.

mod music;
mod parameters;
mod session;
#[cfg(test)]
mod tests;

use fastrand::Rng;

use crate::audio::{MAX_FRAMES, Signal};
use crate::journal::{LOADING, MOST_STEPS, Occasion, Plan};
use crate::plugin::{BlockSizes, Change, Description, Event, Setup, Task, Transport, USUAL_RATE};

const USUAL_FRAMES: u32 = 256;
/// The sample rate and the longest block of each activation. The longest of all comes last, since it
/// overruns the buffers of some plugins, which could then be played no further.
const ACTIVATIONS: [(f64, u32); 3] = [(USUAL_RATE, 4096), (44_100.0, 512), (96_000.0, MAX_FRAMES)];

/// The plugin's own text for a parameter's value.
pub type Show<'a> = &'a mut dyn FnMut(usize, f64) -> Option<String>;

#[derive(Debug, PartialEq)]
pub struct Script {
    pub seed: u64,
    pub acts: Vec<Act>,
    exercised: Vec<String>,
    not_exercised: Vec<String>,
}

/// All that is played between an activation and its deactivation.
#[derive(Debug, PartialEq)]
pub struct Act {
    pub setup: Setup,
    /// The number of the activation.
    pub first_step: usize,
    pub steps: Vec<Step>,
}

impl Act {
    /// The number of the deactivation.
    pub fn last_step(&self) -> usize {
        self.first_step + self.steps.len() + 1
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub trigger: String,
    pub occasion: Occasion,
    /// Done before the first block.
    pub task: Option<Task>,
    pub transport: Option<Transport>,
    pub signal: Signal,
    pub frames: u32,
    pub blocks: u32,
    /// The events of its first few blocks.
    pub events: Vec<Vec<Event>>,
    /// Whether it takes as long as it sounds if the plugin has threads, so that they can answer.
    pub is_paced: bool,
}

impl Step {
    /// Adds a block with these changes, spread evenly over it.
    fn send(&mut self, changes: impl IntoIterator<Item = Change>) -> &mut Self {
        let changes = Vec::from_iter(changes);
        let frame = |index: usize| (index * self.frames as usize / changes.len()) as u32;
        let events = changes
            .iter()
            .enumerate()
            .map(|(index, &change)| Event { frame: frame(index), change });
        self.events.push(events.collect());
        self.blocks = self.blocks.max(self.events.len() as u32);
        self
    }

    fn lasting(&mut self, frames: u32) -> &mut Self {
        self.blocks = frames.div_ceil(self.frames).max(self.events.len() as u32);
        self
    }
}

impl Script {
    pub fn write(plugin: &Description, seed: u64, show: Show<'_>) -> Self {
        let script =
            Self { seed, acts: Vec::new(), exercised: Vec::new(), not_exercised: Vec::new() };
        let mut author = Author { plugin, show, random: Rng::with_seed(seed), script };
        author.start(ACTIVATIONS[0]);
        author.play_signals();
        author.play_notes();
        author.play_tail();
        author.vary_block_sizes();
        author.play_controllers();
        author.move_transport();
        author.sweep_parameters();
        author.rest("soon after its parameters moved");
        author.bypass();
        author.save_and_load();
        author.load_presets();
        author.rest("soon after its state or a preset was loaded");
        author.change_programs();
        author.combine_parameters();
        author.reload_and_reset();
        author.rest("soon after it was reset");
        for activation in &ACTIVATIONS[1..] {
            author.start(*activation);
            author.revisit();
        }
        let rates = ACTIVATIONS.map(|(rate, _)| (rate / 1000.0).to_string());
        author.did(format!("{} kHz", rates.join(", ")));
        author.script.not_exercised.extend(plugin.gaps.iter().cloned());
        author.script
    }

    /// Leaves out the steps after this one, but still closes the plugin.
    pub fn end_after(&mut self, last: usize) {
        let all = self.closing_step();
        if last < all {
            self.acts.retain(|act| act.first_step <= last);
            for act in &mut self.acts {
                act.steps.truncate(last - act.first_step);
            }
            self.exercised = vec![format!("the steps up to number {last}")];
            self.not_exercised = vec![format!("the later steps, up to number {all}")];
        }
    }

    pub fn closing_step(&self) -> usize {
        self.acts.last().map_or(0, Act::last_step) + 1
    }

    pub fn plan(&self, name: String) -> Plan {
        let other = |trigger: String| (Occasion::Other, trigger);
        let mut triggers = vec![other(LOADING.into())];
        for Act { setup, steps, .. } in &self.acts {
            triggers.push(other(format!("when it was activated at {} Hz", setup.sample_rate)));
            triggers.extend(steps.iter().map(|step| (step.occasion, step.trigger.clone())));
            triggers.push(other("when it was deactivated".into()));
        }
        triggers.push(other("when it was destroyed".into()));
        let (exercised, not_exercised) = (self.exercised.clone(), self.not_exercised.clone());
        Plan { name, triggers, exercised, not_exercised }
    }
}

/// Writes a script. The other files here each give it some of its parts.
struct Author<'a> {
    plugin: &'a Description,
    show: Show<'a>,
    random: Rng,
    script: Script,
}

impl Author<'_> {
    /// What is left for presets, whose number alone has no bound.
    const MOST_PRESETS: usize = MOST_STEPS / 2;

    fn start(&mut self, (sample_rate, max_frames): (f64, u32)) {
        let setup = match self.plugin.block_sizes {
            BlockSizes::Fixed => {
                Setup { sample_rate, min_frames: USUAL_FRAMES, max_frames: USUAL_FRAMES }
            }
            _ => Setup { sample_rate, min_frames: 1, max_frames },
        };
        let first_step = self.script.closing_step();
        self.script.acts.push(Act { setup, first_step, steps: Vec::new() });
        let step = self.step("in the first block");
        (step.occasion, step.blocks) = (Occasion::FirstBlock, 1);
    }

    fn act(&mut self) -> &mut Act {
        self.script.acts.last_mut().expect("a script starts with an act")
    }

    /// Adds a few blocks of noise. A second block lets the plugin's worker answer within the step.
    fn step(&mut self, trigger: impl Into<String>) -> &mut Step {
        self.step_of(USUAL_FRAMES, trigger)
    }

    fn step_of(&mut self, frames: u32, trigger: impl Into<String>) -> &mut Step {
        let Act { setup, steps, .. } = self.act();
        let mut trigger = trigger.into();
        if setup.sample_rate != USUAL_RATE {
            trigger += &format!(" at {} Hz", setup.sample_rate);
        }
        let index = steps.len();
        steps.push(Step {
            trigger,
            occasion: Occasion::Other,
            task: None,
            transport: None,
            signal: Signal::Noise,
            frames: frames.clamp(setup.min_frames, setup.max_frames),
            blocks: 2,
            events: Vec::new(),
            is_paced: false,
        });
        &mut steps[index]
    }

    fn did(&mut self, what: impl Into<String>) {
        self.script.exercised.push(what.into());
    }

    fn skipped(&mut self, what: impl Into<String>) {
        self.script.not_exercised.push(what.into());
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
