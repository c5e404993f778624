//! SARIF 2.1.0 for code scanning: a result for each function that each call site calls.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};
use std::path::Path;
use std::rc::Rc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rtsan_core::finding::{Finding, Frame};
use rtsan_core::hash::mix_bytes;
use rtsan_core::kind::Kind;
use rtsan_core::pattern::short_name;
use rtsan_core::report::{advice, printable};
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json, to_string};

use super::{scan_words, words};
use crate::run::{Call, Ending, Outcome, Run, Site, without_dots};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Code scanning services limit the size of a file, and one stack shows the way to a call site.
const MOST_STACKS: usize = 3;
const MOST_CONTEXTS: usize = 3;

#[derive(Serialize)]
struct Log<Results> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [LogOfRun<Results>; 1],
}

#[derive(Serialize)]
struct LogOfRun<Results> {
    #[serde(flatten)]
    about: Value,
    results: Results,
}

/// An array whose items are made one at a time. All results at once could take gigabytes.
struct Streamed<Items>(Items);

impl<Items: Iterator<Item: Serialize> + Clone> Serialize for Streamed<Items> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifResult {
    #[serde(flatten)]
    about: Value,
    stacks: Vec<Stack>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_flows: Option<[CodeFlow; 1]>,
}

#[derive(Serialize)]
struct Stack {
    message: Value,
    frames: Vec<Step>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CodeFlow {
    thread_flows: [ThreadFlow; 1],
}

#[derive(Serialize)]
struct ThreadFlow {
    locations: Vec<Step>,
}

/// A frame as the JSON that stands for it in a stack or a flow.
type Step = Rc<RawValue>;

/// Stacks share most of their frames, so each is rendered once.
struct Steps<'a> {
    run: &'a Run,
    rendered: RefCell<HashMap<*const Frame, Step>>,
}

impl<'a> Steps<'a> {
    fn of(&self, frame: &'a Frame) -> Step {
        let render = || {
            let step = json!({ "location": location(self.run, frame) });
            to_raw_value(&step).expect("any JSON value can be written").into()
        };
        self.rendered.borrow_mut().entry(frame).or_insert_with(render).clone()
    }
}

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let sites = run.sites();
    let mut calls = Vec::from_iter(
        sites.iter().flat_map(|site| site.calls.iter().map(move |call| (site, call))),
    );
    // Look-alike lines are told apart by their order in the file.
    calls.sort_by_key(|(site, _)| site.frame.map(|frame| (&frame.source, frame.offset)));
    let mut look_alikes: HashMap<u64, usize> = HashMap::new();
    let fingerprints = Vec::from_iter(calls.iter().map(|(_, call)| {
        let hash = fingerprint(run, call.finding());
        let number = look_alikes.entry(hash).and_modify(|seen| *seen += 1).or_insert(1);
        format!("{hash:016x}:{number}")
    }));
    let steps = Steps { run, rendered: RefCell::default() };
    let results =
        calls.iter().zip(&fingerprints).map(|(&(site, call), it)| result(&steps, site, call, it));
    let kinds = BTreeSet::from_iter(calls.iter().map(|(_, call)| call.finding().kind));

    let notice = |level, text: &str| json!({ "level": level, "message": message(text) });
    let mut notices = Vec::from_iter(run.failures.iter().map(|text| notice("error", text)));
    let sound = matches!(run.outcome(), Outcome::Passed | Outcome::Violations);
    // A notice of level `error` means that the tool failed.
    let is_successful = run.failures.is_empty() && run.outcome() != Outcome::NothingChecked;
    let level = if is_successful { "warning" } else { "error" };
    notices.extend((!sound).then(|| notice(level, &words::verdict(run, &sites))));
    let (ending, number) = match run.outcome() {
        Outcome::ProgramFailed(Ending::Signaled(it) | Ending::Interrupted(it)) => {
            ("exitSignalNumber", it)
        }
        _ => ("exitCode", run.status()),
    };
    notices.extend(run.gaps().iter().map(|text| notice("warning", text)));
    notices.extend(scan_words::notes(run).iter().map(|text| notice("note", text)));
    let about = json!({
        "tool": { "driver": {
            "name": "rtsan",
            "semanticVersion": env!("CARGO_PKG_VERSION"),
            "rules": Vec::from_iter(kinds.into_iter().map(rule)),
        }},
        "columnKind": "unicodeCodePoints",
        "invocations": [{
            "executionSuccessful": is_successful,
            ending: number,
            "toolExecutionNotifications": notices,
        }],
    });
    let log = Log {
        schema: SCHEMA,
        version: "2.1.0",
        runs: [LogOfRun { about, results: Streamed(results) }],
    };
    serde_json::to_writer(&mut *out, &log)?;
    out.write_all(b"\n")
}

