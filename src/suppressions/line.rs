//! `line:` rules, each of which covers one call on one line of source, known by its text.

use std::sync::{Mutex, TryLockError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Rule, Target, call_site};
use crate::finding::Finding;
use crate::report::Sources;
use crate::text::printable;

/// The rules of a file, and the lines that they have come to cover.
#[derive(Debug, Default)]
pub(super) struct Lines {
    /// The number of each rule, by its [`key`].
    rules: FxHashMap<String, Vec<usize>>,
    seen: Mutex<Seen>,
}

#[derive(Debug, Default)]
struct Seen {
    sources: Sources,
    look_alikes: LookAlikes,
}

/// Numbers the lines of a function that read the same, in the order in which they are met. A copy
/// of a known line thus needs a rule of its own, wherever in the function it is put.
#[derive(Debug, Default)]
pub struct LookAlikes {
    /// File names and line numbers, by the [`key`] of the first one's rule.
    places: FxHashMap<String, Vec<(String, u32)>>,
    taken: FxHashSet<String>,
}

impl LookAlikes {
    /// Gives no line one of `rules`, which cover other lines already.
    pub fn besides<'a>(rules: impl Iterator<Item = &'a String>) -> Self {
        Self { taken: rules.map(|rule| key(rule)).collect(), ..Self::default() }
    }

    /// The rule for the call site of `finding`, whose line is `text`.
    pub fn rule(&mut self, finding: &Finding, text: &str) -> Option<Rule> {
        let source = finding.call_site()?.source.as_ref()?;
        let place = (source.file.rsplit('/').next()?.to_owned(), source.line?);
        let (call, code) = (call_site::narrowest(finding), code(text));
        let places = self.places.entry(key(&format!("{call}: {code}"))).or_default();
        let earlier = places.iter().position(|known| *known == place).unwrap_or_else(|| {
            places.push(place);
            places.len() - 1
        });
        let rules = (1..).map(|number| {
            let number = if number == 1 { String::new() } else { format!(" ({number})") };
            // In a file, a `#` after a space starts a comment.
            let text = format!("{call}{number}: {code}");
            Rule::new(Target::Line, &Vec::from_iter(text.split('#').map(str::trim_end)).join("#"))
        });
        rules.filter(|rule| !self.taken.contains(&key(&rule.to_string()))).nth(earlier)
    }
}

impl Lines {
    pub(super) fn new(rules: &[Rule]) -> Self {
        let mut lines = Self::default();
        for (number, rule) in rules.iter().enumerate().filter(|(_, it)| it.target == Target::Line) {
            lines.rules.entry(key(&rule.text)).or_default().push(number);
        }
        lines
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The numbers of the rules that cover `finding`.
    pub(super) fn matching(&self, finding: &Finding) -> &[usize] {
        let find = |Seen { sources, look_alikes }: &mut Seen| {
            let excerpt = sources.excerpt(finding.call_site()?.source.as_ref()?, 0)?;
            self.rules.get(&key(&look_alikes.rule(finding, excerpt.lines.first()?)?.text))
        };
        let numbers = match self.seen.try_lock() {
            _ if self.is_empty() => None,
            Ok(mut seen) => find(&mut seen),
            Err(TryLockError::Poisoned(seen)) => find(&mut seen.into_inner()),
            // Callers take turns, so this is a child that was forked while its parent held the lock.
            Err(TryLockError::WouldBlock) => find(&mut Seen::default()),
        };
        numbers.map_or(&[], Vec::as_slice)
    }
}

/// Formatting a line differently does not make it another line.
fn key(text: &str) -> String {
    text.split_whitespace().collect()
}

/// A line without its indentation and its trailing comment.
fn code(line: &str) -> String {
    let is_outside_strings = |&at: &usize| line[..at].matches('"').count().is_multiple_of(2);
    let comment = line.match_indices("//").map(|(at, _)| at).find(is_outside_strings);
    let words = line[..comment.unwrap_or(line.len())].split_whitespace();
    printable(&Vec::from_iter(words).join(" ")).into()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::property;
    use crate::sample::finding;
    use crate::suppressions::{Suppressions, parse};

    /// A `malloc` in `render` on each line of `source`.
    fn findings(folder: &tempfile::TempDir, source: &str) -> Vec<Finding> {
        let path = folder.path().join("synth.c");
        fs::write(&path, source).unwrap();
        let at = |line| finding("malloc", &[&format!("render | /a | {}:{line}", path.display())]);
        (1..=source.lines().count()).map(at).collect()
    }

    /// Which lines of `after` the rules for `before` cover.
    fn covered(before: &str, after: &str) -> Vec<bool> {
        let (folder, mut look_alikes) = (tempfile::tempdir().unwrap(), LookAlikes::default());
        let (mut file, mut sources) = (String::new(), Sources::new());
        for found in findings(&folder, before) {
            let source = found.call_site().unwrap().source.as_ref().unwrap();
            let text = &sources.excerpt(source, 0).unwrap().lines[0];
            file += &format!("{}\n", look_alikes.rule(&found, text).unwrap());
        }
        let rules = Suppressions::new(parse(file.as_bytes(), "rules").unwrap());
        findings(&folder, after).iter().map(|found| rules.matching(found).is_some()).collect()
    }

    #[test]
    fn a_rule_follows_its_line_and_covers_no_other() {
        let after = "b = malloc(n + 1 + m);\n\ta=malloc( n*m ); // Known.\na = malloc(n + m);";
        assert_eq!(covered("a = malloc(n * m);", after), [false, true, false]);
        assert_eq!(covered(r#"f("a://b");"#, "f(\"a://c\");\nf(\"a://b\");"), [false, true]);
    }

    #[test]
    fn a_copy_of_a_known_line_is_new() {
        assert_eq!(covered("f();\nf();", "g();\nf();\nf();\nf();"), [false, true, true, false]);
    }

    #[test]
    fn property_any_line_makes_a_rule_that_covers_it() {
        let pieces = ["a", " ", "#", "//", "\"", "$", "^", "*", "\t", "é", "\x1b", "\u{feff}", ":"];
        property::check(300, |random| {
            let line = format!("x{}", property::text(random, &pieces, 8));
            assert_eq!(covered(&line, &line), [true], "{line}");
        });
    }
}
