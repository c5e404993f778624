//! The functions that the user names: `--realtime` makes one a context, and `--blocking` makes a
//! call of it a violation.

use std::collections::BTreeMap;
use std::path::Path;

use rtsan_core::calls::Class;
use rtsan_core::finding;
use rtsan_core::kind::Kind;
use rtsan_core::pattern::{Pattern, thunk_target, without_suffixes};
use rtsan_core::record::Topic;
use rtsan_core::symbolize::{DEBUG_FOLDER, Function, demangle};

use super::functions::{self, Found};
use super::patch::Patch;
use super::site::Site;
use crate::loader::Loaded;
use crate::report::reporter;
use crate::state::context::Context;
use crate::state::{notice, runtime};
use crate::sys::Private;

struct Wanted<'a> {
    flag: &'static str,
    text: &'a str,
    pattern: Pattern,
    /// A word that the mangled name must hold too, which saves demangling nearly all others.
    word: &'a str,
}

impl<'a> Wanted<'a> {
    fn new(flag: &'static str, text: &'a str) -> Self {
        let name = without_suffixes(text.trim_end_matches('$'))
            .split(['(', '<', '{', '['])
            .next()
            .unwrap_or_default();
        // Mangling abbreviates these, and spells types and operators in code.
        let is_spelled_out = !["std", "operator", " "].into_iter().any(|word| name.contains(word));
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let word =
            words.filter(|_| is_spelled_out && name.is_ascii()).max_by_key(|word| word.len());
        // A pattern may also start in the middle of one of those.
        let word =
            word.filter(|_| name.starts_with('^') || name.contains("::")).unwrap_or_default();
        Self { flag, text, pattern: Pattern::new(text), word }
    }

    fn matches(&self, symbol: &str) -> bool {
        let is_mangled =
            ["_Z", "_R"].iter().any(|it| self.text.trim_start_matches('^').starts_with(it));
        symbol.contains(self.word) && is_called_like_a_function(symbol) && {
            let name = demangle(symbol);
            !is_ours(&name)
                && (self.pattern.matches_function_itself(&name)
                    || is_mangled && self.pattern.matches(symbol))
        }
    }
}

/// A function, with the flag that wants it and its name.
type Match = Found<(&'static str, &'static str)>;

const REALTIME: &str = "realtime";
const BLOCKING: &str = "blocking";

pub(super) fn patches(private: &Private, loaded: Loaded<'_>) -> Vec<Patch> {
    let Some(runtime) = runtime::get() else { return Vec::new() };
    let lists = [(REALTIME, &runtime.options.realtime), (BLOCKING, &runtime.options.blocking)];
    let wanted = lists
        .into_iter()
        .flat_map(|(flag, texts)| texts.iter().map(move |it| Wanted::new(flag, it)));
    let wanted = Vec::from_iter(wanted);
    if wanted.is_empty() {
        return Vec::new();
    }
    let found = reporter::on_large_stack(private, || search(private, loaded, &wanted));
    let addresses = BTreeMap::from_iter(found.iter().map(|it| (it.what.1, it.address)));
    let patch = |&Found { address, size, what: (flag, name), .. }: &Match| {
        // A thunk may hold a copy of its method, so it is hooked too. As they are one context, a
        // jump from one to the other is one call.
        let method = thunk_target(name).and_then(|method| Some((method, *addresses.get(method)?)));
        let (title, code) = method.unwrap_or((without_suffixes(name), address));
        let context = || Context::of(private, finding::Context::FUNCTION, title.as_bytes(), code);
        let site = match flag {
            REALTIME => Site { context: Some(context()), ..Site::watching(name, address) },
            _ => Site::checking(title, Class::Unsafe(Kind::Blocking), address),
        };
        Patch { site, size, flag: Some(flag) }
    };
    if loaded.image.note(b"Go", object::elf::NT_GO_BUILD_ID.0).is_some() {
        found.iter().for_each(|it| patch(it).refuse(private, loaded, "Go moves its stacks"));
        return Vec::new();
    }
    found.iter().map(patch).collect()
}

/// Gives each function once.
fn search(private: &Private, loaded: Loaded<'_>, wanted: &[Wanted<'_>]) -> Vec<Match> {
    let pick = |function: &Function<'_>| {
        let symbol = String::from_utf8_lossy(function.name());
        let matching = Vec::from_iter(wanted.iter().filter(|it| it.matches(&symbol)));
        matching.iter().for_each(|it| notice::tell(private, Topic::Matched, it.text));
        Some((matching.first()?.flag, &*demangle(&symbol).into_owned().leak()))
    };
    let (mut found, listed) =
        functions::search(private, loaded, Some(Path::new(DEBUG_FOLDER)), pick);
    if let Err(problem) = listed {
        let (flag, path) = (wanted[0].flag, loaded.path(private).display());
        let sentence = format_args!("--{flag} could not search all of {path}: {problem}");
        notice::limited(private, sentence);
    }
    found.sort_by_key(|it| it.address);
    found.dedup_by_key(|it| it.address);
    found
}

/// A cold part is jumped to in the middle of its function, and the rest run before there is a
/// return address, a libc or a relocated program.
fn is_called_like_a_function(symbol: &str) -> bool {
    symbol != "_start"
        && !symbol.split('.').skip(1).any(|suffix| ["cold", "resolver"].contains(&suffix))
}

/// A program that links the static library holds our own functions, which would call themselves.
fn is_ours(name: &str) -> bool {
    let starts = ["__rtsan_", "__sanitizer_", "rtsan::", "rtsan_core::"];
    starts.into_iter().any(|start| name.trim_start_matches('<').starts_with(start))
}
