//! The shorter forms of a demangled name. Those that are a part of it do not allocate.

use std::borrow::Cow;

/// What GCC and LLVM put after a dot when they copy, split or rename a function.
const CLONES: &str = "cold constprop isra part lto_priv llvm __uniq __part localalias clone \
                      specialized argelim argprom retelim internalized";

/// `name` without what optimisers, linkers and Rust's mangling add to it.
pub fn without_suffixes(mut name: &str) -> &str {
    while let Some(shorter) = without_last_suffix(name).filter(|shorter| !shorter.is_empty()) {
        name = shorter;
    }
    name
}

fn without_last_suffix(name: &str) -> Option<&str> {
    let before_hash = name.len().checked_sub(16).and_then(|at| name.split_at_checked(at));
    let hashed = before_hash.filter(|(_, hash)| is_hexadecimal(hash));
    let unhashed = hashed.and_then(|(rest, _)| rest.strip_suffix("::h"));
    // Most names end here, without the searches below.
    if unhashed.is_some() || !(name.contains('.') || name.contains('@')) {
        return unhashed;
    }
    let ending = |separator: &str, is_suffix: fn(&str) -> bool| {
        name.rsplit_once(separator).filter(|(_, last)| is_suffix(last)).map(|(rest, _)| rest)
    };
    ending(" [clone .", |last| last.ends_with(']'))
        .or_else(|| ending(" (.", |last| last.strip_suffix(')').is_some_and(is_word)))
        .or_else(|| ending("@", is_word).map(|rest| rest.trim_end_matches('@')))
        .or_else(|| ending(".llvm.", is_hexadecimal))
        .or_else(|| {
            ending(".", |last| !last.is_empty() && last.bytes().all(|b| b.is_ascii_digit()))
        })
        .or_else(|| ending(".", |last| CLONES.split(' ').any(|clone| clone == last)))
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.".contains(&b))
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A C++ function's name without return type and parameters: `ns::mix<float>` for
/// `void ns::mix<float>(float*) const`. Other names stay as they are.
pub fn bare_name(name: &str) -> &str {
    let mut name = without_suffixes(name);
    let mut signature = name;
    for qualifier in [" &&", " &", " volatile", " const"] {
        signature = signature.trim_suffix(qualifier);
    }
    match before_last_group(signature, b'(', b')') {
        Some(bare) if !bare.is_empty() && !bare.ends_with("operator") => name = bare,
        _ => return name,
    }
    // Only a template's return type is spelled. It ends at the last space outside brackets, short
    // of an operator's own spaces and brackets.
    let scope = name.find("operator").filter(|&at| is_keyword(name, at, "operator"));
    let (mut depth, mut start) = (0, 0);
    for (at, byte) in name.bytes().enumerate().take(scope.unwrap_or(name.len())) {
        match byte {
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' | b')' | b']' | b'}' => depth -= 1,
            // A local class's scope may end in `() const::`.
            b' ' if depth == 0 && !name[at..].starts_with(" const::") => start = at + 1,
            _ => {}
        }
    }
    if start < name.len() { &name[start..] } else { name }
}

/// The method that `name` leads to, if it is a C++ thunk.
pub fn thunk_target(name: &str) -> Option<&str> {
    Some(name.split_once(" thunk to ")?.1)
}

/// A bare name with `filler` for each list of template arguments: `Bank<...>::note`.
pub fn abridged(bare: &str, filler: &str) -> String {
    // Rust's `<Type as Trait>::method` starts with a bracket that holds the name itself.
    let kept = i64::from(bare.starts_with('<'));
    let (mut short, mut depth, mut previous) = (String::new(), 0, ' ');
    for letter in bare.chars() {
        let in_operator = || {
            let so_far: &[&str] = if letter == '<' { &["", "<"] } else { &["", ">", "<="] };
            so_far
                .iter()
                .filter_map(|it| short.strip_suffix(it))
                .any(|it| it.ends_with("::operator"))
        };
        let step = match letter {
            '<' | '>' if previous == '-' || (depth <= kept && in_operator()) => 0,
            '<' => 1,
            '>' => -1,
            _ => 0,
        };
        if depth.min(depth + step) <= kept {
            short.push(letter);
            short.extend((depth + step > kept).then_some(filler));
        }
        (depth, previous) = (depth + step, letter);
    }
    if depth == 0 { short } else { bare.into() }
}

/// `dsp::Gain::tick` for a method of any `dsp::Gain<T>`, its own or a Rust trait's.
pub(crate) fn plain_path(name: &str) -> String {
    let path = abridged(bare_name(name), "").replace("::<>", "").replace("<>", "");
    let of_trait = path.strip_prefix('<').and_then(|path| {
        let (owner, rest) = path.split_once(" as ")?;
        Some(format!("{owner}{}", rest.split_once('>')?.1))
    });
    of_trait.unwrap_or(path)
}

fn is_keyword(text: &str, at: usize, word: &str) -> bool {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    !text[..at].ends_with(in_name) && !text[at + word.len()..].starts_with(in_name)
}

/// A bare name without the template arguments and ABI tags at its end.
pub(super) fn without_arguments(bare: &str) -> &str {
    let bare =
        before_last_group(bare, b'<', b'>').filter(|_| !bare.ends_with("<=>")).unwrap_or(bare);
    let mut bare = bare.trim_end_matches("::");
    while let Some(rest) = before_last_group(bare, b'[', b']') {
        if !bare[rest.len()..].starts_with("[abi:") {
            break;
        }
        bare = rest;
    }
    bare
}

/// What precedes the bracketed group that ends `text`.
fn before_last_group(text: &str, open: u8, close: u8) -> Option<&str> {
    text.bytes().last().filter(|&last| last == close)?;
    let mut depth = 0;
    let start = text.bytes().rposition(|byte| {
        depth += i64::from(byte == close) - i64::from(byte == open);
        depth == 0
    })?;
    Some(&text[..start])
}

/// Spells `> >` as `>>`, since demanglers differ there.
pub(crate) fn close_up_brackets(name: &str) -> Cow<'_, str> {
    if name.contains("> >") {
        name.replace("> >", ">>").replace("> >", ">>").into()
    } else {
        name.into()
    }
}

/// Longer names lose their template arguments.
const LONG_NAME: usize = 60;

/// A function's name without what hides it: return type, parameters and long template arguments.
pub fn short_name(name: &str) -> Cow<'_, str> {
    let name = bare_name(name);
    if name.len() <= LONG_NAME { name.into() } else { abridged(name, "...").into() }
}
