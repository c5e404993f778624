//! A reader can get to every page, and no link is dead.

use std::path::{Path, PathBuf};

use regex_lite::Regex;
use rtsan_tests::repository;

use crate::page::Page;

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let files = repository().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let prose = Page::read(page).prose.to_lowercase();
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().replace(' ', "-");
        words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    headings.map(anchor).collect()
}

#[test]
fn the_readmes_table_lists_every_page() {
    let readme = Page::read("README.md").prose;
    let table = readme.split_once("\n## Manual\n").unwrap().1;
    for page in pages_in("docs") {
        let link = format!("](docs/{})", page.file_name().unwrap().display());
        assert!(table.contains(&link), "add {} to the table in README.md", page.display());
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let mut dead = Vec::new();
    for page in [".", "docs", "c-tests"].into_iter().flat_map(pages_in) {
        for link in link.captures_iter(&Page::read(&page).prose) {
            let target =
                if link[1].is_empty() { page.clone() } else { page.with_file_name(&link[1]) };
            let has = |anchor: &str| anchors(&target).iter().any(|it| it == anchor);
            if !target.exists() || link.get(2).is_some_and(|anchor| !has(anchor.as_str())) {
                dead.push(format!("{}: {}", page.display(), &link[0]));
            }
        }
    }
    assert!(dead.is_empty(), "these links are dead:\n{}", dead.join("\n"));
}