fn rule(kind: Kind) -> Value {
    let what = match kind {
        Kind::Alloc => "Memory is allocated or freed",
        Kind::Lock => "A lock is taken",
        Kind::Wake => "Another thread is woken",
        Kind::Io => "Input or output is done",
        Kind::Sleep => "The thread sleeps or waits",
        Kind::Process => "Processes, threads, scheduling or the loader are used",
        Kind::Syscall => "A system call is made",
        Kind::Blocking => "A function marked as blocking is called",
        Kind::PageFault => "A page fault occurs",
        Kind::Deadline => "The deadline is missed",
        Kind::Denormal => "Arithmetic is done on subnormal numbers",
        Kind::Nan => "Output that is NaN or infinite",
        Kind::Reachable => "A call that blocks can be reached",
    };
    let why = "Real-time code must finish in a bounded time, and this has no bound.";
    json!({
        "id": kind,
        "shortDescription": { "text": format!("{what} in real-time code.") },
        "fullDescription": { "text": format!("{what} in real-time code. {why}") },
        "help": { "text": why },
        "defaultConfiguration": { "level": "error" },
    })
}

fn result<'a>(
    steps: &Steps<'a>,
    site: &Site<'_>,
    call: &Call<'a>,
    fingerprint: &str,
) -> SarifResult {
    let (run, finding) = (steps.run, call.finding());
    let (what, times) = (words::call_and_routes(call), words::times(finding, call.count));
    let mut text = format!("{what} in real-time code, {times}.");
    let reached = if site.reachable { "can be reached" } else { "was reached" };
    for (context, frequency) in site.contexts.iter().take(MOST_CONTEXTS) {
        text += &format!(" This place {} {}.", reached, words::frequency(context, frequency));
    }
    text.extend(
        site.third_party
            .map(|owner| format!(" It is in {owner}, with none of your code on the way.")),
    );
    text.extend(words::tests(run, site).map(|tests| format!(" In the {tests}.")));
    text.extend(super::plugins::site_triggers(run, site).iter().map(|line| format!(" {line}.")));
    let stacks = call.findings.iter().take(MOST_STACKS).map(|finding| {
        let frames = Vec::from_iter(finding.stack.iter().map(|frame| steps.of(frame)));
        let thread = match finding.is_reachable() {
            true => message("The shortest chain of calls"),
            false => message(&format!("Thread {}", finding.thread_name)),
        };
        Stack { message: thread, frames }
    });
    // The schema wants them distinct, but two calls on one line look the same without addresses.
    let mut seen = HashSet::new();
    let is_new = |stack: &Stack| call.findings.len() == 1 || seen.insert(to_string(stack).ok());
    let stacks = Vec::from_iter(stacks.filter(is_new));
    let about = json!({
        "ruleId": finding.kind,
        "level": if site.allowed { "note" } else { "error" },
        "message": message(&format!("{text} {}", advice(finding))),
        "locations": [primary_location(run, finding)],
        "partialFingerprints": {
            "primaryLocationLineHash": fingerprint,
            "rtsanCallSite/v1": fingerprint,
        },
        "occurrenceCount": call.count.max(1),
    });
    // GitHub shows flows but not stacks.
    let own = finding.frames_in_context().iter().filter(|it| run.is_in_repository(it)).rev();
    let locations = Vec::from_iter(own.map(|frame| steps.of(frame)));
    let code_flows =
        (locations.len() > 1).then_some([CodeFlow { thread_flows: [ThreadFlow { locations }] }]);
    SarifResult { about, stacks, code_flows }
}

