//! Gives each finding its plugin and its trigger, and each plugin its place in the run.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rtsan_core::finding::{Context, Finding};
use rtsan_core::kind::Kind;
use rtsan_core::options::{self, Options};
use rtsan_host::journal::{Occasion, Plan};

use super::player::{End, Play};
use crate::arguments::plugins::Arguments;
use crate::collect::Sighting;
use crate::output::debuginfod;
use crate::run::{Case, Fate, Plugin, Run, Stack, Tally, Trigger, add, command_line};

/// A call in at least this share of the blocks needs no trigger.
const NEARLY_ALL: f64 = 0.9;

/// In what Rust prints when a C++ exception reaches the end of the host's thread.
const FOREIGN_EXCEPTION: &str = "Rust cannot catch foreign exceptions";

/// How one stack occurred in one plugin.
#[derive(Default)]
struct Occurrences {
    /// Those in which the runtime recorded it: the first, and the first that is not a first block.
    steps: Vec<usize>,
    count: u64,
    callbacks: u64,
}

pub fn add_plugins(
    run: &mut Run,
    plays: Vec<Play>,
    sightings: &[Sighting],
    options: &Options,
    arguments: &Arguments,
    flags: &str,
) {
    let names = names(&plays);
    let settings = format!("{}:{flags}", std::env::var(options::VARIABLE).unwrap_or_default());
    let trigger = |play: &Play, (step, text): (usize, String)| {
        let words =
            ["rtsan-run".into()].into_iter().chain(arguments.to_play(&play.source, Some(step)));
        let command = command_line(&Vec::from_iter(words.map(|it| it.to_string_lossy().into())));
        let replay = match settings.trim_matches(':') {
            "" => command,
            all => format!("{}={} {command}", options::VARIABLE, command_line(&[all.into()])),
        };
        Trigger { text, step, replay }
    };

    run.cases.clear();
    // So far, each finding goes by the command line of its player.
    run.stacks = (std::mem::take(&mut run.stacks).into_iter())
        .map(|(Stack(finding), tally)| {
            let finding = Finding { test: None, ..Finding::clone(&finding) };
            (Stack(finding.into()), Tally { tests: BTreeMap::new(), ..tally })
        })
        .collect();
    for ((stack, index), occurrences) in attribute(&plays, sightings) {
        let (play, name, tally) = (&plays[index], &names[index], &mut run.stacks[stack]);
        tally.tests.insert(name.clone(), occurrences.count);
        let explanation = explain(&play.plan, play.position.blocks, &occurrences);
        tally.triggers.insert(name.clone(), trigger(play, explanation));
    }
    // What no call showed, such as code that is only reachable, belongs to its context's plugin.
    for (stack, tally) in run.stacks.iter_mut().filter(|(_, tally)| tally.tests.is_empty()) {
        let is_owner = |play: &Play| stack.0.context.iter().any(|it| owns(play, it));
        let in_process = plays.iter().position(|it| is_owner(it) && it.pid == Some(stack.0.pid));
        let owner = in_process.or_else(|| plays.iter().position(is_owner));
        tally.tests.extend(owner.map(|index| (names[index].clone(), tally.count)));
    }

    let mut resolver = debuginfod::resolver();
    for (play, name) in plays.into_iter().zip(names) {
        let at = |step| trigger(&play, (step, describe(&play.plan, step)));
        let last = || at(play.position.step);
        let fate = match &play.end {
            End::Finished => Fate::Played,
            End::Stopped => Fate::Stopped,
            End::Refused(reason) => Fate::Refused { reason: reason.clone() },
            End::Signaled(_) if play.output.iter().any(|line| line.contains(FOREIGN_EXCEPTION)) => {
                Fate::Crashed { cause: "an uncaught exception".into(), trigger: last() }
            }
            &End::Signaled(signal) => Fate::Crashed { cause: signal_name(signal), trigger: last() },
            End::Exited(status) => {
                Fate::Crashed { cause: format!("exit({status})"), trigger: last() }
            }
            End::Hung => Fate::Hung { trigger: last() },
            End::OwnFailure(cause) => {
                run.failures.insert(format!("cannot play {name}: {cause}"));
                Fate::Stopped
            }
        };
        let mut contexts = run.contexts.iter();
        let was_checked =
            contexts.any(|(context, it)| it.checked_calls() > 0 && owns(&play, context));
        let (nan, is_whole) = (play.position.nan_step.map(at), fate == Fate::Played);
        let frames = play.stack.iter().flat_map(|(path, at)| resolver.frames_in_file(path, *at));
        let stack = frames.filter(|frame| !frame.is_ours()).collect();
        let printed = play.output.into_iter().filter(|line| !line.contains(FOREIGN_EXCEPTION));
        let keep = |is_wanted, lines| if is_wanted { lines } else { Vec::new() };
        let plugin = Plugin {
            format: play.source.format.name().into(),
            path: play.source.path.to_string_lossy().into(),
            id: play.listing.map(|it| it.id).or(play.source.id),
            blocks: play.position.blocks,
            was_checked,
            nan,
            denies_nan: options.policy.fails(Kind::Nan, false),
            exercised: keep(is_whole, play.plan.exercised),
            not_exercised: keep(is_whole, play.plan.not_exercised),
            output: keep(!is_whole && fate != Fate::Stopped, printed.collect()),
            stack,
            name,
            fate,
        };
        let skipped = (plugin.fate == Fate::Stopped).then(|| "the run ended first".into());
        let error = plugin.trouble(run.allows_empty());
        run.cases.insert(plugin.name.clone(), Case { error, skipped });
        run.plugins.push(plugin);
    }
}

