use std::path::Path;

use super::*;
use crate::property;
use crate::sample::{context, finding};

fn suppressions(text: &str) -> Suppressions {
    Suppressions::new(parse(text.as_bytes(), "rules").unwrap())
}

fn error(bytes: &[u8]) -> String {
    parse(bytes, "rules").unwrap_err().to_string()
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let read = |bytes: &[u8]| -> Vec<_> {
        parse(bytes, "").unwrap().iter().map(|rule| (rule.line, rule.to_string())).collect()
    };
    let clean = read(b"# note\ncall-stack-contains:{lambda()#1} x\n\nmodule-matches:b\n");
    assert_eq!(
        clean,
        [(2, "call-stack-contains:{lambda()#1} x".into()), (4, "module-matches:b".into())]
    );
    for saved in [
        &b"\xef\xbb\xbf# note\r\ncall-stack-contains:{lambda()#1} x\r\n\r\nmodule-matches:b"[..],
        b"# caf\xe9\rcall-stack-contains:{lambda()#1} x\r\rmodule-matches:b\r",
        b"  # note\n\tcall-stack-contains : {lambda()#1} x \n \n\xef\xbb\xbfmodule-matches:\xc2\xa0b # why\n",
    ] {
        assert_eq!(read(saved), clean, "{}", saved.escape_ascii());
    }
}

#[test]
fn a_bad_line_gives_file_and_line() {
    assert!(
        error(b"\n# x\nleak:a\x1b\n")
            .starts_with("rules:3: `leak:a\\u{1b}` is not a suppression rule")
    );
    assert!(error(b"malloc").starts_with("rules:1: `malloc` is not"));
    assert!(error(b"call-stack-contains: # all").starts_with("rules:1: the rule has no pattern"));
    assert!(error(b"\xff\xfe#\0 \0").starts_with("rules:1: this is not UTF-8"));
}

#[test]
fn an_endless_or_missing_file_is_refused() {
    let error = |path| load(Path::new(path)).unwrap_err().to_string();
    assert_eq!(
        error("/dev/zero"),
        "cannot read the suppression file /dev/zero: it is larger than the limit of 8 MiB"
    );
    assert!(error("/no/such").contains("/no/such: No such file"));
}

#[test]
fn each_target_looks_at_its_own_part_of_a_finding() {
    let mut found = finding(
        "malloc",
        &[
            "fftw_plan | /usr/lib/libfftw3.so.3",
            "Eq::run(int) | /lv2/eq.so | /src/eq.cpp:3",
            "| librtsan.so",
            "main | /usr/bin/host",
            "__libc_start_main | /lib/libc.so.6",
        ],
    );
    found.context = context("LV2", "urn:eq", "/lv2/eq.so");
    let silences = |rule: &str| suppressions(rule).matching(&found).is_some();
    for rule in ["^malloc$", "all", "*"] {
        assert!(silences(&format!("function-name-matches:{rule}")), "{rule}");
    }
    for rule in ["^Eq::run$", "^main$", "^malloc$", "Eq"] {
        assert!(silences(&format!("call-stack-contains:{rule}")), "{rule}");
    }
    for rule in ["^libfftw3.so.3$", "^/lv2/", "eq.so"] {
        assert!(silences(&format!("module-matches:{rule}")), "{rule}");
    }
    for rule in ["host", "libc.so", "librtsan", "^libfftw3.so.4$", "Eq::run"] {
        assert!(!silences(&format!("module-matches:{rule}")), "{rule}");
    }
    assert!(!silences("function-name-matches:run\ncall-stack-contains:eq.cpp"));
}

#[test]
fn rules_for_malloc_and_free_cover_replaced_operators() {
    let rules = suppressions("function-name-matches:^malloc$");
    assert!(rules.matches_function("operator new[](unsigned long)"));
    assert!(rules.matches_function("_Znwm"));
    assert!(!rules.matches_function("operator delete(void*)"));
    let delete = finding("operator delete(void*)", &[]);
    assert!(suppressions("function-name-matches:free").matching(&delete).is_some());
}

#[test]
fn the_programs_own_rules_come_after_the_files() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\nfunction-name-matches:free").unwrap();
    let options = Options { suppressions: vec![file.path().into()], ..Options::default() };
    let rules = Suppressions::of_process(&options, b"call-stack-contains:free").unwrap();
    let matched = rules.all_matching(&finding("free", &[]));
    let places: Vec<_> = matched.iter().map(|rule| (&*rule.file, rule.line)).collect();
    assert_eq!(places, [(file.path().to_str().unwrap(), 2), (DEFAULT_SUPPRESSIONS, 1)]);
}

#[test]
fn a_name_is_tried_against_few_of_ten_thousand_similar_rules() {
    let rule = |n| Rule::new(Target::CallStackContains, &format!("^audio::Node{n}::process$"));
    let rules = Suppressions::new((0..10_000).map(rule).collect());
    for name in ["audio::Node7777::process(float*)", "audio::Graph::process(float*)"] {
        let tried = rules.stacks.candidates(name).count();
        assert!(tried < 100, "{tried} for {name}");
    }
    let found = finding("malloc", &["audio::Node7777::process(float*)"]);
    assert_eq!(rules.all_matching(&found), [&rule(7777)]);
}

#[test]
fn property_the_index_finds_what_trying_every_rule_finds() {
    property::check(1000, |random| {
        let rule = |random: &mut _| {
            let text = property::text(random, &["ab", "cd", "é", "*", "^", "$", "()", ".cold"], 5);
            Rule::new(Target::CallStackContains, &text)
        };
        let rules = Suppressions::new((0..random.usize(..40)).map(|_| rule(random)).collect());
        let name = "ab".to_owned() + &property::text(random, &["ab", "cd", "é", "()", ".cold"], 6);
        let found = finding(&name, &[]);
        let expected = rules.rules().iter().filter(|rule| rule.pattern.matches(&name));
        assert_eq!(rules.all_matching(&found), Vec::from_iter(expected));
    });
}

#[test]
fn property_any_file_is_refused_in_one_line_or_reads_the_same_when_written_again() {
    let pieces =
        ["module-matches:", "call-stack-contains:", "\n", "\r", " ", "#", "a", "é", "\u{feff}"];
    property::check(10_000, |random| {
        let mut bytes = property::text(random, &pieces, 9).into_bytes();
        if random.bool() {
            property::damage(random, &mut bytes);
        }
        let lines =
            |rules: Vec<Rule>| String::from_iter(rules.iter().map(|rule| format!("{rule}\n")));
        match parse(&bytes, "rules").map(lines) {
            Ok(written) => assert_eq!(lines(parse(written.as_bytes(), "").unwrap()), written),
            Err(error) => assert!(!error.to_string().contains(char::is_control)),
        }
    });
}
