//! `--json` and `--from`.

use rtsan_tests::{Scratch, repository};
use serde_json::{Value, json};

use crate::{Program, read_json, rtsan_run, sample};

#[test]
fn a_saved_run_gives_the_same_outputs_and_status_again() {
    let synth = Program::new("synth");
    let files = |to| {
        format!(
            "--json {to}.json --sarif {to}.sarif --html {to}.html --write-suppressions {to}.supp"
        )
    };
    let live = synth.run(&format!("--timing --exitcode 9 {}", files("live")), "");
    std::fs::remove_file(&synth.path).unwrap();
    let again = rtsan_run(&synth.scratch, &format!("--from live.json {}", files("again")));
    assert_eq!((live.status, again.status, &live.stderr), (9, 9, &again.stderr));
    for format in ["json", "sarif", "html", "supp"] {
        let read = |name| synth.scratch.read(format!("{name}.{format}"));
        assert!(read("live") == read("again"), "{format} differs");
    }
}

#[test]
fn shards_merge_as_if_they_were_one_run() {
    let (synth, ordeals) = (Program::new("synth"), Program::new("ordeals"));
    let save = |program: &Program, name: &str, arguments| {
        program.run(&format!("--json {}", synth.scratch.join(name).display()), arguments).status
    };
    assert_eq!(
        [save(&synth, "a", ""), save(&synth, "b", "2"), save(&synth, "failed", "1 7")],
        [43, 43, 7]
    );
    assert_eq!([save(&ordeals, "clean", "clean"), save(&ordeals, "empty", "clean 0")], [0, 44]);

    let from = |arguments: &str| rtsan_run(&synth.scratch, &format!("--from {arguments}"));
    let merged = from("a --from b clean");
    merged
        .assert_status(43)
        .assert_stderr_has("2349 violations at 3")
        .assert_stderr_has("561 of 561");
    assert_eq!(merged.reported().len(), 3);
    from("clean a failed").assert_status(7);
    from("empty").assert_status(44);
    from("empty --allow-empty").assert_status(0);
    from("empty clean").assert_status(0).assert_stderr_has("The run in empty checked nothing.");
    from("a --allow lock").assert_status(125).assert_stderr_has("shows a run as it was");
}

#[test]
fn a_site_that_lasts_to_the_end_of_each_shard_is_not_said_to_stop() {
    let scratch = Scratch::new();
    for name in ["a", "b"] {
        rtsan_run(&scratch, &format!("--demo --json {name}")).assert_status(43);
    }
    let merged = rtsan_run(&scratch, "--quiet --from a --from b");
    merged.assert_stderr_has("of 374 callbacks");
    assert!(!merged.stderr.contains("none after number 187"), "{}", merged.stderr);
}

#[test]
fn version_1_opens_whole_however_it_was_saved() {
    let scratch = Scratch::new();
    for text in [sample(), format!("\u{feff}{}", sample().replace('\n', "\r\n"))] {
        scratch.write("run.json", text);
        let outcome = rtsan_run(&scratch, "--from run.json --json again.json");
        outcome.assert_status(43).assert_reported(["malloc", "pthread_mutex_lock"]);
        outcome.assert_stderr_lacks("\x1b");
        for line in [
            "mixér #1.cpp:31:9 in Mixer<script>::mix<2>\n      | gains.lock();\n",
            "in 187 of 187 callbacks of synth (JACK)\n  verb.so+0x1234\n      alloc: malloc, 5 times\n",
            "190 calls (3 unchecked for warm-up), 7 wakes (allowed)\n",
            "duration: median 100 us, 99th 203 us, 99.9th 1.60 ms, worst 1.60 ms\n",
            "share of the 1.33 ms budget: median 7.60%, 99th 15.2%, 99.9th 120%, worst 120%\n",
            "2 page faults, 1 voluntary and 4 involuntary context switches\n",
            "12 by function-name-matches:^rand$",
            "Not checked:\n  /bin/tool is statically linked\n",
            "379 violations at 2 call sites\n",
        ] {
            outcome.assert_stderr_has(line);
        }
    }
    let (mut old, mut new) = (json_of(&sample()), read_json(&scratch, "again.json"));
    assert_eq!(new["findings"][1]["site"]["source"]["line"], 31);
    for run in [&mut old, &mut new] {
        for derived in ["/findings/0/site", "/findings/1/site", "/tool_version", "/timeline"] {
            run.pointer_mut(derived).unwrap().take();
        }
    }
    let frames = |run: &Value| {
        let stacks = run["findings"].as_array().unwrap().iter().map(|it| it["stack"].as_array());
        let numbers = stacks.flatten().flatten().map(|it| it.as_u64().unwrap() as usize);
        Vec::from_iter(numbers.map(|number| run["frames"][number].clone()))
    };
    assert_eq!(frames(&old), frames(&new));
    for field in ["launches", "contexts", "rules", "files", "unchecked", "suppressed", "status"] {
        assert_eq!(old[field], new[field], "{field}");
    }
}

