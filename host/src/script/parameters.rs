//! Automation: each parameter through its range, then seeded combinations.

use super::{Author, counted};
use crate::plugin::{Change, Parameter, Role};

/// A sweep aims at this many steps. A plugin with many parameters gets fewer values of each, and then
/// has several of them moved in each step.
const SWEEP_STEPS: usize = 1024;
/// The frames that the sweep shares among its steps.
const SWEEP_FRAMES: usize = 96_000;
/// How many values of a continuous parameter are played.
const POINTS: std::ops::RangeInclusive<usize> = 3..=21;
/// A parameter with more steps than this counts as continuous.
const MOST_STEPS_OF_ONE: usize = 128;
const COMBINATIONS: usize = 48;
const MOST_NAMED: usize = 3;

type Move = (usize, f64);

/// The values that a sweep gives a parameter, which end at its default.
fn sweep(parameter: &Parameter, points: usize) -> Vec<f64> {
    let count = parameter.steps().filter(|&steps| steps <= MOST_STEPS_OF_ONE).unwrap_or(points);
    let positions = (0..count).map(|index| index as f64 / (count - 1).max(1) as f64);
    let mut values = vec![parameter.default];
    values.extend(positions.map(|position| parameter.value_at(position)));
    values.push(parameter.default);
    values.dedup();
    values.split_off(1)
}

/// A number with no more digits than a person wants to read.
pub(super) fn number(value: f64) -> String {
    let digits = if value == 0.0 { 0.0 } else { 3.0 - value.abs().log10().floor() };
    let text = format!("{value:.*}", digits.clamp(0.0, 9.0) as usize);
    match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').into(),
        false => text,
    }
}

impl Author<'_> {
    fn controls(&self) -> Vec<usize> {
        let parameters = self.plugin.parameters.iter().enumerate();
        parameters.filter(|(_, it)| it.role == Role::Control).map(|(index, _)| index).collect()
    }

    pub(super) fn sweep_parameters(&mut self) {
        let controls = self.controls();
        if controls.is_empty() {
            return self.skipped("parameters (it has none)");
        }
        let points = (SWEEP_STEPS / controls.len()).clamp(*POINTS.start(), *POINTS.end());
        let sweeps = controls.iter().map(|&it| (it, sweep(&self.plugin.parameters[it], points)));
        let sweeps = Vec::from_iter(sweeps);
        let values: usize = sweeps.iter().map(|(_, values)| values.len()).sum();
        let together = (values / SWEEP_STEPS).max(1);
        let mut steps = Vec::new();
        // Sweeps of one length go together, so that the steps stay as few as planned.
        let mut sweeps = sweeps;
        if together > 1 {
            sweeps.sort_by_key(|(_, values)| values.len());
        }
        for group in sweeps.chunks(together) {
            for turn in 0..group.iter().map(|(_, values)| values.len()).max().unwrap_or(0) {
                let moves = group.iter().filter_map(|(it, values)| Some((*it, *values.get(turn)?)));
                steps.push(Vec::from_iter(moves));
            }
        }
        let frames = (SWEEP_FRAMES / 2 / steps.len().max(1)).clamp(32, 512);
        for moves in steps {
            self.move_parameters(&moves, 1 << frames.ilog2());
        }
        let each = if together > 1 { format!(", {together} at a time") } else { String::new() };
        let (parameters, values) = (counted(controls.len(), "parameter"), counted(values, "value"));
        self.did(format!("{parameters} through {values}{each}"));
    }

    /// Changes pile up, so that parameters that only matter together get to meet.
    pub(super) fn combine_parameters(&mut self) {
        if self.controls().len() > 1 {
            self.combine(COMBINATIONS);
            self.did(format!("{COMBINATIONS} combinations from seed {}", self.script.seed));
        }
    }

    pub(super) fn combine(&mut self, times: usize) {
        let mut controls = self.controls();
        for _ in (0..times).filter(|_| !self.plugin.parameters.is_empty()) {
            self.random.shuffle(&mut controls);
            let chosen = controls.iter().take(controls.len().div_ceil(3).max(2));
            let moves = Vec::from_iter(chosen.map(|&index| {
                // A third of all values are at an end of the range.
                let position = (self.random.f64() * 1.5 - 0.25).clamp(0.0, 1.0);
                (index, self.plugin.parameters[index].value_at(position))
            }));
            if !moves.is_empty() {
                self.move_parameters(&moves, 256);
            }
        }
    }

    pub(super) fn bypass(&mut self) {
        let mut parameters = self.plugin.parameters.iter().enumerate();
        let Some((index, on, off)) = parameters.find_map(|(index, it)| match it.role {
            Role::Bypass(on) => Some((index, on, if on == it.min { it.max } else { it.min })),
            _ => None,
        }) else {
            return self.skipped("bypass (it has none)");
        };
        self.step("when it was bypassed").send([Change::Parameter(index, on)]).lasting(4096);
        self.step("when its bypass ended").send([Change::Parameter(index, off)]).lasting(4096);
        self.did("bypass");
    }

    fn move_parameters(&mut self, moves: &[Move], frames: u32) {
        let named = moves.iter().take(MOST_NAMED).enumerate().map(|(place, &(index, value))| {
            let verb = if place == 0 { "moved to" } else { "to" };
            let text = (self.show)(index, value).filter(|text| !text.trim().is_empty());
            let text = text.map_or_else(
                || number(value),
                |text| text.trim().parse().map_or_else(|_| text.trim().into(), number),
            );
            format!("{} {verb} {text}", self.plugin.parameters[index].name)
        });
        let mut trigger = format!("when {}", Vec::from_iter(named).join(", "));
        if let Some(more @ 1..) = moves.len().checked_sub(MOST_NAMED) {
            trigger += &format!(" and {} with them", counted(more, "other parameter"));
        }
        let changes = moves.iter().map(|&(index, value)| Change::Parameter(index, value));
        let takes_midi = self.plugin.takes_midi;
        self.step_of(frames, trigger).send(changes).strike(takes_midi);
    }
}
