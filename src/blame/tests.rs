use std::fs;
use std::path::Path;

use super::*;
use crate::finding::Context;
use crate::sample::{context, finding, frame};

/// A `malloc` from `callers`, with the owners that they have for a user who works in `folder`.
fn found_in(folder: &Path, context: Option<Context>, callers: &[&str]) -> Finding {
    let (mut found, mut origins) = (finding("malloc", callers), Origins::new(folder.into()));
    for frame in &mut found.stack {
        let owner = origins.owner(frame);
        Arc::make_mut(frame).owner = owner;
    }
    Finding { context, ..found }
}

fn found(context: Option<Context>, callers: &[&str]) -> Finding {
    found_in(Path::new("/home/build"), context, callers)
}

/// The index among the callers of the call site, and its owner.
fn verdict(found: &Finding) -> (usize, Option<&str>) {
    let Blame { frame, third_party } = found.blame();
    let is_site = |it: &Arc<Frame>| Arc::ptr_eq(it, frame.unwrap());
    (found.stack.iter().position(is_site).unwrap() - 1, third_party)
}

/// Asserts that `callers[expected]` is blamed, as the user's.
#[track_caller]
fn assert_blames(expected: usize, context: Option<Context>, callers: &[&str]) {
    assert_eq!(verdict(&found(context, callers)), (expected, None));
}

#[test]
fn the_cpp_library_is_passed_over_with_or_without_lines() {
    let own = || context("annotated", "render()", "/home/app");
    assert_blames(
        3,
        own(),
        &[
            "operator new(unsigned long) | /lib/libstdc++.so.6",
            "allocate | /home/app | /usr/include/c++/12/bits/new_allocator.h:137",
            "push_back | /home/app | /opt/llvm/include/c++/v1/vector:9",
            "core::grow() | /home/app | /home/core.cpp:3",
            "render() | /home/app | /home/app.cpp:3",
        ],
    );
    assert_blames(
        3,
        own(),
        &[
            "malloc | /home/app",
            "operator new(unsigned long) | /home/app | /home/new.cpp:1",
            "void std::vector<int>::_M_realloc_insert<int>(int&&) | /home/app",
            "std::vector<int> core::make<int>() | /home/app",
            "render() | /home/app",
        ],
    );
}

#[test]
fn rusts_library_its_crates_and_our_own_are_passed_over() {
    assert_blames(
        5,
        context("annotated", "app::render", "/home/app"),
        &[
            "<rtsan::Checked<A> as core::alloc::GlobalAlloc>::alloc | /home/app | /home/rtsan/lib.rs:1",
            "__rustc::__rust_alloc | /home/app | /home/main.rs:2",
            "alloc::alloc::alloc | /home/app | /rustc/5980/library/alloc/src/alloc.rs:95",
            "<T as alloc::string::ToString>::to_string | /home/app",
            "smallvec::grow | /home/app | /home/.cargo/registry/src/index/smallvec/lib.rs:9",
            "<app::Voice as core::clone::Clone>::clone | /home/app | /home/main.rs:4",
            "app::render | /home/app | /home/main.rs:9",
        ],
    );
}

#[test]
fn rusts_library_is_known_by_its_v0_names_where_there_are_no_lines() {
    let blamed = |name: &str| {
        let callers = [&format!("{name} | /home/app"), "app::render | /home/app"];
        verdict(&found(context("annotated", "app::render", "/home/app"), &callers)).0
    };
    for name in [
        "str::to_lowercase",
        "<[app::Voice]>::repeat",
        "<app::Voice as <[_]>::to_vec_in::ConvertVec>::to_vec::<alloc::alloc::Global>",
        "<app::Voice as alloc::vec::spec_from_elem::SpecFromElem>::from_elem",
    ] {
        assert_eq!(blamed(name), 1, "{name}");
    }
    for name in [
        "str::append(char)",
        "<[f32] as app::Mix>::mix",
        "<app::Voice as core::clone::Clone>::clone",
        "<app::Voice as alloc::task::Wake>::wake",
    ] {
        assert_eq!(blamed(name), 0, "{name}");
    }
}

#[test]
fn a_hosts_function_that_a_plugin_calls_is_the_hosts() {
    let stack = |callee: &str, host: &str| {
        let (callee, caller) = (format!("{callee} | {host}"), format!("play | {host}"));
        let callers = [&*callee, "process | /home/my.clap | /home/my.c:7", &caller];
        found(context("CLAP", "My Plugin", "/home/my.clap"), &callers)
    };
    assert_eq!(verdict(&stack("try_push", "/usr/bin/daw")), (0, Some("daw")));
    assert_eq!(verdict(&stack("try_push", "/home/daw")), (0, None));
    assert_eq!(verdict(&stack("operator new(unsigned long)", "/usr/bin/daw")), (1, None));
}

