//! The whole run as JSON, and back. `docs/json.md` describes each field.
//!
//! Every later release must open what this writes: add only optional fields, or raise [`VERSION`]
//! and go on reading the old one.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use indexmap::IndexSet;
use rtsan_core::blame::{Blame, Origins};
use rtsan_core::circumstance::Circumstance;
use rtsan_core::finding::{Context, Finding, Frame};
use rtsan_core::kind::Kind;
use rtsan_core::record::Event;
use rtsan_core::text;
use serde::{Deserialize, Serialize};

use crate::run::{
    Activity, Case, Contention, Launch, Plugin, RuleUse, Run, SourceFile, Stack, Tally, Threads,
    Timeline, Trigger, Verdict,
};

const FORMAT: &str = "rtsan";
const VERSION: u32 = 1;
const MAX_FILE_BYTES: usize = 512 << 20;

#[derive(Serialize, Deserialize)]
struct Document<'a> {
    format: Cow<'a, str>,
    version: u32,
    #[serde(skip_deserializing)]
    tool_version: &'a str,
    #[serde(skip_deserializing)]
    status: i32,
    #[serde(skip_deserializing)]
    violations: u64,
    suppressed: u64,
    launches: Cow<'a, [Launch]>,
    contexts: Vec<SavedContext<'a>>,
    findings: Vec<SavedFinding<'a>>,
    /// Absent from files whose frames have no owners yet.
    allowed: Option<Vec<SavedFinding<'a>>>,
    frames: Vec<Arc<Frame>>,
    rules: Vec<SavedRule<'a>>,
    files: Cow<'a, BTreeMap<String, SourceFile>>,
    #[serde(default)]
    cases: Vec<SavedCase<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    plugins: Vec<SavedPlugin<'a>>,
    #[serde(default)]
    debug_packages: Cow<'a, BTreeMap<String, String>>,
    timeline: Cow<'a, Timeline>,
    #[serde(default, skip_serializing_if = "Threads::is_empty")]
    threads: Threads,
    unchecked: Vec<Cow<'a, str>>,
    failures: Vec<Cow<'a, str>>,
}

/// What every version starts with.
#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
struct SavedContext<'a> {
    context: Cow<'a, Context>,
    activity: Cow<'a, Activity>,
}

#[derive(Serialize, Deserialize)]
struct SavedFinding<'a> {
    event: Event,
    kind: Kind,
    function: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    system_call: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    circumstance: Option<Circumstance>,
    /// For scripts, which thus need no look-up.
    #[serde(skip_deserializing)]
    site: Option<&'a Frame>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    third_party: Option<&'a str>,
    context: Option<Cow<'a, Context>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    test: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    tests: Cow<'a, BTreeMap<String, u64>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    triggers: Cow<'a, BTreeMap<String, Trigger>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    contention: Option<Contention>,
    count: u64,
    callbacks: u64,
    last_callback: u64,
    pid: u32,
    thread_id: u32,
    thread_name: Cow<'a, str>,
    /// Indexes in `frames`, since stacks share most of theirs.
    stack: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
struct SavedCase<'a> {
    name: Cow<'a, str>,
    #[serde(flatten)]
    case: Cow<'a, Case>,
}

#[derive(Serialize, Deserialize)]
struct SavedPlugin<'a> {
    #[serde(flatten)]
    plugin: Cow<'a, Plugin>,
    #[serde(skip_deserializing)]
    verdict: Option<Verdict>,
    #[serde(skip_deserializing)]
    violations: u64,
}