/// A name for each plugin that no other has.
fn names(plays: &[Play]) -> Vec<String> {
    let mut names = Vec::from_iter(plays.iter().map(|play| {
        let file = play.source.path.file_name().unwrap_or_default().to_string_lossy();
        let known = [Some(&play.plan.name), play.listing.as_ref().map(|it| &it.name)];
        let name = known.into_iter().flatten().find(|it| !it.is_empty());
        format!("{} ({})", name.map_or(&*file, |it| it), play.source.format.name())
    }));
    let details: [fn(&Play) -> Option<String>; 2] =
        [|play| play.source.id.clone(), |play| Some(play.source.path.display().to_string())];
    for detail in details {
        let mut uses = HashMap::<_, usize>::new();
        names.iter().for_each(|name| *uses.entry(name.clone()).or_default() += 1);
        for (name, play) in names.iter_mut().zip(plays).filter(|(name, _)| uses[*name] > 1) {
            name.extend(detail(play).map(|detail| format!(" {detail}")));
        }
    }
    names
}

/// Whether the runtime made this context for the plugin, or for another in its file.
fn owns(play: &Play, context: &Context) -> bool {
    let is_named = |name: &String| *name == context.name;
    let names = [Some(&play.plan.name), play.listing.as_ref().map(|it| &it.id)];
    let is_in_file = context.file.iter().any(|it| Path::new(it).starts_with(&play.source.path));
    context.api == play.source.format.name()
        && (is_in_file || names.into_iter().flatten().any(is_named))
}

/// By the index of the stack, and that of the play.
fn attribute(plays: &[Play], sightings: &[Sighting]) -> BTreeMap<(usize, usize), Occurrences> {
    let mut by_process = HashMap::<u32, Vec<usize>>::new();
    for (index, play) in plays.iter().enumerate() {
        if let Some(pid) = play.pid {
            by_process.entry(pid).or_default().push(index);
        }
    }
    let mut all = BTreeMap::<_, Occurrences>::new();
    for sighting in sightings {
        // A long run may use a process id twice.
        let distance =
            |&&index: &&usize| plays[index].times_ns.last().map(|it| it.abs_diff(sighting.time_ns));
        let candidates = by_process.get(&sighting.pid).into_iter().flatten();
        if let Some(&index) = candidates.min_by_key(distance) {
            let begun = plays[index].times_ns.partition_point(|&time| time <= sighting.time_ns);
            let occurrences = all.entry((sighting.stack, index)).or_default();
            occurrences.steps.push(begun.saturating_sub(1));
            add(&mut occurrences.count, sighting.count.max(1));
            add(&mut occurrences.callbacks, sighting.callbacks);
        }
    }
    all
}

fn describe(plan: &Plan, step: usize) -> String {
    plan.triggers.get(step).map_or(rtsan_host::journal::LOADING, |(_, text)| text).into()
}

/// The step that shows a stack, and the phrase for it.
fn explain(plan: &Plan, blocks: u64, occurrences: &Occurrences) -> (usize, String) {
    let occasion = |step: usize| plan.triggers.get(step).map_or(Occasion::Other, |it| it.0);
    let steps = occurrences.steps.iter().copied();
    let first = steps.clone().min().unwrap_or(0);
    let later = steps.filter(|&step| occasion(step) != Occasion::FirstBlock).min();
    let share = occurrences.callbacks as f64 / blocks.max(1) as f64;
    match later {
        Some(step) if occasion(step) == Occasion::Steady && share >= NEARLY_ALL => {
            (step, if share >= 1.0 { "in every block" } else { "in nearly every block" }.into())
        }
        Some(step) if step > first => {
            (step, format!("{}, and {}", describe(plan, first), describe(plan, step)))
        }
        _ => (first, describe(plan, first)),
    }
}

fn signal_name(signal: i32) -> String {
    match signal {
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGILL => "SIGILL",
        libc::SIGABRT => "SIGABRT",
        libc::SIGTRAP => "SIGTRAP",
        libc::SIGKILL => "SIGKILL",
        _ => return format!("signal {signal}"),
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(steps: &[usize], callbacks: u64) -> (usize, String) {
        let triggers = [
            (Occasion::Other, "while it was loaded"),
            (Occasion::FirstBlock, "in the first block"),
            (Occasion::Steady, "with steady noise"),
            (Occasion::Other, "on note-on"),
        ];
        let triggers = triggers.map(|(occasion, text)| (occasion, text.into())).into();
        let occurrences = Occurrences { steps: steps.into(), count: callbacks, callbacks };
        explain(&Plan { triggers, ..Plan::default() }, 100, &occurrences)
    }

    #[test]
    fn a_trigger_is_the_first_step_unless_the_call_needs_none() {
        for (steps, callbacks, step, text) in [
            (&[1, 2][..], 100, 2, "in every block"),
            (&[2], 99, 2, "in nearly every block"),
            (&[2], 10, 2, "with steady noise"),
            (&[1], 3, 1, "in the first block"),
            (&[1, 3], 8, 3, "in the first block, and on note-on"),
            (&[3], 95, 3, "on note-on"),
        ] {
            assert_eq!(explained(steps, callbacks), (step, text.into()));
        }
    }
}
