use crate::finding::{Context, Finding};
use crate::sample::{context, finding, frame};

/// Asserts that `callers[expected]` is blamed.
#[track_caller]
fn assert_blames(expected: usize, context: Option<Context>, callers: &[&str]) {
    let found = Finding { context, ..finding("malloc", callers) };
    assert_eq!(found.user_frame(), Some(&frame(callers[expected])));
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
            "<app::Voice as core::clone::Clone>::clone | /home/app",
            "app::render | /home/app | /home/main.rs:9",
        ],
    );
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

#[test]
fn without_any_of_the_users_code_the_innermost_library_is_blamed() {
    assert_blames(
        1,
        None,
        &["strdup | /lib/libc-2.28.so", "| /usr/lib/libcurl.so.4", "| /usr/bin/x"],
    );
    assert_blames(0, None, &["strdup | /lib/libc.so.6"]);
}
