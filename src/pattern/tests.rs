use super::*;
use crate::property;

fn matches(pattern: &str, name: &str) -> bool {
    Pattern::new(pattern).matches(name)
}

#[test]
fn anchors_and_stars_behave_as_in_llvm() {
    let name = "ns::render(float*, int)";
    for pattern in ["render", "*", "^", "*$", "^ns*int)$", "^*render", "n*)*$", "(float*, int)$"] {
        assert!(matches(pattern, name), "{pattern}");
    }
    for pattern in ["RENDER", "$", "^$", "ren$der", "^render", "int*ns", "float$"] {
        assert!(!matches(pattern, name), "{pattern}");
    }
    assert!(matches("a$", "aba"));
    assert!(!matches("^ab*ba$", "aba"));
    assert!(matches("main::$_0", "main::$_0::operator()() const"));
}

#[test]
fn suffixes_never_stop_a_match() {
    for suffix in [
        ".llvm.12345",
        ".llvm.9D1C9369",
        ".cold",
        ".cold.1",
        ".constprop.0.isra.0",
        ".part.3",
        ".lto_priv.0",
        ".__uniq.987.llvm.1",
        ".0",
        " [clone .isra.0] [clone .cold]",
        " (.cold)",
        "::h0123456789abcdef",
        "@GLIBC_2.2.5",
        "@@GLIBC_2.34",
    ] {
        assert!(matches("^mix$", &format!("mix{suffix}")), "{suffix}");
        assert!(matches("^mix(int)$", &format!("mix(int){suffix}")), "{suffix}");
        assert!(matches(&format!("^mix{suffix}$"), "mix"), "{suffix}");
        assert!(!matches("^mix$", &format!("mixer{suffix}")), "{suffix}");
    }
    assert!(!matches("*.cold", "mix"));
    assert!(!matches("^main$", "main.process"));
    assert!(!matches("^dsp$", "dsp::hadd"));
}

#[test]
fn a_name_matches_without_its_signature() {
    for (pattern, name) in [
        ("^ns::render$", "ns::render(float*, int)"),
        ("^A::get$", "A::get(void (*)(int)) const &"),
        ("^ns::mix<float>$", "void ns::mix<float>(float*)"),
        ("^ns::mix$", "std::pair<int, int> const& ns::mix<float, 2>(float*)"),
        ("^(anonymous namespace)::f$", "(anonymous namespace)::f()"),
        ("^A::name$", "A::name[abi:cxx11]()"),
        ("^A::operator()$", "A::operator()(int) const"),
        ("^A::operator<$", "A::operator<(A const&)"),
        ("^A::operator<=>$", "A::operator<=>(A const&)"),
        ("^operator new[]$", "operator new[](unsigned long)"),
        (
            "^A::f() const::{lambda()#1}::operator()$",
            "A::f() const::{lambda()#1}::operator()() const",
        ),
        ("^dsp::mix$", "dsp::mix::<f32>"),
        ("A<B<C<int> > >::f", "A<B<C<int>>>::f()"),
    ] {
        assert!(matches(pattern, name), "{pattern} should match {name}");
    }
    assert!(!matches("^render$", "ns::render(float*, int)"));
    assert!(!matches("^render$", "render()::{lambda()#1}::operator()() const"));
    assert!(!matches("^Voice$", "Voice<float>::start()"));
}

fn matches_by_trying_everything(glob: &[u8], text: &[u8]) -> bool {
    match glob.split_first() {
        None => text.is_empty(),
        Some((b'*', rest)) => {
            (0..=text.len()).any(|n| matches_by_trying_everything(rest, &text[n..]))
        }
        Some((byte, rest)) => {
            text.first() == Some(byte) && matches_by_trying_everything(rest, &text[1..])
        }
    }
}

#[test]
fn property_matching_agrees_with_a_slow_matcher() {
    property::check(20_000, |random| {
        let body = property::text(random, &["a", "b", "é", "*"], 5)
            + if random.bool() { "a" } else { "*" };
        let name = property::text(random, &["a", "b", "é"], 7);
        let (start, glob_start) = if random.bool() { ("^", "") } else { ("", "*") };
        let (end, glob_end) = if random.bool() { ("$", "") } else { ("", "*") };
        let glob = [glob_start, &body, glob_end].concat();
        let expected = matches_by_trying_everything(glob.as_bytes(), name.as_bytes());
        assert_eq!(matches(&[start, &body, end].concat(), &name), expected, "{glob} on {name}");
    });
}