fn json_of(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn every_field_is_documented() {
    fn check(value: &Value, manual: &str) {
        for (name, value) in value.as_object().into_iter().flatten() {
            let is_data = name.starts_with(|first: char| !first.is_alphabetic());
            assert!(is_data || manual.contains(&format!("`{name}`")), "{name} is not documented");
            check(value, manual);
        }
        value.as_array().into_iter().flatten().for_each(|value| check(value, manual));
    }
    let scratch = Scratch::new();
    scratch.write("run.json", sample());
    rtsan_run(&scratch, "--from run.json --json run.json").assert_status(43);
    let manual = std::fs::read_to_string(repository().join("docs/json.md")).unwrap();
    check(&read_json(&scratch, "run.json"), &manual);
}

#[test]
fn a_file_that_is_no_report_gets_an_error_that_says_why() {
    let scratch = Scratch::new();
    let changed = |from, to| sample().replace(from, to).into_bytes();
    let launch = |field: &str, value: Value| {
        let mut run = json_of(&sample());
        run["launches"][0][field] = value;
        run.to_string().into_bytes()
    };
    let ending = |how: &str| launch("ending", json_of(&format!(r#"{{"how": {how}}}"#)));
    for (contents, cause) in [
        (Vec::new(), "it is empty"),
        (sample().as_bytes()[..900].to_vec(), "it is cut short"),
        (b"malloc in render".to_vec(), "it is not valid JSON"),
        (br#"{"version": "2.1.0", "runs": []}"#.to_vec(), "not a report that --json wrote"),
        (sample().encode_utf16().flat_map(u16::to_le_bytes).collect(), "not UTF-8"),
        (changed(r#""version": 1"#, r#""version": 2"#), "its version is 2"),
        (sample().replacen(r#""api": ""#, r#""api": "x"#, 1).into_bytes(), "names the context"),
        (changed("[0, 1, 4]", "[0, 1, 5]"), "names frame 5"),
        (ending(r#""exited", "number": 256"#), r#"no process can end as {"how":"exited""#),
        (ending(r#""exited", "number": -256"#), "no process can end as"),
        (ending(r#""signaled", "number": 128"#), "no process can end as"),
        (ending(r#""interrupted", "number": -128"#), "no process can end as"),
        (launch("violation_status", json!(256)), "its violation_status is 256"),
        (launch("violation_status", json!(-1)), "its violation_status is -1"),
        (changed(r#""count": 5"#, r#""count": -5"#), "at line 51"),
    ] {
        scratch.write("bad.json", contents);
        let outcome = rtsan_run(&scratch, "--from bad.json --html page");
        outcome
            .assert_status(125)
            .assert_stderr_has("cannot read bad.json: ")
            .assert_stderr_has(cause);
    }
    rtsan_run(&scratch, "--from missing").assert_status(125).assert_stderr_has("No such file");
    rtsan_run(&scratch, "--from /dev/zero")
        .assert_status(125)
        .assert_stderr_has("limit of 512 MiB");
    assert!(!scratch.join("page").exists());
}

#[test]
fn extreme_numbers_break_no_output() {
    fn set_numbers(value: &mut Value, number: u64) {
        let small = [
            "version",
            "stack",
            "pid",
            "thread_id",
            "line",
            "column",
            "ending",
            "violation_status",
        ];
        match value {
            Value::Number(_) => *value = json!(number),
            Value::Array(items) => items.iter_mut().for_each(|item| set_numbers(item, number)),
            Value::Object(fields) => (fields.iter_mut().filter(|it| !small.contains(&&**it.0)))
                .for_each(|(_, field)| set_numbers(field, number)),
            _ => {}
        }
    }
    let scratch = Scratch::new();
    for number in [0, 1, u64::MAX] {
        let mut run = json_of(&sample());
        set_numbers(&mut run, number);
        run["timeline"]["bucket_ms"] = json!(number.max(1));
        scratch.write("run", run.to_string());
        let outcome = rtsan_run(&scratch, "--from run run --json a --sarif b --html c");
        outcome.assert_status(43).assert_stderr_has("at 2 call sites");
        assert!(!scratch.read("c").contains("NaN"), "{number}");
    }
}
