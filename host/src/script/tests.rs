use std::collections::HashSet;

use super::*;
use crate::plugin::{MOST_MIDI_EVENTS, Parameter, Preset, Role, Scale};

fn synth(parameters: usize) -> Description {
    let room = Parameter::new("Room".into(), [0.0, 6.0], 0.0, Scale::Integer);
    let gain = |it| Parameter::new(format!("Gain {it}"), [-60.0, 12.0], 0.0, Scale::Linear);
    let bypass = Parameter { role: Role::Bypass(12.0), ..gain(0) };
    Description {
        parameters: [room, bypass].into_iter().chain((1..=parameters).map(gain)).collect(),
        presets: vec![Preset { name: "Pad".into(), values: vec![(0, 2.0)] }],
        takes_midi: true,
        has_state: true,
        follows_transport: true,
        ..Description::default()
    }
}

fn write(plugin: &Description, seed: u64) -> Script {
    Script::write(plugin, seed, &mut |_, _| None)
}

fn steps(script: &Script) -> impl Iterator<Item = &Step> {
    script.acts.iter().flat_map(|act| &act.steps)
}

#[test]
fn the_seed_alone_decides_the_script() {
    assert_eq!(write(&synth(4), 7), write(&synth(4), 7));
    assert_ne!(write(&synth(4), 7).acts, write(&synth(4), 8).acts);
}

#[test]
fn each_step_of_a_parameter_has_a_trigger_of_its_own() {
    let script = write(&synth(4), 0);
    let triggers = HashSet::<&str>::from_iter(steps(&script).map(|step| &*step.trigger));
    for value in 0..=6 {
        assert!(triggers.contains(&*format!("when Room moved to {value}")), "{value}");
    }
    assert!(triggers.contains("when Gain 4 moved to -60"));
    assert!(triggers.contains("when the preset \"Pad\" was loaded"));
}

#[test]
fn thousands_of_parameters_all_reach_both_ends_in_a_bounded_script() {
    let plugin = synth(5000);
    let script = write(&plugin, 0);
    assert!(script.closing_step() < 3000, "{}", script.closing_step());
    let events = steps(&script).flat_map(|step| step.events.iter().flatten());
    let moves = HashSet::<_>::from_iter(events.filter_map(|event| match event.change {
        Change::Parameter(index, value) => Some((index, value as i64)),
        Change::Midi(_) => None,
    }));
    for (index, parameter) in plugin.parameters.iter().enumerate() {
        assert!(moves.contains(&(index, parameter.min as i64)), "{index}");
        assert!(moves.contains(&(index, parameter.max as i64)), "{index}");
    }
}

#[test]
fn every_block_keeps_the_promises_of_its_activation() {
    for block_sizes in [BlockSizes::Any, BlockSizes::PowersOfTwo, BlockSizes::Fixed] {
        for act in write(&Description { block_sizes, ..synth(40) }, 3).acts {
            for step in &act.steps {
                assert!((act.setup.min_frames..=act.setup.max_frames).contains(&step.frames));
                assert!(block_sizes == BlockSizes::Any || step.frames.is_power_of_two());
                assert!(step.blocks as usize >= step.events.len().max(1));
                for events in &step.events {
                    assert!(events.len() <= MOST_MIDI_EVENTS);
                    assert!(events.is_sorted_by_key(|event| event.frame));
                    assert!(events.iter().all(|event| event.frame < step.frames));
                }
            }
        }
    }
}

#[test]
fn a_replay_is_the_start_of_the_whole_script() {
    let whole = write(&synth(4), 0).plan(String::new()).triggers;
    for last in [0, 1, 2, 300, whole.len() - 4, whole.len() - 1, usize::MAX] {
        let mut script = write(&synth(4), 0);
        script.end_after(last);
        let triggers = script.plan(String::new()).triggers;
        let played = last.min(whole.len() - 1) + 1;
        assert_eq!(triggers[..played], whole[..played]);
        assert_eq!(triggers.len(), script.closing_step() + 1);
        assert!(triggers.len() <= played + 2);
    }
}

#[test]
fn numbers_are_short() {
    let texts = [3.0, 0.0, -60.0, 0.123_456, 1234.567, 20_000.0, 1e-4].map(parameters::number);
    assert_eq!(texts, ["3", "0", "-60", "0.1235", "1235", "20000", "0.0001"]);
}
