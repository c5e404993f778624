//! Reads a VST3 controller's parameters. In this format, programs and MIDI controllers are
//! parameters too.

use std::collections::{HashMap, HashSet};

use vst3::ComPtr;
use vst3::Steinberg::Vst::ParameterInfo_::ParameterFlags_ as flags;
use vst3::Steinberg::Vst::{
    ControllerNumbers_, IEditController, IEditControllerTrait, IMidiMapping, IMidiMappingTrait,
    ParamID, ParameterInfo, String128,
};
use vst3::Steinberg::kResultOk;

use crate::plugin::{Description, Midi, Parameter, Preset, Role, Scale};

/// A parameter with more steps than this is played as a continuous one.
const MOST_STEPS: i32 = 1 << 14;
const CHANNELS: i16 = 16;

#[derive(Clone, Default)]
pub struct Parameters {
    /// Of each parameter in the description.
    pub ids: Vec<ParamID>,
    /// The parameter and the value of each preset.
    pub programs: Vec<(ParamID, f64)>,
    /// By channel and controller number.
    pub controllers: HashMap<(i16, i16), ParamID>,
}

fn text(text: &String128) -> String {
    String::from_utf16_lossy(text.split(|&unit| unit == 0).next().unwrap_or_default())
}

pub fn show(controller: &ComPtr<IEditController>, id: ParamID, value: f64) -> Option<String> {
    let mut shown: String128 = [0; _];
    // SAFETY: the plugin writes at most a `String128`.
    let result = unsafe { controller.getParamStringByValue(id, value, &mut shown) };
    (result == kResultOk).then(|| text(&shown))
}

fn mapped_controllers(controller: &ComPtr<IEditController>) -> HashMap<(i16, i16), ParamID> {
    let Some(mapping) = controller.cast::<IMidiMapping>() else { return HashMap::new() };
    let numbers = 0..ControllerNumbers_::kCountCtrlNumber as i16;
    let keys = (0..CHANNELS).flat_map(|channel| numbers.clone().map(move |it| (channel, it)));
    HashMap::from_iter(keys.filter_map(|(channel, number)| {
        let mut id = 0;
        // SAFETY: the plugin has an event bus, and writes one id.
        let result = unsafe { mapping.getMidiControllerAssignment(0, channel, number, &mut id) };
        (result == kResultOk).then_some(((channel, number), id))
    }))
}

impl Parameters {
    /// Also fills in the description's parameters and presets.
    pub fn read(controller: &ComPtr<IEditController>, description: &mut Description) -> Self {
        let mut this = Self::default();
        if description.takes_midi {
            this.controllers = mapped_controllers(controller);
        }
        let mapped = HashSet::<ParamID>::from_iter(this.controllers.values().copied());
        // SAFETY: the indices are in range, and a `ParameterInfo` is plain bytes.
        let infos = unsafe {
            (0..controller.getParameterCount()).filter_map(|index| {
                let mut info: ParameterInfo = std::mem::zeroed();
                (controller.getParameterInfo(index, &mut info) == kResultOk).then_some(info)
            })
        };
        for info in infos {
            let has = |flag| info.flags & flag != 0;
            // Frameworks declare some two thousand of these, which the MIDI steps play.
            let stands_for_midi =
                mapped.contains(&info.id) && (has(flags::kIsHidden) || !has(flags::kCanAutomate));
            if has(flags::kIsReadOnly) || stands_for_midi {
                continue;
            }
            let steps = Some(info.stepCount).filter(|steps| (1..=MOST_STEPS).contains(steps));
            let values = steps
                .iter()
                .flat_map(|&all| (0..=all).map(move |it| f64::from(it) / f64::from(all)));
            let values = Vec::from_iter(values);
            let mut role = if has(flags::kIsBypass) { Role::Bypass(1.0) } else { Role::Control };
            if has(flags::kIsProgramChange) {
                role = Role::Program;
                for (number, &value) in (1..).zip(&values) {
                    let name = show(controller, info.id, value).filter(|it| !it.is_empty());
                    let (name, values) =
                        (name.unwrap_or(format!("{number}")), vec![(this.ids.len(), value)]);
                    description.presets.push(Preset { name, values });
                    this.programs.push((info.id, value));
                }
            }
            let (name, default) = (text(&info.title), info.defaultNormalizedValue);
            let parameter = Parameter::new(name, [0.0, 1.0], default, Scale::Listed(values));
            description.parameters.push(Parameter { role, ..parameter });
            this.ids.push(info.id);
        }
        this
    }

    /// The parameter change that a DAW makes of this message, if any.
    pub fn change_for(&self, midi: Midi) -> Option<(ParamID, f64)> {
        let number = match midi.kind() {
            Midi::CONTROLLER => midi.0[1].into(),
            Midi::CHANNEL_PRESSURE => ControllerNumbers_::kAfterTouch as i16,
            Midi::PITCH_BEND => ControllerNumbers_::kPitchBend as i16,
            Midi::PROGRAM => return self.programs.get(usize::from(midi.0[1])).copied(),
            _ => return None,
        };
        Some((*self.controllers.get(&(midi.channel().into(), number))?, midi.amount()))
    }
}
