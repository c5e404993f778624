//! The README, the guide and the recipes work as they are written.

use std::path::Path;

use rtsan_tests::{Scratch, Server};

use crate::reader::Reader;

fn follow(page: &str, example: &str, server: Option<&Server>) {
    Reader::new(example, Scratch::new().path(), server).follow(page);
}

/// For an example with dependencies, whose build the next run can use again.
fn follow_in_kept_folder(page: &str, example: &str, server: Option<&Server>) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("manual").join(example);
    Reader::new(example, &folder, server).follow(page);
}

#[test]
fn the_readme() {
    follow("README.md", "echo", None);
}

#[test]
fn the_guide() {
    follow("docs/guide.md", "echo", None);
}

#[test]
fn troubleshooting() {
    follow("docs/troubleshooting.md", "echo", None);
}

#[test]
fn the_demos_summary() {
    follow("docs/reports.md", "echo", None);
}

#[test]
fn a_control_loop() {
    follow("docs/control-loop.md", "controller", None);
}

#[test]
fn a_cpal_program() {
    follow_in_kept_folder("docs/cpal.md", "cpal", Some(&Server::pulse()));
}

#[test]
#[ignore = "builds JUCE"]
fn a_juce_plugin() {
    follow_in_kept_folder("docs/juce.md", "juce", None);
}

#[test]
#[ignore = "needs Ardour"]
fn a_plugin_inside_a_daw() {
    follow("docs/daw.md", "echo", Some(&Server::jack()));
}
