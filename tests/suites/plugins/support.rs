use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use rtsan_tests::{Compiler, Outcome, Run, Runtime, Scratch, fixture};
use serde_json::Value;

/// Plays with these flags, and prints the JSON report on stdout.
pub fn play(flags: &str, target: impl AsRef<OsStr>) -> Run {
    let run = Run::rtsan_run().args(flags.split_whitespace());
    run.args(["--json", "-", "--plugin"]).arg(target)
}

pub fn report(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("expected JSON\n{outcome}"))
}

pub fn list<'a>(value: &'a Value, field: &str) -> &'a [Value] {
    value[field].as_array().unwrap()
}

/// By each plugin's name.
pub fn verdicts(outcome: &Outcome) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    list(&report(outcome), "plugins")
        .iter()
        .map(|it| (text(&it["name"]), text(&it["verdict"])))
        .collect()
}

/// The LADSPA file whose plugins each end in another way.
pub fn troubles(scratch: &Scratch) -> PathBuf {
    let compile = scratch.compile(fixture("plugins/troubles.c")).runtime(Runtime::None);
    compile.flags(["-D_GNU_SOURCE", "-O0"]).library("troubles.so")
}

/// An LV2 bundle in `folder` with the plugins `urn:rtsan:strict` and `urn:rtsan:demanding`.
pub fn strict(scratch: &Scratch, folder: &str) -> PathBuf {
    let manifest = fs::read(fixture("plugins/strict.lv2/manifest.ttl")).unwrap();
    scratch.write(format!("{folder}/manifest.ttl"), manifest);
    let compile = scratch.compile(fixture("plugins/strict.lv2/strict.c")).runtime(Runtime::None);
    compile.with(Compiler::Gcc).flags(["-O0"]).library(&format!("{folder}/strict.so"));
    scratch.join(folder)
}

/// The number of the line that ends in `// bug: NAME`.
pub fn line_of(source: &Path, bug: &str) -> usize {
    let text = fs::read_to_string(source).unwrap();
    text.lines().position(|line| line.ends_with(&format!("// bug: {bug}"))).unwrap() + 1
}

/// The call sites with a line are just these bugs in `source`, and each is first set off by its trigger.
pub fn assert_triggers(outcome: &Outcome, source: &Path, bugs: &[(&str, &str)]) {
    let report = report(outcome.assert_status(43));
    let mut found = BTreeMap::<usize, (u64, &str)>::new();
    // A framework that has no debug data takes its own lock.
    let has_line = |finding: &&Value| !finding["site"]["source"].is_null();
    for finding in list(&report, "findings").iter().filter(has_line) {
        let place = &finding["site"]["source"];
        outcome
            .assert(place["file"] == source.to_str().unwrap(), format_args!("no site at {place}"));
        let trigger = finding["triggers"].as_object().unwrap().values().next().unwrap();
        let trigger = (trigger["step"].as_u64().unwrap(), trigger["text"].as_str().unwrap());
        let first = found.entry(place["line"].as_u64().unwrap() as usize).or_insert(trigger);
        *first = trigger.min(*first);
    }
    let found = BTreeMap::from_iter(found.into_iter().map(|(line, (_, text))| (line, text)));
    let wanted = BTreeMap::from_iter(bugs.iter().map(|&(bug, text)| (line_of(source, bug), text)));
    outcome.assert(found == wanted, format_args!("{wanted:#?}, not {found:#?}"));
}