#[derive(Serialize, Deserialize)]
struct SavedRule<'a> {
    rule: Cow<'a, str>,
    origin: Cow<'a, str>,
    count: u64,
}

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let mut frames = FrameTable::default();
    let (mut findings, mut allowed) = (Vec::new(), Vec::new());
    for (Stack(finding), tally) in &run.stacks {
        let Blame { frame, third_party } = finding.blame();
        if finding.allowed { &mut allowed } else { &mut findings }.push(SavedFinding {
            event: finding.event,
            kind: finding.kind,
            function: (&finding.function).into(),
            system_call: finding.system_call.as_ref().map(Cow::from),
            circumstance: finding.circumstance,
            site: frame.map(AsRef::as_ref),
            third_party,
            context: finding.context.as_ref().map(Cow::Borrowed),
            test: finding.test.as_ref().map(Cow::from),
            tests: Cow::Borrowed(&tally.tests),
            triggers: Cow::Borrowed(&tally.triggers),
            contention: tally.contention.clone(),
            count: tally.count,
            callbacks: tally.callbacks,
            last_callback: tally.last_callback,
            pid: finding.pid,
            thread_id: finding.thread_id,
            thread_name: (&finding.thread_name).into(),
            stack: finding.stack.iter().map(|frame| frames.add(frame)).collect(),
        });
    }
    let cases =
        run.cases.iter().map(|(name, it)| SavedCase { name: name.into(), case: Cow::Borrowed(it) });
    let plugins = run.judged_plugins().into_iter().map(|it| SavedPlugin {
        plugin: Cow::Borrowed(it.plugin),
        verdict: Some(it.verdict),
        violations: it.violations,
    });
    let contexts = run.contexts.iter().map(|(context, activity)| SavedContext {
        context: Cow::Borrowed(context),
        activity: Cow::Borrowed(activity),
    });
    let rules = run.rules.iter().map(|(rule, used)| SavedRule {
        rule: rule.into(),
        origin: (&used.origin).into(),
        count: used.count,
    });
    let document = Document {
        format: FORMAT.into(),
        version: VERSION,
        tool_version: env!("CARGO_PKG_VERSION"),
        status: run.status(),
        violations: run.violations(),
        suppressed: run.suppressed,
        launches: (&run.launches).into(),
        contexts: contexts.collect(),
        findings,
        allowed: Some(allowed),
        frames: frames.distinct.into_iter().cloned().collect(),
        rules: rules.collect(),
        files: Cow::Borrowed(&run.files),
        cases: cases.collect(),
        plugins: plugins.collect(),
        debug_packages: Cow::Borrowed(&run.debug_packages),
        timeline: Cow::Borrowed(&run.timeline),
        threads: run.threads.clone(),
        unchecked: run.unchecked.iter().map(Cow::from).collect(),
        failures: run.failures.iter().map(Cow::from).collect(),
    };
    serde_json::to_writer(&mut *out, &document)?;
    out.write_all(b"\n")
}

/// Numbers the distinct frames of a run.
#[derive(Default)]
pub struct FrameTable<'a> {
    pub distinct: IndexSet<&'a Arc<Frame>>,
    /// Most equal frames are the same allocation, whose long names then need no hashing.
    by_address: HashMap<*const Frame, usize>,
}

impl<'a> FrameTable<'a> {
    pub fn add(&mut self, frame: &'a Arc<Frame>) -> usize {
        let known = self.by_address.entry(Arc::as_ptr(frame));
        *known.or_insert_with(|| self.distinct.insert_full(frame).0)
    }

    /// Of a frame that was added.
    pub fn number(&self, frame: &Arc<Frame>) -> Option<usize> {
        self.by_address.get(&Arc::as_ptr(frame)).copied()
    }
}

pub fn load(path: &Path) -> Result<Run> {
    parse(&text::decode(&text::read_file(path, MAX_FILE_BYTES)?))
}

pub(super) fn parse(text: &str) -> Result<Run> {
    if text.trim().is_empty() {
        bail!("it is empty");
    }
    if text.contains('\0') {
        bail!("it is not UTF-8 text");
    }
    let header: Header = serde_json::from_str(text).map_err(explain)?;
    if header.format.as_deref() != Some(FORMAT) {
        bail!("it is JSON, but not a report that --json wrote");
    }
    let version = header.version.unwrap_or_default();
    if version != VERSION {
        bail!("its version is {version}, and this rtsan-run reads only version {VERSION}");
    }
    serde_json::from_str::<Document<'_>>(text).map_err(explain)?.into_run()
}

