//! Each example in `docs/fixes.md` gets its kind of finding before the change, and none after it.

use std::collections::BTreeSet;

use regex_lite::Regex;
use rtsan_tests::{Compiler, Run, Runtime, Scratch, fixture, repository};

use crate::page::{Page, sides};

struct Example {
    kind: String,
    /// The flags that its section begins with.
    flags: Vec<String>,
    sides: [String; 2],
}

fn examples() -> Vec<Example> {
    let heading = Regex::new("## `(.+)`\n\n(?:With `(.+?)`)?").unwrap();
    let (mut kind, mut flags) = (String::new(), Vec::new());
    let blocks = Page::read("docs/fixes.md").blocks.into_iter();
    Vec::from_iter(blocks.map(|block| {
        if let Some(section) = heading.captures(&block.introduction) {
            kind = section[1].into();
            let words = section.get(2).map_or("", |flags| flags.as_str()).split_whitespace();
            flags = words.map(String::from).collect();
        }
        Example { kind: kind.clone(), flags: flags.clone(), sides: sides(&block.code) }
    }))
}

#[test]
fn each_fix_removes_its_finding() {
    let (scratch, examples) = (Scratch::new(), examples());
    let mut header = String::new();
    for (index, example) in examples.iter().enumerate() {
        for (side, members) in ["Wrong", "Right"].iter().zip(&example.sides) {
            let name = format!("{side}{index}");
            header += &format!("struct {name} : Defaults {{\n{members}}};\nREGISTER({name})\n");
        }
    }
    scratch.write("examples.h", header);
    let source = scratch.compile(fixture("manual/fixes.cpp")).with(Compiler::Gcc);
    let folders = [scratch.path(), &repository().join("bindings/c/include")];
    let includes = folders.map(|folder| format!("-I{}", folder.display()));
    let plugins = source.runtime(Runtime::None).flags(includes).library("fixes.so");

    for (index, Example { kind, flags, .. }) in examples.iter().enumerate() {
        let play = |side: &str| {
            let run = Run::rtsan_run().args([
                "--quiet",
                "--no-scan",
                "--plugin-id",
                &format!("{side}{index}"),
            ]);
            // The fewer blocks are timed, the less a busy machine matters.
            let shorter = if kind == "deadline" { &["--until-step", "2"][..] } else { &[] };
            run.args(flags).args(shorter).arg(&plugins).finish()
        };
        let sign = if kind == "nan" { "NaN".into() } else { format!("      {kind}: ") };
        play("Wrong").assert_status(43).assert_stderr_has(&sign);
        play("Right").assert_clean();
    }
}

#[test]
fn every_kind_has_a_fix() {
    let help = Run::rtsan_run().arg("--help").finish().stdout;
    let allowed = help.split_once("Accept a kind of call: ").unwrap().1.lines().next().unwrap();
    let kinds = allowed.split([',', ' ']).filter(|word| !["", "or"].contains(word));
    let kinds = BTreeSet::from_iter(kinds.chain(["reachable"]).map(String::from));
    assert_eq!(BTreeSet::from_iter(examples().into_iter().map(|example| example.kind)), kinds);
}
