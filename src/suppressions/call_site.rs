//! What `call-site-matches` rules see of a finding: the call and its caller, in words that a
//! rebuild does not change.

use super::{Rule, Target};
use crate::finding::{Finding, Module};
use crate::pattern::{abridged, bare_name};
use crate::text::printable;

/// `malloc in render` if the caller has a name, then `malloc in synth.so`.
pub(super) fn names(finding: &Finding) -> impl Iterator<Item = String> {
    let call = match finding.function.as_str() {
        "" => finding.kind.into(),
        function => bare_name(function),
    };
    let site = finding.call_site();
    let function = site.and_then(|frame| frame.function.as_deref()).map(bare_name);
    let module = site.and_then(|frame| frame.module.as_deref()).map_or("unknown code", unversioned);
    let callers = function.into_iter().chain([module]);
    callers.map(move |caller| printable(&format!("{call} in {caller}")).into())
}

/// `libfftw3f.so` for `libfftw3f.so.3.6.10`.
fn unversioned(module: &Module) -> &str {
    let name = module.file_name();
    name.find(".so.").map_or(name, |at| &name[..at + ".so".len()])
}

impl Rule {
    /// Silences `finding`, in later builds too, and as little else as it can.
    pub fn narrowest(finding: &Finding) -> Self {
        // All instances of a template are one place in the source, and their arguments change often.
        let name = names(finding).next().unwrap_or_default();
        let name =
            Vec::from_iter(name.splitn(2, " in ").map(|part| abridged(part, "*"))).join(" in ");
        // In a file, a `#` after a space starts a comment.
        let pieces = name.split('#').map(|piece| match piece.trim_end() {
            trimmed if trimmed.len() < piece.len() => format!("{trimmed}*"),
            _ => piece.to_owned(),
        });
        Self::new(Target::CallSiteMatches, &format!("^{}$", Vec::from_iter(pieces).join("#")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::finding;
    use crate::suppressions::{Suppressions, parse};

    fn saved(finding: &Finding) -> (String, Suppressions) {
        let line = Rule::narrowest(finding).to_string();
        (line.clone(), Suppressions::new(parse(line.as_bytes(), "saved").unwrap()))
    }

    #[test]
    fn a_rule_outlasts_a_rebuild_but_covers_no_other_call_or_caller() {
        let (line, rules) =
            saved(&finding("malloc", &["Synth::render(int) | /a/app | /a/s.cpp:3"]));
        assert_eq!(line, "call-site-matches:^malloc in Synth::render$");
        let rebuilt = "Synth::render(long) [clone .cold] | /b/app2 | /b/moved.cpp:40";
        assert!(rules.matching(&finding("malloc", &[rebuilt])).is_some());
        assert!(rules.matching(&finding("free", &[rebuilt])).is_none());
        let helper = "helper | /b/app2 | /b/moved.cpp:7";
        assert!(rules.matching(&finding("malloc", &[helper, rebuilt])).is_none());
    }

    #[test]
    fn a_rule_covers_every_instance_of_its_template() {
        let note = |bank| finding("free", &[&format!("{bank}::note(int) | /a/app | /a/s.cpp:3")]);
        let (line, rules) = saved(&note("Bank<Voice<float>, 4>"));
        assert_eq!(line, "call-site-matches:^free in Bank<*>::note$");
        assert!(rules.matching(&note("Bank<Voice<double>, 8>")).is_some());
        assert!(rules.matching(&note("Choir<Voice<float>, 4>")).is_none());
    }

    #[test]
    fn stripped_code_is_known_by_its_file_in_any_version() {
        let (line, rules) = saved(&finding("free", &[" | /opt/libverb.so.1.2"]));
        assert_eq!(line, "call-site-matches:^free in libverb.so$");
        assert!(rules.matching(&finding("free", &["run | /b/libverb.so.2"])).is_some());
        assert!(rules.matching(&finding("free", &[" | /opt/libother.so"])).is_none());
    }

    #[test]
    fn any_name_makes_one_rule_that_matches_it() {
        for name in
            ["f()::{lambda()#1}::operator()() const", "a #b", "two\nlines", "mix<char*>", "$"]
        {
            let found = finding("free", &[&format!("{name} | /a/app | /a/s.cpp:3")]);
            let (line, rules) = saved(&found);
            assert_eq!(rules.rules().len(), 1, "{line}");
            assert!(rules.matching(&found).is_some(), "{line}");
        }
    }
}