fn explain(error: serde_json::Error) -> anyhow::Error {
    let what = match error.classify() {
        serde_json::error::Category::Eof => "it is cut short",
        serde_json::error::Category::Data => "it is not a report as --json writes them",
        _ => "it is not valid JSON",
    };
    anyhow::Error::new(error).context(what)
}

impl Document<'_> {
    fn into_run(mut self) -> Result<Run> {
        if self.launches.is_empty() {
            bail!("it holds no launch");
        }
        for Launch { ending, violation_status, .. } in &*self.launches {
            if !ending.is_possible() {
                bail!("no process can end as {}", serde_json::to_string(ending)?);
            }
            if let Some(status) = violation_status.filter(|&it| u8::try_from(it).is_err()) {
                bail!("its violation_status is {status}, but a status is from 0 to 255");
            }
        }
        if self.allowed.is_none() {
            let mut origins = Origins::default();
            for frame in &mut self.frames {
                let owner = origins.owner(frame);
                Arc::make_mut(frame).owner = owner;
            }
        }
        let mut run = Run {
            cases: self
                .cases
                .into_iter()
                .map(|it| (it.name.into(), it.case.into_owned()))
                .collect(),
            plugins: self.plugins.into_iter().map(|it| it.plugin.into_owned()).collect(),
            debug_packages: self.debug_packages.into_owned(),
            launches: self.launches.into_owned(),
            suppressed: self.suppressed,
            files: self.files.into_owned(),
            timeline: self.timeline.into_owned().bounded(),
            threads: self.threads,
            unchecked: self.unchecked.into_iter().map(Cow::into_owned).collect(),
            failures: self.failures.into_iter().map(Cow::into_owned).collect(),
            ..Run::default()
        };
        for SavedContext { context, activity } in self.contexts {
            run.contexts.entry(context.into_owned()).or_default().merge(&activity);
        }
        for SavedRule { rule, origin, count } in self.rules {
            run.rules.insert(rule.into(), RuleUse { origin: origin.into(), count });
        }
        let allowed = self.allowed.into_iter().flatten().map(|saved| (saved, true));
        let findings = self.findings.into_iter().map(|saved| (saved, false)).chain(allowed);
        for (number, (saved, allowed)) in findings.enumerate() {
            // Only a check that failed can have lost a context's record.
            if let Some(context) = saved.context.as_deref()
                && !run.contexts.contains_key(context)
                && run.failures.is_empty()
            {
                bail!("finding {number} names the context `{}`, which it lacks", context.name);
            }
            let stack = saved.stack.iter().map(|&index| {
                let frame = self.frames.get(index).cloned();
                frame.with_context(|| {
                    format!("finding {number} names frame {index}, which it lacks")
                })
            });
            let finding = Finding {
                event: saved.event,
                kind: saved.kind,
                function: saved.function.into(),
                system_call: saved.system_call.map(String::from),
                circumstance: saved.circumstance,
                test: saved.test.map(String::from),
                allowed,
                pid: saved.pid,
                thread_id: saved.thread_id,
                thread_name: saved.thread_name.into(),
                context: saved.context.map(Cow::into_owned),
                stack: stack.collect::<Result<_>>()?,
            };
            let SavedFinding { count, callbacks, last_callback, .. } = saved;
            let tally = run.stacks.entry(Stack(finding.into())).or_default();
            let (tests, triggers) = (saved.tests.into_owned(), saved.triggers.into_owned());
            tally.merge(Tally {
                count,
                callbacks,
                last_callback,
                tests,
                triggers,
                contention: saved.contention,
            });
        }
        Ok(run)
    }
}
