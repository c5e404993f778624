//! `--html`, in a real browser.

use rtsan_tests::{Run, Scratch};
use serde_json::{Value, json};

use crate::{rtsan_run, sample};

const CHROMIUM: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --user-data-dir=profile \
    --virtual-time-budget=60000 --dump-dom";

const HELPERS: &str = r#"
    const all = (selector) => [...document.querySelectorAll(selector)];
    const seen = (selector) => all(selector).filter((it) => it.checkVisibility()).map((it) => it.textContent);
    const set = (name, value) => {
      const field = all(`[name=${name}]`)[0];
      field.value = value;
      field.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const unfold = (details) => new Promise((done) => {
      details.addEventListener("toggle", done);
      details.open = true;
    });"#;

/// Renders the saved `run`, and returns what `steps`, the body of an async function, gives there.
fn in_browser(run: &str, steps: &str) -> Value {
    let scratch = Scratch::new();
    scratch.write("run.json", run);
    rtsan_run(&scratch, "--from run.json --quiet --html page.html").assert_status(43);
    let driver = format!(
        "<script>(async () => {{ {HELPERS} {steps} }})().catch(String).then((result) =>
            document.documentElement.replaceChildren(`[[${{encodeURIComponent(JSON.stringify(result))}}]]`))
        </script>"
    );
    let page = scratch.write("page.html", scratch.read("page.html") + &driver);
    let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
    let browser = Run::tool("chromium").args(CHROMIUM.split_whitespace()).args(as_root).arg(page);
    let outcome = browser.current_dir(scratch.path()).finish();
    let result =
        outcome.stdout.split_once("<html lang=\"en\">[[").and_then(|it| it.1.split_once("]]"));
    let result = result.unwrap_or_else(|| panic!("no result: {}", outcome.stderr)).0;
    serde_json::from_slice(&Vec::from_iter(percent_encoding::percent_decode_str(result))).unwrap()
}

#[test]
fn the_page_shows_the_run_as_text_and_filters_it() {
    let steps = r#"
        const sites = () => seen(".site h3 code:first-child");
        const page = {
          verdict: seen("h1"),
          command: seen("header code")[0],
          sites: sites(),
          line: seen(".source .here"),
          foreign: all("img, b, i, link, [src], [href], script").length,
          violations: all(`#timeline rect`).length,
          durations: [all(".timing rect").length, all(".timing rect.over").length, seen(".budget span")],
          preview: seen(".stack summary code")[0],
          folded: seen(".frames li"),
        };
        await unfold(all(".stack")[0]);
        page.stack = seen(".frames li").map((it) => it.replace(/\s+/g, " "));
        all("[name=kind][value=lock]")[0].click();
        page.withoutLocks = sites();
        all("[name=kind][value=lock]")[0].click();
        set("context", "0");
        page.inJack = sites();
        set("context", "");
        set("text", "HOST.C");
        page.byCaller = sites();
        set("text", "verb");
        page.byName = sites();
        return page;"#;
    let (mixer, verb) = ("dsp/mixér #1.cpp:31:9", "verb.so+0x1234");
    let expected = json!({
        "verdict": ["379 violations at 2 call sites"],
        "command": "./host 'two words' '</script><img src=x onerror=alert(1)>'",
        "sites": [mixer, verb],
        "line": ["    gains.lock();"],
        // The page's script and this test's.
        "foreign": 2,
        "violations": 5,
        "durations": [3, 1, ["budget 1.33 ms"]],
        "preview": "pthread_mutex_lock ← Mixer<script>::mix<2>:31 ← process:8",
        "folded": [],
        "stack": [
            "pthread_mutex_lock librtsan.so+0x20",
            "void Mixer<script>::mix<2>(float*) dsp/mixér #1.cpp:31:9 (inlined)",
            "process host.c:8"
        ],
        "withoutLocks": [verb],
        "inJack": [mixer],
        "byCaller": [mixer, verb],
        "byName": [verb],
    });
    assert_eq!(in_browser(&sample(), steps), expected);
}

#[test]
fn ten_thousand_findings_are_laid_out_a_page_at_a_time() {
    let mut run: Value = serde_json::from_str(&sample()).unwrap();
    let (finding, frame) = (run["findings"][1].clone(), run["frames"][3].clone());
    for number in 0..9998 {
        let (mut finding, mut frame) = (finding.clone(), frame.clone());
        (frame["offset"], frame["source"]["line"]) = (json!(1000 + number), json!(100 + number));
        finding["stack"][1] = json!(5 + number);
        run["frames"].as_array_mut().unwrap().push(frame);
        run["findings"].as_array_mut().unwrap().push(finding);
    }
    let steps = r#"
        const counts = [seen(".site h3").length];
        document.getElementById("more").click();
        counts.push(seen(".site h3").length);
        set("text", "cpp:10097:");
        return [...counts, seen(".site h3").length, seen(`#shown`)[0]];"#;
    assert_eq!(in_browser(&run.to_string(), steps), json!([100, 600, 1, "1 of 10000 shown"]));
}