#[test]
fn property_a_name_matches_each_of_its_own_forms() {
    let pieces = [
        "f",
        "é",
        "::",
        "(",
        ")",
        "<",
        ">",
        "[",
        "]",
        " const",
        "operator",
        "void ",
        ".cold",
        ".1",
        "@",
        "[abi:",
        " [clone .",
        "{",
    ];
    property::check(20_000, |random| {
        let name = "n".to_owned() + &property::text(random, &pieces, 8);
        for form in [&name, without_suffixes(&name), bare_name(&name)] {
            assert!(matches(&format!("^{form}$"), &name), "{form} of {name}");
        }
    });
}

#[test]
fn a_thread_name_matches_although_the_kernel_cut_it_short() {
    let matches = |pattern, name: &str| Pattern::for_paths(pattern).matches_thread(name.as_bytes());
    assert!(matches("^audio-worker-thread$", "audio-worker-th"));
    assert!(matches("audio-worker-thread-*", "audio-worker-th"));
    assert!(!matches("audio-worker-thread", "audio-worker"));
    assert!(!matches("^data-loop.0$", "data-loop.1"));
}

#[test]
fn a_path_needs_no_arguments_or_trait() {
    for name in [
        "void dsp::Gain<std::array<float, 2ul>>::tick<4>(float*) const",
        "dsp::Gain<T>::tick",
        "dsp::Gain<f32>::tick::<u8>",
        "<dsp::Gain<T> as graph::Node<T>>::tick",
    ] {
        assert!(Pattern::new("^dsp::Gain::tick$").matches(name), "{name}");
        assert!(!Pattern::new("dsp::tick").matches(name), "{name}");
    }
}

#[test]
fn a_function_is_not_known_by_its_arguments_unless_they_are_spelled() {
    let lambda = "Engine::render(int)::'lambda'()";
    for (pattern, name, expected) in [
        ("Engine::render", "Engine::render(int)", true),
        ("render", "void Engine<float>::render<2>(int) [clone .isra.0]", true),
        ("^Engine::render$", "void Engine<float>::render<2>(int)", true),
        ("^Gain::tick$", "<Gain<T> as Node>::tick", true),
        ("Node", "<Gain<T> as Node>::tick", true),
        ("render(int)", "Engine::render(int)", true),
        ("Engine<float>", "Engine<float>::render(int)", true),
        ("Engine::render", &format!("void std::destroy<{lambda}>({lambda}*)"), false),
        ("Engine::render", "save(Engine::render_state&)", false),
    ] {
        assert_eq!(
            Pattern::new(pattern).matches_function_itself(name),
            expected,
            "{pattern} on {name}"
        );
    }
}

#[test]
fn an_operator_keeps_its_sign_and_loses_its_arguments() {
    for sign in ["=", "<<", "<=", ">", ">>=", "<=>", "->"] {
        let short = abridged(&format!("Box<int>::operator{sign}<Box<int>>"), "*");
        assert_eq!(short, format!("Box<*>::operator{sign}<*>"));
    }
}

#[test]
fn only_long_names_lose_their_template_arguments() {
    assert_eq!(short_name("void mix<float>(float*, int)"), "mix<float>");
    let voice = "synth::Voice<float, 16ul, synth::Linear>";
    assert_eq!(
        short_name(&format!("std::vector<{voice}, std::allocator<{voice}>>::push_back({voice}&&)")),
        "std::vector<...>::push_back"
    );
    assert_eq!(
        short_name("<alloc::vec::Vec<fn() -> synth::Voice> as core::ops::drop::Drop>::drop"),
        "<alloc::vec::Vec<...> as core::ops::drop::Drop>::drop"
    );
    let shift = format!("{voice}::{voice}::operator<<");
    assert_eq!(short_name(&shift), "synth::Voice<...>::synth::Voice<...>::operator<<");
}
