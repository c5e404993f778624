//! SARIF 2.1.0 for code scanning: a result for each function that each call site calls.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rtsan_core::finding::{Finding, Frame};
use rtsan_core::hash::mix_bytes;
use rtsan_core::kind::Kind;
use rtsan_core::pattern::short_name;
use rtsan_core::report::{advice, printable};
use serde_json::{Value, json};

use super::words::{self, counted};
use crate::run::{Call, Outcome, Run, Site};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Code scanning services limit the size of a file, and one stack shows the way to a call site.
const MOST_STACKS: usize = 3;
const MOST_CONTEXTS: usize = 3;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let sites = run.sites();
    let mut calls = Vec::from_iter(
        sites.iter().flat_map(|site| site.calls.iter().map(move |call| (site, call))),
    );
    // Look-alike lines are told apart by their order in the file.
    calls.sort_by_key(|(site, _)| site.frame.map(|frame| (&frame.source, frame.offset)));
    let mut look_alikes: HashMap<u64, usize> = HashMap::new();
    let results = Vec::from_iter(calls.iter().map(|&(site, call)| {
        let hash = fingerprint(run, call.finding());
        let number = look_alikes.entry(hash).and_modify(|seen| *seen += 1).or_insert(1);
        result(run, site, call, &format!("{hash:016x}:{number}"))
    }));
    let kinds = BTreeSet::from_iter(calls.iter().map(|(_, call)| call.finding().kind));

    let notice = |level, text: &str| json!({ "level": level, "message": message(text) });
    let mut notices = Vec::from_iter(run.failures.iter().map(|text| notice("error", text)));
    let sound = matches!(run.outcome(), Outcome::Passed | Outcome::Violations);
    notices.extend((!sound).then(|| notice("error", &words::verdict(run, sites.len()))));
    notices.extend(run.gaps().iter().map(|text| notice("warning", text)));
    let mut log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "rtsan",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(kinds.into_iter().map(rule)),
            }},
            "invocations": [{
                "executionSuccessful": run.failures.is_empty() && run.outcome() != Outcome::NothingChecked,
                "exitCode": run.status(),
                "toolExecutionNotifications": notices,
            }],
        }],
    });
    log["runs"][0]["results"] = Value::Array(results);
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
    };
    let why = "Real-time code must finish in a bounded time, and this has no bound.";
    json!({
        "id": kind,
        "shortDescription": { "text": format!("{what} in real-time code") },
        "fullDescription": { "text": format!("{what} in real-time code. {why}") },
        "help": { "text": why },
        "defaultConfiguration": { "level": "error" },
    })
}

fn result(run: &Run, site: &Site<'_>, call: &Call<'_>, fingerprint: &str) -> Value {
    let finding = call.finding();
    let (what, times) = (words::call_and_routes(call), counted(call.count, "time"));
    let mut text = format!("{what} in real-time code, {times}.");
    for (context, frequency) in site.contexts.iter().take(MOST_CONTEXTS) {
        text += &format!(" This place was reached {}.", words::frequency(context, frequency));
    }
    let stacks = call.findings.iter().take(MOST_STACKS).map(|finding| {
        let frames = finding.stack.iter().map(|frame| json!({ "location": location(run, frame) }));
        let thread = message(&format!("Thread {}", finding.thread_name));
        json!({ "message": thread, "frames": Vec::from_iter(frames) })
    });
    // The schema wants them distinct, but two calls on one line look the same without addresses.
    let mut stacks = Vec::from_iter(stacks);
    stacks.sort_by_cached_key(Value::to_string);
    stacks.dedup();
    let mut result = json!({
        "ruleId": finding.kind,
        "level": "error",
        "message": message(&format!("{text} {}", advice(finding))),
        "locations": Vec::from_iter(annotated(run, finding).map(|frame| location(run, frame))),
        "partialFingerprints": { "rtsanCallSite/v1": fingerprint },
        "occurrenceCount": call.count.max(1),
        "stacks": stacks,
    });
    // GitHub shows flows but not stacks.
    let steps = finding.frames_in_context().iter().filter(|it| is_in_repository(run, it)).rev();
    let steps = Vec::from_iter(steps.map(|frame| json!({ "location": location(run, frame) })));
    if steps.len() > 1 {
        result["codeFlows"] = json!([{ "threadFlows": [{ "locations": steps }] }]);
    }
    result
}

fn is_in_repository(run: &Run, frame: &Frame) -> bool {
    frame.source.as_ref().is_some_and(|source| run.repository_path(source).is_some())
}

/// The call site, or if that is outside the repository, the nearest caller inside it.
fn annotated<'a>(run: &Run, finding: &'a Finding) -> Option<&'a Frame> {
    let site = finding.call_site()?;
    let mut callers = finding.frames_in_context().iter().skip_while(|&frame| frame != site);
    Some(callers.find(|frame| !frame.is_system() && is_in_repository(run, frame)).unwrap_or(site))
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
    let parts =
        [Some(&*words::call(finding)), file, template].map(|it| it.unwrap_or("").to_owned());
    let line = String::from_iter(line.split_whitespace());
    parts.iter().chain([&line]).fold(0, |hash, part| mix_bytes(hash, part.as_bytes()))
}

fn location(run: &Run, frame: &Frame) -> Value {
    let mut location = json!({});
    if let Some(source) = &frame.source {
        location["physicalLocation"]["artifactLocation"] = match run.repository_path(source) {
            Some(path) => json!({ "uri": uri(path), "uriBaseId": "%SRCROOT%" }),
            None => json!({ "uri": uri(&source.file) }),
        };
        let numbers = [("startLine", source.line), ("startColumn", source.column)].into_iter();
        for (name, number) in numbers.map_while(|(name, it)| Some((name, it.filter(|&n| n > 0)?))) {
            location["physicalLocation"]["region"][name] = number.into();
        }
    } else if let Some(module) = &frame.module {
        location["physicalLocation"] = json!({
            "artifactLocation": { "uri": uri(&module.path) },
            "address": { "relativeAddress": frame.offset },
        });
    }
    if let Some(function) = &frame.function {
        location["logicalLocations"] =
            json!([{ "fullyQualifiedName": function, "kind": "function" }]);
        location["message"] = message(&short_name(function));
    }
    location
}

fn uri(path: &str) -> String {
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path, ESCAPED_IN_URI))
}

/// Plain text, in which nothing passes for a placeholder or a link.
fn message(text: &str) -> Value {
    json!({ "text": printable(text).replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}
