//! Does what a page tells its reader to do, in a copy of the page's example.
//!
//! | Block | What happens |
//! |---|---|
//! | `console` | Each `$` line is run, and must print the lines below it and exit as `echo $?` shows, or with 0 |
//! | `diff` | It is applied to the file that its first line names. A line of `...` parts its changes |
//! | `c`, `cpp`, `cmake` | It must be part of one of the example's files |
//! | `yaml` | Each one-line `run:` step must succeed, as under GitHub Actions |
//! | `sh` | Nothing: it is about the reader's own software |

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use regex_lite::{Regex, escape};
use rtsan_tests::{Outcome, Run, Scratch, Server, release, repository};
use walkdir::WalkDir;

use crate::page::{Page, sides};

pub struct Reader<'a> {
    folder: PathBuf,
    sources: String,
    home: Scratch,
    server: Option<&'a Server>,
}

impl<'a> Reader<'a> {
    /// Copies `docs/examples/EXAMPLE` to `folder`. Files that are already right keep their times, so
    /// a folder that is used again needs no full build.
    pub fn new(example: &str, folder: &Path, server: Option<&'a Server>) -> Self {
        let example = repository().join("docs/examples").join(example);
        let mut sources = String::new();
        let entries = WalkDir::new(&example).into_iter().filter_entry(|entry| {
            !["build", "target", "session"].iter().any(|built| entry.file_name() == *built)
        });
        for entry in entries.map(Result::unwrap) {
            // A reader may have built the example in place, and what that leaves is not text.
            let Ok(text) = fs::read_to_string(entry.path()) else { continue };
            let copy = folder.join(entry.path().strip_prefix(&example).unwrap());
            if fs::read_to_string(&copy).ok().as_ref() != Some(&text) {
                fs::create_dir_all(copy.parent().unwrap()).unwrap();
                fs::write(copy, &text).unwrap();
            }
            sources += &text;
        }
        Self { folder: folder.into(), sources, home: Scratch::new(), server }
    }

    pub fn follow(&self, page: &str) {
        let blocks = Page::read(page).blocks;
        assert!(blocks.iter().any(|block| block.language == "console"), "{page} runs nothing");
        for block in blocks {
            let code = &block.code;
            match block.language.as_str() {
                "console" => self.type_commands(code),
                "diff" => self.apply(code),
                "c" | "cpp" | "cmake" => {
                    assert!(self.sources.contains(code), "no file has\n{code}")
                }
                "yaml" => self.run_workflow(code),
                "sh" => {}
                other => panic!("{page} has a block of `{other}`, which nothing checks"),
            }
        }
    }

    fn type_commands(&self, transcript: &str) {
        let transcript = format!("\n{transcript}");
        let mut steps = transcript.split("\n$ ").skip(1).peekable();
        while let Some(step) = steps.next() {
            let (command, output) = step.split_once('\n').unwrap_or((step, ""));
            let status = steps.next_if(|next| next.starts_with("echo $?\n"));
            let status = status.map_or(0, |step| step.lines().nth(1).unwrap().parse().unwrap());
            assert_prints(self.shell(command).finish().assert_status(status), output);
        }
    }

    fn apply(&self, diff: &str) {
        let (file, changes) = diff.strip_prefix("--- ").unwrap().split_once('\n').unwrap();
        let path = self.folder.join(file);
        let mut text = fs::read_to_string(&path).unwrap();
        for [old, new] in changes.split("\n...\n").map(sides) {
            assert_eq!(text.matches(&old).count(), 1, "{file} must have this once:\n{old}");
            text = text.replace(&old, &new);
        }
        fs::write(path, text).unwrap();
    }

    fn run_workflow(&self, workflow: &str) {
        let summary = self.home.write("summary.md", "");
        for command in workflow.lines().filter_map(|line| line.trim().strip_prefix("- run: ")) {
            let run = self.shell(command).env("GITHUB_ACTIONS", "true");
            run.env("GITHUB_STEP_SUMMARY", &summary).finish().assert_status(0);
        }
        assert!(self.home.read("summary.md").contains("no violations"));
        for upload in workflow.lines().filter_map(|line| line.trim().strip_prefix("path: ")) {
            fs::remove_file(self.folder.join(upload)).expect("the workflow uploads this file");
        }
    }

    fn shell(&self, command: &str) -> Run {
        // Cargo finds its toolchain through the real home folder. Ardour must not write there.
        let home = if command.starts_with("cargo ") { env::home_dir() } else { None };
        let run = Run::tool("bash")
            .args(["-c", &format!("unset CARGO_TARGET_DIR; exec 2>&1; {command}")]);
        let run = match self.server {
            Some(server) => server.client(run),
            None => run,
        };
        run.env("PATH", format!("{}:{}", release().display(), env::var("PATH").unwrap()))
            .env("HOME", home.as_deref().unwrap_or(self.home.path()))
            .env("CARGO_PROFILE_DEV_DEBUG", "true")
            .current_dir(&self.folder)
            .timeout(Duration::from_secs(3600))
    }
}

/// Each expected line must be a whole line of the output, in order. `...` stands for any text. A
/// count or a process id may differ from run to run, but a line number or a trigger may not.
fn assert_prints(outcome: &Outcome, expected: &str) {
    let varying =
        Regex::new(r#"\b[1-9]\d*( (times|of|calls|callbacks|blocks|violations)\b|==| ")"#);
    let varying = varying.unwrap();
    let mut printed = outcome.stdout.lines();
    for line in expected.lines().filter(|line| !["", "..."].contains(line)) {
        let pattern = escape(line).replace(r"\.\.\.", ".*");
        let pattern = varying.replace_all(&pattern, r"[1-9]\d*$1");
        let pattern = Regex::new(&format!("^{pattern}$")).unwrap();
        let is_printed = printed.any(|printed| pattern.is_match(printed));
        outcome.assert(is_printed, format_args!("the line {line:?}"));
    }
}
