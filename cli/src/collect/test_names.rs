//! Finds on a stack the test that was running: GoogleTest's, Catch2's, doctest's or Rust's.

use std::collections::HashMap;

use rtsan_core::finding::{Finding, Frame, Source};
use rtsan_core::pattern::{abridged, without_suffixes};
use rtsan_core::report::Sources;

/// In the names that the macros of Catch2 (versions 3, 2.13 and older) and doctest give a test.
const GENERATED_NAMES: [&str; 6] = [
    "CATCH2_INTERNAL_TE",
    "C_A_T_C_H_T_E_",
    "C_A_T_C_H____T_E_",
    "DOCTEST_ANON_FUNC_",
    "DOCTEST_ANON_CLASS_",
    "DOCTEST_ANON_TMP_",
];
/// How far above a call its test may begin.
const MOST_LINES: u32 = 2000;

#[derive(Default)]
pub struct TestNames {
    sources: Sources,
    /// By function and place. Many stacks share one.
    known: HashMap<(String, Option<Source>), Option<String>>,
}

impl TestNames {
    pub fn of(&mut self, finding: &Finding) -> Option<String> {
        let is_test = |name: &str| {
            name.contains("::TestBody") || GENERATED_NAMES.iter().any(|part| name.contains(part))
        };
        let frames = finding.stack.iter();
        let mut frames = frames.filter(|it| it.function.as_deref().is_some_and(is_test));
        // A thread that a test starts has that test only in the name of a lambda or a template.
        let frame = frames.clone().rfind(|frame| !frame.is_system()).or_else(|| frames.next());
        let Some(Frame { function: Some(function), source, .. }) = frame.map(AsRef::as_ref) else {
            return rust_test(finding);
        };
        let name = self.known.entry((function.clone(), source.clone())).or_insert_with(|| {
            let macros = source.as_ref().and_then(|source| macros_above(source, &mut self.sources));
            match function.split_once("::TestBody") {
                Some((class, _)) => google_test(class, &macros.unwrap_or_default()),
                None => macros?.iter().find_map(|call| quoted_name(call)),
            }
        });
        name.clone()
    }
}

/// The text from each line that may begin a test, the nearest to `source` first.
fn macros_above(source: &Source, sources: &mut Sources) -> Option<Vec<String>> {
    let excerpt = sources.excerpt(source, MOST_LINES)?;
    let (lines, here) = (&excerpt.lines, (source.line? - excerpt.first_line) as usize);
    let may_begin = |&at: &usize| {
        let name = lines.get(at).and_then(|line| Some(line.split_once('(')?.0));
        name.is_some_and(|name| name.contains("TEST") || name.contains("SCENARIO"))
    };
    let text = |at: usize| lines[at..lines.len().min(at + 4)].join(" ");
    Some((0..=here).rev().filter(may_begin).map(text).collect())
}

/// `Synth.Idles` for the class `Synth_Idles_Test`. Only the source tells where the dot goes if
/// either name has an underscore.
fn google_test(class: &str, macros: &[String]) -> Option<String> {
    let class =
        class.rsplit_once("_Test").filter(|(_, rest)| rest.is_empty() || rest.starts_with('<'))?.0;
    let class = class.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next()?;
    let in_source = macros.iter().find_map(|call| {
        let (suite, name) = call.split_once('(')?.1.split_once(')')?.0.split_once(',')?;
        let (suite, name) = (suite.trim(), name.trim());
        (format!("{suite}_{name}") == class).then(|| format!("{suite}.{name}"))
    });
    Some(in_source.unwrap_or_else(|| class.replacen('_', ".", 1)))
}

/// The name in `TEST_CASE("name", "[tag]")` and its relatives.
fn quoted_name(call: &str) -> Option<String> {
    let (name, arguments) = call.split_once('(')?;
    let name = name.split_whitespace().last().filter(|_| !name.contains("//"))?;
    let prefix = match name {
        _ if name.contains("SCENARIO") => "Scenario: ",
        _ if name.contains("TEST_CASE") => "",
        _ => return None,
    };
    let (mut letters, mut text) = (arguments.split_once('"')?.1.chars(), prefix.to_owned());
    loop {
        match letters.next()? {
            '"' => return Some(text),
            '\\' => text.push(letters.next()?),
            letter => text.push(letter),
        }
    }
}

/// The function that Rust's test harness called, less its crate. The harness gives the thread that
/// name too, but the kernel keeps only 15 bytes of it.
fn rust_test(finding: &Finding) -> Option<String> {
    let is_harness = |name: &str| {
        ["test::__rust_begin_short_backtrace", "test::run_test"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    let harness =
        finding.stack.iter().position(|it| it.function.as_deref().is_some_and(is_harness))?;
    let frame = finding.stack[..harness].iter().rfind(|frame| !frame.is_system());
    let path =
        frame.and_then(|it| it.function.as_deref()).map(|it| abridged(without_suffixes(it), ""));
    let path = path.as_deref().and_then(|path| Some(path.split("::{").next()?.split_once("::")?.1));
    // Without debug data, a test that was inlined into the harness leaves only its callees.
    let thread = finding.thread_name.as_str();
    let path = path.filter(|path| finding.pid == finding.thread_id || path.starts_with(thread));
    let is_whole = finding.pid != finding.thread_id && thread.len() < 15;
    path.or(is_whole.then_some(thread)).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_google_test_is_split_where_its_source_splits_it() {
        let macros = ["TEST_F(Big_Synth,  steals_a_voice) {".to_owned()];
        let class = "ns::(anonymous namespace)::Big_Synth_steals_a_voice_Test";
        assert_eq!(google_test(class, &macros).unwrap(), "Big_Synth.steals_a_voice");
        assert_eq!(google_test("Synth_Idles_Test<float>", &[]).unwrap(), "Synth.Idles");
        assert_eq!(google_test("Fixture", &[]), None);
    }

    #[test]
    fn a_test_case_is_named_by_its_first_string() {
        for (call, name) in [
            (r#"TEST_CASE("a \"loud\" note", "[dsp]") {"#, Some(r#"a "loud" note"#)),
            (r#"CATCH_TEST_CASE_METHOD(Rig<float>,   "idles") {"#, Some("idles")),
            (r#"SCENARIO("a note ends") {"#, Some("Scenario: a note ends")),
            (r#"  // TEST_CASE("gone")"#, None),
            (r#"  DOCTEST_SUBCASE("inner") {"#, None),
        ] {
            assert_eq!(quoted_name(call).as_deref(), name, "{call}");
        }
    }
}
