//! Imports run one way: no crate has a cycle among its top-level modules, and each layer of the
//! runtime imports only those that `interceptors/src/lib.rs` declares before it.
//!
//! Unit tests may import anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use rtsan_tests::{Scratch, repository};
use walkdir::{DirEntry, WalkDir};

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn braced(token: &TokenTree) -> Option<TokenStream> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group.stream()),
        _ => None,
    }
}

/// The tokens of `code`, less each `#[cfg(test)]` item.
fn outside_tests(code: TokenStream) -> Vec<TokenTree> {
    let (mut tokens, mut kept) = (code.into_iter(), Vec::new());
    while let Some(token) = tokens.next() {
        let is_for_tests = matches!(&token, TokenTree::Group(group)
            if group.delimiter() == Delimiter::Bracket && token.to_string().replace(' ', "") == "[cfg(test)]");
        if is_for_tests {
            tokens.find(|end| is(end, ";") || is(end, ",") || braced(end).is_some());
        } else {
            kept.push(token);
        }
    }
    kept
}

fn read(file: &Path) -> TokenStream {
    fs::read_to_string(file).unwrap().parse().unwrap()
}

/// The first segment of a path, or of each path in braces.
fn first_segments(start: &TokenTree) -> Vec<String> {
    let Some(paths) = braced(start) else { return vec![start.to_string()] };
    let paths = Vec::from_iter(paths);
    paths.split(|it| is(it, ",")).filter_map(<[_]>::first).flat_map(first_segments).collect()
}

/// What `code`, which is `depth` modules below the root of its crate, names in that root.
fn names_from_root(code: TokenStream, depth: usize) -> Vec<String> {
    let (tokens, mut names) = (outside_tests(code), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        let path = tokens[index..].as_chunks::<3>().0;
        let starts_with = |word, count| {
            let is_word = |[name, a, b]: &[_; 3]| is(name, word) && is(a, ":") && is(b, ":");
            path.get(..count).is_some_and(|segments| segments.iter().all(is_word))
        };
        if let TokenTree::Group(group) = token {
            let is_module = index >= 2 && is(&tokens[index - 2], "mod");
            names.extend(names_from_root(group.stream(), depth + usize::from(is_module)));
        } else if starts_with("crate", 1) {
            names.extend(first_segments(&tokens[index + 3]));
        } else if starts_with("super", depth) {
            names.extend(first_segments(&tokens[index + 3 * depth]));
        }
    }
    names
}

fn identifiers(token: &TokenTree) -> Vec<String> {
    match token {
        TokenTree::Group(group) => {
            group.stream().into_iter().flat_map(|it| identifiers(&it)).collect()
        }
        TokenTree::Ident(name) => vec![name.to_string()],
        _ => Vec::new(),
    }
}

struct Crate {
    /// The top-level modules, in the order of their `mod` lines.
    modules: Vec<String>,
    /// For each module and another that it imports, one file that does so.
    imports: BTreeMap<[String; 2], PathBuf>,
}

