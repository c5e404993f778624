//! `--realtime SYMBOL`: makes any function a context.

use std::collections::BTreeMap;
use std::path::Path;

use rtsan_core::finding;
use rtsan_core::pattern::{Pattern, thunk_target, without_suffixes};
use rtsan_core::symbolize::{DEBUG_FOLDER, demangle};

use super::patch::{self, Patch};
use super::{Module, search};
use crate::call::Site;
use crate::context::Context;
use crate::runtime::{self, Runtime};

struct Wanted<'a> {
    text: &'a str,
    pattern: Pattern,
    /// A word that the mangled name must hold too, which saves demangling nearly all others.
    word: &'a str,
}

impl<'a> Wanted<'a> {
    fn new(text: &'a str) -> Self {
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
        Self { text, pattern: Pattern::new(text), word }
    }
}

pub(super) fn hook(module: &'static Module) {
    if let Some(runtime) = runtime::get().filter(|runtime| !runtime.options.realtime.is_empty()) {
        hook_matches(runtime, module);
    }
}

#[inline(never)]
fn hook_matches(runtime: &'static Runtime, module: &'static Module) {
    // A short pattern would match libc's innards, which are nobody's real-time code.
    if module.is_glibc()
        || search::is_loader(&module.dynamic)
        || module.is_runtime_library()
        || module.file().is_relative()
    {
        return;
    }
    let refuse = |name: &str, reason: &str| {
        runtime.give_up(format_args!(
            "--realtime cannot hook {name} in {}: {reason}",
            module.file().display()
        ));
    };
    let found = crate::reporter::on_large_stack(|| matching_functions(runtime, module));
    if module.image.note(b"Go", object::elf::NT_GO_BUILD_ID.0).is_some() {
        return found.values().for_each(|(name, _)| refuse(name, "Go moves its stacks"));
    }
    let addresses = BTreeMap::from_iter(found.iter().map(|(&at, (name, _))| (name.as_str(), at)));
    let patches = found.iter().map(|(&target, &(ref name, size))| {
        // A thunk may hold a copy of its method, so it is hooked too. As they are one context, a
        // jump from one to the other is one call.
        let method = thunk_target(name).and_then(|method| Some((method, *addresses.get(method)?)));
        let (title, code) = method.unwrap_or((without_suffixes(name), target));
        let context = Some(Context::detected(finding::Context::FUNCTION, title.as_bytes(), code));
        Patch { site: Site { context, ..Site::watching(name.clone().leak(), target) }, size }
    });
    patch::apply(module, &patches.collect::<Vec<_>>(), |patch, reason| {
        refuse(patch.site.name, reason)
    });
}

/// The name and size of each, by address.
fn matching_functions(runtime: &Runtime, module: &Module) -> BTreeMap<usize, (String, usize)> {
    let wanted: Vec<_> = runtime.options.realtime.iter().map(|text| Wanted::new(text)).collect();
    let (mut found, mut matched) = (BTreeMap::new(), vec![false; wanted.len()]);
    let listed = module.functions(Some(Path::new(DEBUG_FOLDER)), |address, function| {
        let symbol = String::from_utf8_lossy(function.name());
        for (wanted, matched) in
            wanted.iter().zip(&mut matched).filter(|(wanted, _)| symbol.contains(wanted.word))
        {
            let name = demangle(&symbol);
            let is_mangled =
                ["_Z", "_R"].iter().any(|it| wanted.text.trim_start_matches('^').starts_with(it));
            if is_called_like_a_function(&symbol)
                && (wanted.pattern.matches_function_itself(&name)
                    || is_mangled && wanted.pattern.matches(&symbol))
            {
                *matched = true;
                found.entry(address).or_insert((name.into_owned(), function.size as usize));
            }
        }
    });
    if let Err(problem) = listed {
        runtime.limited(format_args!(
            "--realtime could not search all of {}: {problem}",
            module.file().display()
        ));
    }
    for (wanted, _) in wanted.iter().zip(matched).filter(|&(_, matched)| matched) {
        runtime.matched(wanted.text);
    }
    found
}

/// A cold part is jumped to in the middle of its function, and the rest run before there is a
/// return address, a libc or a relocated program. Our own functions would call themselves.
fn is_called_like_a_function(symbol: &str) -> bool {
    let is_ours = ["__rtsan_", "_ZN5rtsan", "_ZN10rtsan_core"]
        .into_iter()
        .any(|prefix| symbol.starts_with(prefix));
    !is_ours
        && symbol != "_start"
        && !symbol.split('.').skip(1).any(|suffix| ["cold", "resolver"].contains(&suffix))
}
