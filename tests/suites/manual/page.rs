//! A page of the manual, as its prose and its blocks of code.

use std::fs;
use std::path::Path;

use rtsan_tests::repository;

pub struct Listing {
    pub language: String,
    pub code: String,
    /// The prose between the previous block and this one.
    pub introduction: String,
}

pub struct Page {
    pub blocks: Vec<Listing>,
    pub prose: String,
}

impl Page {
    /// `path` is from the repository's root.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let text = fs::read_to_string(repository().join(path)).unwrap();
        let parts = Vec::from_iter(text.split("\n```"));
        let blocks = parts.as_chunks().0.iter().map(|[introduction, block]| {
            let (language, code) = block.split_once('\n').unwrap();
            Listing {
                language: language.into(),
                code: code.into(),
                introduction: (*introduction).into(),
            }
        });
        Self { blocks: blocks.collect(), prose: parts.iter().step_by(2).copied().collect() }
    }
}

/// The text before and after a change that is shown as a diff.
pub fn sides(diff: &str) -> [String; 2] {
    ['+', '-'].map(|other_side| {
        let lines = diff.lines().filter(|line| !line.starts_with(other_side));
        lines.map(|line| format!("{}\n", &line[1..])).collect()
    })
}