impl Crate {
    fn read(root: &Path) -> Self {
        let tokens = outside_tests(read(root));
        let declarations = tokens.windows(3).filter(|it| is(&it[0], "mod") && is(&it[2], ";"));
        let modules = Vec::from_iter(declarations.map(|it| it[1].to_string()));

        // A name that the root takes from a module stands for that module.
        let mut homes = BTreeMap::new();
        for item in tokens.split(|it| is(it, ";")) {
            let words = item.iter().skip_while(|it| !is(it, "use")).skip(1).flat_map(identifiers);
            let mut words = words.filter(|word| word != "crate" && word != "self");
            if let Some(module) = words.next().filter(|first| modules.contains(first)) {
                homes.extend(words.map(|name| (name, module.clone())));
            }
        }
        homes.extend(modules.iter().map(|module| (module.clone(), module.clone())));

        let (source, mut imports) = (root.parent().unwrap(), BTreeMap::new());
        let files = WalkDir::new(source).into_iter().map(|entry| entry.unwrap().into_path());
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "rs")) {
            let path = file.strip_prefix(source).unwrap().with_extension("");
            let path =
                Vec::from_iter(path.iter().filter_map(|it| it.to_str()).filter(|&it| it != "mod"));
            if !modules.iter().any(|module| module == path[0]) || path.contains(&"tests") {
                continue;
            }
            for name in names_from_root(read(&file), path.len()) {
                let named = homes.iter().filter(|home| name == "*" || *home.0 == name);
                for (_, module) in named.filter(|home| home.1 != path[0]) {
                    imports.insert([path[0].to_owned(), module.clone()], file.clone());
                }
            }
        }
        Self { modules, imports }
    }

    fn describe(&self, is_wrong: impl Fn(&str, &str) -> bool) -> Vec<String> {
        let wrong = self.imports.iter().filter(|([from, to], _)| is_wrong(from, to));
        wrong.map(|([_, to], file)| format!("{} imports {to}", file.display())).collect()
    }

    fn reaches(&self, start: &str, goal: &str) -> bool {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(module) = pending.pop() {
            let next = self.imports.keys().filter(|[from, _]| from == module);
            pending.extend(next.map(|[_, to]| to.as_str()).filter(|&to| reached.insert(to)));
        }
        reached.contains(goal)
    }

    fn imports_in_cycles(&self) -> Vec<String> {
        self.describe(|from, to| self.reaches(to, from))
    }

    fn upward_imports(&self) -> Vec<String> {
        let layer = |name: &str| self.modules.iter().position(|module| module == name);
        self.describe(|from, to| layer(to) > layer(from))
    }
}

#[test]
fn no_crate_has_a_cycle() {
    let is_ours = |entry: &DirEntry| entry.file_name() != "target" && entry.file_name() != ".git";
    let files = WalkDir::new(repository()).into_iter().filter_entry(is_ours);
    let files = files.map(|entry| entry.unwrap().into_path());
    let roots = files.filter(|file| file.ends_with("src/lib.rs") || file.ends_with("src/main.rs"));
    let crates = Vec::from_iter(roots.map(|root| Crate::read(&root)));
    assert!(crates.iter().any(|it| !it.imports.is_empty()), "found no import at all");
    let wrong = Vec::from_iter(crates.iter().flat_map(Crate::imports_in_cycles));
    assert!(wrong.is_empty(), "these imports form cycles:\n{}", wrong.join("\n"));
}

#[test]
fn a_layer_of_the_runtime_imports_only_those_before_it() {
    let runtime = Crate::read(&repository().join("interceptors/src/lib.rs"));
    assert!(!runtime.imports.is_empty(), "found no import at all");
    let wrong = runtime.upward_imports();
    assert!(wrong.is_empty(), "the order is {:?}, but\n{}", runtime.modules, wrong.join("\n"));
}

#[test]
fn every_way_to_import_is_seen() {
    for (code, imports) in [
        ("use crate::high::Thing;", true),
        ("use crate::{low::{a, b}, high};", true),
        ("use crate::Thing;", true),
        ("use crate::*;", true),
        ("fn f() { g(super::super::high::f()) }", true),
        ("mod inner { use super::super::super::high; }", true),
        ("macro_rules! m { () => { $crate::high::f() } }", true),
        ("#[cfg(test)] mod tests; use crate::high;", true),
        ("use super::high; use crate::low::{high, Thing}; pub(crate) fn high() {}", false),
        ("mod inner { use super::super::high; }", false),
        ("/// [`crate::high`]\nconst TEXT: &str = \"crate::high\";", false),
        ("#[cfg(test)] mod tests { use crate::high; }", false),
    ] {
        let scratch = Scratch::new();
        let root = scratch.write("lib.rs", "mod low; mod middle; mod high; pub use high::{Thing};");
        scratch.write("low/mod.rs", "mod part;");
        scratch.write("low/part.rs", code);
        scratch.write("middle.rs", "use super::low;");
        scratch.write("high.rs", "use crate::middle;");
        let read = Crate::read(&root);
        let found = [read.upward_imports(), read.imports_in_cycles()].map(|it| !it.is_empty());
        assert_eq!(found, [imports; 2], "{code}");
    }
}