/// GitHub refuses a whole file in which one result has no physical location. Generated code has
/// none, so the file of its context, or else the command, stands in.
fn primary_location(run: &Run, finding: &Finding) -> Value {
    let frame = words::frame_in_repository(run, finding);
    let mut location = frame.map_or(json!({}), |frame| location(run, frame));
    if location.get("physicalLocation").is_none() {
        let command = run.launches.first().and_then(|launch| launch.command.first());
        let file = finding.context.as_ref().and_then(|context| context.file.as_ref()).or(command);
        let file = file.map_or("unknown", String::as_str);
        location["physicalLocation"]["artifactLocation"] = artifact(file);
    }
    location
}

/// Made of what neither a rebuild nor an edit elsewhere in the file changes.
fn fingerprint(run: &Run, finding: &Finding) -> u64 {
    let frame = finding.call_site();
    let source = frame.and_then(|frame| frame.source.as_ref());
    let file = match source {
        Some(source) => run.repository_path(source).or(source.file.rsplit('/').next()),
        None => frame.and_then(|frame| Some(frame.module.as_ref()?.file_name())),
    };
    let function = short_name(frame.and_then(|it| it.function.as_deref()).unwrap_or_default());
    let template = function.split('<').next();
    let line = source.and_then(|source| run.line_at(source)).unwrap_or_default();
    // The name of the call behind `syscall` would change the fingerprints that are stored.
    let call =
        finding.system_call.as_ref().map_or_else(|| words::call(finding), |_| "syscall".into());
    let parts = [Some(&*call), file, template].map(|it| it.unwrap_or("").to_owned());
    let line = String::from_iter(line.split_whitespace());
    parts.iter().chain([&line]).fold(0, |hash, part| mix_bytes(hash, part.as_bytes()))
}

fn location(run: &Run, frame: &Frame) -> Value {
    let mut location = json!({});
    let mut text = frame.function.as_deref().map(|function| short_name(function).into_owned());
    // A relative path that is not the repository's would pass for one that is.
    let source = frame.source.as_ref().and_then(|source| {
        let outside = source.file.starts_with('/').then_some(&*source.file);
        Some((source, run.repository_path(source).or(outside)?))
    });
    if let Some((source, path)) = source {
        location["physicalLocation"]["artifactLocation"] = artifact(path);
        let numbers = [("startLine", source.line), ("startColumn", run.column_at(source))];
        for (name, number) in
            numbers.into_iter().map_while(|(name, it)| Some((name, it.filter(|&n| n > 0)?)))
        {
            location["physicalLocation"]["region"][name] = number.into();
        }
    } else if let Some(module) = &frame.module {
        location["physicalLocation"]["artifactLocation"] = artifact(&module.path);
        let place = words::short_location(run, frame);
        text = Some(text.map_or(place.clone(), |function| format!("{function} at {place}")));
    }
    if let Some(function) = &frame.function {
        location["logicalLocations"] =
            json!([{ "fullyQualifiedName": function, "kind": "function" }]);
    }
    if let Some(text) = text {
        location["message"] = message(&text);
    }
    location
}

fn artifact(path: &str) -> Value {
    let plain = without_dots(Path::new(path));
    let plain = plain.to_string_lossy();
    let uri = utf8_percent_encode(plain.trim_start_matches("./"), ESCAPED_IN_URI);
    match path.starts_with('/') {
        true => json!({ "uri": format!("file://{uri}") }),
        false => json!({ "uri": uri.to_string(), "uriBaseId": "%SRCROOT%" }),
    }
}

/// Plain text, in which nothing passes for a placeholder or a link.
fn message(text: &str) -> Value {
    json!({ "text": printable(text).replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}
