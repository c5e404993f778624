//! Phrases that several outputs share, so that they all say the same thing.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use rtsan_core::finding::{Context, Finding, Frame};
use rtsan_core::pattern::{abridged, bare_name, short_name};
use rtsan_core::record::Event;
pub use rtsan_core::report::figures::{counted, duration, timing};
use rtsan_core::report::{self, Style, place, printable};

use crate::run::{Activity, Call, Ending, Frequency, Outcome, Run, Site};

const MOST_ROUTES: usize = 2;
const MOST_TESTS: usize = 5;
const MOST_FILES: usize = 8;

/// What happened: the function that was called, if there is one.
pub fn call(finding: &Finding) -> Cow<'_, str> {
    match finding.event {
        Event::PageFault => "page fault".into(),
        Event::Deadline => "deadline overrun".into(),
        Event::Denormal => "subnormal arithmetic".into(),
        _ if finding.system_call.is_some() => finding.call(),
        _ => short_name(&finding.function),
    }
}

/// [`call`], and the library functions through which the call site reached it.
pub fn call_and_routes(of: &Call<'_>) -> String {
    let call = call(of.finding());
    let routes = of.findings.iter().filter_map(|finding| route(finding));
    let routes =
        IndexSet::<_>::from_iter(routes.filter(|route| route.replace("<...>", "") != call));
    let mut routes = Vec::from_iter(routes);
    if routes.len() > MOST_ROUTES {
        routes.splice(MOST_ROUTES.., ["others".into()]);
    }
    if routes.is_empty() { call.into() } else { format!("{call} via {}", routes.join(" and ")) }
}

fn route(finding: &Finding) -> Option<String> {
    let site = finding.call_site();
    let inner = finding.frames_in_context().iter().take_while(|&frame| Some(frame) != site);
    let frame = inner.last().filter(|frame| !frame.is_ours())?;
    match &frame.function {
        Some(name) => Some(abridged(bare_name(name), "...").replace("::<...>", "")),
        None => Some(frame.module.as_ref()?.file_name().into()),
    }
}