#[test]
fn a_stripped_plugin_is_blamed_for_its_libraries_and_its_host_never_is() {
    assert_blames(
        1,
        context("LADSPA", "pitch", "/usr/lib/ladspa/pitch.so"),
        &[
            "fftwf_malloc | /usr/lib/libfftw3f.so.3 | ./kernel/alloc.c:26",
            "| /usr/lib/ladspa/pitch.so",
            "| librtsan.so",
            "main | /home/host | /home/host.c:5",
        ],
    );
}

const JUCE: [&str; 3] = [
    "juce::CriticalSection::enter() | /home/app | /opt/JUCE/modules/juce_core/juce_posix.h:1",
    "juce::Player::callback() | /home/app | /opt/JUCE/modules/juce_audio/juce_Player.cpp:9",
    "juce::Thread::run() | /home/app",
];

#[test]
fn a_framework_is_blamed_only_if_none_of_the_users_code_called_it() {
    let thread = || context("thread", "audio", "/home/app");
    assert_eq!(verdict(&found(thread(), &JUCE)), (1, Some("JUCE")));
    for own in [
        "juce::MySynth::render() | /home/app | /home/juce_app.cpp:3",
        "Synth::render() | /home/app",
        "| /home/app",
        "std::_Function_handler<void (), main::{lambda()#1}>::_M_invoke() | /home/app",
    ] {
        assert_blames(1, thread(), &[JUCE[0], own, JUCE[1], JUCE[2]]);
    }
}

#[test]
fn a_framework_is_not_blamed_for_what_the_stack_may_not_show() {
    let whole = found(context("JACK", "synth", "/home/app"), &JUCE);
    assert_eq!(whole.blame().third_party, Some("JUCE"));
    let cut_short = Finding { context: context("JACK", "synth", "/home/host"), ..whole.clone() };
    let late = Finding { event: Event::Deadline, ..whole.clone() };
    let mut tail_called = whole;
    Arc::make_mut(&mut tail_called.stack[1]).indirect = true;
    for found in [cut_short, late, tail_called] {
        assert_eq!(found.blame().third_party, None, "{found:?}");
    }
}

#[test]
fn a_thread_is_not_blamed_on_its_trampoline() {
    let glib = "| /usr/lib/x86_64-linux-gnu/libglib-2.0.so.0";
    let thread = || context("thread", "audio", &glib[2..]);
    let synth = "| /usr/lib/x86_64-linux-gnu/libfluidsynth.so.3";
    let gomp = "| /usr/lib/x86_64-linux-gnu/libgomp.so.1";
    let installed = found(thread(), &[gomp, gomp, synth, glib, "| /lib/libc.so.6"]);
    assert_eq!(verdict(&installed), (2, Some("libfluidsynth.so")));
    // The trampoline made a tail call, and the user's code called into its library.
    assert_blames(1, thread(), &[glib, "| /home/app", "| /lib/libc.so.6"]);
    let standard = "| /usr/lib/libstdc++.so.6";
    assert_blames(
        1,
        context("thread", "audio", &standard[2..]),
        &[standard, "| /home/app", standard],
    );
}

#[test]
fn an_installed_program_is_blamed_where_it_does_the_work() {
    let backend = "| /usr/lib/daw/backends/jack.so";
    let (engine, tools) = ("| /usr/lib/daw/libengine.so.3", "| /usr/lib/daw/libtools.so.4");
    let boost = "boost::dispose() | /usr/lib/daw/libengine.so.3";
    let glib = "Glib::Mutex::lock() | /usr/lib/x86_64-linux-gnu/libglibmm-2.4.so.1";
    for (api, start, callers, site, owner) in [
        ("JACK", backend, &[glib, engine, backend, backend][..], 1, "libengine.so"),
        ("JACK", backend, &[tools, boost, engine, backend], 2, "libengine.so"),
        ("JACK", backend, &[glib, backend], 1, "jack.so"),
        ("thread", tools, &[engine, tools, tools], 0, "libengine.so"),
        ("JACK", "| /usr/bin/rec", &["| /usr/lib/libsndfile.so.1", "| /usr/bin/rec"], 1, "rec"),
    ] {
        let found = found(context(api, "audio", &start[2..]), callers);
        assert_eq!(verdict(&found), (site, Some(owner)), "{callers:?}");
    }
}

#[test]
fn a_handler_is_not_blamed_on_the_line_that_it_interrupted() {
    let render = "render | /home/app | /home/a.c:3";
    for (handler, site) in [("| /usr/lib/libprofiler.so.0", 0), ("| /lib/libc.so.6", 1)] {
        let own = context("annotated", "render", "/home/app");
        let mut found = found(own, &[handler, "| /lib/libc.so.6", render]);
        Arc::make_mut(&mut found.stack[2]).signal = true;
        assert_eq!(verdict(&found).0, site);
    }
}

