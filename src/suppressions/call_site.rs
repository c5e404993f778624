//! What `call-site-matches` rules see of a finding: the call and its caller, in words that a
//! rebuild does not change.

use std::sync::Arc;

use super::{Rule, Target};
use crate::finding::{Finding, Frame, Module, Source};
use crate::pattern::{abridged, bare_name};
use crate::record::Event;
use crate::text::printable;

/// For the call site and for the direct caller: `malloc in render` if it has a name, in its lasting
/// form and as it is, or else `malloc in unnamed code of synth.so`. Then `malloc in synth.so`.
pub(super) fn names(finding: &Finding) -> Vec<String> {
    let (site, direct) = (finding.call_site(), direct_caller(finding));
    let mut callers = Vec::new();
    for frame in [site].into_iter().chain((direct != site).then_some(direct)) {
        let frame = frame.map(AsRef::as_ref);
        callers.push(caller(frame));
        callers.extend(frame.and_then(|it| it.function.as_deref()).map(|it| bare_name(it).into()));
        callers.push(module(frame).into());
    }
    let plain = finding.system_call.as_ref().map(|_| finding.function.clone());
    let calls = [call(finding)].into_iter().chain(plain);
    let name = |call: &str, caller| printable(&format!("{call} in {caller}")).into_owned();
    calls.flat_map(|call| Vec::from_iter(callers.iter().map(|it| name(&call, it)))).collect()
}

/// `malloc in Bank<*>::note`. All instances of a template are one place in the source, and their
/// arguments change often.
pub(super) fn narrowest(finding: &Finding) -> String {
    let (call, caller) = (call(finding), caller(finding.call_site().map(AsRef::as_ref)));
    printable(&format!("{} in {}", abridged(&call, "*"), abridged(&caller, "*"))).into()
}

fn call(finding: &Finding) -> String {
    if finding.function.is_empty() { finding.kind.to_string() } else { finding.call().into() }
}

fn caller(frame: Option<&Frame>) -> String {
    match frame.and_then(|frame| Some((frame.function.as_deref()?, frame.source.as_ref()))) {
        Some((function, source)) => placed(lasting(bare_name(function)), source),
        None => format!("unnamed code of {}", module(frame)),
    }
}

fn module(frame: Option<&Frame>) -> &str {
    frame.and_then(|it| it.module.as_deref()).map_or("unknown code", Module::unversioned_name)
}

/// The innermost frame of the program itself, be it a framework's. Stored rules name this frame, so
/// what is chosen here must never change.
fn direct_caller(finding: &Finding) -> Option<&Arc<Frame>> {
    let file = finding.context.as_ref().and_then(|context| context.file.as_deref());
    let frames = finding.frames_in_context();
    let in_program = frames.iter().filter(|frame| {
        let is_library = |module: &Module| module.is_installed() && module.path.contains("/lib");
        let is_its = match &frame.source {
            Some(source) if source.file.contains("/registry/src/") => false,
            Some(_) => !frame.module.as_deref().is_none_or(is_library) || frame.is_in(file),
            None => frame.is_in(file),
        };
        let is_allocator = finding.event == Event::LibraryCall
            && frame.function.as_ref() == Some(&finding.function);
        is_its && !is_allocator && !frame.implicit && !frame.is_system()
    });
    let is_marked = |it| finding.event == Event::BlockingCall && finding.stack.first() == Some(it);
    (in_program.clone().find(|&frame| !is_marked(frame)))
        .or_else(|| in_program.clone().next())
        .or_else(|| frames.iter().find(|frame| !frame.is_system()))
        .or_else(|| finding.call_site())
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

impl Rule {
    /// Silences the call of `finding` in the whole function that makes it, in later builds too.
    pub fn for_function(finding: &Finding) -> Self {
        // In a file, a `#` after a space starts a comment.
        let name = narrowest(finding);
        let pieces = name.split('#').map(|piece| match piece.trim_end() {
            trimmed if trimmed.len() < piece.len() => format!("{trimmed}*"),
            _ => piece.to_owned(),
        });
        // The user's code may come to call the same function of a framework, and that is new.
        let target = match finding.blame().third_party {
            Some(_) => Target::ThirdPartyMatches,
            None => Target::CallSiteMatches,
        };
        Self::new(target, &format!("^{}$", Vec::from_iter(pieces).join("#")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Owner;
    use crate::sample::finding;
    use crate::suppressions::{Suppressions, parse};

    fn saved(finding: &Finding) -> (String, Suppressions) {
        let line = Rule::for_function(finding).to_string();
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
    fn a_rule_may_name_the_framework_that_makes_the_call_or_the_line_that_called_that() {
        let callers =
            ["juce::Lock::enter() | /a/app | /j/lock.h:1", "render | /a/app | /a/s.cpp:3"];
        let mut found = finding("pthread_mutex_lock", &callers);
        Arc::make_mut(&mut found.stack[1]).owner = Some(Owner::ThirdParty("JUCE".into()));
        for caller in ["juce::Lock::enter", "render"] {
            let rule =
                Rule::new(Target::CallSiteMatches, &format!("^pthread_mutex_lock in {caller}$"));
            assert!(Suppressions::new(vec![rule]).matching(&found).is_some(), "{caller}");
        }
    }

    #[test]
    fn the_rule_for_a_frameworks_own_call_does_not_cover_the_users() {
        let mut theirs = finding("malloc", &["juce::Buffer::resize() | /a/app"]);
        Arc::make_mut(&mut theirs.stack[1]).owner = Some(Owner::ThirdParty("JUCE".into()));
        let (line, rules) = saved(&theirs);
        assert_eq!(line, "third-party-matches:^malloc in juce::Buffer::resize$");
        assert!(rules.matching(&theirs).is_some());
        theirs.stack.push(crate::sample::frame("render | /a/app"));
        assert!(rules.matching(&theirs).is_none());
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
