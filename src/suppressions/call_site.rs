//! What `call-site-matches` rules see of a finding: the call and its caller, in words that a
//! rebuild does not change.

use super::{Rule, Target};
use crate::finding::{Finding, Module, Source};
use crate::pattern::{abridged, bare_name};
use crate::text::printable;

/// `malloc in render` if the caller has a name, in its lasting form and as it is, or else
/// `malloc in unnamed code of synth.so`. Then `malloc in synth.so`.
pub(super) fn names(finding: &Finding) -> impl Iterator<Item = String> {
    let call = match finding.function.as_str() {
        "" => finding.kind.into(),
        function => bare_name(function),
    };
    let site = finding.call_site();
    let function = site.and_then(|frame| frame.function.as_deref()).map(bare_name);
    let module = site.and_then(|frame| frame.module.as_deref()).map_or("unknown code", unversioned);
    let source = site.and_then(|frame| frame.source.as_ref());
    let narrowest = match function {
        Some(function) => placed(lasting(function), source),
        None => format!("unnamed code of {module}"),
    };
    let others = function.into_iter().chain([module]).map(String::from);
    let callers = std::iter::once(narrowest).chain(others);
    callers.map(move |caller| printable(&format!("{call} in {caller}")).into())
}

/// `Bank<*>::note::{lambda}` for `Bank<float>::note(int)::'lambda0'(int)::operator()`. What is left
/// out differs between compilers, and between a function that is inlined and one that is not.
fn lasting(bare: &str) -> String {
    let (mut scopes, mut scope) = (Vec::new(), String::new());
    for piece in abridged(bare, "*").replace("[abi:cxx11]", "").split("::") {
        if scope.is_empty() && ["'lambda", "$_"].iter().any(|start| piece.starts_with(start)) {
            scope += "{lambda}";
            break;
        }
        scope += piece;
        if scope.matches('(').count() > scope.matches(')').count() {
            scope += "::";
        } else {
            scopes.push(bare_name(&std::mem::take(&mut scope)).to_owned());
        }
    }
    scopes.extend(Some(scope).filter(|rest| !rest.is_empty()));
    scopes.join("::")
}

/// Puts its file before a name that would fit every lambda: one outside any function, or any that
/// was built with line tables alone.
fn placed(name: String, source: Option<&Source>) -> String {
    let is_vague = name == "{lambda}" || name.starts_with("operator()");
    match source.and_then(|source| source.file.rsplit('/').next()) {
        Some(file) if is_vague => format!("{file}::{name}"),
        _ => name,
    }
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
    fn a_lambda_is_known_by_its_function_whatever_the_compiler_calls_it() {
        for name in [
            "Synth::render(std::span<float>) const::'lambda0'(ns::Note)::operator()(ns::Note) const",
            "Synth::render(...)::'lambda'(...)::operator()(...)",
            "auto Synth::render(int)::$_3::operator()<int>(int) const",
        ] {
            let (line, _) = saved(&finding("free", &[&format!("{name} | /a/app | /a/s.cpp:3")]));
            assert_eq!(line, "call-site-matches:^free in Synth::render::{lambda}$");
        }
    }

    #[test]
    fn a_lambda_with_no_known_function_is_known_by_its_file() {
        for name in ["$_0::operator()(int) const", "operator()"] {
            let in_file = |file| finding("free", &[&format!("{name} | /a/app | /a/{file}:3")]);
            let (line, rules) = saved(&in_file("synth.cpp"));
            assert!(rules.matching(&in_file("moved/synth.cpp")).is_some(), "{line}");
            assert!(rules.matching(&in_file("editor.cpp")).is_none(), "{line}");
        }
    }

    #[test]
    fn stripped_code_is_known_by_its_file_in_any_version() {
        let (line, rules) = saved(&finding("free", &[" | /opt/libverb.so.1.2"]));
        assert_eq!(line, "call-site-matches:^free in unnamed code of libverb.so$");
        assert!(rules.matching(&finding("free", &[" | /b/libverb.so.2"])).is_some());
        assert!(rules.matching(&finding("free", &["run | /b/libverb.so.2"])).is_none());
        assert!(rules.matching(&finding("free", &[" | /opt/libother.so"])).is_none());
    }

    #[test]
    fn a_file_stands_for_all_its_functions() {
        let rules = parse(b"call-site-matches:^free in libverb.so$", "mine").unwrap();
        for caller in [" | /b/libverb.so.2", "run | /b/libverb.so.2"] {
            assert!(
                Suppressions::new(rules.clone()).matching(&finding("free", &[caller])).is_some()
            );
        }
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