/// A line of advice for each kind of call that `site` makes.
pub fn advice(site: &Site<'_>) -> Vec<&'static str> {
    let mut by_kind = IndexMap::new();
    for finding in site.calls.iter().map(Call::finding) {
        by_kind.entry(finding.kind).or_insert_with(|| report::advice(finding));
    }
    // A throw, say, has one remedy for all that it does.
    Vec::from_iter(IndexSet::<_>::from_iter(by_kind.into_values()))
}

/// `in 3 of 187 callbacks of pure_data (JACK)`.
pub fn frequency(of: &Context, frequency: &Frequency) -> String {
    let (Frequency { callbacks, exact, last_callback, checked, fewest_calls }, of) =
        (*frequency, context(of));
    let at_least = if exact { "" } else { "at least " };
    let often = format!("in {at_least}{callbacks} of {checked} callbacks of {of}");
    // It stopped only if every process went on for long after that callback.
    let has_stopped = fewest_calls.is_some_and(|fewest| last_callback <= fewest / 2);
    match last_callback {
        _ if callbacks == 0 => format!("from {of}"),
        _ if callbacks == checked => often,
        1 if has_stopped || fewest_calls.is_none() => {
            format!("only in the first callback of {of}: {callbacks} of {checked}")
        }
        last if has_stopped && fewest_calls < Some(checked) => {
            format!("{often}, none after number {last} of any process")
        }
        last if has_stopped => format!("{often}, none after number {last}"),
        _ => often,
    }
}

/// What a context did that is no violation, but may be heard.
pub fn remarks(activity: &Activity) -> Vec<String> {
    let remarks = [
        (activity.mode_changes, "call", " returned with the floating-point mode changed"),
        (activity.failed_try_locks, "failed try-lock", ", each perhaps a dropped block"),
    ];
    let made = remarks.into_iter().filter(|&(count, ..)| count > 0);
    made.map(|(count, noun, rest)| counted(count, noun) + rest).collect()
}

/// What a list of sites that begins with `site` is headed by.
pub fn heading(site: &Site<'_>) -> String {
    match (site.allowed, site.third_party) {
        (_, None) if site.reachable => "Reachable, but not called in this run".into(),
        (_, Some(owner)) if site.reachable => {
            format!("Reachable in {owner}, but not called in this run")
        }
        (false, None) => "Violations by call site, worst first".into(),
        (false, Some(owner)) => format!("Violations in {owner}, with none of your code on the way"),
        (true, None) => "Allowed, by call site".into(),
        (true, Some(owner)) => format!("Allowed in {owner}, with none of your code on the way"),
    }
}

/// `src/synth.c:31:13 in render`, with the path that the repository's owner knows the file by.
pub fn title(run: &Run, site: &Site<'_>) -> String {
    site.frame.map_or("(no stack)".into(), |frame| place_and_function(run, frame))
}

pub fn place_and_function(run: &Run, frame: &Frame) -> String {
    let function = frame.function.as_deref().map(|name| format!(" in {}", short_name(name)));
    printable(&(short_location(run, frame) + &function.unwrap_or_default())).into()
}

/// `alloc: malloc via std::vector<...>::reserve, 3 times`.
pub fn call_line(call: &Call<'_>) -> String {
    let finding = call.finding();
    let known = call.findings.iter().filter_map(|finding| finding.circumstance);
    let labels = Vec::from_iter(IndexSet::<_>::from_iter(known.map(|it| it.label()))).join(", or ");
    let labels = if labels.is_empty() { labels } else { format!(" ({labels})") };
    format!("{}: {}{labels}, {}", finding.kind, call_and_routes(call), times(finding, call.count))
}

/// `3 times`, for a finding that has this count.
pub fn times(finding: &Finding, count: u64) -> String {
    if finding.is_reachable() { "may never happen".into() } else { counted(count, "time") }
}

/// `tests: Synth.Idles; Synth.Plays`, unless only the command itself reached `site`.
pub fn tests(run: &Run, site: &Site<'_>) -> Option<String> {
    let names = Vec::from_iter(site.tests.iter().map(|&(name, _)| name));
    let list = match names[..] {
        [] => return None,
        // Their triggers name them.
        _ if !run.plugins.is_empty() => return None,
        [name] if run.launches.len() == 1 && name == run.command_line() => return None,
        [name] => return Some(format!("test: {name}")),
        _ => names[..names.len().min(MOST_TESTS)].join("; "),
    };
    let more = names.len().checked_sub(MOST_TESTS).filter(|&more| more > 0);
    Some(format!("tests: {list}{}", more.map(|it| format!("; and {it} more")).unwrap_or_default()))
}

/// How to get source lines for the sites that have only an offset, and why their rules do not match
/// if they have lines without text.
pub fn missing_lines(run: &Run, sites: &[Site<'_>]) -> Vec<String> {
    let frames = sites.iter().filter_map(|site| site.frame).filter(|it| it.source.is_none());
    let (mut packaged, mut packages, mut others) =
        (IndexSet::new(), IndexSet::new(), IndexSet::new());
    for module in frames.filter_map(|frame| frame.module.as_ref()) {
        let package = run.debug_packages.get(&module.path).map(String::as_str);
        if package.is_some() { &mut packaged } else { &mut others }.insert(module.file_name());
        packages.extend(package);
    }
    let has_line_rules =
        run.rules.iter().any(|(it, used)| used.count == 0 && it.starts_with("line:"));
    let sources = sites.iter().filter_map(Site::source).filter(|_| has_line_rules);
    let unread = sources.filter(|source| run.line_at(source).is_none()).map(|it| it.file.as_str());
    let sentences = [
        list(others).map(|modules| {
            format!("For source lines in {modules}, build with -g or install the debug symbols.")
        }),
        list(packaged).zip(list(packages)).map(|(modules, packages)| {
            format!("For source lines in {modules}, install {packages} or set DEBUGINFOD_URLS.")
        }),
        list(unread.collect()).map(|files| {
            format!("No line: rule can match in {files}, since that source cannot be read here.")
        }),
    ];
    sentences.into_iter().flatten().collect()
}

fn list(names: IndexSet<&str>) -> Option<String> {
    let first = Vec::from_iter(names.iter().take(MOST_FILES).copied()).join(", ");
    match names.len() {
        0 => None,
        1..=MOST_FILES => Some(first),
        all => Some(format!("{first} and {} more", all - MOST_FILES)),
    }
}

/// [`location`], relative to the repository if it is in that.
pub fn short_location(run: &Run, frame: &Frame) -> String {
    let style = Style { color: false, symbolize: true, strip_path_prefix: String::new() };
    let location = location(frame, &style);
    let Some(source) = &frame.source else { return printable(&location).into() };
    let numbers = location.strip_prefix(&*style.path(&source.file));
    match run.repository_path(source).zip(numbers) {
        Some((path, numbers)) => format!("{}{numbers}", printable(path)),
        None => location,
    }
}

/// `src/synth.c:31:13`, or `synth.so+0x1234`.
pub fn location(frame: &Frame, style: &Style) -> String {
    match &frame.module {
        Some(module) if frame.source.is_none() || !style.symbolize => {
            format!("{}+{:#x}", module.file_name(), frame.offset)
        }
        _ => place(frame, style).to_string(),
    }
}

/// `pure_data (JACK)`.
pub fn context(context: &Context) -> String {
    format!("{} ({})", short_name(&context.name), context.api)
}

/// The result of a run, in one sentence without its full stop.
pub fn verdict(run: &Run, sites: &[Site<'_>]) -> String {
    let (reachable, sites): (Vec<_>, Vec<_>) = sites.iter().partition(|site| site.reachable);
    let allowed = sites.iter().filter(|site| site.allowed).count();
    let sites = sites.len() - allowed;
    let mut found = if sites > 0 {
        format!("{} at {}", counted(run.violations(), "violation"), counted(sites, "call site"))
    } else if run.checked_calls() > 0 {
        let contexts = run.contexts.values().filter(|activity| activity.checked_calls() > 0);
        let contexts = counted(contexts.count(), "real-time context");
        format!("no violations in {} of {contexts}", counted(run.checked_calls(), "call"))
    } else if run.contexts.values().any(|activity| activity.warmup_calls > 0) {
        "nothing was checked: every call fell within --warmup".into()
    } else if run.contexts.values().any(|activity| activity.calls > 0) {
        "nothing was checked: no audio was processed in real time".into()
    } else {
        "nothing was checked: no real-time context was ever entered".into()
    };
    if allowed > 0 {
        found += &format!(" ({} allowed)", counted(allowed, "call site"));
    }
    found.extend(super::plugins::totals(run).map(|totals| format!("; {totals}")));
    found.extend(run.threads.gaps_in_short().map(|gaps| format!("; {gaps}")));
    if !reachable.is_empty() {
        let denied =
            if reachable.iter().all(|site| site.allowed) { "" } else { ", which is denied" };
        found += &format!(
            "; blocking calls are reachable at {}{denied}",
            counted(reachable.len(), "call site")
        );
    }
    match run.outcome() {
        Outcome::ProgramFailed(Ending::Exited(status)) => {
            format!("{found}; the program exited with status {status}")
        }
        Outcome::ProgramFailed(Ending::Signaled(signal)) => {
            format!("{found}; the program died of signal {signal}")
        }
        Outcome::ProgramFailed(_) => format!("{found}; the program was interrupted"),
        Outcome::OwnFailure => format!("{found}, but the check itself failed"),
        _ => found,
    }
}

/// What to try, given the verdict.
pub fn hint(run: &Run, sites: &[Site<'_>]) -> Option<String> {
    match sites.iter().filter(|site| !site.allowed && site.third_party.is_some()).count() {
        0 => hint_if_nothing_was_checked(run).map(|hint| match run.threads.candidates() {
            Some(candidates) => format!("{hint} {candidates}"),
            None => hint.into(),
        }),
        foreign => Some(format!(
            "--allow-third-party accepts the {} in other people's code.",
            counted(foreign, "call site")
        )),
    }
}

fn hint_if_nothing_was_checked(run: &Run) -> Option<&'static str> {
    // For these, `Not checked` has said what to do.
    let only_uncalled =
        run.contexts.iter().all(|(context, it)| context.api == Context::FUNCTION && it.calls == 0);
    let is_program = run.plugins.is_empty();
    (is_program && run.outcome() == Outcome::NothingChecked).then_some(match run.contexts.is_empty() {
        true => {
            "Mark the real-time code, or name it with --realtime SYMBOL or --realtime-thread NAME. \
             --allow-empty accepts a run that has none."
        }
        false if only_uncalled => "--allow-empty accepts a run that checks nothing.",
        false => "Let the program run for longer. --allow-empty accepts a run that checks nothing.",
    })
}

/// What to say of a site in other people's code that counts as the user's all the same.
pub fn doubt(site: &Site<'_>) -> Option<&'static str> {
    report::missing_callback(site.frame.filter(|_| site.third_party.is_none())?)
}

/// The call site, or if that is outside the repository, the nearest caller inside it.
pub fn frame_in_repository<'a>(run: &Run, finding: &'a Finding) -> Option<&'a Frame> {
    let site = finding.call_site()?;
    let frames = finding.frames_in_context().iter().skip_while(|&frame| frame != site);
    let mut callers = frames.take_while(|frame| !frame.signal);
    Some(callers.find(|it| !it.is_system() && run.is_in_repository(it)).unwrap_or(site))
}