#[test]
fn another_sanitizer_and_a_library_without_lines_yield_to_the_users_line() {
    let own = || context("annotated", "render", "/home/app");
    assert_blames(1, own(), &["fft_plan | /home/app", "render | /home/app | /home/a.c:3"]);
    let asan = ["printf_common | /home/app", "__interceptor_printf | /home/app"];
    assert_blames(2, own(), &[asan[0], asan[1], "render | /home/app"]);
}

#[test]
fn a_pattern_disowns_files_modules_and_functions() {
    let callers = ["dsp::fft() | /home/libdsp.so | /home/dsp/fft.cpp:1", "| /lib/libc.so.6"];
    for (pattern, owner) in [
        ("/dsp/", Some("dsp")),
        ("^libdsp", Some("libdsp")),
        ("^dsp::", Some("dsp")),
        ("gui", None),
    ] {
        let mut found = found(context("thread", "audio", "/home/libdsp.so"), &callers);
        let third_party = vec![pattern.into()];
        found.apply_third_party(&Options {
            third_party,
            allow_third_party: true,
            ..Options::default()
        });
        assert_eq!(
            (found.blame().third_party, found.allowed),
            (owner, owner.is_some()),
            "{pattern}"
        );
    }
}

#[test]
fn a_source_is_somebody_elses_only_with_evidence() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |path: &str| scratch.path().join(path);
    for folder in ["synth/.git", "synth/libs/clone/.git", "beside/.git", "external/verb/.git"] {
        fs::create_dir_all(at(folder)).unwrap();
    }
    fs::write(at("synth/.gitmodules"), "[submodule \"x\"]\n\tpath = libs/fft\n").unwrap();
    for (file, binary, folder, owner) in [
        ("synth/src/a.c", "synth/build/app", "synth", None),
        ("synth/libs/own/a.c", "synth/build/app", "synth", None),
        ("synth/boost/pedal.cpp", "synth/build/app", "synth", None),
        ("synth/libs/fft/a.c", "synth/build/app", "synth", Some("fft")),
        ("synth/libs/fft/a.c", "synth/build/app", "synth/libs/fft", None),
        ("synth/libs/clone/a.c", "out/app", "synth", Some("clone")),
        (
            "synth/build/_deps/fmt-src/a.c",
            "synth/build/_deps/fmt-build/libfmt.so",
            "out",
            Some("fmt"),
        ),
        ("synth/Third_Party/ogg/src/a.c", "synth/build/app", "out", Some("ogg")),
        ("synth/vendor/wav.h", "synth/build/app", "synth/build", Some("wav.h")),
        ("synth/dpf/distrho/src/Lv2.cpp", "synth/build/app", "synth", Some("DPF")),
        ("synth/plugins/DistrhoPluginMine.cpp", "synth/build/app", "synth", None),
        ("beside/a.c", "synth/build/app", "out", Some("beside")),
        ("beside/a.c", "out/app", "synth", None),
        ("external/verb/a.c", "out/app", "out", None),
        ("third_party/mine/a.c", "third_party/mine/app", "out", None),
        (".cargo/registry/src/index/cpal-0.15.3/src/a.rs", "synth/app", "synth", Some("cpal")),
        (".cargo/registry/src/index/rtsan-run-0.1.0/examples/demo.rs", "out/demo", "out", None),
    ] {
        let frame = frame(&format!("f | {} | {}:1", at(binary).display(), at(file).display()));
        let expected = owner.map(|name| Owner::ThirdParty(name.into()));
        assert_eq!(Origins::new(at(folder)).owner(&frame), expected, "{file} from {folder}");
    }
}

#[test]
fn what_the_users_repository_calls_outside_itself_is_not_theirs() {
    let scratch = tempfile::tempdir().unwrap();
    let at = |path: &str| scratch.path().join(path);
    for file in ["synth/.git/HEAD", "synth/a.c", "sdk/include/fft.h", "out/generated.c", "verb/b.c"]
    {
        fs::create_dir_all(at(file).parent().unwrap()).unwrap();
        fs::write(at(file), "").unwrap();
    }
    let frame = |binary, file| format!("f | {} | {}:1", at(binary).display(), at(file).display());
    for (binary, file, caller, owner) in [
        ("out/app", "sdk/include/fft.h", "synth/a.c", Some("sdk")),
        ("verb/libverb.so", "verb/b.c", "synth/a.c", Some("verb")),
        ("verb/verb.so", "verb/b.c", "synth/a.c", None),
        ("out/app", "out/generated.c", "synth/a.c", None),
        ("out/app", "sdk/include/fft.h", "verb/b.c", None),
    ] {
        let mut found =
            found_in(&at("synth"), None, &[&frame(binary, file), &frame("out/app", caller)]);
        Origins::new(at("synth")).disown_outsiders(&mut found.stack, &[]);
        assert_eq!(found.stack[1].third_party(), owner, "{file} from {caller}");
    }
}
